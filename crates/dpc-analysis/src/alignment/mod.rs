//! A reference and a run's tables in; the reference's rows by kernel and offset out.
//!
//! A reference rarely says what its addresses mean, and often names no kernel. Each reading is tried, and the one that
//! puts the addresses on instructions is taken. Lines only serve to recognise addresses that are off by a constant.

mod fit;
mod groups;
mod search;
mod shift;
mod weighting;

use std::collections::BTreeMap;
use std::sync::Arc;

use dpc_core::table::{AddressSpace, KernelTable};
use dpc_core::{Code, Diagnostic, Result, RuntimeAddress};
pub use groups::listed;
pub use weighting::Weighting;

use crate::reference::{OWN_CSV, Reference, ReferencePosition, WeightColumn};

#[derive(Clone, Debug, Default)]
pub struct AlignOptions {
    /// Keeps to these kernels, and names one for a reference that does not. Empty means all.
    pub kernel: Vec<String>,
    pub device: Option<String>,
    pub image: Option<u32>,
    /// Worked out if `None`.
    pub address_space: Option<AddressSpace>,
    /// The run-time address of the kernel's first instruction.
    pub kernel_base: Option<RuntimeAddress>,
}

/// Only meaningful with the tables that it was made for.
#[derive(Clone, Debug)]
pub struct Aligned {
    pub address_space: AddressSpace,
    /// In the order of the tables.
    pub kernels: Vec<AlignedKernel>,
    /// What positions point into, as the reference writes them.
    pub files: Vec<String>,
    /// Set where a path without a folder is whole, and no abbreviation.
    pub has_whole_paths: bool,
    /// Values are by [`AlignedRow::weights`].
    pub weights: Vec<WeightColumn>,
    /// The reference's own, then those of the alignment.
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Clone, Debug)]
pub struct AlignedKernel {
    /// Index into the tables.
    pub table: usize,
    /// The reference's address for offset 0.
    pub base: u64,
    /// Set where the rows would fit the code if this were taken from their offsets.
    pub shift: Option<i64>,
    /// Sorted by offset, one for each.
    pub rows: Vec<AlignedRow>,
}

#[derive(Clone, Copy, Debug)]
pub struct AlignedRow {
    /// Negative for an address before the kernel.
    pub offset: i64,
    pub position: ReferencePosition,
    pub answer: Option<ReferencePosition>,
    /// Index into each weight column's values.
    pub weights: u32,
}

pub fn align(reference: &Reference, tables: &[Arc<KernelTable>], options: &AlignOptions) -> Result<Aligned> {
    let mut diagnostics = reference.diagnostics.clone();
    let scope = groups::Scope::new(tables, options)?;
    let groups = groups::of(reference, &scope, &mut diagnostics)?;
    let (address_space, placed) = search::place(reference, &groups, &scope, options, &mut diagnostics)?;
    let mut kernels: BTreeMap<usize, AlignedKernel> = BTreeMap::new();
    let mut left_out = 0;
    for (group, fit) in placed {
        for &index in &group.rows {
            let row = &reference.rows[index as usize];
            // What a chosen kernel's rows say of the shared functions that it calls is its own.
            let is_wanted = |table: usize| scope.chosen[table] || group.name.is_some();
            let Some((part, offset)) = fit.locate(row.address).filter(|(part, _)| is_wanted(part.table)) else {
                left_out += 1;
                continue;
            };
            let new = || AlignedKernel { table: part.table, base: part.base, shift: fit.shift, rows: Vec::new() };
            let rows = &mut kernels.entry(part.table).or_insert_with(new).rows;
            let first = AlignedRow { offset, position: row.position, answer: row.answer, weights: index };
            rows.push(first);
            // A row of ranges stands for each instruction in it, and its weight goes to the first.
            let code = &tables[part.table].rows;
            if row.span > 0 {
                let after = code[code.partition_point(|next| i64::from(next.offset) <= offset)..].iter();
                let spanned = after
                    .map(|next| i64::from(next.offset))
                    .take_while(|at| *at < offset.saturating_add(row.span.into()));
                rows.extend(spanned.map(|offset| AlignedRow { offset, weights: u32::MAX, ..first }));
            }
            if rows.len() > 2 * (code.len() + reference.rows.len()) {
                return Err(search::overlapping_ranges());
            }
        }
    }
    if left_out > 0 {
        diagnostics.push(groups::other_kernels(left_out));
    }
    let mut aligned = Aligned {
        address_space,
        kernels: kernels.into_values().collect(),
        files: reference.files.clone(),
        has_whole_paths: reference.format == OWN_CSV,
        weights: reference.weights.clone(),
        diagnostics,
    };
    aligned.merge_repeats(tables);
    Ok(aligned)
}

impl Aligned {
    /// Sorts the rows, and makes one of those that share an address, as the samples of several launches do.
    fn merge_repeats(&mut self, tables: &[Arc<KernelTable>]) {
        let mut repeats = 0;
        for kernel in &mut self.kernels {
            let mut conflict = None;
            kernel.rows.sort_by_key(|row| row.offset);
            kernel.rows.dedup_by(|next, kept| {
                if next.offset != kept.offset {
                    return false;
                }
                for column in &mut self.weights {
                    let added = column.values.get(next.weights as usize).copied().unwrap_or(0.0);
                    column.values.get_mut(kept.weights as usize).into_iter().for_each(|value| *value += added);
                }
                if kept.position.line == 0 {
                    (kept.position, kept.answer) = (next.position, next.answer);
                } else if next.position.line > 0 && next.position != kept.position {
                    conflict.get_or_insert(kept.offset);
                }
                repeats += 1;
                true
            });
            if let Some(offset) = conflict {
                let address = kernel.base.wrapping_add_signed(offset);
                let message = format!("the reference gives {address:#x} more than one line; the first was used");
                let name = &tables[kernel.table].kernel.name;
                self.diagnostics.push(Diagnostic::warning(Code::ReferenceConflict, message).for_kernel(name));
            }
        }
        if repeats > 0 {
            let message = format!("{repeats} of the reference's rows repeat an address; their weights were added up");
            self.diagnostics.push(Diagnostic::info(Code::ReferenceRepeats, message));
        }
    }

    /// Whether any row has a line. Samples often have none.
    pub fn has_lines(&self) -> bool {
        let has_line = |row: &AlignedRow| row.position.line > 0 || row.answer.is_some_and(|answer| answer.line > 0);
        self.kernels.iter().flat_map(|kernel| &kernel.rows).any(has_line)
    }
}

impl AlignedKernel {
    /// The index of the instruction that a row was meant for, with any shift undone.
    pub fn instruction(&self, table: &KernelTable, row: &AlignedRow) -> Option<usize> {
        table.row_at(u64::try_from(row.offset.checked_sub(self.shift.unwrap_or(0))?).ok()?)
    }
}

/// How reports speak of an address space.
pub fn describe(space: AddressSpace) -> &'static str {
    match space {
        AddressSpace::Kernel => "kernel offsets",
        AddressSpace::File => "offsets in the device image's file",
        AddressSpace::Runtime => "run-time addresses",
    }
}

/// As in `0x10` and `-0x10`.
pub fn signed_hex(value: i64) -> String {
    format!("{}{:#x}", if value < 0 { "-" } else { "" }, value.unsigned_abs())
}
