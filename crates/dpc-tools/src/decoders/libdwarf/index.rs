//! Joins the rows and entries that dwarfdump prints into an inline chain for each address.
//!
//! Each method that takes dwarfdump's text returns `None` if it cannot understand it.

use std::ops::Range;

use memchr::memmem;
use rustc_hash::FxHashMap;

use super::scan::{after, before, last_hex, leading_hex, leading_number, range_list, split_once, unescape};
use crate::decoders::query::{ToolChains, ToolDeclaration, ToolFrame};

/// The most abstract origins and specifications that are followed, in case they form a loop.
const MAX_HOPS: usize = 8;

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct DumpPosition {
    /// An index into [`DumpIndex::files`].
    file: u32,
    line: u32,
    column: u32,
}

/// One frame of a chain: a position, and the entry of the function that it is in.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct DumpFrame {
    position: DumpPosition,
    /// An index into [`DumpIndex::entries`].
    entry: Option<usize>,
}

/// A subprogram or an inlined call.
#[derive(Default)]
struct DumpEntry {
    name: Option<String>,
    declared_file: Option<u32>,
    declared_line: Option<u32>,
    /// The offset of its abstract origin or specification.
    origin: Option<u64>,
    /// Set for an inlined call.
    caller: Option<DumpFrame>,
}

/// The attributes of one entry.
#[derive(Default)]
struct DumpAttributes<'a> {
    entry: DumpEntry,
    call_site: DumpPosition,
    low_pc: Option<u64>,
    high_pc: Option<u64>,
    range_list: Option<&'a [u8]>,
}

/// An entry whose children are being read.
struct OpenEntry {
    depth: u32,
    index: usize,
}

/// A row whose end is not known until the next row is read.
struct OpenDumpRow {
    address: u64,
    position: DumpPosition,
}

/// What the dump has said so far about the addresses that are looked up.
#[derive(Default)]
pub struct DumpIndex<'a> {
    addresses: &'a [u64],
    /// For each address, the position that its row gives.
    row_of: Vec<Option<DumpPosition>>,
    /// For each address, the index of its innermost entry.
    entry_of: Vec<Option<usize>>,

    files: Vec<String>,
    file_ids: FxHashMap<Vec<u8>, u32>,
    entries: Vec<DumpEntry>,
    entry_by_offset: FxHashMap<u64, usize>,

    open_row: Option<OpenDumpRow>,
    /// A row names its file only when that changes.
    current_file: u32,
    /// The entries around the one being read, outermost first.
    open_entries: Vec<OpenEntry>,
    /// The current unit's `DW_AT_low_pc`, from which its range lists count.
    unit_base: u64,
}

impl<'a> DumpIndex<'a> {
    /// `addresses` is ascending.
    pub fn new(addresses: &'a [u64]) -> Self {
        let count = addresses.len();
        let mut index = Self { addresses, row_of: vec![None; count], entry_of: vec![None; count], ..Self::default() };
        // File 0 stands for none.
        index.file_id(b"");
        index
    }

    fn file_id(&mut self, path: &[u8]) -> u32 {
        if let Some(&id) = self.file_ids.get(path) {
            return id;
        }
        let id = self.files.len() as u32;
        self.files.push(unescape(path));
        self.file_ids.insert(path.into(), id);
        id
    }

    /// The indices of the addresses that lie in `range`.
    fn indices_in(&self, range: Range<u64>) -> Range<usize> {
        let count_before = |at: u64| self.addresses.partition_point(|&address| address < at);
        count_before(range.start)..count_before(range.end.max(range.start))
    }

    /// Reads a row such as `0x001000d8  [  99,10] NS PE uri: "/src/a.cpp"`.
    pub fn add_row(&mut self, text: &[u8]) -> Option<()> {
        let address = leading_hex(text)?;
        let (line_and_column, rest) = split_once(after(text, b"[")?, b"]")?;
        let (line, column) = split_once(line_and_column, b",")?;
        let flags = match split_once(rest, b"uri: \"") {
            Some((flags, path)) => {
                self.current_file = self.file_id(path.trim_ascii_end().strip_suffix(b"\"")?);
                flags
            }
            None => rest,
        };
        if let Some(previous) = self.open_row.take() {
            let indices = self.indices_in(previous.address..address);
            self.row_of[indices].fill(Some(previous.position));
        }
        let ends_sequence = split_once(flags, b"ET").is_some();
        if !ends_sequence {
            let position =
                DumpPosition { file: self.current_file, line: leading_number(line)?, column: leading_number(column)? };
            self.open_row = Some(OpenDumpRow { address, position });
        }
        Some(())
    }

    /// Ends the open entries at `depth` and deeper, because another entry starts at that depth.
    pub fn close_entries_from(&mut self, depth: u32) {
        self.open_entries.truncate(self.open_entries.partition_point(|entry| entry.depth < depth));
    }

    /// Reads an entry such as `<3><0x109 GOFF=0x109><DW_TAG_inlined_subroutine> DW_AT_call_line<0x00000073> ...`.
    ///
    /// An empty record adds nothing.
    pub fn add_entry(&mut self, record: &[u8]) -> Option<()> {
        const ATTRIBUTE_PREFIX: &[u8] = b" DW_AT_";
        if record.is_empty() {
            return Some(());
        }
        let mut boundaries = memmem::find_iter(record, ATTRIBUTE_PREFIX).chain([record.len()]);
        let mut start = boundaries.next()?;
        let head = &record[..start];
        let mut attributes = DumpAttributes::default();
        for end in boundaries {
            if let Some((name, value)) = split_once(&record[start + ATTRIBUTE_PREFIX.len()..end], b"<") {
                self.read_attribute(name, value, &mut attributes)?;
            }
            start = end;
        }

        if head.ends_with(b"_compile_unit>") {
            self.unit_base = attributes.low_pc.unwrap_or(0);
            return Some(());
        }
        let mut entry = attributes.entry;
        if head.ends_with(b"_inlined_subroutine>") {
            let parent = self.open_entries.last().map(|parent| parent.index);
            entry.caller = Some(DumpFrame { position: attributes.call_site, entry: parent });
        }
        let index = self.entries.len();
        self.entries.push(entry);
        self.entry_by_offset.insert(leading_hex(after(head, b"GOFF=")?)?, index);
        self.open_entries.push(OpenEntry { depth: leading_number(&head[1..])?, index });

        if let (Some(low_pc), Some(high_pc)) = (attributes.low_pc, attributes.high_pc) {
            self.assign_entry(low_pc..high_pc, index);
        }
        if let Some(list) = attributes.range_list {
            for range in range_list(list, self.unit_base)? {
                self.assign_entry(range, index);
            }
        }
        Some(())
    }

    /// `value` is all the text after the attribute's `<`.
    fn read_attribute<'r>(&mut self, name: &[u8], value: &'r [u8], attributes: &mut DumpAttributes<'r>) -> Option<()> {
        let text = || {
            let value = before(value, b" <Unknown AT").trim_ascii_end();
            value.strip_suffix(b">").unwrap_or(value)
        };
        // A file is printed as its number and its path.
        let path = || after(text(), b" ").unwrap_or_default();
        match name {
            b"name" => attributes.entry.name = Some(unescape(text())),
            b"decl_file" => attributes.entry.declared_file = Some(self.file_id(path())),
            b"decl_line" => attributes.entry.declared_line = leading_number(value),
            b"call_file" => attributes.call_site.file = self.file_id(path()),
            b"call_line" => attributes.call_site.line = leading_number(value)?,
            b"call_column" => attributes.call_site.column = leading_number(value)?,
            b"abstract_origin" | b"specification" => attributes.entry.origin = leading_hex(after(value, b"GOFF=")?),
            b"low_pc" => attributes.low_pc = last_hex(text()),
            b"high_pc" => attributes.high_pc = last_hex(text()),
            b"ranges" => attributes.range_list = Some(value),
            _ => {}
        }
        Some(())
    }

    /// Gives the addresses in `range` this entry. Entries come outermost first, so the innermost is assigned last.
    fn assign_entry(&mut self, range: Range<u64>, entry: usize) {
        let indices = self.indices_in(range);
        let is_inlined = |entry: usize| self.entries[entry].caller.is_some();
        for current in &mut self.entry_of[indices] {
            // Older compilers let a subprogram's range run over another's inlined code, whose own range is right.
            if is_inlined(entry) || !current.is_some_and(is_inlined) {
                *current = Some(entry);
            }
        }
    }

    /// The chain of each address that has a row.
    pub fn chains(&self) -> ToolChains {
        let mut answers = ToolChains::default();
        let mut index_by_innermost = FxHashMap::default();
        for (row, &entry) in self.row_of.iter().zip(&self.entry_of) {
            let index = row.map(|position| {
                let innermost = DumpFrame { position, entry };
                *index_by_innermost.entry(innermost).or_insert_with(|| {
                    answers.chains.push(self.chain_from(innermost));
                    answers.chains.len() as u32 - 1
                })
            });
            answers.chain_of.push(index);
        }
        answers
    }

    fn chain_from(&self, innermost: DumpFrame) -> Vec<ToolFrame> {
        let frames = std::iter::successors(Some(innermost), |frame| self.entries[frame.entry?].caller);
        frames.map(|frame| self.tool_frame(frame)).collect()
    }

    /// Each of a function's attributes comes from the first that has it of the frame's entry and its origins.
    fn tool_frame(&self, DumpFrame { position, entry }: DumpFrame) -> ToolFrame {
        let origin_of =
            |entry: &&DumpEntry| self.entry_by_offset.get(&entry.origin?).map(|&index| &self.entries[index]);
        let entries = || std::iter::successors(entry.map(|index| &self.entries[index]), origin_of).take(MAX_HOPS);
        let declared_file = entries().find_map(|entry| entry.declared_file);
        let declared_line = entries().find_map(|entry| entry.declared_line);
        ToolFrame {
            file: self.files[position.file as usize].clone(),
            line: position.line,
            column: position.column,
            function: entries().find_map(|entry| entry.name.clone()),
            declared: declared_file
                .zip(declared_line)
                .map(|(file, line)| ToolDeclaration { file: self.files[file as usize].clone(), line }),
        }
    }
}
