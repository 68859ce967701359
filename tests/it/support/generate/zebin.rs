//! Builds small zebins, in the compiler's way or with another producer's habits.

use gimli::write::RelocationTarget;

use super::dwarf::{DebugSection, KernelUnit, LineRow, Scope, Sequence, SourceFile, Unit, debug_sections};
use super::elf::{
    EM_INTELGT, ET_REL, Elf, SHT_REL, SHT_RELA, SHT_STRTAB, SHT_SYMTAB, Section, push_integer, push_string,
};

/// An `add` instruction, which the call graph ignores.
pub const ADD: [u8; 16] = [0x40, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0];
/// The same instruction in its compacted form.
pub const COMPACTED_ADD: [u8; 8] = [0x40, 0, 0, 0x20, 0, 0, 0, 0];

/// The index of `/app/main.cl` among the files of a unit from [`Kernel::new`].
pub const USER_FILE: usize = 0;
/// The index of `/usr/include/library.h` among them.
pub const SYSTEM_HEADER: usize = 1;

const STT_NOTYPE: u8 = 0;
const STT_FUNC: u8 = 2;
const R_ZE_SYM_ADDR: u64 = 1;
const R_ZE_SYM_ADDR_32: u64 = 2;

#[derive(Clone, Debug, Default)]
pub struct Kernel {
    /// The empty name gives a bare `.text` section.
    pub name: String,
    pub code: Vec<u8>,
    pub unit: Option<Unit>,
    pub address_loads: Vec<AddressLoad>,
}

/// A relocation in a kernel's code that stands for the address of one of its functions.
#[derive(Clone, Copy, Debug)]
pub struct AddressLoad {
    /// Where the loader writes the address.
    pub offset: u64,
    pub function_offset: u64,
}

impl Kernel {
    /// A kernel with one instruction for each of `lines`, which are in [`USER_FILE`].
    pub fn new(name: &str, lines: &[u64]) -> Self {
        let code = ADD.repeat(lines.len());
        let end = code.len() as u64;
        let offsets = (0..end).step_by(ADD.len());
        let rows = offsets.zip(lines).map(|(offset, &line)| LineRow { offset, file: USER_FILE, line, column: 0 });
        let unit = Unit {
            comp_dir: "/app".into(),
            files: vec![SourceFile::new("", "main.cl"), SourceFile::new("/usr/include", "library.h")],
            sequences: vec![Sequence { rows: rows.collect(), end }],
            functions: vec![Scope::new(name, 0..end)],
            ..Unit::default()
        };
        Self { name: name.into(), code, unit: Some(unit), address_loads: Vec::new() }
    }

    pub fn edit_unit(mut self, edit: impl FnOnce(&mut Unit)) -> Self {
        edit(self.unit.as_mut().unwrap());
        self
    }

    fn text_section(&self) -> Section {
        match self.name.as_str() {
            "" => Section::new(".text", &self.code),
            name => Section::new(&format!(".text.{name}"), &self.code),
        }
    }
}

/// The symbols that the debug sections' relocations refer to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SymbolStyle {
    /// Each symbol is named after the section that it stands for, but is defined in a debug section.
    Named,
    /// Like `Named`, but the symbols have no names.
    Nameless,
    /// Like `Named`, but the first kernel's symbol names a section that the file lacks.
    Dangling,
    /// Each kernel has a function symbol in its own section.
    Functions,
}

#[derive(Clone, Debug)]
pub struct Zebin {
    pub kernels: Vec<Kernel>,
    pub dwarf_version: u16,
    pub is_64: bool,
    /// Writes `.rela` sections. Otherwise they are `.rel`, with each addend in the relocated field.
    pub has_addends: bool,
    pub symbols: SymbolStyle,
}

struct RelocationEntry {
    offset: usize,
    /// The size of the relocated field in bytes.
    width: usize,
    symbol: usize,
    addend: u64,
}

impl Zebin {
    pub fn new(kernels: impl Into<Vec<Kernel>>) -> Self {
        Self { kernels: kernels.into(), dwarf_version: 4, is_64: true, has_addends: true, symbols: SymbolStyle::Named }
    }

    pub fn bytes(&self) -> Vec<u8> {
        self.elf().bytes()
    }

    pub fn elf(&self) -> Elf {
        let debug_sections = self.debug_sections();
        let mut sections: Vec<Section> = self.kernels.iter().map(Kernel::text_section).collect();
        sections.extend(debug_sections.iter().map(|section| Section::new(section.name, &section.data)));
        let mut symbols = self.section_symbols(&sections);

        // One list for each section so far, in the same order.
        let mut relocations = Vec::new();
        for (index, kernel) in self.kernels.iter().enumerate() {
            relocations.push(code_relocations(kernel, index, &mut symbols));
        }
        for section in &debug_sections {
            relocations.push(debug_relocations(section, &sections));
        }

        let symtab_index = sections.len() as u32 + 1;
        let symtab = Section::new(".symtab", &symbols.entries);
        sections.push(Section { sh_type: SHT_SYMTAB, sh_link: symtab_index + 1, ..symtab });
        sections.push(Section { sh_type: SHT_STRTAB, ..Section::new(".strtab", &symbols.names) });
        for (index, entries) in relocations.iter().enumerate() {
            if !entries.is_empty() {
                let section = self.relocation_section(&mut sections[index], entries);
                sections.push(Section { sh_link: symtab_index, sh_info: index as u32 + 1, ..section });
            }
        }
        Elf { is_64: self.is_64, file_type: ET_REL, machine: EM_INTELGT, sections }
    }

    fn address_size(&self) -> u8 {
        if self.is_64 { 8 } else { 4 }
    }

    fn debug_sections(&self) -> Vec<DebugSection> {
        let mut units = Vec::new();
        for (kernel_index, kernel) in self.kernels.iter().enumerate() {
            if let Some(unit) = &kernel.unit {
                units.push(KernelUnit { kernel_index, code_size: kernel.code.len() as u64, unit });
            }
        }
        let format = gimli::Format::Dwarf32;
        let encoding = gimli::Encoding { format, version: self.dwarf_version, address_size: self.address_size() };
        debug_sections(encoding, &units)
    }

    /// Starts a symbol table in which each section's symbol has the same index as the section.
    fn section_symbols(&self, sections: &[Section]) -> SymbolTable {
        let mut symbols = SymbolTable::new(self.is_64);
        let first_debug_section = self.kernels.len() + 1;
        for (index, section) in sections.iter().enumerate() {
            match (self.symbols, self.kernels.get(index)) {
                (SymbolStyle::Nameless, _) => symbols.add("", STT_NOTYPE, first_debug_section, 0),
                (SymbolStyle::Dangling, _) if index == 0 => {
                    symbols.add(".text.absent", STT_NOTYPE, first_debug_section, 0)
                }
                (SymbolStyle::Functions, Some(kernel)) => symbols.add(&kernel.name, STT_FUNC, index + 1, 0),
                _ => symbols.add(&section.name, STT_NOTYPE, first_debug_section, 0),
            };
        }
        symbols
    }

    /// Encodes the relocations of `target`. Without `has_addends`, it also writes the addends into `target`.
    fn relocation_section(&self, target: &mut Section, entries: &[RelocationEntry]) -> Section {
        let address_size = usize::from(self.address_size());
        let symbol_shift = if self.is_64 { 32 } else { 8 };
        let mut table = Vec::new();
        for &RelocationEntry { offset, width, symbol, addend } in entries {
            let relocation_type = if width == 8 { R_ZE_SYM_ADDR } else { R_ZE_SYM_ADDR_32 };
            push_integer(&mut table, offset as u64, address_size);
            push_integer(&mut table, ((symbol as u64) << symbol_shift) | relocation_type, address_size);
            if self.has_addends {
                push_integer(&mut table, addend, address_size);
            } else {
                target.data[offset..offset + width].copy_from_slice(&addend.to_le_bytes()[..width]);
            }
        }
        if self.has_addends {
            Section { sh_type: SHT_RELA, ..Section::new(&format!(".rela{}", target.name), &table) }
        } else {
            Section { sh_type: SHT_REL, ..Section::new(&format!(".rel{}", target.name), &table) }
        }
    }
}

/// Adds a function symbol for each address that the kernel loads, and returns the relocations that refer to them.
fn code_relocations(kernel: &Kernel, kernel_index: usize, symbols: &mut SymbolTable) -> Vec<RelocationEntry> {
    let entry = |load: &AddressLoad| {
        let name = format!("f{kernel_index}_{}", load.function_offset);
        let symbol = symbols.add(&name, STT_FUNC, kernel_index + 1, load.function_offset);
        RelocationEntry { offset: load.offset as usize, width: 4, symbol, addend: 0 }
    };
    kernel.address_loads.iter().map(entry).collect()
}

fn debug_relocations(section: &DebugSection, sections: &[Section]) -> Vec<RelocationEntry> {
    let entry = |relocation: &gimli::write::Relocation| {
        let target = match relocation.target {
            RelocationTarget::Symbol(kernel_index) => kernel_index,
            RelocationTarget::Section(id) => sections.iter().position(|section| section.name == id.name()).unwrap(),
        };
        RelocationEntry {
            offset: relocation.offset,
            width: relocation.size.into(),
            symbol: target + 1,
            addend: relocation.addend as u64,
        }
    };
    section.relocations.iter().map(entry).collect()
}

struct SymbolTable {
    is_64: bool,
    entries: Vec<u8>,
    names: Vec<u8>,
    count: usize,
}

impl SymbolTable {
    /// A table with only the null symbol.
    fn new(is_64: bool) -> Self {
        let mut table = Self { is_64, entries: Vec::new(), names: vec![0], count: 0 };
        table.add("", STT_NOTYPE, 0, 0);
        table
    }

    /// Returns the new symbol's index.
    fn add(&mut self, name: &str, symbol_type: u8, section_index: usize, value: u64) -> usize {
        let name_offset = push_string(&mut self.names, name);
        let mut field = |value, width| push_integer(&mut self.entries, value, width);
        field(name_offset, 4);
        if !self.is_64 {
            field(value, 4);
            field(0, 4); // st_size
        }
        field(symbol_type.into(), 1);
        field(0, 1); // st_other
        field(section_index as u64, 2);
        if self.is_64 {
            field(value, 8);
            field(0, 8); // st_size
        }
        self.count += 1;
        self.count - 1
    }
}
