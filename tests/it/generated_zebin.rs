//! Builds small zebins, in the compiler's way or with another producer's habits.

use std::io::Write;

use gimli::write::RelocationTarget;
use serde_json::Value;
use tempfile::NamedTempFile;

use crate::generated_dwarf::{self, Scope, Sequence, Unit};
use crate::generated_elf::{Elf, Section, add_string, fields};
use crate::program::{Ran, run};

/// An instruction of 16 bytes that neither calls nor moves.
pub const ADD: [u8; 16] = [0x40, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0];

#[derive(Clone, Debug, Default)]
pub struct Kernel {
    /// The empty name gives a bare `.text`.
    pub name: String,
    pub code: Vec<u8>,
    pub unit: Option<Unit>,
    /// The offsets of the functions that have a symbol.
    pub functions: Vec<u64>,
    /// Where the loader writes an address in the code, and the position in `functions` of the one that it writes.
    pub loads: Vec<(u64, usize)>,
}

impl Kernel {
    /// One instruction for each of `lines`, which are in `/app/main.cl`. The unit's second file is a system header.
    pub fn new(name: &str, lines: &[u64]) -> Self {
        let end = 16 * lines.len() as u64;
        let unit = Unit {
            comp_dir: "/app".into(),
            files: vec![("", "main.cl"), ("/usr/include", "library.h")],
            sequences: vec![Sequence {
                rows: (0..).zip(lines).map(|(at, &line)| (16 * at, 0, line, 0)).collect(),
                end,
            }],
            functions: vec![Scope::new(name, 0..end)],
            ..Unit::default()
        };
        Self { name: name.into(), code: ADD.repeat(lines.len()), unit: Some(unit), ..Self::default() }
    }

    pub fn with(mut self, change: impl FnOnce(&mut Unit)) -> Self {
        change(self.unit.as_mut().unwrap());
        self
    }
}

/// What the debug sections' relocations refer to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Symbols {
    /// Symbols named for a section, which belong to a debug section.
    Named,
    /// The same, with no names.
    Nameless,
    /// The same, but the first kernel's names a section that the file lacks.
    Dangling,
    /// Each kernel's function symbol.
    Functions,
}

#[derive(Clone, Debug)]
pub struct Zebin {
    pub kernels: Vec<Kernel>,
    pub version: u16,
    pub is_64: bool,
    pub has_addends: bool,
    pub symbols: Symbols,
}

impl Zebin {
    pub fn new(kernels: impl Into<Vec<Kernel>>) -> Self {
        Self { kernels: kernels.into(), version: 4, is_64: true, has_addends: true, symbols: Symbols::Named }
    }

    pub fn bytes(&self) -> Vec<u8> {
        self.elf().bytes()
    }

    pub fn elf(&self) -> Elf {
        let text = |kernel: &Kernel| Section::new(format!(".text.{}", kernel.name).trim_end_matches('.'), &kernel.code);
        let mut sections: Vec<Section> = self.kernels.iter().map(text).collect();
        let address_size = if self.is_64 { 8 } else { 4 };
        let encoding = gimli::Encoding { format: gimli::Format::Dwarf32, version: self.version, address_size };
        let units = self.kernels.iter().enumerate();
        let units = units.filter_map(|(at, kernel)| Some((at, kernel.code.len() as u64, kernel.unit.as_ref()?)));
        let debug = generated_dwarf::sections(encoding, &units.collect::<Vec<_>>());
        sections.extend(debug.iter().map(|(name, written)| Section::new(name, written.data.slice())));

        // Each section so far has the symbol with its own number.
        let mut symbols = SymbolTable { is_64: self.is_64, entries: Vec::new(), names: vec![0], count: 0 };
        symbols.add("", 0, 0, false);
        for (index, section) in sections.iter().enumerate() {
            let first_debug = self.kernels.len() + 1;
            match (self.symbols, self.kernels.get(index)) {
                (Symbols::Nameless, _) => symbols.add("", first_debug, 0, false),
                (Symbols::Dangling, _) if index == 0 => symbols.add(".text.absent", first_debug, 0, false),
                (Symbols::Functions, Some(kernel)) => symbols.add(&kernel.name, index + 1, 0, true),
                _ => symbols.add(&section.name, first_debug, 0, false),
            };
        }
        let mut tables = Vec::new();
        for (index, kernel) in self.kernels.iter().enumerate() {
            let add = |offset: &u64| symbols.add(&format!("f{index}_{offset}"), index + 1, *offset, true);
            let functions: Vec<usize> = kernel.functions.iter().map(add).collect();
            tables.push(kernel.loads.iter().map(|&(at, function)| (at as usize, 4, functions[function], 0)).collect());
        }
        for (_, written) in &debug {
            let entry = |relocation: &gimli::write::Relocation| {
                let target = match relocation.target {
                    RelocationTarget::Symbol(kernel) => kernel,
                    RelocationTarget::Section(id) => sections.iter().position(|it| it.name == id.name()).unwrap(),
                };
                (relocation.offset, usize::from(relocation.size), target + 1, relocation.addend as u64)
            };
            tables.push(written.relocations.iter().map(entry).collect::<Vec<_>>());
        }
        let link = sections.len() as u32 + 1;
        sections.push(Section { kind: 2, link: link + 1, ..Section::new(".symtab", &symbols.entries) });
        sections.push(Section { kind: 3, ..Section::new(".strtab", &symbols.names) });
        for (index, table) in tables.iter().enumerate().filter(|(_, table)| !table.is_empty()) {
            let table = self.relocate(&mut sections[index], table);
            sections.push(Section { link, info: index as u32 + 1, ..table });
        }
        Elf { is_64: self.is_64, kind: 1, machine: 205, sections }
    }

    /// The relocation section for entries of offset, width, symbol and addend.
    fn relocate(&self, section: &mut Section, entries: &[(usize, usize, usize, u64)]) -> Section {
        let (word, shift) = if self.is_64 { (8, 32) } else { (4, 8) };
        let mut table = Vec::new();
        for &(at, width, symbol, addend) in entries {
            table.extend(fields(&[
                (at as u64, word),
                ((symbol as u64) << shift | if width == 8 { 1 } else { 2 }, word),
            ]));
            if self.has_addends {
                table.extend(fields(&[(addend, word)]));
            } else {
                section.data[at..at + width].copy_from_slice(&fields(&[(addend, width)]));
            }
        }
        let (prefix, kind) = if self.has_addends { (".rela", 4) } else { (".rel", 9) };
        Section { kind, ..Section::new(&format!("{prefix}{}", section.name), &table) }
    }
}

struct SymbolTable {
    is_64: bool,
    entries: Vec<u8>,
    names: Vec<u8>,
    count: usize,
}

impl SymbolTable {
    fn add(&mut self, name: &str, section: usize, value: u64, is_function: bool) -> usize {
        let name = (add_string(&mut self.names, name), 4);
        let (kind, section) = ((if is_function { 2 } else { 0 }, 2), (section as u64, 2));
        self.entries.extend(match self.is_64 {
            true => fields(&[name, kind, section, (value, 8), (0, 8)]),
            false => fields(&[name, (value, 4), (0, 4), kind, section]),
        });
        self.count += 1;
        self.count - 1
    }
}

pub fn saved(bytes: &[u8]) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    file
}

/// Runs the executable with `bytes` as its module.
pub fn run_on(bytes: &[u8], args: &[&str]) -> Ran {
    run(&[args, &["--dwarf-file", saved(bytes).path().to_str().unwrap()]].concat())
}

/// The location of every instruction.
#[track_caller]
pub fn resolve(bytes: &[u8]) -> Vec<Value> {
    let text = run_on(bytes, &["--all-ips", "--format", "ndjson"]).ok();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Each diagnostic's code, and its kernel if it has one.
#[track_caller]
pub fn findings(bytes: &[u8]) -> Vec<String> {
    let quality = run_on(bytes, &["quality", "--format", "json"]).json();
    let show = |found: &Value| [&found["code"], &found["kernel"]].map(|text| text.as_str().unwrap_or("")).join(" ");
    quality["diagnostics"].as_array().unwrap().iter().map(|found| show(found).trim().to_owned()).collect()
}
