//! The `libdw` backend uses elfutils' libdw, through eu-addr2line.
//!
//! The tool prints each address, and then two lines for each frame: the function, and the position.

use std::ffi::OsStr;

use dpc_core::Result;

use super::query::{AddressQuery, ChainCache, ToolChains, ToolFrame, parse_hex};
use super::{DECLARATIONS, DwarfLibrary, ELF_NAME, JOINED_TWICE};
use crate::runner::Session;
use crate::tool::Tool;

pub static LIBRARY: DwarfLibrary = DwarfLibrary {
    name: "libdw",
    tool: Tool::Libdw,
    description: "lines and chains from elfutils' libdw, through eu-addr2line",
    workarounds: &["finds nothing without the segments and .debug_aranges that relinking adds", JOINED_TWICE],
    borrowed: &[DECLARATIONS],
    look_up,
};

fn look_up(session: &mut dyn Session, query: &AddressQuery<'_>) -> Result<ToolChains> {
    let program = LIBRARY.tool.program();
    let command = [program, "--addresses", "--functions", "--inlines", "--demangle", "--absolute", "-e", ELF_NAME];
    let output = session.run(program, &command.map(OsStr::new), &query.address_lines())?;
    let mut cache = ChainCache::default();
    let mut addresses = query.addresses.iter().peekable();
    // The lines since the last address. `None` before the first.
    let mut record: Option<Vec<u8>> = None;
    output.lines(|line| {
        let is_next_address = parse_hex(line).is_some_and(|address| addresses.next_if_eq(&&address).is_some());
        if is_next_address {
            if let Some(record) = &record {
                cache.push(record, parse_chain)?;
            }
            record.get_or_insert_default().clear();
        } else {
            let record = record.as_mut()?;
            record.extend_from_slice(line);
            record.push(b'\n');
        }
        Some(())
    })?;
    record
        .and_then(|record| cache.push(&record, parse_chain))
        .ok_or_else(|| output.garbled("its last answer is cut short"))?;
    cache.finish(&output, query)
}

fn parse_chain(record: &[u8]) -> Option<Vec<ToolFrame>> {
    let text = String::from_utf8_lossy(record);
    let mut lines = text.lines();
    let mut chain = Vec::new();
    while let Some(function) = lines.next() {
        chain.push(parse_frame(function, lines.next()?)?);
    }
    (!chain.is_empty()).then_some(chain)
}

/// `position` is `file:line:column`, or `file:line` where the column is 0.
fn parse_frame(function: &str, position: &str) -> Option<ToolFrame> {
    let function = function.split_once(" inlined at ").map_or(function, |(name, _)| name);
    let (rest, last_number) = split_last_number(position)?;
    let (file, line, column) = match split_last_number(rest) {
        Some((file, line)) => (file, line, last_number),
        None => (rest, last_number, 0),
    };
    Some(ToolFrame {
        file: if_known(file).unwrap_or_default(),
        line,
        column,
        function: if_known(function),
        declared: None,
    })
}

/// Splits `text:number`.
fn split_last_number(text: &str) -> Option<(&str, u32)> {
    let (rest, number) = text.rsplit_once(':')?;
    Some((rest, number.parse().ok()?))
}

/// The tool prints question marks for a name that it does not know.
fn if_known(name: &str) -> Option<String> {
    (!matches!(name, "??" | "???")).then(|| name.to_owned())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_drive_letter_is_not_taken_for_a_line() {
        let chain = super::parse_chain(b"f inlined at C:/a.cl:7 in k\nC:/b.h:3:9\nk\nC:/a.cl:7\n").unwrap();
        let positions: Vec<_> =
            chain.iter().map(|it| (it.function.as_deref(), &*it.file, it.line, it.column)).collect();
        assert_eq!(positions, [(Some("f"), "C:/b.h", 3, 9), (Some("k"), "C:/a.cl", 7, 0)]);
    }
}
