//! Recognises a SPIR-V module among other bytes.

use super::container::ARCHIVE_MAGIC;
use super::unpack::ZSTD_MAGIC;
use super::{elf, u32_at};

pub const MAGIC: &[u8] = b"\x03\x02\x23\x07";
const HEADER_SIZE: usize = 20;
/// An instruction's first word has its length in words in the high half, and its opcode in the low half.
const OP_CAPABILITY: u32 = 0x0002_0011;
const OP_FUNCTION_END: u32 = 0x0001_0038;

/// The length of the SPIR-V module that `bytes` starts with, if there is one.
///
/// SPIR-V states no length, so its instructions are walked up to the last `OpFunctionEnd`.
pub fn module_length(bytes: &[u8]) -> Option<usize> {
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
