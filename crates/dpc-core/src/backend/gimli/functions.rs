//! A function's name and declaration, which may be spread over several entries and units.

use gimli::{AttributeValue, UnitOffset};
use rustc_hash::FxHashMap;

use super::files::Files;
use super::{Dwarf, Unit, text};
use crate::module::Reader;
use crate::table::{Chains, FileId, FileLine, Function, FunctionId, names};

/// An entry refers to its abstract origin, and that to its declaration. More steps than this are a loop.
const MAX_STEPS: usize = 8;

pub struct Functions<'a, 'data> {
    dwarf: &'a Dwarf<'data>,
    unit: Option<&'a Unit<'data>>,
    /// Every unit's header, once an entry refers to another unit.
    headers: Vec<gimli::UnitHeader<Reader<'data>>>,
    others: FxHashMap<usize, Option<Unit<'data>>>,
    known: FxHashMap<Link, FunctionId>,
}

/// Where an entry is.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Link {
    Here(usize),
    /// By its offset in `.debug_info`.
    Anywhere(usize),
}

impl Link {
    pub fn of(value: &AttributeValue<Reader<'_>>) -> Option<Self> {
        match value {
            AttributeValue::UnitRef(offset) => Some(Self::Here(offset.0)),
            AttributeValue::DebugInfoRef(offset) => Some(Self::Anywhere(offset.0)),
            _ => None,
        }
    }
}

#[derive(Default)]
struct Parts {
    name: Option<String>,
    linkage_name: Option<String>,
    file: Option<FileId>,
    line: Option<u32>,
}

impl<'a, 'data> Functions<'a, 'data> {
    pub fn new(dwarf: &'a Dwarf<'data>, unit: Option<&'a Unit<'data>>) -> Self {
        Self { dwarf, unit, headers: Vec::new(), others: FxHashMap::default(), known: FxHashMap::default() }
    }

    pub fn id(&mut self, start: Link, files: &mut Files<'_, 'data>, chains: &mut Chains) -> FunctionId {
        if let Some(&known) = self.known.get(&start) {
            return known;
        }
        let (mut parts, mut next) = (Parts::default(), Some(start));
        for _ in 0..MAX_STEPS {
            next = match next {
                Some(Link::Here(at)) => {
                    self.unit.and_then(|unit| read(self.dwarf, unit, at, Some(files), chains, &mut parts))
                }
                Some(Link::Anywhere(at)) => self.read_elsewhere(at, chains, &mut parts),
                None => break,
            };
        }
        let name = match (parts.name, parts.linkage_name) {
            (Some(name), _) => names::without_typeinfo(&name).to_owned(),
            (None, linkage_name) => names::display_name(&linkage_name.unwrap_or_default()),
        };
        let declared = parts.file.zip(parts.line.filter(|&line| line > 0)).map(|(file, line)| FileLine { file, line });
        let id = chains.function(Function { name, declared });
        self.known.insert(start, id);
        id
    }

    /// An entry's file number refers to the line table of the unit that holds the entry.
    fn read_elsewhere(&mut self, at: usize, chains: &mut Chains, parts: &mut Parts) -> Option<Link> {
        let dwarf = self.dwarf;
        if self.headers.is_empty() {
            let mut units = dwarf.units();
            self.headers.extend(std::iter::from_fn(|| units.next().ok().flatten()));
        }
        let header = self.headers[..self.headers.partition_point(|header| header.offset().0 <= at)].last()?;
        let start = header.offset().0;
        let unit = self.others.entry(start).or_insert_with(|| dwarf.unit(header.clone()).ok()).as_ref()?;
        let comp_dir = unit.comp_dir.as_ref().map(text).unwrap_or_default();
        let mut files =
            unit.line_program.as_ref().map(|lines| Files::new(dwarf, Some(unit), lines.header(), &comp_dir));
        match read(dwarf, unit, at - start, files.as_mut(), chains, parts)? {
            Link::Here(offset) => start.checked_add(offset).map(Link::Anywhere),
            anywhere => Some(anywhere),
        }
    }
}

/// Fills in what `parts` still lacks from one entry, and gives the entry that it refers to.
fn read<'data>(
    dwarf: &Dwarf<'data>,
    unit: &Unit<'data>,
    at: usize,
    files: Option<&mut Files<'_, 'data>>,
    chains: &mut Chains,
    parts: &mut Parts,
) -> Option<Link> {
    let entry = unit.entry(UnitOffset(at)).ok()?;
    let string = |name: gimli::DwAt| Some(text(&dwarf.attr_string(unit, entry.attr_value(name)?).ok()?));
    let number = |name: gimli::DwAt| entry.attr(name)?.udata_value();
    parts.name = parts.name.take().or_else(|| string(gimli::DW_AT_name));
    if parts.name.is_none() && parts.linkage_name.is_none() {
        parts.linkage_name = string(gimli::DW_AT_linkage_name);
    }
    parts.file = parts.file.or_else(|| files?.id(number(gimli::DW_AT_decl_file)?, chains));
    parts.line = parts.line.or_else(|| number(gimli::DW_AT_decl_line)?.try_into().ok());
    Link::of(&entry.attr_value(gimli::DW_AT_abstract_origin).or(entry.attr_value(gimli::DW_AT_specification))?)
}
