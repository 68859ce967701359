//! elfutils' libdw, through eu-addr2line. Each address is followed by two lines a frame: function, then position.

use std::ffi::OsStr;

use dpc_core::Result;

use super::{Answers, DECLARATIONS, ELF, JOINED_TWICE, Library, Memo, Question, ToolFrame, expect_all, hex};
use crate::runner::Session;
use crate::tool::Tool;

pub static LIBRARY: Library = Library {
    name: "libdw",
    tool: Tool::Libdw,
    description: "lines and chains from elfutils' libdw, through eu-addr2line",
    workarounds: &["finds nothing without the segments and .debug_aranges that relinking adds", JOINED_TWICE],
    borrowed: &[DECLARATIONS],
    ask,
};

fn ask(session: &mut dyn Session, question: &Question<'_>) -> Result<Answers> {
    let program = LIBRARY.tool.program();
    let command = [program, "--addresses", "--functions", "--inlines", "--demangle", "--absolute", "-e", ELF];
    let output = session.run(program, &command.map(OsStr::new), &question.address_lines())?;
    let (mut memo, mut asked) = (Memo::default(), question.addresses.iter().peekable());
    let mut record: Option<Vec<u8>> = None;
    output.lines(|line| {
        if hex(line).is_some_and(|address| asked.next_if_eq(&&address).is_some()) {
            if let Some(record) = &record {
                memo.push(record, chain)?;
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
        .and_then(|record| memo.push(&record, chain))
        .ok_or_else(|| output.garbled("its last answer is cut short"))?;
    expect_all(&output, memo.answers, question)
}

fn chain(record: &[u8]) -> Option<Vec<ToolFrame>> {
    let text = String::from_utf8_lossy(record);
    let lines: Vec<&str> = text.lines().collect();
    let frame = |pair: &[&str]| {
        let [function, position] = pair else { return None };
        let function = function.split_once(" inlined at ").map_or(*function, |(name, _)| name);
        let (rest, last) = position.rsplit_once(':')?;
        let last = last.parse().ok()?;
        // A column of 0 is left out.
        let with_column = rest.rsplit_once(':').and_then(|(file, line)| Some((file, line.parse().ok()?, last)));
        let (file, line, column) = with_column.unwrap_or((rest, last, 0));
        let known = |text: &str| (!matches!(text, "??" | "???")).then(|| text.to_owned());
        Some(ToolFrame {
            file: known(file).unwrap_or_default(),
            line,
            column,
            function: known(function),
            declared: None,
        })
    };
    lines.chunks(2).map(frame).collect::<Option<Vec<_>>>().filter(|chain| !chain.is_empty())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_drive_letter_is_not_taken_for_a_line() {
        let chain = super::chain(b"f inlined at C:/a.cl:7 in k\nC:/b.h:3:9\nk\nC:/a.cl:7\n").unwrap();
        let positions: Vec<_> =
            chain.iter().map(|it| (it.function.as_deref(), &*it.file, it.line, it.column)).collect();
        assert_eq!(positions, [(Some("f"), "C:/b.h", 3, 9), (Some("k"), "C:/a.cl", 7, 0)]);
    }
}
