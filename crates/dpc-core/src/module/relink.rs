//! Writes a plain ELF executable that generic tools read.
//!
//! Each kernel gets an address of its own, a segment, a symbol and an entry in `.debug_aranges`; elfutils finds nothing
//! without the segments and that table. The machine is x86-64 because binutils refuses the ones it does not know.

use std::borrow::Cow;

use gimli::SectionId;
use object::write::elf::{FileHeader, ProgramHeader, SectionHeader, Sym, Writer};
use object::{Endianness, elf};
use rustc_hash::FxHashMap;

use super::debug::{DebugObject, DebugSection};
use super::fixes::{Target, field_width};
use super::pairing::UnitAt;
use crate::{Code, Error, Result};

const FIRST_ADDRESS: u64 = 0x10_0000;
/// Kernels start at multiples of this, at least this far apart, so that an address past one's end is in no other.
const STRIDE: u64 = 0x1_0000;

pub struct Relinked {
    pub elf: Vec<u8>,
    /// Each kernel's address in it, by `Kernel::slot`.
    pub addresses: Vec<u64>,
}

pub fn write(object: &DebugObject) -> Result<Relinked> {
    if object.texts.len() > 60_000 {
        return Err(Error::too_large(Code::TooManyKernels, "an ELF file cannot hold a segment for so many kernels"));
    }
    let addresses = addresses(object);
    let owners = super::addresses::owners(object);
    let mut sections: Vec<(&str, Cow<'_, [u8]>)> =
        object.sections.iter().map(|section| (section.id.name(), relocated(section, &addresses, &owners))).collect();
    sections.push((SectionId::DebugAranges.name(), aranges(object, &addresses).into()));
    let elf = assemble(object, &addresses, &sections).map_err(Error::internal)?;
    Ok(Relinked { elf, addresses })
}

/// Code stays where it is if it was loaded, or if nothing relocates the unit's addresses, as in a legacy kernel.
fn addresses(object: &DebugObject) -> Vec<u64> {
    let relocatable = [SectionId::DebugInfo, SectionId::DebugAddr].into_iter().filter_map(|id| object.section(id));
    let is_movable =
        object.texts.len() > 1 || relocatable.flat_map(|s| s.fixes.all()).any(|f| f.target != Target::Other);
    let mut next = if is_movable { FIRST_ADDRESS } else { 0 };
    let place = |text: &super::debug::Text| {
        let address = next;
        next += (text.code.len() as u64).next_multiple_of(STRIDE) + STRIDE;
        text.load_address.unwrap_or(address)
    };
    object.texts.iter().map(place).collect()
}

fn relocated<'a>(
    section: &'a DebugSection,
    addresses: &[u64],
    owners: &FxHashMap<(SectionId, usize), usize>,
) -> Cow<'a, [u8]> {
    let mut data = Cow::Borrowed(&section.data[..]);
    for fix in section.fixes.all() {
        let (at, width) = (fix.offset as usize, usize::from(field_width(fix.kind)));
        let slot = match fix.target {
            Target::Kernel(slot) => Some(slot as usize),
            Target::Nameless => owners.get(&(section.id, at)).copied(),
            Target::Other => None,
        };
        let value = fix.value.wrapping_add(slot.map_or(0, |slot| addresses[slot]));
        data.to_mut()[at..at + width].copy_from_slice(&value.to_le_bytes()[..width]);
    }
    data
}

fn aranges(object: &DebugObject, addresses: &[u64]) -> Vec<u8> {
    let mut table = Vec::new();
    for (slot, text) in object.texts.iter().enumerate() {
        for unit in object.units(slot) {
            let UnitAt::Info(at) = *unit else { continue };
            // Length, version, unit, address size, segment size and padding; then one range and the closing pair.
            table.extend([&44u32.to_le_bytes()[..], &[2, 0], &(at as u32).to_le_bytes(), &[8, 0, 0, 0, 0, 0]].concat());
            table.extend([addresses[slot], text.code.len() as u64, 0, 0].into_iter().flat_map(u64::to_le_bytes));
        }
    }
    table
}

fn assemble(
    object: &DebugObject,
    addresses: &[u64],
    debug: &[(&str, Cow<'_, [u8]>)],
) -> object::write::Result<Vec<u8>> {
    let mut texts: Vec<_> = object
        .texts
        .iter()
        .zip(addresses)
        .map(|(text, &address)| (address, format!(".text.{}", text.name), text))
        .collect();
    texts.sort_by_key(|text| text.0);
    let code = texts.iter().map(|(address, name, text)| (name.as_str(), &text.code[..], Some(*address)));
    let parts: Vec<_> = code.chain(debug.iter().map(|(name, data)| (*name, &data[..], None))).collect();

    let mut file = Vec::new();
    let mut writer = Writer::new(Endianness::Little, true, &mut file);
    writer.reserve_file_header();
    writer.reserve_program_headers(texts.len() as u32);
    let mut placed = Vec::new();
    for (name, data, _) in &parts {
        let name = writer.add_section_name(name.as_bytes());
        placed.push((name, writer.reserve_section_index(), writer.reserve(data.len() as u64, 16)));
    }
    writer.reserve_null_symbol_index();
    let mut symbols = Vec::new();
    for ((_, _, text), (_, section, _)) in texts.iter().zip(&placed) {
        writer.reserve_symbol_index(Some(*section));
        symbols.push(writer.add_string(text.name.as_bytes()));
    }
    writer.reserve_symtab_section_index();
    writer.reserve_symtab();
    writer.reserve_strtab_section_index();
    writer.reserve_strtab()?;
    writer.reserve_shstrtab_section_index();
    writer.reserve_shstrtab()?;
    writer.reserve_section_headers();

    writer.write_file_header(&FileHeader {
        e_type: elf::ET_EXEC,
        e_machine: elf::EM_X86_64,
        ..FileHeader::default()
    })?;
    writer.write_align_program_headers();
    for ((address, _, text), (_, _, offset)) in texts.iter().zip(&placed) {
        writer.write_program_header(&ProgramHeader {
            p_type: elf::PT_LOAD,
            p_flags: elf::PF_R | elf::PF_X,
            p_offset: *offset,
            p_vaddr: *address,
            p_paddr: *address,
            p_filesz: text.code.len() as u64,
            p_memsz: text.code.len() as u64,
            p_align: 16,
        });
    }
    for (_, data, _) in &parts {
        writer.write_align(16);
        writer.write(data);
    }
    writer.write_null_symbol();
    for (((address, _, text), (_, section, _)), name) in texts.iter().zip(&placed).zip(symbols) {
        writer.write_symbol(&Sym {
            section: Some(section.0),
            st_name: writer.string_offset(Some(name)),
            st_info: elf::SymbolInfo::new(elf::STB_GLOBAL, elf::STT_FUNC),
            st_value: *address,
            st_size: text.code.len() as u64,
            st_other: elf::SymbolOther(0),
            st_shndx: elf::SHN_UNDEF,
        });
    }
    writer.write_strtab();
    writer.write_shstrtab();
    writer.write_null_section_header();
    for ((_, data, address), (name, _, offset)) in parts.iter().zip(&placed) {
        writer.write_section_header(&SectionHeader {
            sh_name: writer.section_name_offset(Some(*name)),
            sh_type: elf::SHT_PROGBITS,
            sh_flags: address.map_or(elf::SectionFlags(0), |_| elf::SHF_ALLOC | elf::SHF_EXECINSTR),
            sh_addr: address.unwrap_or(0),
            sh_offset: *offset,
            sh_size: data.len() as u64,
            sh_addralign: 1,
            ..SectionHeader::default()
        });
    }
    writer.write_symtab_section_header(1);
    writer.write_strtab_section_header();
    writer.write_shstrtab_section_header();
    Ok(file)
}
