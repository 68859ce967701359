//! Reads the plain format: a line of `kernel ip file line [column]` for each address, with `#` comments.

use dpc_core::Result;

use super::builder::ReferenceBuilder;
use super::lines::{NumberedLines, is_banner};
use super::{Reference, ReferenceRow, bad_row, numbers, quoted};

/// How many `#` on a line are tried as the start of its comment.
const MAX_COMMENT_STARTS: usize = 4;

/// The fields of one line. The column is not kept.
struct PlainRow<'a> {
    kernel: &'a str,
    address: u64,
    file: &'a str,
    line: &'a str,
}

/// A line, split at its address.
struct SplitAtAddress<'a> {
    before: &'a str,
    address: u64,
    after: &'a str,
}

pub fn read(text: &str) -> Result<Reference> {
    let mut builder = ReferenceBuilder::default();
    // The format does not say what kind of addresses it holds.
    let has_kernel_offsets = false;
    builder.start_table("plain", has_kernel_offsets);
    for line in NumberedLines::new(text).filter(|line| !is_banner(line.text) && !is_header(line.text)) {
        let Some(row) = parse_line(line.text) else {
            let form = "`kernel ip file line [column]`, with the ip in 0x hex or decimal";
            let cause = format!("{} is not {form}; start a comment with #", quoted(line.text.trim()));
            return Err(bad_row(line.number, cause));
        };
        let kernel = builder.kernel_id(Some(row.kernel), None, None);
        let position = builder.position(Some(row.file), row.line, line.number)?;
        builder.push_row(ReferenceRow { kernel, address: row.address, span: 0, position, answer: None });
    }
    builder.finish()
}

pub fn is_row(line: &str) -> bool {
    parse_line(line).is_some()
}

fn is_header(line: &str) -> bool {
    let mut words = line.split_whitespace();
    ["kernel", "ip", "file", "line"].iter().all(|name| words.next().is_some_and(|word| word.eq_ignore_ascii_case(name)))
}

/// Parses a line that may end in a comment.
///
/// A `#` after a space starts a comment if a whole row stands before it. Otherwise it is part of a name.
fn parse_line(line: &str) -> Option<PlainRow<'_>> {
    let line = line.trim_start_matches('\u{feff}');
    let before_each_hash = line.match_indices('#').map(|(at, _)| &line[..at]);
    for before in before_each_hash.filter(|before| before.ends_with(char::is_whitespace)).take(MAX_COMMENT_STARTS) {
        if let Some(row) = parse_row(before.trim()) {
            return Some(row);
        }
    }
    parse_row(line.trim())
}

/// Parses text that has no comment.
fn parse_row(text: &str) -> Option<PlainRow<'_>> {
    // A demangled name may hold spaces and numbers, so a hex address is looked for before a decimal one.
    let is_hex = |word: &str| word.starts_with("0x") || word.starts_with("0X");
    let split = split_at_address(text, is_hex).or_else(|| split_at_address(text, |word| !is_hex(word)))?;
    // Two numbers at the end are the line and the column. A single one is the line.
    let (rest, last_number) = split_last_number(split.after)?;
    let (file, line) = split_last_number(rest).unwrap_or((rest, last_number));
    Some(PlainRow { kernel: unquoted(split.before), address: split.address, file: unquoted(file), line })
}

/// Splits at the first word that passes `is_candidate` and is an address. The first and last words are never tried.
fn split_at_address(text: &str, is_candidate: impl Fn(&str) -> bool) -> Option<SplitAtAddress<'_>> {
    let (_first_word, mut rest) = text.split_once(char::is_whitespace)?;
    loop {
        let (word, after) = rest.trim_start().split_once(char::is_whitespace)?;
        if is_candidate(word)
            && let Some(address) = numbers::parse_address(word, 10)
        {
            let before = &text[..text.len() - rest.len()];
            return Some(SplitAtAddress { before: before.trim_end(), address, after: after.trim_start() });
        }
        rest = after;
    }
}

/// Splits off the last word, if it is a number or `?`.
fn split_last_number(text: &str) -> Option<(&str, &str)> {
    let (before, word) = text.rsplit_once(char::is_whitespace)?;
    (word == "?" || numbers::is_all_digits(word)).then_some((before.trim_end(), word))
}

fn unquoted(text: &str) -> &str {
    ['"', '\''].into_iter().find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote)).unwrap_or(text)
}
