//! The plain format: `kernel ip file line [column]`, with `#` comments.

use dpc_core::Result;

use super::cells::{Lines, is_banner};
use super::collector::Collector;
use super::{Reference, ReferenceRow, bad_row, numbers, quoted};

struct Fields<'a> {
    kernel: &'a str,
    address: u64,
    file: &'a str,
    line: &'a str,
}

pub fn read(text: &str) -> Result<Reference> {
    let mut collector = Collector::default();
    collector.reference.format = "plain";
    for line in Lines::new(text).filter(|line| !is_banner(line.text) && !is_header(line.text)) {
        let row = fields(line.text).ok_or_else(|| {
            let form = "`kernel ip file line [column]`, with the ip in 0x hex or decimal";
            bad_row(line.number, format!("{} is not {form}; start a comment with #", quoted(line.text.trim())))
        })?;
        let kernel = collector.kernel(Some(row.kernel), None, None);
        let position = collector.position(Some(row.file), row.line, line.number)?;
        collector.push(ReferenceRow { kernel, address: row.address, span: 0, position, answer: None });
    }
    collector.finish()
}

pub fn is_row(line: &str) -> bool {
    fields(line).is_some()
}

fn is_header(line: &str) -> bool {
    let mut words = line.split_whitespace();
    ["kernel", "ip", "file", "line"].iter().all(|name| words.next().is_some_and(|word| word.eq_ignore_ascii_case(name)))
}

/// A `#` after a space starts a comment if a whole row stands before it; otherwise it is part of a name.
fn fields(line: &str) -> Option<Fields<'_>> {
    let line = line.trim_start_matches('\u{feff}');
    let marks = line.match_indices('#').filter(|(at, _)| line[..*at].ends_with(char::is_whitespace));
    marks.take(4).map(|(at, _)| &line[..at]).chain([line]).find_map(|row| uncommented(row.trim()))
}

fn uncommented(row: &str) -> Option<Fields<'_>> {
    // A demangled name may hold spaces and numbers, so a hex address goes first.
    let (kernel, address, rest) = around_address(row, true).or_else(|| around_address(row, false))?;
    let (file, last) = last_number(rest)?;
    let (file, line) = last_number(file).unwrap_or((file, last));
    Some(Fields { kernel: unquoted(kernel), address, file: unquoted(file), line })
}

fn around_address(row: &str, is_hex: bool) -> Option<(&str, u64, &str)> {
    let mut rest = row.split_once(char::is_whitespace)?.1;
    loop {
        let (word, after) = rest.trim_start().split_once(char::is_whitespace)?;
        if is_hex == (word.starts_with("0x") || word.starts_with("0X"))
            && let Some(address) = numbers::address(word, 10)
        {
            return Some((row[..row.len() - rest.len()].trim_end(), address, after.trim_start()));
        }
        rest = after;
    }
}

fn last_number(text: &str) -> Option<(&str, &str)> {
    let (before, word) = text.rsplit_once(char::is_whitespace)?;
    (word == "?" || word.bytes().all(|byte| byte.is_ascii_digit())).then_some((before.trim_end(), word))
}

fn unquoted(text: &str) -> &str {
    ['"', '\''].into_iter().find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote)).unwrap_or(text)
}
