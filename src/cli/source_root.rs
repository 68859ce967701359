//! Reads source text from the `--source-root` folder.
//!
//! The paths in a module are only labels, so no file outside that folder is ever opened.

use std::path::{Path, PathBuf};

use dpc_core::source::path;
use dpc_core::{Code, Error, Result};
use rustc_hash::FxHashMap;

const BYTE_ORDER_MARK: char = '\u{feff}';

pub struct SourceRoot {
    /// The folder, with symbolic links resolved.
    root: PathBuf,
    /// The lines of each file read so far, by its path in the module. A file that was not found has none.
    files: FxHashMap<String, Vec<String>>,
}

impl SourceRoot {
    pub fn new(root: &Path) -> Result<Self> {
        match root.canonicalize() {
            Ok(folder) if folder.is_dir() => Ok(Self { root: folder, files: FxHashMap::default() }),
            _ => Err(Error::invalid(Code::NoSourceRoot, format!("--source-root {} is not a folder", root.display()))),
        }
    }

    /// Returns the text of a line, counted from 1.
    pub fn line(&mut self, file: &str, build_folder: &str, line: u32) -> Option<String> {
        if !self.files.contains_key(file) {
            let lines = self.read_lines(file, build_folder).unwrap_or_default();
            self.files.insert(file.into(), lines);
        }
        let index = (line as usize).checked_sub(1)?;
        self.files[file].get(index).cloned()
    }

    fn read_lines(&self, file: &str, build_folder: &str) -> Option<Vec<String>> {
        let bytes = std::fs::read(self.find(file, build_folder)?).ok()?;
        let text = String::from_utf8_lossy(&bytes);
        Some(text.trim_start_matches(BYTE_ORDER_MARK).lines().map(str::to_owned).collect())
    }

    /// Tries the path as it is. Then takes the root to stand for the build folder, and for each folder above that.
    fn find(&self, file: &str, build_folder: &str) -> Option<PathBuf> {
        if let Some(found) = self.file_in_root(file) {
            return Some(found);
        }
        let mut folder = build_folder;
        loop {
            if let Some(relative) = path::below(file, folder)
                && let Some(found) = self.file_in_root(relative)
            {
                return Some(found);
            }
            let (parent, _) = folder.rsplit_once('/')?;
            folder = parent;
        }
    }

    /// Resolves a path against the root. Returns `None` unless it leads to a file inside the root.
    fn file_in_root(&self, path: &str) -> Option<PathBuf> {
        let resolved = self.root.join(path).canonicalize().ok()?;
        if resolved.starts_with(&self.root) && resolved.is_file() { Some(resolved) } else { None }
    }
}
