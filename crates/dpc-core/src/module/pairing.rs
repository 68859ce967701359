//! Which unit describes which kernel.
//!
//! All kernels lie at address 0, so addresses cannot tell. A relocation symbol that kept its name can. The remaining
//! units go to the remaining kernels in order, or by function name where their numbers differ.

use std::ops::Range;

use gimli::{Reader as _, SectionId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::debug::{DebugObject, Reader};
use super::fixes::Target;
use super::u32_at;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum UnitAt {
    /// A compile unit, by its offset in `.debug_info`.
    Info(usize),
    /// A line table that no unit refers to, by its offset in `.debug_line`.
    Lines(usize),
}

pub struct Pairing {
    /// By kernel slot.
    pub units_of: Vec<Vec<UnitAt>>,
    pub trouble: Option<String>,
}

/// A unit that no named symbol places.
struct Stray {
    unit: UnitAt,
    /// The first slot past the kernels of the units before it.
    after: usize,
}

/// The usual layout, in which the k-th unit is the k-th kernel's and all names say so. It is found from the relocations
/// alone, since following the units' lengths touches a page of each, which is a fifth of one lookup.
pub struct InOrder(Vec<UnitAt>);

impl InOrder {
    pub fn find(object: &DebugObject) -> Option<Self> {
        let mut fixes = object.section(SectionId::DebugInfo)?.fixes.all();
        // A header's one relocation is for its abbreviations, and stands at 6, or at 8 from DWARF 5 on.
        let header = fixes.next().filter(|first| matches!(first.offset, 6 | 8))?;
        let (mut units, mut is_named) = (vec![UnitAt::Info(0)], vec![false; object.texts.len()]);
        for fix in fixes {
            if (fix.symbol, fix.kind) == (header.symbol, header.kind) {
                units.push(UnitAt::Info((fix.offset - header.offset) as usize));
            } else if let Target::Kernel(slot) = fix.target {
                is_named[Some(slot as usize).filter(|slot| slot + 1 == units.len())?] = true;
            }
        }
        (units.len() == object.texts.len() && named_elsewhere(object).all(|slot| is_named[slot])).then_some(Self(units))
    }

    /// `None` unless the unit's own header bears this out.
    pub fn units(&self, object: &DebugObject, slot: usize) -> Option<&[UnitAt]> {
        let data = &object.section(SectionId::DebugInfo)?.data;
        let start = |slot: usize| self.0.get(slot).map_or(data.len(), |&(UnitAt::Info(at) | UnitAt::Lines(at))| at);
        let is_whole = contribution(data, start(slot))?.end == start(slot + 1);
        (is_whole && !is_type_unit(object, start(slot))).then(|| &self.0[slot..=slot])
    }
}

pub fn pair(object: &DebugObject) -> Pairing {
    let mut pairing = Pairing { units_of: vec![Vec::new(); object.texts.len()], trouble: None };
    let (units, complete) = contributions(object, SectionId::DebugInfo);
    if !complete {
        pairing.trouble = Some(".debug_info ends in the middle of a unit".into());
    }
    let is_code = |span: &Range<usize>| !is_type_unit(object, span.start);
    let units: Vec<UnitAt> = units.into_iter().filter(is_code).map(|span| UnitAt::Info(span.start)).collect();
    place(object, &units, &mut pairing);
    if complete && pairing.units_of.iter().any(Vec::is_empty) {
        let dwarf = object.dwarf(0);
        let used: Option<FxHashSet<usize>> = units.iter().map(|&unit| line_table(&dwarf, unit)).collect();
        let tables = contributions(object, SectionId::DebugLine).0.into_iter().map(|span| span.start);
        let is_orphan = |table: &usize| used.as_ref().is_some_and(|used| !used.contains(table));
        place(object, &tables.filter(is_orphan).map(UnitAt::Lines).collect::<Vec<_>>(), &mut pairing);
    }
    pairing
}

fn place(object: &DebugObject, units: &[UnitAt], pairing: &mut Pairing) {
    let (mut strays, mut after) = (Vec::new(), 0);
    for (&unit, slots) in units.iter().zip(named_kernels(object, units)) {
        slots.iter().for_each(|&slot| pairing.units_of[slot].push(unit));
        match slots.last() {
            Some(last) => after = last + 1,
            None => strays.push(Stray { unit, after }),
        }
    }
    let free: Vec<usize> = (0..object.texts.len()).filter(|&slot| pairing.units_of[slot].is_empty()).collect();
    if strays.len() == free.len() {
        free.iter().zip(&strays).for_each(|(&slot, stray)| pairing.units_of[slot].push(stray.unit));
        return;
    }
    let mut by_name: FxHashMap<&str, Option<usize>> = FxHashMap::default();
    for &slot in &free {
        // A name that two kernels share tells nothing.
        by_name.entry(&object.texts[slot].name).and_modify(|found| *found = None).or_insert(Some(slot));
    }
    for group in strays.chunk_by(|a, b| a.after == b.after) {
        // The free kernels between this group's named neighbours.
        let first = free.partition_point(|&slot| slot < group[0].after);
        let gap = free[first..].iter().zip(group[0].after..).take_while(|(slot, next)| *slot == next);
        let gap = gap.take(group.len() + 1).count();
        for (position, stray) in group.iter().enumerate() {
            let named = || function_names(object, stray.unit).iter().find_map(|name| *by_name.get(&**name)?);
            match (gap == group.len()).then(|| free[first + position]).or_else(named) {
                Some(slot) => pairing.units_of[slot].push(stray.unit),
                None if object.texts.len() == 1 => pairing.units_of[0].push(stray.unit),
                None => pairing.trouble = Some("a unit names no kernel, and its position does not tell".into()),
            }
        }
    }
}

/// The length-prefixed parts of a section, and whether they reach its end.
fn contributions(object: &DebugObject, id: SectionId) -> (Vec<Range<usize>>, bool) {
    let data = object.section(id).map_or(&[][..], |section| &section.data);
    let (mut spans, mut at) = (Vec::new(), 0);
    while let Some(span) = contribution(data, at) {
        at = span.end;
        // Zeros are padding.
        spans.extend((span.len() > 4).then_some(span));
    }
    (spans, data.len() - at < 4)
}

fn contribution(data: &[u8], at: usize) -> Option<Range<usize>> {
    let length = match u32_at(data, at)? {
        u32::MAX => usize::try_from(u64::from_le_bytes(*data.get(at + 4..)?.first_chunk()?)).ok()?.checked_add(12)?,
        length => length as usize + 4,
    };
    Some(at..at.checked_add(length).filter(|&end| end <= data.len())?)
}

fn is_type_unit(object: &DebugObject, at: usize) -> bool {
    let header = object.section(SectionId::DebugInfo).and_then(|section| section.data.get(at + 4..at + 7));
    matches!(header, Some([5, 0, 2 | 6]))
}

fn open<'a>(dwarf: &gimli::Dwarf<Reader<'a>>, unit: UnitAt) -> Option<gimli::Unit<Reader<'a>>> {
    let UnitAt::Info(at) = unit else { return None };
    dwarf.unit(dwarf.unit_header(gimli::DebugInfoOffset(at)).ok()?).ok()
}

/// `None` for a broken unit, which may own any table.
fn line_table(dwarf: &gimli::Dwarf<Reader<'_>>, unit: UnitAt) -> Option<usize> {
    Some(open(dwarf, unit)?.line_program.map_or(usize::MAX, |program| program.header().offset().0))
}

/// The parts of each section that belong to `unit`. The first needs no parsing, and is usually enough.
fn spans(object: &DebugObject, unit: UnitAt) -> impl Iterator<Item = (SectionId, Range<usize>)> + '_ {
    let own = match unit {
        UnitAt::Info(at) => (SectionId::DebugInfo, at),
        UnitAt::Lines(at) => (SectionId::DebugLine, at),
    };
    let referred = std::iter::once_with(move || open(&object.dwarf(0), unit)).flatten().flat_map(|unit| {
        let lines = unit.line_program.as_ref().map(|program| (SectionId::DebugLine, program.header().offset().0));
        let header_size = usize::from(unit.encoding().format.initial_length_size()) + 4;
        let addresses = unit.addr_base.0.checked_sub(header_size).map(|at| (SectionId::DebugAddr, at));
        lines.into_iter().chain(addresses)
    });
    std::iter::once(own).chain(referred).filter_map(|(id, at)| Some((id, contribution(&object.section(id)?.data, at)?)))
}

/// The kernels that each unit's symbols name.
fn named_kernels(object: &DebugObject, units: &[UnitAt]) -> Vec<Vec<usize>> {
    let in_span = |(id, span): (SectionId, Range<usize>)| {
        let mut slots: Vec<usize> = Vec::new();
        for fix in object.section(id)?.fixes.within(span) {
            if let Target::Kernel(slot) = fix.target
                && slots.last() != Some(&(slot as usize))
            {
                slots.push(slot as usize);
            }
        }
        slots.sort_unstable();
        slots.dedup();
        (!slots.is_empty()).then_some(slots)
    };
    let named = |unit: UnitAt, parts: usize| spans(object, unit).take(parts).find_map(in_span).unwrap_or_default();
    let direct: Vec<Vec<usize>> = units.iter().map(|&unit| named(unit, 1)).collect();
    // Opening every nameless unit would be most of a single lookup.
    if is_settled(object, &direct) {
        return direct;
    }
    units.iter().zip(direct).map(|(&unit, own)| if own.is_empty() { named(unit, usize::MAX) } else { own }).collect()
}

/// Whether there is a kernel left for each nameless unit, and the other sections only repeat what the units name.
fn is_settled(object: &DebugObject, named: &[Vec<usize>]) -> bool {
    let mut claims = vec![0_isize; object.texts.len()];
    named.iter().flatten().for_each(|&slot| claims[slot] += 1);
    let free = claims.iter().filter(|&&count| count == 0).count();
    named_elsewhere(object).for_each(|slot| claims[slot] -= 1);
    free == named.iter().filter(|slots| slots.is_empty()).count() && claims.iter().all(|&count| count >= 0)
}

/// The kernel of each named relocation in the sections that units refer to.
fn named_elsewhere(object: &DebugObject) -> impl Iterator<Item = usize> {
    let others = [SectionId::DebugLine, SectionId::DebugAddr].into_iter().filter_map(|id| object.section(id));
    others.flat_map(|section| section.fixes.all()).filter_map(|fix| match fix.target {
        Target::Kernel(slot) => Some(slot as usize),
        _ => None,
    })
}

/// The names of a unit's top-level functions that have code.
fn function_names(object: &DebugObject, unit: UnitAt) -> Vec<String> {
    let (dwarf, mut names) = (object.dwarf(0), Vec::new());
    let Some(unit) = open(&dwarf, unit) else { return names };
    let mut entries = unit.entries();
    while let Ok(Some(entry)) = entries.next_dfs() {
        let has_code = entry.has_attr(gimli::DW_AT_low_pc) || entry.has_attr(gimli::DW_AT_ranges);
        if entry.tag() == gimli::DW_TAG_subprogram && has_code {
            let values = [gimli::DW_AT_linkage_name, gimli::DW_AT_name].map(|name| entry.attr_value(name));
            let texts = values.into_iter().flatten().filter_map(|value| dwarf.attr_string(&unit, value).ok());
            names.extend(texts.filter_map(|text| Some(text.to_string_lossy().ok()?.into_owned())));
        }
    }
    names
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::module::{InMemory, Module, UnpackLimits};

    #[test]
    fn the_relocations_alone_give_the_units_that_the_walk_gives() {
        let mut answered = 0;
        for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../testdata/modules")).unwrap() {
            let bytes = std::fs::read(entry.unwrap().path()).unwrap();
            let Ok(module) = Module::parse(bytes.into(), &InMemory, UnpackLimits::DEFAULT) else { continue };
            for object in module.images.iter().map(|image| &image.kernels[0].debug) {
                let (Some(in_order), walked) = (InOrder::find(object), pair(object)) else { continue };
                for (slot, units) in walked.units_of.iter().enumerate() {
                    assert_eq!(in_order.units(object, slot), Some(&units[..]));
                    answered += 1;
                }
            }
        }
        assert!(answered > 200, "{answered}");
    }
}
