//! A kernel's subroutines and the calls between them.
//!
//! `call` holds its target. `calla` jumps through a register that a relocated `mov` loaded earlier, often far earlier,
//! so the register is followed. Where that leaves any doubt, every possible edge is given: a wrong single caller is
//! worse than a list.

use rustc_hash::{FxHashMap, FxHashSet};

use super::instructions::{Instruction, MOV, opcode};
use super::u32_at;

const CALLA: u8 = 0x2b;
const CALL: u8 = 0x2c;
/// Past this many edges in one subroutine, its doubtful calls are given as unknown ones, which says the same in less.
const MAX_GUESSES: usize = 4096;

/// A subroutine's entry: the kernel's position in the image, and an offset in it.
pub type Entry = (usize, u32);

/// What the image's symbols and relocations say about one kernel's code.
#[derive(Default)]
pub struct Links {
    pub kernel: usize,
    /// Offsets of the functions that have a symbol.
    pub functions: Vec<u32>,
    /// Fields that the loader fills in, sorted by offset.
    pub patches: Vec<Patch>,
    /// Functions of this kernel whose address stands in a data section, such as a virtual table.
    pub in_data: Vec<u32>,
}

pub struct Patch {
    pub offset: u32,
    pub width: u8,
    /// The function whose address, or low half of it, goes there.
    pub function: Option<Entry>,
}

impl Links {
    pub fn patched(&self) -> impl Iterator<Item = (usize, usize)> + '_ {
        self.patches.iter().map(|patch| (patch.offset as usize, patch.width.into()))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Call {
    /// The calling instruction.
    pub offset: u32,
    /// `None` for a call through a pointer, which may lead to any escaped function.
    pub target: Option<Entry>,
}

#[derive(Clone, Debug, Default)]
pub struct Calls {
    /// Where each subroutine starts, sorted, from 0.
    pub starts: Vec<u32>,
    pub calls: Vec<Call>,
    /// Functions whose address is taken here for something other than a call that was followed.
    pub escaped: Vec<Entry>,
}

pub fn find(code: &[u8], instructions: &[Instruction], links: &Links) -> Calls {
    let escaped = links.in_data.iter().map(|&offset| (links.kernel, offset)).collect();
    let mut found = Calls { starts: [&[0], &links.functions[..]].concat(), calls: Vec::new(), escaped };
    let mut is_indirect = links.patches.iter().any(|patch| patch.function.is_some());
    for instruction in instructions {
        let bytes = instruction.bytes(code);
        is_indirect |= opcode(bytes) == CALLA;
        if opcode(bytes) == CALL {
            let target = u32_at(bytes, 12).and_then(|distance| instruction.offset.checked_add_signed(distance as i32));
            let target = target.filter(|&target| target != instruction.offset && (target as usize) < code.len());
            found.starts.extend(target);
            found.calls.push(Call { offset: instruction.offset, target: target.map(|at| (links.kernel, at)) });
        }
    }
    found.starts.sort_unstable();
    found.starts.dedup();
    if is_indirect {
        let starts = found.starts.clone();
        let subroutine = |instruction: &Instruction| starts.partition_point(|&start| start <= instruction.offset);
        for body in instructions.chunk_by(|a, b| subroutine(a) == subroutine(b)) {
            follow_registers(code, body, links, &mut found);
        }
    }
    found
}

/// A general register and the position in it, from an operand's 16 bits.
fn register(operand: &[u8]) -> Option<(u8, u8)> {
    (operand[0] & 4 != 0).then_some((operand[1], operand[0] >> 3))
}

fn follow_registers(code: &[u8], body: &[Instruction], links: &Links, found: &mut Calls) {
    // Each register's position in `loaded`.
    let mut holds: FxHashMap<(u8, u8), usize> = FxHashMap::default();
    let (mut loaded, mut calls, mut called) = (Vec::new(), Vec::new(), FxHashSet::default());
    for instruction in body {
        let bytes = instruction.bytes(code);
        let first = links.patches.partition_point(|patch| patch.offset < instruction.offset);
        let patches = links.patches[first..].iter().take_while(|p| p.offset - instruction.offset < bytes.len() as u32);
        let load = patches.filter_map(|patch| patch.function).last();
        loaded.extend(load);
        let is_immediate = bytes[5] & 0x40 != 0;
        let source = bytes.get(8..10).filter(|_| !is_immediate).and_then(register);
        let held = load.map(|_| loaded.len() - 1).or_else(|| holds.get(&source?).copied());
        if opcode(bytes) == CALLA {
            calls.push(Call { offset: instruction.offset, target: held.map(|load| loaded[load]) });
            called.extend(held);
        }
        if let (16, Some(destination)) = (bytes.len(), register(&bytes[6..8])) {
            match held.filter(|_| opcode(bytes) == MOV) {
                Some(load) => holds.insert(destination, load),
                None => holds.remove(&destination),
            };
        }
    }
    let unused: Vec<Entry> = (0..loaded.len()).filter(|load| !called.contains(load)).map(|load| loaded[load]).collect();
    loaded.sort_unstable();
    loaded.dedup();
    // A load that no call used may have been overwritten on another branch, so no call's target is sure.
    let doubtful: Vec<u32> =
        calls.iter().filter(|call| call.target.is_none() || !unused.is_empty()).map(|call| call.offset).collect();
    if doubtful.len() * loaded.len() > MAX_GUESSES {
        found.calls.extend(doubtful.iter().map(|&offset| Call { offset, target: None }));
        found.escaped.extend(&loaded);
    } else {
        for offset in doubtful {
            found.calls.extend(loaded.iter().map(|&function| Call { offset, target: Some(function) }));
        }
    }
    found.escaped.extend(unused);
    found.calls.extend(calls);
}
