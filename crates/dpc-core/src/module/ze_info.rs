//! What a zebin's `.ze_info` says of its kernels. It is read only if it is asked for.

use std::sync::OnceLock;

use bytes::Bytes;
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct ZeInfo {
    text: Bytes,
    widths: OnceLock<FxHashMap<Vec<u8>, u32>>,
}

impl ZeInfo {
    pub fn new(text: Bytes) -> Self {
        Self { text, widths: OnceLock::new() }
    }

    pub fn simd_width(&self, kernel: &str) -> Option<u32> {
        self.widths.get_or_init(|| simd_widths(&self.text)).get(kernel.as_bytes()).copied()
    }
}

/// Two keys of machine-written YAML are searched for, because parsing the
/// document would take longer than all the rest of a lookup.
fn simd_widths(info: &[u8]) -> FxHashMap<Vec<u8>, u32> {
    const NAME: &[u8] = b"\n  - name:";
    const WIDTH: &[u8] = b" simd_size:";
    let value = |at: usize| info[at..].split(|&byte| byte == b'\n').next().unwrap_or_default().trim_ascii();
    let (names, widths) = (memchr::memmem::FinderRev::new(NAME), memchr::memmem::find_iter(info, WIDTH));
    let (mut found, mut searched) = (FxHashMap::default(), 0);
    for at in widths {
        if let Some(name_at) = names.rfind(&info[searched..at])
            && let Some(width) = str::from_utf8(value(at + WIDTH.len())).ok().and_then(|text| text.parse().ok())
        {
            let name = value(searched + name_at + NAME.len());
            let unquoted = name.strip_prefix(b"'").and_then(|name| name.strip_suffix(b"'"));
            found.entry(unquoted.unwrap_or(name).to_vec()).or_insert(width);
        }
        searched = at;
    }
    found
}
