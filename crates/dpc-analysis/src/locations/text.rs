//! Locations for people: a heading for each kernel, then each answer with its chain below it.

use std::collections::VecDeque;
use std::io::{self, Write};

use dpc_core::Resolution;
use dpc_core::names::short_name;
use dpc_core::source::Via;
use dpc_core::table::{Answer, KernelTable, ResolvedAddress, Status};
use rustc_hash::{FxHashMap, FxHashSet};
use unicode_width::UnicodeWidthStr;

use super::fold::fold;
use crate::escape::terminal;
use crate::kernels::position;

/// A longer position pushes its own line's note to the right, and no other's.
const MAX_POSITION_WIDTH: usize = 100;

/// Writes the same text whether it gets the addresses at once or in pieces.
pub struct TextWriter {
    raw: bool,
    /// The kernels whose headings have not been written yet.
    upcoming: VecDeque<KernelSection>,
    current: Option<KernelSection>,
    /// The current kernel's lines, by answer slot.
    formatted: FxHashMap<usize, Vec<AnswerLine>>,
}

/// The addresses of one kernel, which share their columns' widths.
#[derive(Clone, Copy)]
struct KernelSection {
    table_identity: usize,
    address_width: usize,
    position_width: usize,
}

struct AnswerLine {
    position: String,
    note: String,
}

impl TextWriter {
    /// Measures the columns of all that will be written. With `raw`, paths are as the DWARF has them.
    pub fn new(resolution: &Resolution, folds_ranges: bool, raw: bool) -> Self {
        let mut sections: VecDeque<KernelSection> = VecDeque::new();
        let mut measured = FxHashSet::default();
        for address in fold(resolution.addresses(), folds_ranges) {
            let table_identity = address.table_identity();
            let mut section = sections.pop_back_if(|last| last.table_identity == table_identity).unwrap_or_else(|| {
                measured.clear();
                KernelSection { table_identity, address_width: 0, position_width: 0 }
            });
            section.address_width = section.address_width.max(address_label(&address).len());
            if measured.insert(address.answer_slot()) {
                let widest = answer_lines(&address, raw).iter().map(|line| line.position.width()).max().unwrap_or(0);
                section.position_width = section.position_width.max(widest).min(MAX_POSITION_WIDTH);
            }
            sections.push_back(section);
        }
        Self { raw, upcoming: sections, current: None, formatted: FxHashMap::default() }
    }

    /// Writes the next of the addresses that were measured.
    pub fn write(&mut self, addresses: &[ResolvedAddress<'_>], out: &mut dyn Write) -> io::Result<()> {
        self.write_each(addresses.iter().copied(), out)
    }

    pub(super) fn write_each<'a>(
        &mut self,
        addresses: impl Iterator<Item = ResolvedAddress<'a>>,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        for address in addresses {
            let KernelSection { address_width, position_width, .. } = self.enter_section(&address, out)?;
            let lines = self.formatted.entry(address.answer_slot()).or_insert_with(|| answer_lines(&address, self.raw));
            let mut label = address_label(&address);
            for AnswerLine { position, note } in lines {
                let padding = " ".repeat(position_width.saturating_sub(position.width()));
                writeln!(out, "{}", format!("  {label:address_width$}  {position}{padding}  {note}").trim_end())?;
                label.clear();
            }
        }
        Ok(())
    }

    /// Writes a heading if `address` is the first of its kernel.
    fn enter_section(&mut self, address: &ResolvedAddress<'_>, out: &mut dyn Write) -> io::Result<KernelSection> {
        match self.current {
            Some(section) if section.table_identity == address.table_identity() => return Ok(section),
            Some(_) => writeln!(out)?,
            None => {}
        }
        writeln!(out, "{}", terminal(&address.table.map_or_else(|| "in no kernel".into(), heading)))?;
        self.formatted.clear();
        self.current = self.upcoming.pop_front();
        self.current.ok_or_else(|| io::Error::other("an address was written that was not measured"))
    }
}

fn heading(table: &KernelTable) -> String {
    let kernel = &table.kernel;
    let mut heading = format!("{}, {}, image {}", short_name(&kernel.name), kernel.device, kernel.image);
    if let Some(file) = &kernel.module {
        heading += &format!(" of {file}");
    }
    if let Some(definition) = table.definition {
        heading += &format!(", written at {}:{}", table.file(definition.file).path, definition.line);
    }
    if let Some(twin) = &table.debug_twin {
        heading += &format!(", lines from {twin}");
    }
    if let Some(compiler) = &table.recompiled {
        heading += &format!(", recompiled by {compiler}");
    }
    heading
}

/// The address, or the range that it starts.
fn address_label(address: &ResolvedAddress<'_>) -> String {
    match address.row {
        Some(row) if address.size > row.size.into() => {
            format!("{:#x}..{:#x}", address.ip, u64::from(row.offset) + u64::from(address.size))
        }
        _ => format!("{:#x}", address.ip),
    }
}

/// The answer, then its frames where they say more, then its candidates and its callers.
fn answer_lines(address: &ResolvedAddress<'_>, raw: bool) -> Vec<AnswerLine> {
    let answer = address.answer("", raw);
    let line =
        |position: String, note: &str| AnswerLine { position: terminal(&position).into(), note: terminal(note).into() };
    let mut lines = vec![line(summary(&answer), &note(&answer))];
    if answer.whole_chain().len() > 1 || !matches!(answer.via, Via::Direct | Via::None) || raw {
        for (depth, frame) in answer.whole_chain().iter().enumerate() {
            let link = if depth == 0 { "at" } else { "inlined at" };
            let position = with_column(frame.raw_file.unwrap_or(frame.file), frame.line, frame.column);
            let mark = if frame.recovered { " [recovered]" } else { "" };
            lines
                .push(line(format!("  {link} {position}"), &format!("{}{mark}", frame.shown_function().unwrap_or(""))));
        }
    }
    for candidate in &answer.candidates {
        let position = with_column(candidate.file, candidate.line, candidate.column);
        lines.push(line(format!("  may be {position}"), candidate.shown_function().unwrap_or("")));
    }
    for caller in &answer.callers {
        let position = with_column(caller.file, caller.line, caller.column);
        lines.push(line(format!("  called from {position}"), caller.shown_function().unwrap_or("")));
    }
    lines
}

fn with_column(file: &str, line: u32, column: u32) -> String {
    let column = if column > 0 { format!(":{column}") } else { String::new() };
    format!("{}{column}", position(Some(file), Some(line)))
}

fn summary(answer: &Answer<'_>) -> String {
    match answer.status {
        Status::Resolved => {
            with_column(answer.file.unwrap_or(""), answer.line.unwrap_or(0), answer.column.unwrap_or(0))
        }
        Status::NoLine => "no line".into(),
        Status::NoDebugInfo => "no debug info".into(),
        Status::OutOfRange => "out of range".into(),
    }
}

fn note(answer: &Answer<'_>) -> String {
    let how = match answer.via {
        Via::None if answer.status == Status::Resolved => "[no user line]".into(),
        Via::Direct | Via::None => String::new(),
        via => format!("[via {}]", via.as_str()),
    };
    let doubt = if answer.candidates.is_empty() { "" } else { " [ambiguous]" };
    format!("{}{doubt}", format!("{} {how}", answer.shown_function().unwrap_or("")).trim())
}
