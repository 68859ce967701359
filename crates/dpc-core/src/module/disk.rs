//! Keeps large inputs on disk and maps them into memory, so that they cost no heap.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use bytes::Bytes;

use crate::module::Scratch;
use crate::{Error, Result};

/// Unpacked data up to this size stays in memory.
const IN_MEMORY: u64 = 32 << 20;

/// The bytes of a file that a user names, or those of standard input for `-`.
pub fn read(path: &Path) -> Result<Bytes> {
    let scratch = DiskScratch::default();
    let bytes = if path == Path::new("-") {
        scratch.store(&mut io::stdin())
    } else {
        File::open(path).and_then(|file| map(&file, &scratch))
    };
    bytes.map_err(|error| Error::from(error).about(path.display()))
}

/// Maps a file into memory. A file that cannot be mapped, such as a pipe, is copied to `scratch` first.
pub fn map(mut file: &File, scratch: &DiskScratch) -> io::Result<Bytes> {
    let metadata = file.metadata()?;
    if !metadata.is_file() || metadata.len() == 0 {
        return scratch.store(&mut file);
    }
    // SAFETY: the server maps only files that it wrote and never changes. On the command line, a file that another
    // program truncates meanwhile ends the process, as it does any tool that maps its input.
    Ok(Bytes::from_owner(unsafe { memmap2::Mmap::map(file)? }))
}

/// Stores small data in memory, and large data in an unnamed file that is deleted when its bytes are dropped.
#[derive(Clone)]
pub struct DiskScratch {
    pub folder: PathBuf,
}

impl Default for DiskScratch {
    fn default() -> Self {
        Self { folder: std::env::temp_dir() }
    }
}

impl Scratch for DiskScratch {
    fn store(&self, source: &mut dyn Read) -> io::Result<Bytes> {
        let mut head = Vec::new();
        let head_length = source.take(IN_MEMORY).read_to_end(&mut head)?;
        if (head_length as u64) < IN_MEMORY {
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
