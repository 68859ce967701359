//! The bytes of a VTune export, unitrace samples, a plain list or our own CSV in; rows out. No modules and no I/O.
//!
//! A row's address is kept as written: which kernel and address space it means is for `report::alignment` to say.

pub mod cells;
mod collector;
mod header;
mod numbers;
mod plain;
mod tabular;
#[cfg(test)]
mod tests;

use std::io::Read;

use dpc_core::{Code, Diagnostic, Error, Result};
use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::{Deserialize, Serialize};

/// The [`Reference::format`] of our own CSV output.
pub const OWN_CSV: &str = "locations_csv";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reference {
    /// `vtune_csv`, `vtune_text`, `unitrace`, `plain`, `csv` or `locations_csv`.
    pub format: &'static str,
    pub rows: Vec<ReferenceRow>,
    pub kernels: Vec<KernelLabel>,
    /// As written.
    pub files: Vec<String>,
    pub weights: Vec<WeightColumn>,
    /// Set where the format rules out file offsets and run-time addresses.
    pub has_kernel_offsets: bool,
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ReferenceRow {
    /// Index into [`Reference::kernels`].
    pub kernel: u32,
    pub address: u64,
    /// How many bytes of instructions the row stands for; 0 for just one instruction.
    pub span: u32,
    pub position: ReferencePosition,
    /// The user's location, where the file gives it beside the innermost one.
    pub answer: Option<ReferencePosition>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ReferencePosition {
    /// Index into the list of files. `None` with a line in an export that has no file column.
    pub file: Option<u32>,
    /// 0 for none.
    pub line: u32,
}

/// What a row says of its kernel, which may be nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct KernelLabel {
    pub name: Option<String>,
    pub image: Option<u32>,
    pub device: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct WeightColumn {
    /// As in the header, such as `Stall Count:Send`.
    pub name: String,
    /// What is counted, such as `Stall Count`.
    pub measure: String,
    /// The part of the measure that the column holds, such as `Send`; `None` for the whole.
    pub reason: Option<String>,
    /// One for each row.
    pub values: Vec<f64>,
}

impl Reference {
    /// What can be chosen as the weight.
    pub fn weight_names(&self) -> Vec<String> {
        weight_names(&self.weights)
    }
}

/// Each measure, followed by its columns.
pub fn weight_names(columns: &[WeightColumn]) -> Vec<String> {
    let mut names: Vec<String> = Vec::new();
    for name in columns.iter().flat_map(|column| [&column.measure, &column.name]) {
        if !names.contains(name) {
            names.push(name.clone());
        }
    }
    names
}

pub fn parse(bytes: &[u8]) -> Result<Reference> {
    let mut text = String::new();
    let decoded =
        DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes).read_to_string(&mut text);
    if decoded.is_err() || text.contains('\0') {
        return Err(Error::unusable(
            Code::ReferenceNotText,
            "the reference is not text in UTF-8, or UTF-16 with a byte-order mark; save it as CSV in UTF-8",
        ));
    }
    if text.contains('\x1b')
        && let Some(line) = cells::Lines::new(&text).find(|line| line.text.contains("\x1b["))
    {
        return Err(bad_row(line.number, "the text holds a terminal's colour codes; export it straight to a file"));
    }
    let lines = || cells::Lines::new(&text).filter(|line| !cells::is_banner(line.text));
    let Some(first) = lines().next() else {
        return Err(Error::unusable(
            Code::EmptyReference,
            "the reference is empty, which is what a failed VTune export leaves; export it again and read VTune's messages",
        ));
    };
    let opening = || lines().take(header::SEARCHED_LINES);
    if opening().any(|line| header::Layout::of(&line).is_some()) {
        return tabular::read(&text);
    }
    if let Some(line) = opening().find(|line| header::lacks_addresses(line.text)) {
        return Err(Error::unusable(
            Code::ReferenceWithoutAddresses,
            format!(
                "line {}: the header has no address column, so this is a summary by kernel or line; \
                 export again with `-group-by computing-task,address`",
                line.number
            ),
        ));
    }
    if opening().any(|line| plain::is_row(line.text)) {
        return plain::read(&text);
    }
    Err(bad_row(first.number, "this is neither a header with an address column nor `kernel ip file line [column]`"))
}

fn bad_row(line: usize, cause: impl std::fmt::Display) -> Error {
    Error::unusable(Code::BadReferenceRow, format!("line {line}: {cause}"))
}

/// A cell as a message quotes it.
fn quoted(cell: &str) -> String {
    let shown: String = cell.chars().take(60).flat_map(char::escape_debug).collect();
    format!("`{shown}`")
}
