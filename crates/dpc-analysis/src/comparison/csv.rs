//! Renders a comparison's entries as CSV.

use std::fmt::Write;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Comparison, ComparisonEntry, Explanation, PathMatch, Side};
use crate::amount;
use crate::grid::csv_record;

pub const CSV_HEADER: &str = "kernel,image,offset,category,explanation,backend_file,backend_line,reference_file,reference_line,weight,path_match\n";

pub fn csv(comparison: &Comparison) -> String {
    let mut text = CSV_HEADER.to_owned();
    for row in csv_rows(&comparison.entries) {
        text += &row;
    }
    text
}

/// Makes a line for each entry, to follow [`CSV_HEADER`].
pub fn csv_rows(entries: &[ComparisonEntry]) -> impl Iterator<Item = String> + '_ {
    let mut formatter = EntryFormatter::default();
    entries.iter().map(move |entry| formatter.row(entry))
}

/// Formats entries as CSV rows. A few names and paths repeat over many rows, so each is quoted only once.
#[derive(Default)]
struct EntryFormatter {
    quoted_cells: FxHashMap<Arc<str>, String>,
}

// Writing to a `String` cannot fail, so the results of `write!` are ignored.
impl EntryFormatter {
    fn row(&mut self, entry: &ComparisonEntry) -> String {
        let category = entry.category.as_str();
        let explanation = entry.explanation.map_or("", Explanation::as_str);
        let weight = entry.weight.map(amount).unwrap_or_default();
        let path_match = match entry.path_match {
            Some(PathMatch::Exact) => "exact",
            Some(PathMatch::Normalized) => "normalized",
            None => "",
        };

        let mut row = String::with_capacity(256);
        row.push_str(self.quoted(&entry.kernel));
        let _ = write!(row, ",{},{},{category},{explanation},", entry.image, entry.offset);
        self.push_side(&mut row, entry.backend.as_ref());
        self.push_side(&mut row, entry.reference.as_ref());
        let _ = writeln!(row, "{weight},{path_match}");
        row
    }

    /// Appends a side's file and line, each followed by a comma.
    fn push_side(&mut self, row: &mut String, side: Option<&Side>) {
        if let Some(file) = side.and_then(|side| side.file.as_ref()) {
            row.push_str(self.quoted(file));
        }
        row.push(',');
        if let Some(line) = side.and_then(|side| side.line) {
            let _ = write!(row, "{line}");
        }
        row.push(',');
    }

    fn quoted(&mut self, text: &Arc<str>) -> &str {
        self.quoted_cells.entry(text.clone()).or_insert_with(|| csv_record([&**text]))
    }
}
