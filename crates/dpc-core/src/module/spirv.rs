//! Recognises SPIR-V among other bytes, and finds which of it a module has no code for.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use rustc_hash::FxHashSet;
use spirv::Op;

use super::archive::MAGIC as ARCHIVE_MAGIC;
use super::unpack::ZSTD_MAGIC;
use super::{Image, Module, elf, u32_at};
use crate::first_few;
use crate::names::short_name;

pub const MAGIC: &[u8] = b"\x03\x02\x23\x07";
const HEADER_SIZE: usize = 20;
/// An instruction's first word has its length in words in the high half, and its opcode in the low half.
const OP_CAPABILITY: u32 = 0x0002_0011;
const OP_FUNCTION_END: u32 = 0x0001_0038;
const VECTOR_COMPUTE: u32 = 5617;

/// The intermediate code of one image.
#[derive(Clone)]
pub struct SpirvModule {
    pub bytes: Bytes,
    /// The file that holds it, where the input is a folder or has several files.
    pub file: Option<Arc<str>>,
    /// What the SYCL runtime would compile it with. `None` where nothing records that.
    pub options: Option<String>,
    /// The names of its kernels.
    pub kernels: Vec<String>,
    /// ESIMD code, which needs the vector compiler.
    pub is_explicit_simd: bool,
    /// The memory addresses of what it was found in, which may be a compressed stream.
    pub(super) found_in: Range<usize>,
}

impl SpirvModule {
    /// Reads the module that `bytes` starts with, if there is one.
    pub(super) fn read(bytes: &Bytes) -> Option<Self> {
        let bytes = bytes.slice(..module_length(bytes)?);
        let mut kernels = Vec::new();
        let mut is_explicit_simd = false;
        let mut rest = &bytes[HEADER_SIZE..];
        // Capabilities and entry points are among the instructions that open a module.
        while let Some(first_word) = u32_at(rest, 0)
            && let Some((instruction, after)) = rest.split_at_checked(4 * (first_word >> 16) as usize)
        {
            match Op::from_u32(first_word & 0xffff) {
                Some(Op::Capability) => is_explicit_simd |= u32_at(instruction, 4) == Some(VECTOR_COMPUTE),
                Some(Op::EntryPoint) => {
                    // The name follows the execution model and the function's id.
                    let name = instruction.get(12..)?.split(|&byte| byte == 0).next()?;
                    kernels.push(String::from_utf8_lossy(name).into_owned());
                }
                Some(Op::Extension | Op::ExtInstImport | Op::MemoryModel) => {}
                _ => break,
            }
            rest = after;
        }
        Some(Self { bytes, file: None, options: None, kernels, is_explicit_simd, found_in: 0..0 })
    }
}

impl Module {
    /// The positions of the SPIR-V whose kernels are not in the images that pass `is_usable`.
    ///
    /// In one file, a kernel's name shows that it is there. Other files may be other builds, so there an image counts
    /// only if it carries the very same SPIR-V.
    pub fn uncompiled_spirv(&self, is_usable: impl Fn(&Image) -> bool) -> Vec<usize> {
        if self.spirv.is_empty() {
            return Vec::new();
        }
        let mut kernels = FxHashSet::default();
        let mut files = FxHashSet::default();
        let mut sources = FxHashSet::default();
        for image in self.images.iter().filter(|image| is_usable(image)) {
            kernels.extend(image.kernels.iter().map(|kernel| (&image.file, kernel.name.as_str())));
            files.insert(&image.file);
            if image.file.is_some() {
                let source = image.spirv.bytes();
                sources.extend(module_length(source).and_then(|length| source.get(..length)));
            }
        }
        let is_compiled = |spirv: &SpirvModule| {
            let is_in_file = |name: &String| kernels.contains(&(&spirv.file, name.as_str()));
            (files.contains(&spirv.file) && spirv.kernels.iter().all(is_in_file))
                || (!sources.is_empty() && sources.contains(&spirv.bytes[..]))
        };
        (0..self.spirv.len()).filter(|&position| !is_compiled(&self.spirv[position])).collect()
    }

    /// Lists the kernels of some SPIR-V for a message, with their files. `None` if there are none.
    pub fn describe_spirv(&self, positions: &[usize]) -> Option<String> {
        const SHOWN: usize = 3;
        let chosen = || positions.iter().map(|&position| &self.spirv[position]);
        let names: Vec<&String> = chosen().flat_map(|spirv| &spirv.kernels).collect();
        let shown = |(index, name): (usize, &&String)| if index < SHOWN { short_name(name) } else { String::new() };
        let kernels = first_few(names.iter().enumerate().map(shown), SHOWN);
        let mut files: Vec<&str> = chosen().filter_map(|spirv| spirv.file.as_deref()).collect();
        files.dedup();
        let place = if files.is_empty() { String::new() } else { format!(" in {}", first_few(files, SHOWN)) };
        (!names.is_empty()).then(|| format!("{kernels}{place}"))
    }
}

/// The length of the SPIR-V module that `bytes` starts with, if there is one.
///
/// SPIR-V states no length, so its instructions are walked up to the last `OpFunctionEnd`.
fn module_length(bytes: &[u8]) -> Option<usize> {
    if !bytes.starts_with(MAGIC) || u32_at(bytes, HEADER_SIZE)? != OP_CAPABILITY {
        return None;
    }
    let mut at = HEADER_SIZE;
    let mut end = None;
    while let Some(first_word) = u32_at(bytes, at) {
        let word_count = (first_word >> 16) as usize;
        if word_count == 0 || starts_another_file(&bytes[at..]) {
            break;
        }
        at += 4 * word_count;
        if first_word == OP_FUNCTION_END {
            end = Some(at);
        }
    }
    end
}

fn starts_another_file(bytes: &[u8]) -> bool {
    [MAGIC, elf::MAGIC, ZSTD_MAGIC, ARCHIVE_MAGIC].iter().any(|magic| bytes.starts_with(magic))
}
