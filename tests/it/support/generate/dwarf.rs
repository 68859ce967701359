//! Writes the DWARF of a few kernels with gimli's writer, and keeps its relocations.

use std::ops::Range;

use gimli::write::{
    self, Address, AttributeValue, DebugInfoRef, EndianVec, FileId, LineProgram, LineString, Relocation, UnitEntryId,
    UnitId,
};
use gimli::{Encoding, LineEncoding, LittleEndian};

/// One kernel's compilation unit, with its line table.
#[derive(Clone, Debug, Default)]
pub struct Unit {
    /// The attribute is left out if this is empty.
    pub comp_dir: String,
    /// In DWARF 5 the first is file 0.
    pub files: Vec<SourceFile>,
    pub sequences: Vec<Sequence>,
    pub functions: Vec<Scope>,
    /// Writes the line table, but nothing into `.debug_info`.
    pub is_lines_only: bool,
    /// Starts each range list with a relocated base address. Otherwise ranges count from the unit's `low_pc`.
    pub relocates_ranges: bool,
    pub min_instruction_length: Option<u8>,
}

#[derive(Clone, Copy, Debug)]
pub struct SourceFile {
    /// Empty for the compilation directory.
    pub directory: &'static str,
    pub name: &'static str,
}

impl SourceFile {
    pub const fn new(directory: &'static str, name: &'static str) -> Self {
        Self { directory, name }
    }
}

#[derive(Clone, Debug)]
pub struct Sequence {
    pub rows: Vec<LineRow>,
    pub end: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct LineRow {
    pub offset: u64,
    /// An index into [`Unit::files`].
    pub file: usize,
    pub line: u64,
    pub column: u64,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct CallSite {
    /// An index into [`Unit::files`].
    pub file: usize,
    pub line: u64,
}

/// A function, or an inlined call of one.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    pub name: String,
    pub ranges: Vec<Range<u64>>,
    /// Used only for an inlined call.
    pub call: CallSite,
    /// Used only for a function that is not inlined.
    pub declaration: Option<CallSite>,
    /// Puts an inlined function's declaration into the first unit, at line 1 of that unit's first file.
    pub is_declared_in_first_unit: bool,
    pub inlined: Vec<Scope>,
}

impl Scope {
    pub fn new(name: &str, range: Range<u64>) -> Self {
        Self { name: name.into(), ranges: vec![range], ..Self::default() }
    }
}

/// A unit, and the kernel that it describes.
pub struct KernelUnit<'a> {
    pub kernel_index: usize,
    pub code_size: u64,
    pub unit: &'a Unit,
}

pub struct DebugSection {
    pub name: &'static str,
    pub data: Vec<u8>,
    /// A target symbol's number is a kernel's index.
    pub relocations: Vec<Relocation>,
}

/// Returns the sections that are not empty.
pub fn debug_sections(encoding: Encoding, units: &[KernelUnit<'_>]) -> Vec<DebugSection> {
    let mut dwarf = write::Dwarf::new();
    let mut first_unit = None;
    for source in units {
        let (program, files) = line_program(encoding, source, &mut dwarf.line_strings);
        if source.unit.is_lines_only {
            dwarf.line_programs.push(program);
            continue;
        }
        let id = dwarf.units.add(write::Unit::new(encoding, program));
        let first_unit = *first_unit.get_or_insert(FirstUnit { id, first_file: files[0] });
        UnitWriter { dwarf: &mut dwarf, id, first_unit, files, source }.write_entries();
    }

    let mut writers = write::Sections::new(SectionWriter { data: EndianVec::new(LittleEndian), relocations: vec![] });
    dwarf.write(&mut writers).unwrap();
    let mut sections = Vec::new();
    let collect = |id: gimli::SectionId, writer: &SectionWriter| {
        let data = writer.data.slice().to_vec();
        sections.push(DebugSection { name: id.name(), data, relocations: writer.relocations.clone() });
        Ok::<(), ()>(())
    };
    writers.for_each(collect).unwrap();
    sections.retain(|section| !section.data.is_empty());
    sections
}

#[derive(Clone)]
struct SectionWriter {
    data: EndianVec<LittleEndian>,
    relocations: Vec<Relocation>,
}

impl write::RelocateWriter for SectionWriter {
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

impl KernelUnit<'_> {
    fn address(&self, offset: u64) -> Address {
        Address::Symbol { symbol: self.kernel_index, addend: offset as i64 }
    }
}

/// Returns the program, and the id of each of the unit's files.
fn line_program(
    encoding: Encoding,
    source: &KernelUnit<'_>,
    strings: &mut write::LineStringTable,
) -> (LineProgram, Vec<FileId>) {
    let unit = source.unit;
    let mut string = |text: &str| LineString::new(text, encoding, strings);
    let line_encoding =
        LineEncoding { minimum_instruction_length: unit.min_instruction_length.unwrap_or(1), ..Default::default() };
    let main_file = unit.files[0];
    let main_directory = (!main_file.directory.is_empty()).then(|| string(main_file.directory));
    let mut program =
        LineProgram::new(encoding, line_encoding, string(&unit.comp_dir), main_directory, string(main_file.name), None);

    let mut files = Vec::new();
    for file in &unit.files {
        let directory = match file.directory {
            "" => program.default_directory(),
            directory => program.add_directory(string(directory)),
        };
        files.push(program.add_file(string(file.name), directory, None));
    }

    for sequence in &unit.sequences {
        let start = sequence.rows[0].offset;
        program.begin_sequence(Some(source.address(start)));
        for row in &sequence.rows {
            let registers = program.row();
            registers.address_offset = row.offset - start;
            registers.file = files[row.file];
            registers.line = row.line;
            registers.column = row.column;
            program.generate_row();
        }
        program.end_sequence(sequence.end - start);
    }
    (program, files)
}

/// Where declarations go that other units refer to.
#[derive(Clone, Copy)]
struct FirstUnit {
    id: UnitId,
    first_file: FileId,
}

/// Writes one unit's entries into `.debug_info`.
struct UnitWriter<'a> {
    dwarf: &'a mut write::Dwarf,
    id: UnitId,
    first_unit: FirstUnit,
    files: Vec<FileId>,
    source: &'a KernelUnit<'a>,
}

impl UnitWriter<'_> {
    fn write_entries(&mut self) {
        let unit = self.source.unit;
        let root = self.dwarf.units.get(self.id).root();
        if !unit.comp_dir.is_empty() {
            let comp_dir = self.dwarf.strings.add(&*unit.comp_dir);
            self.set(root, gimli::DW_AT_comp_dir, AttributeValue::StringRef(comp_dir));
        }
        self.set_low_and_high_pc(root, &(0..self.source.code_size));
        for function in &unit.functions {
            let entry = self.dwarf.units.get_mut(self.id).add(root, gimli::DW_TAG_subprogram);
            self.set(entry, gimli::DW_AT_name, AttributeValue::String(function.name.clone().into()));
            if let Some(CallSite { file, line }) = function.declaration {
                self.set(entry, gimli::DW_AT_decl_file, AttributeValue::FileIndex(Some(self.files[file])));
                self.set(entry, gimli::DW_AT_decl_line, AttributeValue::Udata(line));
            }
            self.write_scope_contents(entry, function);
        }
    }

    fn write_inlined_call(&mut self, parent: UnitEntryId, scope: &Scope) {
        let entry = self.dwarf.units.get_mut(self.id).add(parent, gimli::DW_TAG_inlined_subroutine);
        let declaration = self.write_declaration(scope);
        self.set(entry, gimli::DW_AT_abstract_origin, declaration);
        self.set(entry, gimli::DW_AT_call_file, AttributeValue::FileIndex(Some(self.files[scope.call.file])));
        self.set(entry, gimli::DW_AT_call_line, AttributeValue::Udata(scope.call.line));
        self.write_scope_contents(entry, scope);
    }

    /// Writes a scope's address ranges, and the calls that were inlined into it.
    fn write_scope_contents(&mut self, entry: UnitEntryId, scope: &Scope) {
        match &scope.ranges[..] {
            [] => {}
            [range] => self.set_low_and_high_pc(entry, range),
            ranges => self.set_range_list(entry, ranges),
        }
        for inlined in &scope.inlined {
            self.write_inlined_call(entry, inlined);
        }
    }

    /// Returns a reference to the new declaration.
    fn write_declaration(&mut self, scope: &Scope) -> AttributeValue {
        let id = if scope.is_declared_in_first_unit { self.first_unit.id } else { self.id };
        let unit = self.dwarf.units.get_mut(id);
        let entry = unit.add(unit.root(), gimli::DW_TAG_subprogram);
        let declaration = unit.get_mut(entry);
        declaration.set(gimli::DW_AT_name, AttributeValue::String(scope.name.clone().into()));
        if !scope.is_declared_in_first_unit {
            return AttributeValue::UnitRef(entry);
        }
        declaration.set(gimli::DW_AT_decl_file, AttributeValue::FileIndex(Some(self.first_unit.first_file)));
        declaration.set(gimli::DW_AT_decl_line, AttributeValue::Udata(1));
        AttributeValue::DebugInfoRef(DebugInfoRef::Entry(id, entry))
    }

    fn set_low_and_high_pc(&mut self, entry: UnitEntryId, range: &Range<u64>) {
        self.set(entry, gimli::DW_AT_low_pc, AttributeValue::Address(self.source.address(range.start)));
        self.set(entry, gimli::DW_AT_high_pc, AttributeValue::Udata(range.end - range.start));
    }

    fn set_range_list(&mut self, entry: UnitEntryId, ranges: &[Range<u64>]) {
        let mut list = Vec::new();
        if self.source.unit.relocates_ranges {
            list.push(write::Range::BaseAddress { address: self.source.address(0) });
        }
        list.extend(ranges.iter().map(|range| write::Range::OffsetPair { begin: range.start, end: range.end }));
        let list = self.dwarf.units.get_mut(self.id).ranges.add(write::RangeList(list));
        self.set(entry, gimli::DW_AT_ranges, AttributeValue::RangeListRef(list));
    }

    fn set(&mut self, entry: UnitEntryId, name: gimli::DwAt, value: AttributeValue) {
        self.dwarf.units.get_mut(self.id).get_mut(entry).set(name, value);
    }
}
