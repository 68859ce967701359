//! The `llvm` backend uses LLVM's DWARF reader, through llvm-symbolizer, which prints a line of JSON for each address.

use std::ffi::OsStr;

use dpc_core::Result;
use memchr::memmem::Finder;
use serde::Deserialize;

use super::query::{AddressQuery, ChainCache, ToolChains, ToolDeclaration, ToolFrame, parse_hex};
use super::{DwarfLibrary, ELF_NAME};
use crate::runner::Session;
use crate::tool::Tool;

pub static LIBRARY: DwarfLibrary = DwarfLibrary {
    name: "llvm",
    tool: Tool::Llvm,
    description: "lines and chains from LLVM's DWARF reader, through llvm-symbolizer",
    workarounds: &[],
    borrowed: &[],
    look_up,
};

/// An item of a line's `Symbol` list.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct SymbolizerFrame {
    file_name: String,
    function_name: String,
    line: u32,
    column: u32,
    start_file_name: String,
    start_line: u32,
}

fn look_up(session: &mut dyn Session, query: &AddressQuery<'_>) -> Result<ToolChains> {
    let program = LIBRARY.tool.program();
    let command = [program, "--obj", ELF_NAME, "--output-style=JSON", "--functions=short"];
    let output = session.run(program, &command.map(OsStr::new), &query.address_lines())?;
    let mut cache = ChainCache::default();
    let mut addresses = query.addresses.iter();
    let symbol_key = Finder::new(br#""Symbol":"#);
    // A line is `{"Address":"0x10",...,"Symbol":[...]}`. It is cut up as text, so that equal lists are parsed once.
    output.lines(|line| {
        let rest = line.strip_prefix(br#"{"Address":""#)?;
        let address = parse_hex(&rest[..memchr::memchr(b'"', rest)?])?;
        if addresses.next() != Some(&address) {
            return None;
        }
        let list_at = symbol_key.find(rest)? + symbol_key.needle().len();
        cache.push(rest[list_at..].strip_suffix(b"}")?, parse_chain)
    })?;
    cache.finish(&output, query)
}

fn parse_chain(json: &[u8]) -> Option<Vec<ToolFrame>> {
    let frames: Vec<SymbolizerFrame> = serde_json::from_slice(json).ok()?;
    Some(frames.into_iter().map(ToolFrame::from).collect())
}

impl From<SymbolizerFrame> for ToolFrame {
    fn from(frame: SymbolizerFrame) -> Self {
        let has_declaration = !frame.start_file_name.is_empty() && frame.start_line > 0;
        Self {
            file: frame.file_name,
            line: frame.line,
            column: frame.column,
            function: Some(frame.function_name),
            declared: has_declaration
                .then_some(ToolDeclaration { file: frame.start_file_name, line: frame.start_line }),
        }
    }
}
