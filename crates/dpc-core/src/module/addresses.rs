//! Which kernel each address field of the DWARF belongs to.
//!
//! A symbol without a name says neither that, nor whether its field is an address or an offset into another section.
//! Only reading the unit tells, so the unit is read with a relocator that takes notes.

use std::cell::RefCell;

use gimli::{EndianSlice, LittleEndian, RelocateReader, SectionId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::debug::{DebugObject, Relocator};
use super::pairing::UnitAt;

/// A field's section, and its offset there.
type Field = (SectionId, usize);
type Dwarf<'a> = gimli::Dwarf<RelocateReader<EndianSlice<'a, LittleEndian>, Recorder<'a>>>;

#[derive(Default, Debug)]
struct Notes {
    slot: usize,
    owners: FxHashMap<Field, usize>,
}

#[derive(Clone, Copy, Debug)]
struct Recorder<'a> {
    id: SectionId,
    relocator: Relocator<'a>,
    notes: &'a RefCell<Notes>,
}

impl gimli::Relocate for Recorder<'_> {
    fn relocate_address(&self, offset: usize, value: u64) -> gimli::Result<u64> {
        if self.relocator.is_nameless(offset) {
            let Notes { slot, owners } = &mut *self.notes.borrow_mut();
            owners.entry((self.id, offset)).or_insert(*slot);
        }
        self.relocator.relocate_address(offset, value)
    }

    fn relocate_offset(&self, offset: usize, value: usize) -> gimli::Result<usize> {
        self.relocator.relocate_offset(offset, value)
    }
}

/// The kernel slot of each address field whose symbol has no name.
pub fn owners(object: &DebugObject) -> FxHashMap<Field, usize> {
    let notes = RefCell::default();
    let dwarf = object.dwarf_with(0, |id, relocator| Recorder { id, relocator, notes: &notes });
    // Entries can share one long range list, so the work is capped by the size of the DWARF.
    let mut budget: usize = object.sections.iter().map(|section| section.data.len()).sum();
    let mut seen = FxHashSet::default();
    for slot in (0..object.texts.len()).filter(|_| object.has_nameless_symbols) {
        notes.borrow_mut().slot = slot;
        for &unit in object.units(slot).iter().filter(|&&unit| seen.insert(unit)) {
            // A broken unit is copied as far as it could be read, and a lookup reports it.
            let _ = read(&dwarf, unit, object.address_size(), &mut budget);
        }
    }
    notes.take().owners
}

fn read(dwarf: &Dwarf<'_>, at: UnitAt, address_size: u8, budget: &mut usize) -> gimli::Result<()> {
    let program = match at {
        UnitAt::Lines(at) => Some(dwarf.debug_line.program(gimli::DebugLineOffset(at), address_size, None, None)?),
        UnitAt::Info(at) => {
            let unit = dwarf.unit(dwarf.unit_header(gimli::DebugInfoOffset(at))?)?;
            let mut entries = unit.entries_raw(None)?;
            while !entries.is_empty() {
                let Some(abbreviation) = entries.read_abbreviation()? else { continue };
                for &spec in abbreviation.attributes() {
                    let value = entries.read_attribute_inline(spec)?.value();
                    dwarf.attr_address(&unit, value.clone())?;
                    let mut ranges = dwarf.attr_ranges(&unit, value)?;
                    while let Some(list) = ranges.as_mut().filter(|_| *budget > 0)
                        && let Some(entry) = list.next_raw()?
                    {
                        list.convert_raw(entry)?;
                        *budget -= 1;
                    }
                }
            }
            unit.line_program
        }
    };
    let Some(mut rows) = program.map(|program| program.rows()) else { return Ok(()) };
    while rows.next_row()?.is_some() {}
    Ok(())
}
