//! Text in; numbered lines and their cells out.
//!
//! The `csv` crate cannot read these files: unitrace puts spaces before an opening quote, and one file may hold
//! banners and several tables.

use std::borrow::Cow;

pub type Cells<'a> = Vec<Cow<'a, str>>;

pub struct Line<'a> {
    /// As an editor counts, from 1.
    pub number: usize,
    pub text: &'a str,
    /// From the start of this line to the end of the file.
    pub onwards: &'a str,
}

impl<'a> Line<'a> {
    /// The lines after this one, without their numbers.
    pub fn following(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        Lines { rest: self.onwards, number: 1, counted: '\n' }.skip(1).map(|line| line.text)
    }
}

pub struct Lines<'a> {
    rest: &'a str,
    number: usize,
    /// VTune's progress lines end in bare CRs, which count only in a file that has no other line ends.
    counted: char,
}

impl<'a> Lines<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { rest: text, number: 1, counted: if text.contains('\n') { '\n' } else { '\r' } }
    }

    /// Goes on after the first `length` bytes of `line.onwards`, where a quoted cell ran over the line's end.
    pub fn resume(&mut self, line: &Line<'a>, length: usize) {
        if length > line.text.len() {
            self.number = line.number + line.onwards[..length].matches(self.counted).count();
            self.rest = &line.onwards[length..];
        }
    }
}

impl<'a> Iterator for Lines<'a> {
    type Item = Line<'a>;

    fn next(&mut self) -> Option<Line<'a>> {
        let onwards = Some(self.rest).filter(|rest| !rest.is_empty())?;
        let end = memchr::memchr2(b'\n', b'\r', onwards.as_bytes()).unwrap_or(onwards.len());
        let line = Line { number: self.number, text: &onwards[..end], onwards };
        let ending = if onwards[end..].starts_with("\r\n") { 2 } else { usize::from(end < onwards.len()) };
        self.number += usize::from(onwards[end..end + ending].ends_with(self.counted));
        self.rest = &onwards[end + ending..];
        Some(line)
    }
}

/// Whether a line is blank, a comment, a rule or a tool's message.
pub fn is_banner(line: &str) -> bool {
    let is_filler = |c: char| c.is_whitespace() || matches!(c, ',' | ';' | '|' | '"' | '-' | '\u{feff}' | '\u{1a}');
    let start = line.trim_start_matches(is_filler);
    let is_message = |tool| start.strip_prefix(tool).is_some_and(|rest: &str| !rest.starts_with(':'));
    // A spreadsheet's error value and a column of row numbers start with `#` too.
    let is_cell = |rest: &str| {
        ["NAME?", "N/A", "REF!", "VALUE!", "DIV/0!", "NUM!", ",", ";", "\""].iter().any(|cell| rest.starts_with(cell))
    };
    start.is_empty()
        || start.strip_prefix('#').is_some_and(|rest| !is_cell(rest))
        || ["===", "sep="].iter().any(|mark| start.starts_with(mark))
        || ["vtune:", "amplxe:", "war:"].into_iter().any(is_message)
}

/// How a table's lines divide into cells.
#[derive(Clone, Debug)]
pub enum Splitter {
    Delimited(u8),
    /// The character at which each column starts.
    Padded(Vec<usize>),
}

impl Splitter {
    /// The columns that a dashed rule draws.
    pub fn of_rule(rule: &str) -> Option<Self> {
        let bytes = rule.trim_end().as_bytes();
        let starts = (0..bytes.len()).filter(|&at| bytes[at] == b'-' && (at == 0 || bytes[at - 1] == b' '));
        let is_rule = rule.contains("--") && bytes.iter().all(|byte| matches!(byte, b'-' | b' '));
        is_rule.then(|| Self::Padded(starts.collect()))
    }

    /// Fills `cells`, trimmed, and gives the bytes of `line.onwards` used. `None` if text crosses a padded column's edge.
    pub fn split<'a>(&self, line: &Line<'a>, cells: &mut Cells<'a>) -> Option<usize> {
        cells.clear();
        match self {
            Self::Delimited(delimiter) => Some(delimited(line.onwards, *delimiter, cells)),
            Self::Padded(starts) => padded(line.text, starts, cells).then_some(line.text.len()),
        }
    }
}

fn padded<'a>(line: &'a str, starts: &[usize], cells: &mut Cells<'a>) -> bool {
    let (mut rest, mut at, mut is_aligned) = (line, 0, true);
    for &start in starts.iter().skip(1) {
        let end = rest.char_indices().nth(start - at).map_or(rest.len(), |(end, _)| end);
        let (cell, after) = rest.split_at(end);
        is_aligned &= after.is_empty() || cell.ends_with(char::is_whitespace);
        cells.push(cell.trim().into());
        (rest, at) = (after, start);
    }
    cells.push(rest.trim().into());
    is_aligned
}

fn delimited<'a>(text: &'a str, delimiter: u8, cells: &mut Cells<'a>) -> usize {
    let mut at = 0;
    loop {
        let rest = &text[at..];
        let (cell, length) = in_quotes(rest, delimiter).unwrap_or_else(|| {
            let end = memchr::memchr3(delimiter, b'\n', b'\r', rest.as_bytes()).unwrap_or(rest.len());
            (rest[..end].trim().into(), end)
        });
        cells.push(cell);
        at += length;
        if text.as_bytes().get(at) != Some(&delimiter) {
            return at;
        }
        at += 1;
    }
}

/// A quoted cell and its length. A quote that does not close at a cell's end is ordinary text.
fn in_quotes(text: &str, delimiter: u8) -> Option<(Cow<'_, str>, usize)> {
    let body = text.trim_start_matches(' ').strip_prefix('"')?;
    let mut end = body.find('"')?;
    while body[end + 1..].starts_with('"') {
        end += 2 + body[end + 2..].find('"')?;
    }
    let after = body[end + 1..].trim_start_matches(' ');
    let cell = body[..end].trim();
    let cell = if cell.contains('"') { cell.replace("\"\"", "\"").into() } else { cell.into() };
    let is_closed = after.bytes().next().is_none_or(|next| [delimiter, b'\n', b'\r'].contains(&next));
    is_closed.then_some((cell, text.len() - after.len()))
}

/// Whether a spreadsheet would run the text. Our CSV puts an apostrophe before it.
pub fn looks_like_formula(text: &str) -> bool {
    text.trim_start_matches('\'').starts_with(['=', '+', '-', '@', '\t', '\r'])
}

/// A cell of our CSV, without that apostrophe.
pub fn plain_cell(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|text| looks_like_formula(text)).unwrap_or(cell)
}
