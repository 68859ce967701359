//! A debug section's relocations.
//!
//! A relocation's symbol is called `.text.<kernel>` but belongs to the *debug* section, so it is matched by name. The
//! compiler drops some of those names. Such a symbol stands for the kernel of the unit that uses it.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use object::elf::{Rela64, RelocationType};
use object::{I64, LittleEndian as LE, U64, pod};
use rustc_hash::FxHashMap;

use super::debug::Text;
use super::elf::{self, Elf, Relocation, Symbol};

const NONE: u32 = 0;
const ADDRESS_64: u32 = 1;
const LOW_32: u32 = 2;
pub const HIGH_32: u32 = 3;

pub fn field_width(kind: u32) -> u8 {
    if kind == ADDRESS_64 { 8 } else { 4 }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Kernel(u32),
    /// Another debug section, or data.
    Other,
    Nameless,
}

#[derive(Clone, Copy, Debug)]
pub struct Fix {
    pub offset: u64,
    /// Symbol plus addend, without any load address.
    pub value: u64,
    pub target: Target,
    pub symbol: u32,
    pub kind: u32,
}

/// What each symbol stands for, and its value without any load address.
#[derive(Clone, Debug)]
pub struct Targets(Arc<[(Target, u64)]>);

impl Targets {
    pub fn new(file: &Elf<'_>, symbols: &[Symbol<'_>], texts: &[Text]) -> Self {
        let mut by_name: FxHashMap<&[u8], Target> = FxHashMap::default();
        by_name.reserve(2 * texts.len());
        for (text, slot) in texts.iter().zip(0..) {
            for name in [file.sections[text.section].name, text.name.as_bytes()] {
                // A name that two kernels share says no more than none.
                by_name.entry(name).and_modify(|found| *found = Target::Nameless).or_insert(Target::Kernel(slot));
            }
        }
        let target = |symbol: &Symbol<'_>| {
            let target = match texts.binary_search_by_key(&symbol.section, |text| text.section) {
                Ok(slot) => Target::Kernel(slot as u32),
                Err(_) => match by_name.get(symbol.name) {
                    Some(&target) => target,
                    None if symbol.name.is_empty() || symbol.name.starts_with(b".text") => Target::Nameless,
                    None => Target::Other,
                },
            };
            (target, local(texts, target, symbol.value))
        };
        Self(symbols.iter().map(target).collect())
    }

    #[inline]
    pub fn of(&self, symbol: usize) -> (Target, u64) {
        self.0.get(symbol).copied().unwrap_or((Target::Nameless, 0))
    }
}

fn local(texts: &[Text], target: Target, value: u64) -> u64 {
    match target {
        Target::Kernel(slot) => texts[slot as usize].offset_of(value),
        _ => value,
    }
}

/// A RELA64 table that is sorted by offset, and whose every entry applies. A compiler's own table is like that, so it
/// is searched where it lies in the file. Any other is rewritten.
#[derive(Debug)]
pub struct Fixes {
    table: Bytes,
    targets: Targets,
    /// Relocations of an unknown type, or outside their section.
    pub skipped: usize,
}

impl Fixes {
    /// `data` is the section's content, unpacked.
    pub fn read(file: &Elf<'_>, section: usize, data: &[u8], targets: &Targets, texts: &[Text]) -> Self {
        let tables: Vec<_> = file.sections.iter().filter(|table| table.info == section).collect();
        if let [table] = tables[..]
            && (file.is_64, table.kind) == (true, elf::SHT_RELA)
        {
            let in_place = Self { table: file.bytes.slice_ref(table.data), targets: targets.clone(), skipped: 0 };
            if in_place.is_in_order(data) {
                return in_place;
            }
        }
        let (mut entries, mut skipped) = (Vec::new(), 0);
        for Relocation { offset, kind, symbol, addend } in tables.iter().flat_map(|table| file.relocations(table)) {
            let (Some(field), ADDRESS_64 | LOW_32 | HIGH_32) = (field(data, offset, kind), kind) else {
                skipped += usize::from(kind != NONE);
                continue;
            };
            let addend = addend.unwrap_or_else(|| {
                let stored = field.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte));
                let (target, value) = targets.of(symbol);
                let unloaded = local(texts, target, stored);
                // What the loader wrote includes the symbol's value.
                (if unloaded == stored { stored } else { unloaded.wrapping_sub(value) }) as i64
            });
            // The high half of an address is read with the low half, which has the same symbol.
            if kind != HIGH_32 {
                let r_info = Rela64::r_info(LE, false, symbol as u32, RelocationType(kind));
                entries.push(Rela64 { r_offset: U64::new(LE, offset), r_info, r_addend: I64::new(LE, addend) });
            }
        }
        entries.sort_by_key(|entry| entry.r_offset.get(LE));
        Self { table: Bytes::copy_from_slice(pod::bytes_of_slice(&entries)), targets: targets.clone(), skipped }
    }

    fn is_in_order(&self, data: &[u8]) -> bool {
        let mut least = 0;
        self.entries().iter().all(|entry| {
            let (offset, kind) = (entry.r_offset.get(LE), entry.r_type(LE, false).0);
            let follows = std::mem::replace(&mut least, offset) <= offset;
            follows && matches!(kind, ADDRESS_64 | LOW_32) && field(data, offset, kind).is_some()
        })
    }

    #[inline]
    fn entries(&self) -> &[Rela64<LE>] {
        elf::entries(&self.table)
    }

    #[inline]
    fn fix(&self, entry: &Rela64<LE>) -> Fix {
        let symbol = entry.r_sym(LE, false);
        let (target, base) = self.targets.of(symbol as usize);
        let value = base.wrapping_add_signed(entry.r_addend.get(LE));
        Fix { offset: entry.r_offset.get(LE), value, target, symbol, kind: entry.r_type(LE, false).0 }
    }

    pub fn all(&self) -> impl Iterator<Item = Fix> {
        self.entries().iter().map(|entry| self.fix(entry))
    }

    pub fn within(&self, range: Range<usize>) -> impl Iterator<Item = Fix> {
        let position = |at: usize| self.entries().partition_point(|entry| entry.r_offset.get(LE) < at as u64);
        self.entries()[position(range.start)..position(range.end.max(range.start))].iter().map(|entry| self.fix(entry))
    }

    #[inline]
    pub fn at(&self, offset: usize) -> Option<Fix> {
        let entries = self.entries();
        let index = entries.binary_search_by_key(&(offset as u64), |entry| entry.r_offset.get(LE)).ok()?;
        Some(self.fix(&entries[index]))
    }
}

#[inline]
fn field(data: &[u8], offset: u64, kind: u32) -> Option<&[u8]> {
    data.get(usize::try_from(offset).ok()?..)?.get(..field_width(kind).into())
}
