//! The debug data of the format before zebin: `.dbg`, VTune's `.clpdb`, and a section of a legacy `.bin`.
//!
//! A 28-byte header is followed, for each kernel, by three sizes, the name padded to 4 bytes, an ELF file whose `.text`
//! is the code, and extra data.

use std::sync::Arc;

use bytes::Bytes;

use super::calls::Links;
use super::debug::{DebugObject, Text};
use super::elf::{self, Elf};
use super::unpack::Unpacker;
use super::{Device, Image, ImageFormat, Kernel, malformed, u32_at};
use crate::Result;

pub const MAGIC: &[u8] = b"CTNI";
/// Where the header has the number of kernels.
const COUNT: usize = 24;
const HEADER: usize = 28;

/// The device binary beside it has the same magic, but no ELF file after its first kernel's name.
pub fn is_debug_data(bytes: &[u8]) -> bool {
    let first_elf = || bytes.get(HEADER + 12 + (u32_at(bytes, HEADER)? as usize).next_multiple_of(4)..);
    let has = |at: usize| u32_at(bytes, at).is_some_and(|amount| amount > 0);
    bytes.starts_with(MAGIC)
        && has(COUNT)
        && has(HEADER + 4)
        && first_elf().is_some_and(|rest| rest.starts_with(elf::MAGIC))
}

pub fn read(bytes: &Bytes, unpacker: &mut Unpacker<'_>) -> Result<Image> {
    let incomplete = || malformed("a legacy kernel's record is incomplete");
    let field = |at: usize| u32_at(bytes, at).map(|value| value as usize).ok_or_else(incomplete);
    let (mut at, mut kernels) = (HEADER, Vec::new());
    for _ in 0..field(COUNT)? {
        let name_at = at + 12;
        let elf_at = name_at + field(at)?.next_multiple_of(4);
        let elf_end = elf_at + field(at + 4)?;
        at = elf_end + field(at + 8)?;
        if at > bytes.len() {
            return Err(incomplete());
        }
        if elf_at == elf_end {
            continue;
        }
        let name = bytes[name_at..elf_at].split(|&byte| byte == 0).next().unwrap_or_default();
        let file = bytes.slice(elf_at..elf_end);
        let file = Elf::parse(&file)?;
        let index = file.sections.iter().position(|section| section.name == b".text");
        let index = index.ok_or_else(|| malformed("a legacy kernel has no code"))?;
        let text = Text::new(String::from_utf8_lossy(name).into_owned(), &file, index);
        let debug = Arc::new(DebugObject::read(&file, &file.symbols()?, vec![text.clone()], unpacker)?);
        kernels.push(Kernel {
            name: text.name,
            code: text.code,
            file_offset: (elf_at as u64).saturating_add(file.sections[index].offset),
            load_address: text.load_address,
            debug,
            slot: 0,
            callers: Vec::new(),
            links: Links { kernel: kernels.len(), ..Links::default() },
            info: Arc::default(),
        });
    }
    Ok(Image {
        format: ImageFormat::Legacy,
        device: Device::identify(None, u32_at(bytes, 12)),
        bytes: bytes.slice(..at),
        kernels,
    })
}
