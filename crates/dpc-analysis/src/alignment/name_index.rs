//! Finds the kernels that a reference's kernel label may mean.

use std::hash::Hash;
use std::sync::Arc;

use dpc_core::table::KernelTable;
use dpc_core::table::names::spelling_key;
use rustc_hash::FxHashMap;

use crate::reference::KernelLabel;

/// A run's tables, by kernel name.
pub struct KernelNameIndex<'a> {
    tables: &'a [Arc<KernelTable>],
    by_exact_name: FxHashMap<&'a str, Vec<usize>>,
    /// By [`spelling_key`]. Built on first use, since demangling is slow.
    by_spelling: Option<FxHashMap<String, Vec<usize>>>,
}

impl<'a> KernelNameIndex<'a> {
    pub fn new(tables: &'a [Arc<KernelTable>]) -> Self {
        Self { tables, by_exact_name: index_by(tables, |table| table.kernel.name.as_str()), by_spelling: None }
    }

    /// Returns the index of each table that fits the label, in ascending order. A label with no name fits any name.
    pub fn find(&mut self, label: &KernelLabel) -> Vec<usize> {
        let mut found = match &label.name {
            Some(name) => self.find_by_name(name),
            None => (0..self.tables.len()).collect(),
        };
        if let Some(device) = &label.device {
            found.retain(|&table| device.eq_ignore_ascii_case(&self.tables[table].kernel.device));
        }
        // The same code has another image number once it is packed another way, so the number only breaks ties.
        let is_in_image = |&table: &usize| Some(self.tables[table].kernel.image) == label.image;
        if found.iter().any(is_in_image) {
            found.retain(is_in_image);
        }
        found
    }

    fn find_by_name(&mut self, name: &str) -> Vec<usize> {
        if let Some(found) = self.by_exact_name.get(name) {
            return found.clone();
        }
        let by_spelling =
            self.by_spelling.get_or_insert_with(|| index_by(self.tables, |table| spelling_key(&table.kernel.name)));
        by_spelling.get(&spelling_key(name)).cloned().unwrap_or_default()
    }
}

fn index_by<'a, K: Eq + Hash>(
    tables: &'a [Arc<KernelTable>],
    key: impl Fn(&'a KernelTable) -> K,
) -> FxHashMap<K, Vec<usize>> {
    let mut tables_by_key: FxHashMap<K, Vec<usize>> = FxHashMap::default();
    for (index, table) in tables.iter().enumerate() {
        tables_by_key.entry(key(table)).or_default().push(index);
    }
    tables_by_key
}
