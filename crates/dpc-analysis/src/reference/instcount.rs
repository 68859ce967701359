//! Reads the text that Intel PTI's `instcount` prints. The layout is read from its source, and not measured.
//!
//! ```text
//! === GEMM (runs 4 times) ===
//! ///  Basic block #0
//! [ 2048| 16384] 0x000010 : (W) mov (8|M0) r5.0<1>:ud r0.0<1;1,0>:ud
//! ```
//!
//! The tool writes to standard error, so the program's own output may stand between these lines.

use dpc_core::{Code, Error, Result};
use rustc_hash::FxHashSet;

use super::builder::ReferenceBuilder;
use super::diagnostics::IrregularLine;
use super::header::WeightHeader;
use super::lines::NumberedLines;
use super::{Reference, ReferencePosition, ReferenceRow, bad_row, quoted};

/// The two numbers in the brackets. The second is left out with `--disable-simd`.
const MEASURES: [&str; 2] = ["Instruction Count", "SIMD Active Lanes"];

struct CountRow<'a> {
    counts: &'a str,
    offset: u64,
    is_padding: bool,
}

pub fn is_instcount(text: &str) -> bool {
    text.contains("(runs ") && NumberedLines::new(text).any(|line| count_row(line.text).is_some())
}

pub fn refuse_json(text: &str) -> Result<()> {
    if text.contains("\"instruction_counter\"") {
        let message =
            "this is instcount's JSON; run it without --json-output, and send what it writes to standard error";
        return Err(Error::unusable(Code::BadReferenceRow, message));
    }
    Ok(())
}

pub fn read(text: &str) -> Result<Reference> {
    let mut builder = ReferenceBuilder::default();
    let has_kernel_offsets = true;
    builder.start_table("instcount", has_kernel_offsets);
    let mut kernel = None;
    // With several tiles, one version prints each tile's counts once for every tile.
    let mut tiles_seen = FxHashSet::default();
    let mut is_repeated_tile = false;
    let mut tile = None;
    for line in NumberedLines::new(text) {
        let trimmed = line.text.trim().trim_matches('"');
        if let Some(name) = kernel_heading(trimmed) {
            kernel = Some(builder.kernel_id(Some(name), None, None));
            tiles_seen.clear();
            is_repeated_tile = false;
        } else if trimmed.starts_with("--- Tile #") {
            tile = Some(trimmed);
        } else if let Some(row) = count_row(trimmed) {
            if let Some(tile) = tile.take() {
                is_repeated_tile = !tiles_seen.insert(tile);
            }
            let kernel =
                kernel.ok_or_else(|| bad_row(line.number, "these counts stand before any kernel's heading"))?;
            if row.is_padding {
                builder.report(IrregularLine::Padding, line.number);
            } else if !is_repeated_tile {
                add_row(&mut builder, kernel, &row, line.number)?;
            }
        } else if looks_like_counts(trimmed) {
            return Err(bad_row(line.number, format!("{} is not `[count] 0xOFFSET : instruction`", quoted(trimmed))));
        } else if !is_layout(trimmed) {
            builder.report(IrregularLine::Text, line.number);
        }
    }
    builder.finish()
}

fn add_row(builder: &mut ReferenceBuilder, kernel: u32, row: &CountRow<'_>, line_number: usize) -> Result<()> {
    let position = ReferencePosition::default();
    builder.push_row(ReferenceRow { kernel, address: row.offset, span: 0, position, answer: None });
    for (measure, count) in MEASURES.into_iter().zip(row.counts.split('|')) {
        let header = WeightHeader { column: 0, measure: measure.into(), reason: None, is_count: true };
        let weight_id = builder.weight_id(measure, &header, line_number)?;
        builder.set_weight(weight_id, count.trim(), line_number)?;
    }
    Ok(())
}

/// The name in `=== NAME (runs 4 times) ===`. Some versions leave out the space before the runs, or the last marks.
fn kernel_heading(line: &str) -> Option<&str> {
    Some(line.strip_prefix("===")?.rsplit_once("(runs ")?.0.trim())
}

fn count_row(line: &str) -> Option<CountRow<'_>> {
    let (counts, rest) = line.trim_start_matches([' ', '\t', '"']).strip_prefix('[')?.split_once(']')?;
    if !may_be_number(counts) {
        return None;
    }
    let (offset, assembly) = rest.split_once(':')?;
    let offset = u64::from_str_radix(offset.trim().strip_prefix("0x")?, 16).ok()?;
    Some(CountRow { counts, offset, is_padding: assembly.split_whitespace().next() == Some("illegal") })
}

/// The program's own lines may have brackets too, as in `[iter 3] 0x7ffe1234`.
fn looks_like_counts(line: &str) -> bool {
    line.strip_prefix('[').is_some_and(may_be_number) && line.contains("] 0x")
}

fn may_be_number(counts: &str) -> bool {
    !counts.trim_start().starts_with(char::is_alphabetic)
}

fn is_layout(line: &str) -> bool {
    line.is_empty() || line.starts_with("///") || line.starts_with("[INFO]")
}
