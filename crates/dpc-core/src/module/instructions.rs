//! Instruction boundaries, which need no disassembler on any generation from Gen9 to Xe3P.

use sha2::{Digest, Sha256};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instruction {
    /// Distance in bytes from the kernel's first instruction.
    pub offset: u32,
    /// 8 if compacted, otherwise 16.
    pub size: u8,
}

const ILLEGAL: u8 = 0;
const SEND: u8 = 0x31;
/// From Gen12 on. Older code has no trailing marks, and its registers are not followed.
pub const MOV: u8 = 0x61;

pub fn opcode(instruction: &[u8]) -> u8 {
    instruction[0] & 0x7f
}

impl Instruction {
    pub fn bytes(self, code: &[u8]) -> &[u8] {
        let start = self.offset as usize;
        code.get(start..start + usize::from(self.size)).unwrap_or(&[0; 8])
    }
}

pub fn walk(code: &[u8]) -> impl Iterator<Item = Instruction> + '_ {
    let mut next = 0;
    std::iter::from_fn(move || {
        loop {
            let (offset, compacted) = (next, code.get(next + 3)? & 0x20 != 0);
            let size = if compacted { 8 } else { 16 };
            next += usize::from(size);
            if opcode(code.get(offset..next)?) != ILLEGAL {
                return Some(Instruction { offset: offset.try_into().ok()?, size });
            }
        }
    })
}

/// `mov null, imm`: the destination is in the architecture file with number 0, and the source is immediate.
fn is_mark(instruction: &[u8]) -> bool {
    matches!(instruction, [MOV, _, _, _, _, source, file, 0, _, _, _, _, _, _, _, _] if source & 0x40 != 0 && file & 4 == 0)
}

/// Hashes the code with two things blanked: the fields that the loader patches, and the four marks after a send that
/// ends the thread, which carry a hash of the build and the kernel's position in it.
pub fn fingerprint(code: &[u8], patched: impl Iterator<Item = (usize, usize)>) -> String {
    let mut plain = code.to_vec();
    for (at, width) in patched {
        plain.iter_mut().skip(at).take(width).for_each(|byte| *byte = 0);
    }
    let mut end = 0;
    for instruction in walk(code) {
        end = instruction.offset as usize + usize::from(instruction.size);
        if opcode(instruction.bytes(code)) == SEND
            && let Some(marks) = plain.get_mut(end..end + 64)
            && marks.chunks(16).all(is_mark)
        {
            marks.chunks_mut(16).for_each(|mark| mark[12..].fill(0));
        }
    }
    hex::encode(&Sha256::digest(&plain[..end])[..16])
}
