//! Receives uploads into temporary files, and removes the files that dead processes left.

use std::fs::{DirEntry, File};
use std::io::{Seek, Write};
use std::path::Path;
use std::time::Duration;

use dpc_core::Result;
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use super::Store;
use crate::ids::ContentId;

/// A process locks a scratch file just after creating it, so a younger file may be in use without a lock.
const TIME_TO_LOCK: Duration = Duration::from_secs(5);

/// Writes an upload to a scratch file, and hashes it on the way.
pub struct BlobWriter {
    file: NamedTempFile,
    hasher: Sha256,
    size: u64,
}

/// A complete scratch file. It is removed when dropped, unless it was stored.
pub struct Blob {
    pub id: ContentId,
    pub size: u64,
    /// What the sender called it.
    pub file_name: Option<String>,
    pub(super) file: NamedTempFile,
}

impl BlobWriter {
    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.hasher.update(bytes);
        self.size += bytes.len() as u64;
        Ok(self.file.write_all(bytes)?)
    }

    pub fn finish(mut self) -> Result<Blob> {
        self.file.rewind()?;
        Ok(Blob { id: ContentId::from_hasher(self.hasher), size: self.size, file_name: None, file: self.file })
    }
}

impl Blob {
    pub fn file(&self) -> &File {
        self.file.as_file()
    }
}

impl Store {
    pub fn upload(&self) -> Result<BlobWriter> {
        let file = NamedTempFile::new_in(self.scratch_dir())?;
        file.as_file().lock()?;
        Ok(BlobWriter { file, hasher: Sha256::new(), size: 0 })
    }

    /// Removes the uploads of processes that died.
    pub fn clear_scratch(&self) {
        let Ok(entries) = std::fs::read_dir(self.scratch_dir()) else { return };
        for entry in entries.flatten() {
            if age(&entry).is_some_and(|age| age > TIME_TO_LOCK) && is_unlocked(&entry.path()) {
                let _ = std::fs::remove_file(entry.path());
            }
        }
    }
}

fn age(entry: &DirEntry) -> Option<Duration> {
    let modified = entry.metadata().ok()?.modified().ok()?;
    modified.elapsed().ok()
}

/// Whether the file exists and no process has locked it. A process's locks end when it dies.
pub fn is_unlocked(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| file.try_lock().is_ok())
}
