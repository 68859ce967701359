//! Writes the DWARF of a few kernels with gimli's writer, and keeps its relocations.

use std::ops::Range;

use gimli::write::{
    self, Address, AttributeValue as Value, DebugInfoRef, EndianVec, FileId, LineProgram, LineString, Relocation,
    UnitEntryId, UnitId,
};
use gimli::{Encoding, LineEncoding, LittleEndian};

#[derive(Clone, Debug, Default)]
pub struct Unit {
    /// Left out if empty.
    pub comp_dir: String,
    /// Folder and name. The empty folder is the compilation folder, and in DWARF 5 the first is file 0.
    pub files: Vec<(&'static str, &'static str)>,
    pub sequences: Vec<Sequence>,
    pub functions: Vec<Scope>,
    /// Only the line table is written.
    pub is_lines_only: bool,
    /// Range lists carry relocated addresses of their own, and do not count from the unit's.
    pub relocates_ranges: bool,
    pub min_instruction_length: Option<u8>,
}

#[derive(Clone, Debug)]
pub struct Sequence {
    /// Offset, position in `files`, line and column.
    pub rows: Vec<(u64, usize, u64, u64)>,
    pub end: u64,
}

/// A function, or a call that was inlined.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    pub name: String,
    pub ranges: Vec<Range<u64>>,
    /// Position in `files`, and line.
    pub call: (usize, u64),
    /// The name stands in the first unit, which declares it at line 1 of its own first file.
    pub is_declared_in_first_unit: bool,
    pub inlined: Vec<Scope>,
}

impl Scope {
    pub fn new(name: &str, range: Range<u64>) -> Self {
        Self { name: name.into(), ranges: vec![range], ..Self::default() }
    }
}

#[derive(Clone)]
pub struct Written {
    pub data: EndianVec<LittleEndian>,
    /// A symbol's number is its kernel's position.
    pub relocations: Vec<Relocation>,
}

impl write::RelocateWriter for Written {
    type Writer = EndianVec<LittleEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.data
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.data
    }

    fn relocate(&mut self, relocation: Relocation) {
        self.relocations.push(relocation);
    }
}

/// Each unit comes with its kernel's position and size. Gives the sections that are not empty, by name.
pub fn sections(encoding: Encoding, units: &[(usize, u64, &Unit)]) -> Vec<(&'static str, Written)> {
    let (mut dwarf, mut first) = (write::Dwarf::new(), None);
    for &(kernel, size, unit) in units {
        let (program, files) = line_program(encoding, kernel, unit, &mut dwarf.line_strings);
        if unit.is_lines_only {
            dwarf.line_programs.push(program);
            continue;
        }
        let id = dwarf.units.add(write::Unit::new(encoding, program));
        let first = *first.get_or_insert((id, files[0]));
        let mut entries = Entries { dwarf: &mut dwarf, id, first, kernel, files, unit };
        let root = entries.dwarf.units.get(id).root();
        if !unit.comp_dir.is_empty() {
            let folder = entries.dwarf.strings.add(&*unit.comp_dir);
            entries.set(root, gimli::DW_AT_comp_dir, Value::StringRef(folder));
        }
        entries.set(root, gimli::DW_AT_low_pc, Value::Address(at(kernel, 0)));
        entries.set(root, gimli::DW_AT_high_pc, Value::Udata(size));
        unit.functions.iter().for_each(|function| entries.scope(root, function, gimli::DW_TAG_subprogram));
    }
    let mut all = write::Sections::new(Written { data: EndianVec::new(LittleEndian), relocations: Vec::new() });
    dwarf.write(&mut all).unwrap();
    let mut found = Vec::new();
    let keep = |id: gimli::SectionId, section: &Written| {
        found.extend((!section.data.slice().is_empty()).then(|| (id.name(), section.clone())));
        Ok::<(), ()>(())
    };
    all.for_each(keep).unwrap();
    found
}

fn at(kernel: usize, offset: u64) -> Address {
    Address::Symbol { symbol: kernel, addend: offset as i64 }
}

fn line_program(
    encoding: Encoding,
    kernel: usize,
    unit: &Unit,
    strings: &mut write::LineStringTable,
) -> (LineProgram, Vec<FileId>) {
    let mut text = |text: &str| LineString::new(text, encoding, strings);
    let steps =
        LineEncoding { minimum_instruction_length: unit.min_instruction_length.unwrap_or(1), ..Default::default() };
    let (folder, name) = unit.files[0];
    let folder = (!folder.is_empty()).then(|| text(folder));
    let mut program = LineProgram::new(encoding, steps, text(&unit.comp_dir), folder, text(name), None);
    let add = |&(folder, name): &(&str, &str)| {
        let folder = if folder.is_empty() { program.default_directory() } else { program.add_directory(text(folder)) };
        program.add_file(text(name), folder, None)
    };
    let files: Vec<FileId> = unit.files.iter().map(add).collect();
    for sequence in &unit.sequences {
        let start = sequence.rows[0].0;
        program.begin_sequence(Some(at(kernel, start)));
        for &(offset, file, line, column) in &sequence.rows {
            let row = program.row();
            (row.address_offset, row.file, row.line, row.column) = (offset - start, files[file], line, column);
            program.generate_row();
        }
        program.end_sequence(sequence.end - start);
    }
    (program, files)
}

struct Entries<'a> {
    dwarf: &'a mut write::Dwarf,
    id: UnitId,
    first: (UnitId, FileId),
    kernel: usize,
    files: Vec<FileId>,
    unit: &'a Unit,
}

impl Entries<'_> {
    fn set(&mut self, entry: UnitEntryId, name: gimli::DwAt, value: Value) {
        self.dwarf.units.get_mut(self.id).get_mut(entry).set(name, value);
    }

    fn scope(&mut self, parent: UnitEntryId, scope: &Scope, tag: gimli::DwTag) {
        let entry = self.dwarf.units.get_mut(self.id).add(parent, tag);
        if tag == gimli::DW_TAG_subprogram {
            self.set(entry, gimli::DW_AT_name, Value::String(scope.name.clone().into()));
        } else {
            let origin = self.declaration(scope);
            self.set(entry, gimli::DW_AT_abstract_origin, origin);
            self.set(entry, gimli::DW_AT_call_file, Value::FileIndex(Some(self.files[scope.call.0])));
            self.set(entry, gimli::DW_AT_call_line, Value::Udata(scope.call.1));
        }
        match &scope.ranges[..] {
            [] => {}
            [only] => {
                self.set(entry, gimli::DW_AT_low_pc, Value::Address(at(self.kernel, only.start)));
                self.set(entry, gimli::DW_AT_high_pc, Value::Udata(only.end - only.start));
            }
            several => {
                let base = write::Range::BaseAddress { address: at(self.kernel, 0) };
                let pairs = several.iter().map(|range| write::Range::OffsetPair { begin: range.start, end: range.end });
                let list = self.unit.relocates_ranges.then_some(base).into_iter().chain(pairs).collect();
                let list = self.dwarf.units.get_mut(self.id).ranges.add(write::RangeList(list));
                self.set(entry, gimli::DW_AT_ranges, Value::RangeListRef(list));
            }
        }
        scope.inlined.iter().for_each(|inner| self.scope(entry, inner, gimli::DW_TAG_inlined_subroutine));
    }

    fn declaration(&mut self, scope: &Scope) -> Value {
        let id = if scope.is_declared_in_first_unit { self.first.0 } else { self.id };
        let unit = self.dwarf.units.get_mut(id);
        let entry = unit.add(unit.root(), gimli::DW_TAG_subprogram);
        let declared = unit.get_mut(entry);
        declared.set(gimli::DW_AT_name, Value::String(scope.name.clone().into()));
        if !scope.is_declared_in_first_unit {
            return Value::UnitRef(entry);
        }
        declared.set(gimli::DW_AT_decl_file, Value::FileIndex(Some(self.first.1)));
        declared.set(gimli::DW_AT_decl_line, Value::Udata(1));
        Value::DebugInfoRef(DebugInfoRef::Entry(id, entry))
    }
}
