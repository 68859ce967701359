//! Which tables a reference's rows can mean, going by names alone.

use std::sync::Arc;

use dpc_core::table::names::{display_name, spelling_key};
use dpc_core::table::{KernelInfo, KernelSelector, KernelTable};
use dpc_core::{Code, Diagnostic, Error, Result, first_few};
use rustc_hash::FxHashMap;

use super::AlignOptions;
use crate::reference::{KernelLabel, Reference};
use crate::shortened;

pub struct Scope<'a> {
    pub tables: &'a [Arc<KernelTable>],
    /// For each table, whether the options allow it.
    pub chosen: Vec<bool>,
    /// The tables of each image.
    pub images: FxHashMap<u32, Vec<usize>>,
}

impl<'a> Scope<'a> {
    pub fn new(tables: &'a [Arc<KernelTable>], options: &AlignOptions) -> Result<Self> {
        let mut chosen = vec![false; tables.len()];
        let kernels = options.kernel.clone();
        let selector = KernelSelector { kernels, device: options.device.clone(), image: options.image };
        let all: Vec<_> = tables.iter().map(|table| &table.kernel).collect();
        selector.select::<&KernelInfo>(&all)?.into_iter().for_each(|table| chosen[table] = true);
        let mut images: FxHashMap<u32, Vec<usize>> = FxHashMap::default();
        tables.iter().enumerate().for_each(|(index, table)| images.entry(table.kernel.image).or_default().push(index));
        Ok(Self { tables, chosen, images })
    }
}

/// The rows that share a kernel label.
pub struct Group<'a> {
    pub name: Option<&'a str>,
    /// Indexes into the reference's rows.
    pub rows: Vec<u32>,
    /// Sorted and distinct.
    pub addresses: Vec<u64>,
    /// Indexes into the tables; never empty.
    pub candidates: Vec<usize>,
}

pub fn of<'a>(
    reference: &'a Reference,
    scope: &Scope<'_>,
    diagnostics: &mut Vec<Diagnostic>,
) -> Result<Vec<Group<'a>>> {
    let mut rows = vec![Vec::new(); reference.kernels.len()];
    reference.rows.iter().zip(0..).for_each(|(row, index)| rows[row.kernel as usize].push(index));
    let mut names = Names::new(scope.tables);
    let (mut groups, mut unknown, mut unknown_rows, mut others) = (Vec::new(), Vec::new(), 0, Vec::new());
    for (label, rows) in reference.kernels.iter().zip(rows).filter(|(_, rows)| !rows.is_empty()) {
        let mut candidates = names.find(label);
        let is_known = !candidates.is_empty();
        candidates.retain(|table| scope.chosen[*table]);
        let name = label.name.as_deref();
        if !is_known {
            unknown.push(shown(label));
            unknown_rows += rows.len();
        } else if candidates.is_empty() {
            others.push((shown(label), rows.len()));
        } else {
            let mut addresses: Vec<u64> = rows.iter().map(|row| reference.rows[*row as usize].address).collect();
            addresses.sort_unstable();
            addresses.dedup();
            groups.push(Group { name, rows, addresses, candidates });
        }
    }
    if groups.is_empty() {
        let named = listed(unknown.into_iter().chain(others.into_iter().map(|other| other.0)));
        let here = scope.tables.iter().zip(&scope.chosen).filter(|(_, chosen)| **chosen);
        let here = listed(here.map(|(table, _)| format!("{} ({})", table.display_name(), table.kernel.device)));
        let message = format!("the reference is of {named}, but the run has {here}; use the module that was profiled");
        return Err(Error::unusable(Code::ReferenceKernelNotFound, message));
    }
    if !unknown.is_empty() {
        let message =
            format!("{unknown_rows} rows were left out, since the run has no kernel named {}", listed(unknown));
        diagnostics.push(Diagnostic::warning(Code::ReferenceKernelNotFound, message));
    }
    if !others.is_empty() {
        diagnostics.push(other_kernels(others.iter().map(|other| other.1).sum()));
    }
    Ok(groups)
}

fn shown(label: &KernelLabel) -> String {
    let name = label.name.as_deref().map_or("[Unknown]".into(), display_name);
    label.device.as_ref().map_or(name.clone(), |device| format!("{name} ({device})"))
}

pub fn other_kernels(rows: usize) -> Diagnostic {
    Diagnostic::info(Code::ReferenceOtherKernels, format!("{rows} rows of kernels that were not chosen were left out"))
}

/// The first few names, each cut to a readable length.
pub fn listed(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    first_few(names.into_iter().map(|name| format!("`{}`", shortened(name.as_ref()))), 5)
}

struct Names<'a> {
    tables: &'a [Arc<KernelTable>],
    exact: FxHashMap<&'a str, Vec<usize>>,
    /// Made on first use, since demangling is the slow part.
    spelled: Option<FxHashMap<String, Vec<usize>>>,
}

impl<'a> Names<'a> {
    fn new(tables: &'a [Arc<KernelTable>]) -> Self {
        Self { tables, exact: index(tables, |table| table.kernel.name.as_str()), spelled: None }
    }

    fn find(&mut self, label: &KernelLabel) -> Vec<usize> {
        let tables = self.tables;
        let mut found = match label.name.as_deref() {
            None => (0..tables.len()).collect(),
            Some(name) => self.exact.get(name).cloned().unwrap_or_else(|| {
                let spelled =
                    self.spelled.get_or_insert_with(|| index(tables, |table| spelling_key(&table.kernel.name)));
                spelled.get(&spelling_key(name)).cloned().unwrap_or_default()
            }),
        };
        found.retain(|table| {
            label.device.as_ref().is_none_or(|device| device.eq_ignore_ascii_case(&tables[*table].kernel.device))
        });
        // The same code has another image number once it is packed another way, so the number only breaks ties.
        let is_in_image = |table: &usize| Some(tables[*table].kernel.image) == label.image;
        if found.iter().any(is_in_image) {
            found.retain(is_in_image);
        }
        found
    }
}

fn index<'a, K: Eq + std::hash::Hash>(
    tables: &'a [Arc<KernelTable>],
    key: impl Fn(&'a KernelTable) -> K,
) -> FxHashMap<K, Vec<usize>> {
    let mut index: FxHashMap<K, Vec<usize>> = FxHashMap::default();
    tables.iter().enumerate().for_each(|(at, table)| index.entry(key(table)).or_default().push(at));
    index
}
