//! A comparison's weights and mismatches, for a listing.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::alignment::{AlignOptions, align};
use super::comparison::{Category, CompareOptions, Entry, with_reference};
use super::listing::Notes;
use crate::diagnostic::Diagnostic;
use crate::error::Result;
use crate::reference::Reference;
use crate::table::Table;

impl Notes {
    /// The notes for each of `tables`, and the comparison's diagnostics.
    pub fn from_reference(
        reference: &Reference,
        tables: &[Arc<Table>],
        weight: Option<&str>,
    ) -> Result<(Vec<Self>, Vec<Diagnostic>)> {
        let options = CompareOptions { weight: weight.map(str::to_owned), ..CompareOptions::default() };
        let comparison = with_reference(&align(reference, tables, &AlignOptions::default())?, tables, &options)?;
        let mut by_kernel: FxHashMap<(u32, &str), Self> = FxHashMap::default();
        for entry in &comparison.entries {
            by_kernel.entry((entry.image, &entry.kernel)).or_default().add(entry);
        }
        let notes =
            tables.iter().map(|table| by_kernel.remove(&(table.kernel.image, &*table.kernel.name)).unwrap_or_default());
        Ok((notes.collect(), comparison.diagnostics))
    }

    /// Takes in one entry of this kernel's comparison.
    pub fn add(&mut self, entry: &Entry) {
        let Ok(offset) = u32::try_from(entry.offset) else { return };
        self.weights.extend(entry.weight.map(|weight| (offset, weight)));
        let theirs =
            entry.reference.as_ref().and_then(|side| Some((side.file.as_deref().unwrap_or("line"), side.line?)));
        if let Some((file, line)) = theirs.filter(|&(_, line)| line > 0 && entry.category != Category::Matched) {
            let why = entry.explanation.map(|explanation| format!(" ({})", explanation.sentence())).unwrap_or_default();
            self.marks.insert(offset, format!("the reference says {file}:{line}{why}"));
        }
    }
}
