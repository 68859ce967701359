//! Wraps device images in each kind of container that the product reads.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;

use super::elf::{EM_386, Elf, Section};
use super::zebin::{Kernel, Zebin};

/// A zebin with one instruction, whose source line tells it from other images.
pub fn image(line: u64) -> Vec<u8> {
    Zebin::new([Kernel::new("k", &[line])]).bytes()
}

/// An `ar` archive, which is what a fat binary is.
pub fn archive(members: &[Vec<u8>]) -> Vec<u8> {
    let mut bytes = b"!<arch>\n".to_vec();
    for (index, member) in members.iter().enumerate() {
        let name = format!("64.{index}/");
        writeln!(bytes, "{name:<48}{:<10}`", member.len()).unwrap();
        bytes.extend(member);
        bytes.resize(bytes.len().next_multiple_of(2), b'\n');
    }
    bytes
}

/// Level 0 stores the bytes uncompressed, where a search for magic numbers could find them a second time.
pub fn gzip(bytes: &[u8], level: u32) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::new(level));
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn zstd(bytes: &[u8]) -> Vec<u8> {
    zstd::encode_all(bytes, 1).unwrap()
}

/// A host library with `bytes` in one section. Its `.rodata` has magic numbers that start no module.
pub fn host_library(section: &str, bytes: &[u8]) -> Vec<u8> {
    let decoys = Section::new(".rodata", b"\x7fELF\0!<arch>\n\0CTNI\0\x1f\x8b\x08\0\x28\xb5\x2f\xfd\0not a module");
    Elf::host_library(vec![decoys, Section::new(section, bytes)]).bytes()
}

/// The product has no reader for PE files, so it finds their contents by magic number.
pub fn windows_executable(bytes: &[u8]) -> Vec<u8> {
    [b"MZ", &[0; 126][..], b"PE\0\0.tgtimg", bytes, &[0; 33]].concat()
}

/// A host library with an LLVM offload binary, which holds an ELF file, which holds `bytes`.
pub fn openmp_library(bytes: &[u8]) -> Vec<u8> {
    let inner = Elf { machine: EM_386, ..Elf::host_library(vec![Section::new("__openmp_offload_spirv_0", bytes)]) };
    let offload_binary = [b"\x10\xff\x10\xad\x01", &[0; 27][..], &inner.bytes()].concat();
    host_library(".llvm.offloading", &offload_binary)
}
