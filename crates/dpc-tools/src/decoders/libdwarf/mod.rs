//! The `libdwarf` backend uses libdwarf, through dwarfdump.
//!
//! dwarfdump has no lookup by address. So it prints all line rows and all entries, and they are joined here.

mod index;
mod scan;

use std::ffi::OsStr;

use dpc_core::Result;

use self::index::DumpIndex;
use self::scan::{leading_number, split_once};
use super::query::{AddressQuery, ToolChains};
use super::{DwarfLibrary, ELF_NAME, JOINED_TWICE};
use crate::output::excerpt;
use crate::runner::Session;
use crate::tool::Tool;

pub static LIBRARY: DwarfLibrary = DwarfLibrary {
    name: "libdwarf",
    tool: Tool::Libdwarf,
    description: "line rows and inlined ranges from libdwarf, through dwarfdump",
    workarounds: &[
        "has no lookup by address, so the rows and ranges that it prints are joined into chains here",
        "its errors on Intel's operators in variables' locations are passed over",
        JOINED_TWICE,
    ],
    borrowed: &[],
    look_up,
};

const ERROR_PREFIX: &[u8] = b"dwarfdump ERROR";

fn look_up(session: &mut dyn Session, query: &AddressQuery<'_>) -> Result<ToolChains> {
    let mut index = DumpIndex::new(&query.addresses);
    read_line_rows(session, &mut index)?;
    read_entries(session, &mut index)?;
    Ok(index.chains())
}

fn read_line_rows(session: &mut dyn Session, index: &mut DumpIndex<'_>) -> Result<()> {
    let program = LIBRARY.tool.program();
    let output = session.run(program, &[program, "-l", ELF_NAME].map(OsStr::new), &[])?;
    let mut has_line_table = false;
    output.lines(|line| {
        has_line_table |= line.starts_with(b".debug_line");
        if line.starts_with(b"0x") {
            index.add_row(line)
        } else if line.starts_with(ERROR_PREFIX) {
            None
        } else {
            Some(())
        }
    })?;
    if !has_line_table {
        return Err(output.garbled("it has no line table"));
    }
    Ok(())
}

fn read_entries(session: &mut dyn Session, index: &mut DumpIndex<'_>) -> Result<()> {
    let program = LIBRARY.tool.program();
    // These options print one entry a line, with its offset in the section.
    let output = session.run(program, &[program, "-i", "-d", "-G", ELF_NAME].map(OsStr::new), &[])?;
    // The text of the current entry. It is empty for an entry that is not needed.
    let mut record = Vec::new();
    let mut first_error = None;
    output.lines(|line| {
        if line.starts_with(ERROR_PREFIX) {
            // Only one error is harmless: dwarfdump does not know Intel's operators in variables' locations, which
            // lines do not need.
            split_once(line, b"DW_DLE_LOC_EXPR_BAD")?;
            first_error.get_or_insert_with(|| excerpt(line));
        } else if matches!(line, [b'<', b'0'..=b'9', ..]) {
            index.add_entry(&record)?;
            record.clear();
            index.close_entries_from(leading_number(&line[1..])?);
            if has_needed_tag(line) {
                record.extend_from_slice(line);
            }
        } else if !record.is_empty() && line.starts_with(b" ") {
            // A DWARF 5 range list continues on lines of its own.
            record.extend_from_slice(line);
        }
        Some(())
    })?;
    session.keep_message(program, &first_error.unwrap_or_default());
    index.add_entry(&record).ok_or_else(|| output.garbled("its last entry is cut short"))
}

/// Whether the line starts a function, an inlined call or a compile unit.
fn has_needed_tag(line: &[u8]) -> bool {
    const TAGS: [&[u8]; 3] = [b"DW_TAG_subprogram>", b"DW_TAG_inlined_subroutine>", b"DW_TAG_compile_unit>"];
    // Only the depth and the offsets come before the tag, and they have no capital D.
    let head = &line[..line.len().min(80)];
    memchr::memchr(b'D', head).is_some_and(|at| TAGS.iter().any(|tag| head[at..].starts_with(tag)))
}
