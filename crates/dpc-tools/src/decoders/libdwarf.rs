//! libdwarf, through dwarfdump. It has no lookup by address, so it prints all rows and entries, and they are joined here.

use std::ffi::OsStr;
use std::ops::Range;

use dpc_core::Result;
use memchr::memmem;
use rustc_hash::FxHashMap;

use super::{Answers, Declaration, ELF, JOINED_TWICE, Library, Question, ToolFrame, hex};
use crate::output::excerpt;
use crate::runner::Session;
use crate::tool::Tool;

pub static LIBRARY: Library = Library {
    name: "libdwarf",
    tool: Tool::Libdwarf,
    description: "line rows and inlined ranges from libdwarf, through dwarfdump",
    workarounds: &[
        "has no lookup by address, so the rows and ranges that it prints are joined into chains here",
        "its errors on Intel's operators in variables' locations are passed over",
        JOINED_TWICE,
    ],
    borrowed: &[],
    ask,
};

const ERROR: &[u8] = b"dwarfdump ERROR";
/// Abstract origins and specifications that are followed, in case they form a loop.
const MAX_HOPS: usize = 8;

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Position {
    file: u32,
    line: u32,
    column: u32,
}

/// A subprogram or an inlined call.
struct Entry {
    name: Option<String>,
    declared_file: Option<u32>,
    declared_line: Option<u32>,
    origin: Option<u64>,
    /// The call site, and the entry that it is in.
    call: Option<(Position, Option<usize>)>,
}

#[derive(Default)]
struct Dump<'a> {
    addresses: &'a [u64],
    /// For each address, its row and its innermost entry.
    rows: Vec<Option<Position>>,
    scopes: Vec<Option<usize>>,
    files: Vec<String>,
    file_ids: FxHashMap<Vec<u8>, u32>,
    entries: Vec<Entry>,
    by_offset: FxHashMap<u64, usize>,
    /// The depth and index of the entries around the one being read.
    open: Vec<(u32, usize)>,
    unit_base: u64,
    last_row: Option<(u64, Position)>,
    /// A row names its file only when that changes.
    row_file: u32,
}

fn ask(session: &mut dyn Session, question: &Question<'_>) -> Result<Answers> {
    let program = LIBRARY.tool.program();
    let count = question.addresses.len();
    let mut dump =
        Dump { addresses: &question.addresses, rows: vec![None; count], scopes: vec![None; count], ..Dump::default() };
    dump.file(b"");
    // Rows, and then entries, one a line with its global offset.
    let output = session.run(program, &[program, "-l", ELF].map(OsStr::new), &[])?;
    let mut is_dump = false;
    output.lines(|line| {
        is_dump |= line.starts_with(b".debug_line");
        if line.starts_with(b"0x") { dump.row(line) } else { (!line.starts_with(ERROR)).then_some(()) }
    })?;
    if !is_dump {
        return Err(output.garbled("it has no line table"));
    }
    let output = session.run(program, &[program, "-i", "-d", "-G", ELF].map(OsStr::new), &[])?;
    let (mut record, mut complaint) = (Vec::new(), None);
    output.lines(|line| {
        if line.starts_with(ERROR) {
            // It does not know Intel's operators in variables' locations, which lines do not need.
            split(line, b"DW_DLE_LOC_EXPR_BAD")?;
            complaint.get_or_insert_with(|| excerpt(line));
        } else if matches!(line, [b'<', b'0'..=b'9', ..]) {
            dump.entry(&std::mem::take(&mut record))?;
            let tag = &line[..line.len().min(80)];
            let kept: [&[u8]; 3] = [b"_subprogram>", b"_inlined_subroutine>", b"_compile_unit>"];
            let tag =
                memchr::memchr(b'D', tag).map_or(tag, |at| &tag[at..]).strip_prefix(b"DW_TAG").unwrap_or_default();
            let depth = number(&line[1..])?;
            dump.open.truncate(dump.open.partition_point(|&(outer, _)| outer < depth));
            if kept.iter().any(|kept| tag.starts_with(kept)) {
                record.extend_from_slice(line);
            }
        } else if !record.is_empty() && line.starts_with(b" ") {
            // A DWARF 5 range list continues on lines of its own.
            record.extend_from_slice(line);
        }
        Some(())
    })?;
    session.keep_message(program, &complaint.unwrap_or_default());
    dump.entry(&record).ok_or_else(|| output.garbled("its last entry is cut short"))?;
    Ok(dump.answers())
}

impl Dump<'_> {
    fn file(&mut self, path: &[u8]) -> u32 {
        if let Some(&id) = self.file_ids.get(path) {
            return id;
        }
        self.files.push(unescape(path));
        *self.file_ids.entry(path.into()).or_insert(self.files.len() as u32 - 1)
    }

    fn covered(&self, range: Range<u64>) -> Range<usize> {
        let position = |at: u64| self.addresses.partition_point(|&address| address < at);
        position(range.start)..position(range.end.max(range.start))
    }

    /// `0x001000d8  [  99,10] NS PE uri: "/src/a.cpp"`
    fn row(&mut self, line: &[u8]) -> Option<()> {
        let address = address(line)?;
        let (position, rest) = split(split(line, b"[")?.1, b"]")?;
        let (number_text, column) = split(position, b",")?;
        let (flags, path) = split(rest, b"uri: \"").map_or((rest, None), |(flags, path)| (flags, Some(path)));
        if let Some(path) = path {
            self.row_file = self.file(path.trim_ascii_end().strip_suffix(b"\"")?);
        }
        if let Some((start, position)) = self.last_row.take() {
            let covered = self.covered(start..address);
            self.rows[covered].fill(Some(position));
        }
        if split(flags, b"ET").is_none() {
            let position = Position { file: self.row_file, line: number(number_text)?, column: number(column)? };
            self.last_row = Some((address, position));
        }
        Some(())
    }

    /// `<3><0x109 GOFF=0x109><DW_TAG_inlined_subroutine> DW_AT_call_line<0x00000073> ...`
    fn entry(&mut self, record: &[u8]) -> Option<()> {
        if record.is_empty() {
            return Some(());
        }
        let mut starts = memmem::find_iter(record, b" DW_AT_").chain([record.len()]);
        let mut at = starts.next()?;
        let head = &record[..at];
        let mut entry = Entry { name: None, declared_file: None, declared_line: None, origin: None, call: None };
        let (mut call, mut low, mut high, mut list) = (Position::default(), None, None, None);
        for end in starts {
            let attribute = &record[std::mem::replace(&mut at, end) + 7..end];
            let Some((name, value)) = split(attribute, b"<") else { continue };
            let text = || {
                let value = split(value, b" <Unknown AT").map_or(value, |(value, _)| value).trim_ascii_end();
                value.strip_suffix(b">").unwrap_or(value)
            };
            let path = || split(text(), b" ").map_or(&[][..], |(_, path)| path);
            match name {
                b"name" => entry.name = Some(unescape(text())),
                b"decl_file" => entry.declared_file = Some(self.file(path())),
                b"decl_line" => entry.declared_line = number(value),
                b"call_file" => call.file = self.file(path()),
                b"call_line" => call.line = number(value)?,
                b"call_column" => call.column = number(value)?,
                b"abstract_origin" | b"specification" => entry.origin = address(split(value, b"GOFF=")?.1),
                b"low_pc" => low = last_address(text()),
                b"high_pc" => high = last_address(text()),
                b"ranges" => list = Some(value),
                _ => {}
            }
        }
        if head.ends_with(b"_compile_unit>") {
            self.unit_base = low.unwrap_or(0);
            return Some(());
        }
        if head.ends_with(b"_inlined_subroutine>") {
            entry.call = Some((call, self.open.last().map(|&(_, parent)| parent)));
        }
        let index = self.entries.len();
        self.entries.push(entry);
        self.by_offset.insert(address(split(head, b"GOFF=")?.1)?, index);
        self.open.push((number(&head[1..])?, index));
        let listed = list.map_or(Some(Vec::new()), |list| ranges(list, self.unit_base))?;
        // Entries come outermost first, so the innermost is painted last.
        for range in low.zip(high).map(|(low, high)| low..high).into_iter().chain(listed) {
            let covered = self.covered(range);
            // Older compilers let a subprogram's range run over another's inlined code, whose own range is right.
            let is_inlined = |index: usize| self.entries[index].call.is_some();
            let painted =
                self.scopes[covered].iter_mut().filter(|scope| is_inlined(index) || !scope.is_some_and(is_inlined));
            painted.for_each(|scope| *scope = Some(index));
        }
        Some(())
    }

    fn answers(&self) -> Answers {
        let (mut answers, mut known) = (Answers::default(), FxHashMap::default());
        for (row, &scope) in self.rows.iter().zip(&self.scopes) {
            let chain = row.map(|row| {
                *known.entry((row, scope)).or_insert_with(|| {
                    let outwards = |&(_, scope): &(Position, Option<usize>)| self.entries[scope?].call;
                    let frames = std::iter::successors(Some((row, scope)), outwards);
                    answers.chains.push(frames.map(|(position, scope)| self.frame(position, scope)).collect());
                    answers.chains.len() as u32 - 1
                })
            });
            answers.chain_of.push(chain);
        }
        answers
    }

    fn frame(&self, position: Position, scope: Option<usize>) -> ToolFrame {
        let origin = |entry: &&Entry| self.by_offset.get(&entry.origin?).map(|&index| &self.entries[index]);
        let entries = || std::iter::successors(scope.map(|index| &self.entries[index]), origin).take(MAX_HOPS);
        let declared = entries().find_map(|it| it.declared_file).zip(entries().find_map(|it| it.declared_line));
        ToolFrame {
            file: self.files[position.file as usize].clone(),
            line: position.line,
            column: position.column,
            function: entries().find_map(|entry| entry.name.clone()),
            declared: declared.map(|(file, line)| Declaration { file: self.files[file as usize].clone(), line }),
        }
    }
}

/// Items such as `[ 0] range entry 0xd8 0x220`, which count from `base`, and DWARF 5's `[ 0] start,end 0x10d8 0x1220`.
fn ranges(list: &[u8], mut base: u64) -> Option<Vec<Range<u64>>> {
    let mut found = Vec::new();
    for item in list.split(|&byte| byte == b']').skip(1).map(<[u8]>::trim_ascii_start) {
        let mut values = memmem::find_iter(item, b"0x").filter_map(|at| address(&item[at..]));
        if item.starts_with(b"range entry") {
            found.push(base.wrapping_add(values.next()?)..base.wrapping_add(values.next()?));
        } else if item.starts_with(b"start,end") {
            found.push(values.next()?..values.next()?);
        } else if item.starts_with(b"addr selection") {
            base = values.nth(1)?;
        }
    }
    Some(found)
}

fn split<'a>(text: &'a [u8], at: &[u8]) -> Option<(&'a [u8], &'a [u8])> {
    let start = memchr::memchr_iter(at[0], text).find(|&start| text[start..].starts_with(at))?;
    Some((&text[..start], &text[start + at.len()..]))
}

/// The hex number that `text` starts with.
fn address(text: &[u8]) -> Option<u64> {
    hex(&text[..2 + text.get(2..)?.iter().take_while(|byte| byte.is_ascii_hexdigit()).count()])
}

/// An indexed or relative address is printed with the address that it comes to, last.
fn last_address(text: &[u8]) -> Option<u64> {
    address(&text[memmem::rfind(text, b"0x")?..])
}

/// The hex or decimal number that `text` starts with.
fn number(text: &[u8]) -> Option<u32> {
    let text = text.trim_ascii_start();
    if text.starts_with(b"0x") {
        return address(text)?.try_into().ok();
    }
    str::from_utf8(&text[..text.iter().take_while(|byte| byte.is_ascii_digit()).count()]).ok()?.parse().ok()
}

/// dwarfdump writes some bytes as in a URI.
fn unescape(text: &[u8]) -> String {
    percent_encoding::percent_decode(text).decode_utf8_lossy().into_owned()
}
