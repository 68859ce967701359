//! LLVM's DWARF reader, through llvm-symbolizer's JSON lines.

use std::ffi::OsStr;

use dpc_core::Result;
use memchr::memmem::Finder;
use serde::Deserialize;

use super::{Answers, Declaration, ELF, Library, Memo, Question, ToolFrame, expect_all, hex};
use crate::runner::Session;
use crate::tool::Tool;

pub static LIBRARY: Library = Library {
    name: "llvm",
    tool: Tool::Llvm,
    description: "lines and chains from LLVM's DWARF reader, through llvm-symbolizer",
    workarounds: &[],
    borrowed: &[],
    ask,
};

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Symbol {
    file_name: String,
    function_name: String,
    line: u32,
    column: u32,
    start_file_name: String,
    start_line: u32,
}

fn ask(session: &mut dyn Session, question: &Question<'_>) -> Result<Answers> {
    let program = LIBRARY.tool.program();
    let command = [program, "--obj", ELF, "--output-style=JSON", "--functions=short"];
    let output = session.run(program, &command.map(OsStr::new), &question.address_lines())?;
    let (mut memo, mut asked, symbols) = (Memo::default(), question.addresses.iter(), Finder::new(br#""Symbol":"#));
    output.lines(|line| {
        let rest = line.strip_prefix(br#"{"Address":""#)?;
        (hex(&rest[..memchr::memchr(b'"', rest)?])? == *asked.next()?).then_some(())?;
        memo.push(rest[symbols.find(rest)? + symbols.needle().len()..].strip_suffix(b"}")?, chain)
    })?;
    expect_all(&output, memo.answers, question)
}

fn chain(json: &[u8]) -> Option<Vec<ToolFrame>> {
    let frame = |symbol: Symbol| ToolFrame {
        file: symbol.file_name,
        line: symbol.line,
        column: symbol.column,
        function: Some(symbol.function_name),
        declared: Some(Declaration { file: symbol.start_file_name, line: symbol.start_line })
            .filter(|at| !at.file.is_empty() && at.line > 0),
    };
    Some(serde_json::from_slice::<Vec<Symbol>>(json).ok()?.into_iter().map(frame).collect())
}
