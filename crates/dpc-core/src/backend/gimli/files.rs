//! A line table's file numbers as paths.

use rustc_hash::FxHashMap;

use super::{Dwarf, Unit, text};
use crate::module::Reader;
use crate::source::path;
use crate::table::{Chains, FileId};

/// Longer than any host allows. Paths share their folders, so without a limit a small table could fill memory.
const MAX_PATH: usize = 4096;

type Header<'a> = gimli::LineProgramHeader<Reader<'a>>;

pub struct Files<'a, 'data> {
    dwarf: &'a Dwarf<'data>,
    unit: Option<&'a Unit<'data>>,
    header: &'a Header<'data>,
    comp_dir: &'a str,
    known: FxHashMap<u64, Option<FileId>>,
}

impl<'a, 'data> Files<'a, 'data> {
    pub fn new(
        dwarf: &'a Dwarf<'data>,
        unit: Option<&'a Unit<'data>>,
        header: &'a Header<'data>,
        comp_dir: &'a str,
    ) -> Self {
        Self { dwarf, unit, header, comp_dir, known: FxHashMap::default() }
    }

    /// `None` for a number that the table lacks or gives no name.
    pub fn id(&mut self, number: u64, chains: &mut Chains) -> Option<FileId> {
        if let Some(&known) = self.known.get(&number) {
            return known;
        }
        let id = self.raw_path(number).filter(|path| path.len() <= MAX_PATH).map(|path| chains.file(path));
        self.known.insert(number, id);
        id
    }

    fn raw_path(&self, number: u64) -> Option<String> {
        let string = |value: gimli::AttributeValue<Reader<'data>>| {
            let found = match self.unit {
                Some(unit) => self.dwarf.attr_string(unit, value),
                None => self.dwarf.attr_line_string(value),
            };
            found.ok().as_ref().map(text).filter(|text| !text.is_empty())
        };
        // Before DWARF 5, file 0 means none. From then on it is the main source.
        let file = self.header.file(number).filter(|_| number > 0 || self.header.version() >= 5)?;
        let name = string(file.path_name())?;
        let folder = file.directory(self.header).and_then(string);
        // Folder 0 is the compilation folder itself, so `comp_dir` does not go before it again.
        let folder = match (folder, file.directory_index()) {
            (Some(folder), 0) => first_folder(&folder).to_owned(),
            // A DWARF 5 table has that folder even where no unit does.
            (Some(folder), _) if self.comp_dir.is_empty() => {
                path::join(first_folder(&self.header.directory(0).and_then(string).unwrap_or_default()), &folder)
            }
            (Some(folder), _) => path::join(first_folder(self.comp_dir), &folder),
            (None, _) => first_folder(self.comp_dir).to_owned(),
        };
        Some(path::join(&folder, &name))
    }
}

/// Cuts a list of folders after the first. A `host:` prefix stays, so that the raw path shows it.
fn first_folder(comp_dir: &str) -> &str {
    let folder = path::compilation_folder(comp_dir);
    &comp_dir[..comp_dir.find(folder).unwrap_or(0) + folder.len()]
}
