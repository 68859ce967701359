//! Source text for `--source-root`. A module's paths are only labels, so no file outside that folder is opened.

use std::path::{Path, PathBuf};

use dpc_core::source::path;
use dpc_core::{Code, Error, Result};
use rustc_hash::FxHashMap;

pub struct SourceRoot {
    /// With its links followed.
    root: PathBuf,
    files: FxHashMap<String, Vec<String>>,
}

impl SourceRoot {
    pub fn new(root: &Path) -> Result<Self> {
        let folder = root.canonicalize().ok().filter(|folder| folder.is_dir());
        let missing =
            || Error::invalid(Code::NoSourceRoot, format!("--source-root {} is not a folder", root.display()));
        Ok(Self { root: folder.ok_or_else(missing)?, files: FxHashMap::default() })
    }

    pub fn line(&mut self, file: &str, build_folder: &str, line: u32) -> Option<String> {
        if !self.files.contains_key(file) {
            let bytes = self.find(file, build_folder).and_then(|found| std::fs::read(found).ok()).unwrap_or_default();
            let text = String::from_utf8_lossy(&bytes);
            self.files.insert(file.into(), text.trim_start_matches('\u{feff}').lines().map(str::to_owned).collect());
        }
        self.files[file].get((line as usize).checked_sub(1)?).cloned()
    }

    /// The root stands for the build folder or for a folder above it, unless the path is below the root as it is.
    fn find(&self, file: &str, build_folder: &str) -> Option<PathBuf> {
        let folders = std::iter::successors(Some(build_folder), |folder| Some(folder.rsplit_once('/')?.0));
        let relative = folders.filter_map(|folder| path::below(file, folder));
        let mut found = [file].into_iter().chain(relative).filter_map(|rest| self.root.join(rest).canonicalize().ok());
        found.find(|found| found.starts_with(&self.root) && found.is_file())
    }
}
