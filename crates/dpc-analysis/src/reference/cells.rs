//! Splits a table's rows into cells.
//!
//! The `csv` crate cannot read these files: unitrace puts spaces before an opening quote, and one file may hold
//! banners and several tables.

use std::borrow::Cow;

use super::lines::NumberedLine;

/// The cells of one row, trimmed and unquoted.
pub(super) type RowCells<'a> = Vec<Cow<'a, str>>;

/// How a table's lines divide into cells.
#[derive(Clone, Debug)]
pub(super) enum CellSplitter {
    /// This byte stands between cells.
    Delimited(u8),
    /// Cells are padded to fixed widths. Columns start at these positions, counted in characters.
    Padded { column_starts: Vec<usize> },
}

impl CellSplitter {
    /// Reads the columns from a dashed rule such as `----  ------`. `None` if the line is no such rule.
    pub fn from_dashed_rule(rule: &str) -> Option<Self> {
        let bytes = rule.trim_end().as_bytes();
        let is_rule = rule.contains("--") && bytes.iter().all(|byte| matches!(byte, b'-' | b' '));
        if !is_rule {
            return None;
        }
        let starts_column = |&at: &usize| bytes[at] == b'-' && (at == 0 || bytes[at - 1] == b' ');
        Some(Self::Padded { column_starts: (0..bytes.len()).filter(starts_column).collect() })
    }

    /// Replaces `cells` with those of the row that starts at `line`, and returns the row's length in bytes.
    ///
    /// Returns `None` if text crosses the edge of a padded column. `cells` is filled even then.
    pub fn split<'a>(&self, line: &NumberedLine<'a>, cells: &mut RowCells<'a>) -> Option<usize> {
        cells.clear();
        match self {
            Self::Delimited(delimiter) => Some(split_delimited(line.rest_of_file, *delimiter, cells)),
            Self::Padded { column_starts } => {
                let is_aligned = split_padded(line.text, column_starts, cells);
                is_aligned.then_some(line.text.len())
            }
        }
    }
}

/// Appends a line's cells, and returns whether its text keeps within the columns.
fn split_padded<'a>(line: &'a str, column_starts: &[usize], cells: &mut RowCells<'a>) -> bool {
    let mut rest = line;
    let mut cell_start = 0;
    let mut is_aligned = true;
    for &next_start in column_starts.iter().skip(1) {
        let width = next_start - cell_start;
        let end = rest.char_indices().nth(width).map_or(rest.len(), |(end, _)| end);
        let (cell, after) = rest.split_at(end);
        is_aligned &= after.is_empty() || cell.ends_with(char::is_whitespace);
        cells.push(cell.trim().into());
        rest = after;
        cell_start = next_start;
    }
    cells.push(rest.trim().into());
    is_aligned
}

/// Appends the cells of the first row in `text`, and returns that row's length in bytes.
fn split_delimited<'a>(text: &'a str, delimiter: u8, cells: &mut RowCells<'a>) -> usize {
    let mut at = 0;
    loop {
        let rest = &text[at..];
        let (cell, length) = quoted_cell(rest, delimiter).unwrap_or_else(|| unquoted_cell(rest, delimiter));
        cells.push(cell);
        at += length;
        if text.as_bytes().get(at) != Some(&delimiter) {
            return at;
        }
        at += 1;
    }
}

/// Reads the text up to the next delimiter or line end. Returns the cell, and the number of bytes read.
fn unquoted_cell(text: &str, delimiter: u8) -> (Cow<'_, str>, usize) {
    let end = memchr::memchr3(delimiter, b'\n', b'\r', text.as_bytes()).unwrap_or(text.len());
    (text[..end].trim().into(), end)
}

/// Reads a quoted cell, if `text` starts with one. Returns the cell, and the number of bytes read.
///
/// A quote that does not close at a cell's end is ordinary text.
fn quoted_cell(text: &str, delimiter: u8) -> Option<(Cow<'_, str>, usize)> {
    let body = text.trim_start_matches(' ').strip_prefix('"')?;
    let mut closing_quote = body.find('"')?;
    // Two quotes in a row stand for one, and do not close the cell.
    while body[closing_quote + 1..].starts_with('"') {
        closing_quote += 2 + body[closing_quote + 2..].find('"')?;
    }
    let after = body[closing_quote + 1..].trim_start_matches(' ');
    let closes_at_cell_end = after.bytes().next().is_none_or(|next| [delimiter, b'\n', b'\r'].contains(&next));
    if !closes_at_cell_end {
        return None;
    }
    let cell = body[..closing_quote].trim();
    let cell = if cell.contains('"') { cell.replace("\"\"", "\"").into() } else { cell.into() };
    Some((cell, text.len() - after.len()))
}

/// Whether a spreadsheet would run the text as a formula. Our CSV output puts an apostrophe before such text.
pub fn looks_like_formula(text: &str) -> bool {
    text.trim_start_matches('\'').starts_with(['=', '+', '-', '@', '\t', '\r'])
}

/// Removes the apostrophe that our CSV output puts before text that looks like a formula.
pub fn plain_cell(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|text| looks_like_formula(text)).unwrap_or(cell)
}
