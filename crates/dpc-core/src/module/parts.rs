//! A zebin taken apart into what a lookup needs, under names that are safe to use as file names, and put together again.
//!
//! `ocloc disasm` writes each section to a file of that name, loses a name that is too long, and refuses a loaded image.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::Image;
use super::elf::{self, Elf, Relocation, SHT_REL, SHT_RELA, SHT_SYMTAB};
use super::fixes::{Target, Targets};
use crate::{Code, Error, Result};

const SHT_PROGBITS: u32 = 1;
const SHT_STRTAB: u32 = 3;
const DEVICE_NOTE: &str = ".note.intelgt.compat";
/// Section numbers from here on have special meanings.
const RESERVED: usize = 0xff00;

#[derive(Default)]
pub struct ZebinParts<'a> {
    /// The kernels' code comes first, in their order.
    pub sections: Vec<ZebinSection<'a>>,
    pub symbols: Vec<ZebinSymbol>,
}

pub struct ZebinSection<'a> {
    pub name: String,
    pub kind: u32,
    pub address: u64,
    pub data: Cow<'a, [u8]>,
    pub relocations: Vec<Relocation>,
}

pub struct ZebinSymbol {
    pub name: String,
    /// Index into [`ZebinParts::sections`].
    pub section: Option<usize>,
    pub value: u64,
    pub is_function: bool,
}

impl<'a> ZebinParts<'a> {
    /// The name that [`Self::with_safe_names`] gives a kernel's section.
    pub fn text_name(index: usize) -> String {
        format!(".text.k{index}")
    }

    /// The code, the unpacked debug sections with their relocations, and the device's note. No name is the input's.
    pub fn with_safe_names(image: &'a Image) -> Result<Self> {
        let Some(debug) = image.kernels.first().map(|kernel| &kernel.debug) else { return Ok(Self::default()) };
        let file = Elf::parse(&image.bytes)?;
        let (mut parts, mut positions) = (Self::default(), FxHashMap::default());
        let mut add = |index: usize, name: String, kind: u32, data: &'a [u8]| {
            positions.insert(index, parts.sections.len());
            parts.sections.push(ZebinSection { name, kind, address: 0, data: data.into(), relocations: Vec::new() });
        };
        for (slot, text) in debug.texts.iter().enumerate() {
            add(text.section, Self::text_name(slot), SHT_PROGBITS, &text.code);
        }
        for section in &debug.sections {
            add(section.index, section.id.name().into(), SHT_PROGBITS, &section.data);
        }
        if let Some(index) = file.sections.iter().position(|section| section.name == DEVICE_NOTE.as_bytes()) {
            add(index, DEVICE_NOTE.into(), file.sections[index].kind, file.sections[index].data);
        }
        for table in &file.sections {
            if let Some(&position) = positions.get(&table.info).filter(|&&position| position >= debug.texts.len()) {
                parts.sections[position].relocations.extend(file.relocations(table));
            }
        }
        let symbols = file.symbols()?;
        let targets = Targets::new(&file, &symbols, &debug.texts);
        for (index, symbol) in symbols.iter().enumerate() {
            let name = match targets.of(index).0 {
                Target::Kernel(slot) => Self::text_name(slot as usize),
                Target::Nameless => String::new(),
                Target::Other => format!("s{index}"),
            };
            let section = positions.get(&symbol.section).copied();
            parts.symbols.push(ZebinSymbol { name, section, value: symbol.value, is_function: symbol.is_function });
        }
        Ok(parts)
    }

    /// A relocatable ELF64 zebin.
    pub fn write(&self) -> Result<Vec<u8>> {
        let symbol_table = self.sections.len() + 1;
        if symbol_table + 64 > RESERVED {
            return Err(Error::too_large(
                Code::TooManyKernels,
                "an ELF file cannot hold a section for so many kernels",
            ));
        }
        let mut file = Writer { bytes: vec![0; 64], headers: vec![0; 64], strings: vec![0] };
        for part in &self.sections {
            file.section(&part.name, part.kind, part.address, [0, 0], 0, &part.data);
        }
        let relocated: Vec<_> =
            self.sections.iter().zip(1..).filter(|(part, _)| !part.relocations.is_empty()).collect();
        let string_table = symbol_table + relocated.len() + 1;
        let mut symbols = Vec::with_capacity(24 * self.symbols.len());
        for symbol in &self.symbols {
            symbols.extend(file.string(&symbol.name).to_le_bytes());
            symbols.extend([if symbol.is_function { 2 } else { 0 }, 0]);
            symbols.extend(symbol.section.map_or(0, |position| position as u16 + 1).to_le_bytes());
            symbols.extend([symbol.value, 0].map(u64::to_le_bytes).as_flattened());
        }
        file.section(".symtab", SHT_SYMTAB, 0, [string_table, self.symbols.len()], 24, &symbols);
        for (part, index) in relocated {
            let has_addends = part.relocations[0].addend.is_some();
            let (prefix, kind, words) = if has_addends { (".rela", SHT_RELA, 3) } else { (".rel", SHT_REL, 2) };
            let mut table = Vec::with_capacity(8 * words * part.relocations.len());
            for entry in &part.relocations {
                let fields = [
                    entry.offset,
                    (entry.symbol as u64) << 32 | u64::from(entry.kind),
                    entry.addend.unwrap_or(0) as u64,
                ];
                table.extend(fields.map(u64::to_le_bytes)[..words].as_flattened());
            }
            file.section(&[prefix, &part.name].concat(), kind, 0, [symbol_table, index], 8 * words as u64, &table);
        }
        Ok(file.finish())
    }
}

/// `object`'s writer keeps the names of sections and of symbols in two tables, and a zebin has one.
struct Writer {
    bytes: Vec<u8>,
    headers: Vec<u8>,
    strings: Vec<u8>,
}

impl Writer {
    fn string(&mut self, text: &str) -> u32 {
        if text.is_empty() {
            return 0;
        }
        let at = self.strings.len();
        self.strings.extend(text.bytes().chain([0]));
        at as u32
    }

    fn section(&mut self, name: &str, kind: u32, address: u64, link_and_info: [usize; 2], entry: u64, data: &[u8]) {
        let name = self.string(name);
        self.bytes.resize(self.bytes.len().next_multiple_of(16), 0);
        self.headers.extend([name, kind].map(u32::to_le_bytes).as_flattened());
        self.headers
            .extend([0, address, self.bytes.len() as u64, data.len() as u64].map(u64::to_le_bytes).as_flattened());
        self.headers.extend(link_and_info.map(|index| (index as u32).to_le_bytes()).as_flattened());
        self.headers.extend([1, entry].map(u64::to_le_bytes).as_flattened());
        self.bytes.extend_from_slice(data);
    }

    fn finish(mut self) -> Vec<u8> {
        const NAME: &str = ".strtab";
        let strings = [&self.strings, NAME.as_bytes(), &[0]].concat();
        self.section(NAME, SHT_STRTAB, 0, [0, 0], 0, &strings);
        self.bytes.resize(self.bytes.len().next_multiple_of(16), 0);
        let count = (self.headers.len() / 64) as u16;
        let mut header = [elf::MAGIC, &[2, 1, 1], &[0; 9]].concat();
        // Relocatable, the machine, and version 1 as two halves; no entry point and no segments.
        header.extend([1, super::zebin::MACHINE, 1, 0].map(u16::to_le_bytes).as_flattened());
        header.extend([0, 0, self.bytes.len() as u64].map(u64::to_le_bytes).as_flattened());
        header.extend([0, 0, 64, 0, 0, 64, count, count - 1].map(u16::to_le_bytes).as_flattened());
        self.bytes[..64].copy_from_slice(&header);
        self.bytes.extend(self.headers);
        self.bytes
    }
}
