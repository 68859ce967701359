//! Which of a kernel's files another tool's path means.

use dpc_core::source::path;
use dpc_core::table::{FileId, KernelTable};
use rustc_hash::FxHashMap;

use super::PathMatch;

/// The files with the longest shared tail. Ids that have one path count as one file.
#[derive(Clone, Default)]
pub struct FileMatch {
    ids: Vec<FileId>,
    is_tie: bool,
    is_exact: bool,
}

impl FileMatch {
    /// A tie is no match.
    pub fn matches(&self, file: FileId) -> Option<PathMatch> {
        let kind = if self.is_exact { PathMatch::Exact } else { PathMatch::Normalized };
        (!self.is_tie && self.ids.contains(&file)).then_some(kind)
    }

    pub fn is_tied_with(&self, file: FileId) -> bool {
        self.is_tie && self.ids.contains(&file)
    }
}

pub struct FileMatcher<'a> {
    table: &'a KernelTable,
    theirs: &'a [String],
    has_whole_paths: bool,
    /// By lower-case file name: each file, with its path before any path map.
    by_name: FxHashMap<String, Vec<(FileId, String)>>,
    known: FxHashMap<u32, FileMatch>,
}

impl<'a> FileMatcher<'a> {
    pub fn new(table: &'a KernelTable, theirs: &'a [String], has_whole_paths: bool) -> Self {
        let mut by_name: FxHashMap<String, Vec<_>> = FxHashMap::default();
        for (file, id) in table.files.iter().zip(0..) {
            let built = path::normalize(&file.raw);
            let mut names = vec![path::file_name(&file.path).to_lowercase(), path::file_name(&built).to_lowercase()];
            names.dedup();
            names.into_iter().for_each(|name| by_name.entry(name).or_default().push((FileId(id), built.clone())));
        }
        Self { table, theirs, has_whole_paths, by_name, known: FxHashMap::default() }
    }

    /// `file` is an index into their paths.
    pub fn find(&mut self, file: u32) -> &FileMatch {
        let Self { table, theirs, has_whole_paths, by_name, known } = self;
        known.entry(file).or_insert_with(|| {
            let Some(written) = theirs.get(file as usize) else { return FileMatch::default() };
            let wanted = path::normalize(written);
            let Some(named) = by_name.get(&path::file_name(&wanted).to_lowercase()) else {
                return FileMatch::default();
            };
            let is_whole = *has_whole_paths || wanted.contains('/');
            let score = |(id, built): &(FileId, String)| {
                let of = |ours: &str| (path::shared_tail(ours, &wanted), is_whole && ours == wanted);
                (of(&table.file(*id).path).max(of(built)), is_whole && table.file(*id).path == wanted)
            };
            let best = named.iter().map(score).max().filter(|((tail, _), _)| *tail > 0);
            let ids: Vec<FileId> = named.iter().filter(|file| Some(score(file)) == best).map(|file| file.0).collect();
            let files = || ids.iter().map(|id| table.file(*id));
            let is_tie = files().zip(files().skip(1)).any(|(a, b)| a.path != b.path);
            FileMatch { is_tie, is_exact: files().any(|file| file.path == *written || file.raw == *written), ids }
        })
    }

    /// Their paths that were asked for and fit several files, sorted.
    pub fn ties(&self) -> Vec<&'a str> {
        let tied = self.known.iter().filter(|(_, found)| found.is_tie);
        let mut paths: Vec<&str> =
            tied.filter_map(|(file, _)| Some(self.theirs.get(*file as usize)?.as_str())).collect();
        paths.sort_unstable();
        paths
    }
}
