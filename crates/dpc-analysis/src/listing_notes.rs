//! A comparison's weights and mismatches, for a listing.

use std::sync::Arc;

use dpc_core::table::KernelTable;
use dpc_core::{Diagnostic, Result};

use super::alignment::Aligned;
use super::comparison::{Category, CompareOptions, ComparisonEntry, with_reference};
use super::listing::ListingAnnotations;

impl ListingAnnotations {
    /// The notes for each of `tables`, and the comparison's diagnostics.
    pub fn from_reference(
        aligned: &Aligned,
        tables: &[Arc<KernelTable>],
        weight: Option<&str>,
    ) -> Result<(Vec<Self>, Vec<Diagnostic>)> {
        let options = CompareOptions { weight: weight.map(str::to_owned), ..CompareOptions::default() };
        let comparison = with_reference(aligned, tables, &options)?;
        let mut notes = vec![Self::default(); tables.len()];
        let of_kernels = comparison.entries.chunk_by(|a, b| (a.image, &a.kernel) == (b.image, &b.kernel));
        for (kernel, entries) in aligned.kernels.iter().zip(of_kernels) {
            entries.iter().for_each(|entry| notes[kernel.table].add(entry, kernel.shift));
        }
        Ok((notes, comparison.diagnostics))
    }

    /// Takes in one entry of this kernel's comparison. A weight goes where it was meant, with any `shift` undone.
    pub fn add(&mut self, entry: &ComparisonEntry, shift: Option<i64>) {
        let meant = u32::try_from(entry.offset.saturating_sub(shift.unwrap_or(0))).ok();
        self.weights.extend(meant.zip(entry.weight));
        let Ok(offset) = u32::try_from(entry.offset) else { return };
        let theirs =
            entry.reference.as_ref().and_then(|side| Some((side.file.as_deref().unwrap_or("line"), side.line?)));
        if let Some((file, line)) = theirs.filter(|&(_, line)| line > 0 && entry.category != Category::Matched) {
            let why = entry.explanation.map(|explanation| format!(" ({})", explanation.sentence())).unwrap_or_default();
            self.marks.insert(offset, format!("the reference says {file}:{line}{why}"));
        }
    }
}
