//! DWARF sections with Intel's relocations, which are applied while reading so that nothing is copied.

use std::sync::OnceLock;

use bytes::Bytes;
use gimli::{EndianSlice, LittleEndian, RelocateReader, SectionId};

use super::elf::{Elf, Section, Symbol};
use super::fixes::{Fix, Fixes, Target, Targets};
use super::malformed;
use super::pairing::{self, InOrder, Pairing, UnitAt};
use super::unpack::{Codec, Unpacker};
use crate::Result;

/// Where other kernels seem to lie while one is read: past any kernel's end, and within a 32-bit address.
const ELSEWHERE: u64 = 1 << 31;
/// Run-time addresses come both as 48 bits and sign-extended.
pub const ADDRESS_MASK: u64 = (1 << 48) - 1;

/// The sections that lines and inline chains are made from.
const NEEDED: [SectionId; 9] = [
    SectionId::DebugInfo,
    SectionId::DebugAbbrev,
    SectionId::DebugLine,
    SectionId::DebugLineStr,
    SectionId::DebugStr,
    SectionId::DebugStrOffsets,
    SectionId::DebugAddr,
    SectionId::DebugRanges,
    SectionId::DebugRngLists,
];
/// Copied into a relinked file too, so that the variables in it stay valid.
const CARRIED: [SectionId; 2] = [SectionId::DebugLoc, SectionId::DebugLocLists];

/// One kernel's code, as the DWARF's addresses refer to it.
#[derive(Clone)]
pub struct Text {
    pub name: String,
    pub section: usize,
    pub code: Bytes,
    pub load_address: Option<u64>,
}

impl Text {
    pub fn new(name: String, file: &Elf<'_>, index: usize) -> Self {
        let section = &file.sections[index];
        let load_address = Some(section.address).filter(|&address| address != 0);
        Self { name, section: index, code: file.bytes.slice_ref(section.data), load_address }
    }

    /// The offset that `value` stands for, whether or not the loader has added this kernel's address to it.
    pub fn offset_of(&self, value: u64) -> u64 {
        let loaded = self.load_address.map(|address| value.wrapping_sub(address) & ADDRESS_MASK);
        loaded.filter(|&offset| offset <= self.code.len() as u64).unwrap_or(value)
    }
}

pub struct DebugSection {
    pub id: SectionId,
    /// Its position in the file.
    pub index: usize,
    pub data: Bytes,
    pub fixes: Fixes,
}

/// The DWARF of one ELF file, and the kernels that it may describe.
pub struct DebugObject {
    pub(super) texts: Vec<Text>,
    pub(super) sections: Vec<DebugSection>,
    pub(super) is_64: bool,
    pub(super) has_nameless_symbols: bool,
    /// Relocations of an unknown type, or outside their section.
    pub(super) skipped_relocations: usize,
    in_order: OnceLock<Option<InOrder>>,
    pairing: OnceLock<Pairing>,
}

pub type Reader<'a> = RelocateReader<EndianSlice<'a, LittleEndian>, Relocator<'a>>;

impl DebugObject {
    pub(super) fn read(
        file: &Elf<'_>,
        symbols: &[Symbol<'_>],
        texts: Vec<Text>,
        unpacker: &mut Unpacker<'_>,
    ) -> Result<Self> {
        let targets = Targets::new(file, symbols, &texts);
        let (mut sections, mut skipped_relocations) = (Vec::new(), 0);
        for id in NEEDED.into_iter().chain(CARRIED) {
            let is_it = |section: &Section<'_>| {
                let name = section.name.strip_prefix(b".z").or(section.name.strip_prefix(b"."));
                name == Some(&id.name().as_bytes()[1..]) && !section.data.is_empty()
            };
            if let Some(index) = file.sections.iter().position(is_it) {
                let data = plain_bytes(file, &file.sections[index], unpacker)?;
                let fixes = Fixes::read(file, index, &data, &targets, &texts);
                skipped_relocations += if NEEDED.contains(&id) { fixes.skipped } else { 0 };
                sections.push(DebugSection { id, index, data, fixes });
            }
        }
        let has_nameless_symbols =
            sections.iter().any(|section| section.fixes.all().any(|fix| fix.target == Target::Nameless));
        Ok(Self {
            texts,
            sections,
            is_64: file.is_64,
            has_nameless_symbols,
            skipped_relocations,
            in_order: OnceLock::new(),
            pairing: OnceLock::new(),
        })
    }

    pub(super) fn section(&self, id: SectionId) -> Option<&DebugSection> {
        self.sections.iter().find(|section| section.id == id)
    }

    fn pairing(&self) -> &Pairing {
        self.pairing.get_or_init(|| pairing::pair(self))
    }

    /// The units that describe the kernel in `slot`.
    pub fn units(&self, slot: usize) -> &[UnitAt] {
        let in_order = self.in_order.get_or_init(|| InOrder::find(self)).as_ref();
        in_order.and_then(|units| units.units(self, slot)).unwrap_or_else(|| &self.pairing().units_of[slot])
    }

    /// Why a kernel that has no unit may have been meant to have one.
    pub fn lost_units(&self) -> Option<&str> {
        self.pairing().trouble.as_deref()
    }

    /// The DWARF as seen from the kernel in `slot`. [`Self::offset`] turns its addresses into that kernel's offsets.
    pub fn dwarf(&self, slot: usize) -> gimli::Dwarf<Reader<'_>> {
        self.dwarf_with(slot, |_, relocator| relocator)
    }

    pub(super) fn dwarf_with<'a, T: gimli::Relocate + Clone + std::fmt::Debug>(
        &'a self,
        slot: usize,
        wrap: impl Fn(SectionId, Relocator<'a>) -> T,
    ) -> gimli::Dwarf<RelocateReader<EndianSlice<'a, LittleEndian>, T>> {
        let origin = self.texts.get(slot).and_then(|text| text.load_address).unwrap_or(0);
        let load = |id: SectionId| -> std::result::Result<_, std::convert::Infallible> {
            let section = self.section(id);
            let data = section.map_or(&[][..], |found| &found.data);
            let relocator = Relocator { fixes: section.map(|found| &found.fixes), slot: slot as u32, origin };
            Ok(RelocateReader::new(EndianSlice::new(data, LittleEndian), wrap(id, relocator)))
        };
        let Ok(dwarf) = gimli::Dwarf::load(load);
        dwarf
    }

    /// An address outside the kernel gives an offset past its end.
    pub fn offset(&self, slot: usize, address: u64) -> u64 {
        address.wrapping_sub(self.texts[slot].load_address.unwrap_or(0)) & ADDRESS_MASK
    }

    pub fn address_size(&self) -> u8 {
        if self.is_64 { 8 } else { 4 }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Relocator<'a> {
    fixes: Option<&'a Fixes>,
    slot: u32,
    origin: u64,
}

impl Relocator<'_> {
    pub fn is_nameless(&self, offset: usize) -> bool {
        self.fix(offset).is_some_and(|fix| fix.target == Target::Nameless)
    }

    #[inline]
    fn fix(&self, offset: usize) -> Option<Fix> {
        self.fixes?.at(offset)
    }
}

// A relocation overwrites its field and never adds to it: a loaded image has them applied already.
impl gimli::Relocate for Relocator<'_> {
    #[inline]
    fn relocate_address(&self, offset: usize, value: u64) -> gimli::Result<u64> {
        let Some(fix) = self.fix(offset) else { return Ok(value) };
        let is_here = fix.target == Target::Nameless || fix.target == Target::Kernel(self.slot);
        Ok(self.origin.wrapping_add(fix.value).wrapping_add(if is_here { 0 } else { ELSEWHERE }))
    }

    #[inline]
    fn relocate_offset(&self, offset: usize, value: usize) -> gimli::Result<usize> {
        Ok(self.fix(offset).map_or(value, |fix| fix.value as usize))
    }
}

fn plain_bytes(file: &Elf<'_>, section: &Section<'_>, unpacker: &mut Unpacker<'_>) -> Result<Bytes> {
    let name = String::from_utf8_lossy(section.name);
    let gnu = section.data.strip_prefix(b"ZLIB").and_then(|rest| rest.split_first_chunk());
    let (codec, size, mut data) = match (file.compressed(section)?, gnu) {
        (Some(header), _) if header.method == 1 => (Codec::Zlib, header.size, header.data),
        (Some(header), _) if header.method == 2 => (Codec::Zstd, header.size, header.data),
        (Some(header), _) => return Err(malformed(format!("{name} has the unknown compression {}", header.method))),
        (None, Some((size, data))) if name.starts_with(".z") => (Codec::Zlib, u64::from_be_bytes(*size), data),
        (None, _) => return Ok(file.bytes.slice_ref(section.data)),
    };
    let plain = unpacker.unpack(codec, &mut data)?;
    if plain.len() as u64 != size {
        return Err(malformed(format!("{name} unpacks to {} bytes and not the {size} that it states", plain.len())));
    }
    Ok(plain)
}
