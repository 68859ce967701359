//! Reads the kernels' SIMD widths from a zebin's `.ze_info` section, the first time that one is asked for.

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

/// The SIMD width of each kernel, by name.
///
/// The section is machine-written YAML. Only two keys are searched for, because parsing the document would take longer
/// than all the rest of a lookup.
fn simd_widths(info: &[u8]) -> FxHashMap<Vec<u8>, u32> {
    const NAME: &[u8] = b"\n  - name:";
    const WIDTH: &[u8] = b" simd_size:";
    let rest_of_line = |at: usize| info[at..].split(|&byte| byte == b'\n').next().unwrap_or_default().trim_ascii();
    let name_finder = memchr::memmem::FinderRev::new(NAME);
    let mut widths = FxHashMap::default();
    let mut previous_width_at = 0;
    for width_at in memchr::memmem::find_iter(info, WIDTH) {
        // A width belongs to the last name between the previous width and itself.
        if let Some(distance) = name_finder.rfind(&info[previous_width_at..width_at])
            && let Ok(width) = str::from_utf8(rest_of_line(width_at + WIDTH.len()))
            && let Ok(width) = width.parse()
        {
            let name = rest_of_line(previous_width_at + distance + NAME.len());
            let unquoted = name.strip_prefix(b"'").and_then(|name| name.strip_suffix(b"'"));
            widths.entry(unquoted.unwrap_or(name).to_vec()).or_insert(width);
        }
        previous_width_at = width_at;
    }
    widths
}
