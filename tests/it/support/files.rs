//! Finds the repository's files, and writes temporary ones.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tempfile::NamedTempFile;

/// The repository's root folder.
pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

pub fn repository(path: &str) -> String {
    format!("{ROOT}/{path}")
}

pub fn testdata(path: &str) -> String {
    repository(&format!("testdata/{path}"))
}

pub fn read_text(path: impl AsRef<Path>) -> String {
    let path = path.as_ref();
    fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

pub fn read_zstd(path: &str) -> Vec<u8> {
    let file = File::open(path).unwrap_or_else(|error| panic!("{path}: {error}"));
    zstd::decode_all(file).unwrap()
}

pub fn write_script(path: &Path, text: &str) {
    fs::write(path, text).unwrap();
    fs::set_permissions(path, Permissions::from_mode(0o755)).unwrap();
}

/// Little-endian UTF-16, as Windows programs save text.
pub fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

/// A file that is removed when dropped.
pub struct TempFile(NamedTempFile);

impl TempFile {
    pub fn new(contents: impl AsRef<[u8]>) -> Self {
        let file = NamedTempFile::new().unwrap();
        fs::write(&file, contents).unwrap();
        Self(file)
    }

    pub fn path(&self) -> &str {
        self.0.path().to_str().unwrap()
    }
}
