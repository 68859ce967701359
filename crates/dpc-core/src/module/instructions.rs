//! Finds instruction boundaries. That needs no disassembler on any generation from Gen9 to Xe3P.

use std::ops::{Range, RangeInclusive};

use sha2::{Digest, Sha256};

use crate::Offset;

/// Where one machine instruction lies in its kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instruction {
    pub offset: Offset,
    /// 8 if compacted, otherwise 16.
    pub size: u8,
}

/// The opcode of padding.
const ILLEGAL: u8 = 0;
const SEND: u8 = 0x31;
/// The opcodes of the send family. Xe3P ends a thread with `sendg`, and earlier generations with `send`.
pub const SENDS: RangeInclusive<u8> = SEND..=0x36;
/// Release 1 looked for build marks only after these.
pub const FORMER_SENDS: RangeInclusive<u8> = SEND..=SEND;
/// The opcode from Gen12 on. Older code has no build marks (see [`fingerprint`]), and its registers are not followed.
pub const MOV: u8 = 0x61;

pub fn opcode(instruction: &[u8]) -> u8 {
    instruction[0] & 0x7f
}

const MATH: u8 = 0x38;

/// The functions of the GPU's `math` instruction that only a few source operations can lead to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MathFunction {
    Logarithm,
    Exponential,
    /// With its reciprocal, since the compiler turns one into the other.
    SquareRoot,
    Sine,
    Cosine,
}

impl MathFunction {
    /// Decodes an instruction of Gen12 to Xe3, where bits 92 to 95 choose the function. A compacted one gives `None`.
    pub(super) fn of(instruction: &[u8]) -> Option<Self> {
        if opcode(instruction) != MATH {
            return None;
        }
        match instruction.get(11)? >> 4 {
            2 => Some(Self::Logarithm),
            3 => Some(Self::Exponential),
            4 | 5 => Some(Self::SquareRoot),
            6 => Some(Self::Sine),
            7 => Some(Self::Cosine),
            _ => None,
        }
    }
}

impl Instruction {
    /// The index of the first byte after the instruction.
    #[inline]
    pub fn end(self) -> usize {
        self.offset.as_usize() + usize::from(self.size)
    }

    /// The instruction's bytes. One that lies outside `code` reads as padding.
    pub fn bytes(self, code: &[u8]) -> &[u8] {
        code.get(self.offset.as_usize()..self.end()).unwrap_or(&[0; 8])
    }
}

/// Yields every whole instruction of `code`, and skips the padding.
pub fn walk(code: &[u8]) -> impl Iterator<Item = Instruction> + '_ {
    let mut next = 0;
    std::iter::from_fn(move || {
        loop {
            let start = next;
            let is_compacted = code.get(start + 3)? & 0x20 != 0;
            let size = if is_compacted { 8 } else { 16 };
            next += usize::from(size);
            if opcode(code.get(start..next)?) != ILLEGAL {
                return Some(Instruction { offset: Offset(start.try_into().ok()?), size });
            }
        }
    })
}

/// Whether the instruction is `mov null, imm`. The null register is number 0 of the architecture register file.
fn is_build_mark(instruction: &[u8]) -> bool {
    let [MOV, _, _, _, _, source, register_file, 0, _, _, _, _, _, _, _, _] = instruction else { return false };
    let is_immediate = source & 0x40 != 0;
    let is_architecture_register = register_file & 4 == 0;
    is_immediate && is_architecture_register
}

/// The length of the four build marks.
const BUILD_MARKS: usize = 64;

fn starts_with_build_marks(code: &[u8]) -> bool {
    code.get(..BUILD_MARKS).is_some_and(|marks| marks.chunks(16).all(is_build_mark))
}

/// Whether release 1 missed build marks in this code, and so gave it another fingerprint.
pub fn has_former_fingerprint(code: &[u8], instructions: &[Instruction]) -> bool {
    instructions.iter().any(|instruction| {
        let opcode = opcode(instruction.bytes(code));
        SENDS.contains(&opcode)
            && !FORMER_SENDS.contains(&opcode)
            && code.get(instruction.end()..).is_some_and(starts_with_build_marks)
    })
}

/// Hashes the code, with two things set to zero that differ between builds of the same kernel:
///
/// - the `relocated` fields, which the loader fills in;
/// - the values of the build marks. These are four `mov`s after a send that ends the thread, and they carry a hash of
///   the build and the kernel's position in it.
pub fn fingerprint(code: &[u8], relocated: impl Iterator<Item = Range<usize>>, sends: RangeInclusive<u8>) -> String {
    let mut masked = code.to_vec();
    for field in relocated {
        if let Some(bytes) = masked.get_mut(field.start..field.end.min(code.len())) {
            bytes.fill(0);
        }
    }
    let mut end = 0;
    for instruction in walk(code) {
        end = instruction.end();
        if sends.contains(&opcode(instruction.bytes(code))) && starts_with_build_marks(&masked[end..]) {
            for mark in masked[end..end + BUILD_MARKS].chunks_mut(16) {
                mark[12..].fill(0);
            }
        }
    }
    hex::encode(&Sha256::digest(&masked[..end])[..16])
}
