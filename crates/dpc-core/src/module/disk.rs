//! Large inputs stay on disk and are mapped, so that they cost no heap.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::PathBuf;

use bytes::Bytes;

use crate::module::Space;

/// Unpacked data up to this size stays in memory.
const IN_MEMORY: u64 = 32 << 20;

/// A file's bytes. One that cannot be mapped, such as a pipe, is copied to `spill` first.
pub fn map(mut file: &File, spill: &Spill) -> io::Result<Bytes> {
    let metadata = file.metadata()?;
    if !metadata.is_file() || metadata.len() == 0 {
        return spill.keep(&mut file);
    }
    // SAFETY: the server maps only files that it wrote and never changes. On the command line, a file that another
    // program truncates meanwhile ends the process, as it does any tool that maps its input.
    Ok(Bytes::from_owner(unsafe { memmap2::Mmap::map(file)? }))
}

/// Unpacks into memory, and past a size into a file that has no name and goes with its last user.
#[derive(Clone)]
pub struct Spill {
    pub folder: PathBuf,
}

impl Default for Spill {
    fn default() -> Self {
        Self { folder: std::env::temp_dir() }
    }
}

impl Space for Spill {
    fn keep(&self, source: &mut dyn Read) -> io::Result<Bytes> {
        let mut head = Vec::new();
        if (source.take(IN_MEMORY).read_to_end(&mut head)? as u64) < IN_MEMORY {
            head.shrink_to_fit();
            return Ok(head.into());
        }
        let mut file = tempfile::tempfile_in(&self.folder)?;
        file.write_all(&head)?;
        drop(head);
        io::copy(&mut io::BufReader::with_capacity(1 << 20, source), &mut file)?;
        map(&file, self)
    }
}
