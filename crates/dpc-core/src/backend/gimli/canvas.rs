//! Assigns address ranges to instructions in time that is linear however the ranges overlap.

use std::ops::Range;

use crate::module::{Instruction, Kernel};

/// Instructions are 8 or 16 bytes long, so each starts at a multiple of this.
const GRAIN: u64 = 8;
const BLANK: u32 = u32::MAX;

/// Turns DWARF addresses into positions in a kernel's list of instructions.
pub struct Canvas<'a> {
    kernel: &'a Kernel,
    instructions: &'a [Instruction],
    /// For each multiple of the grain, how many instructions start before it.
    before: Vec<u32>,
}

impl<'a> Canvas<'a> {
    pub fn new(kernel: &'a Kernel, instructions: &'a [Instruction]) -> Self {
        let mut before = Vec::with_capacity(kernel.code.len() / GRAIN as usize + 1);
        for (index, instruction) in instructions.iter().enumerate() {
            before.resize((u64::from(instruction.offset) / GRAIN) as usize + 1, index as u32);
        }
        Self { kernel, instructions, before }
    }

    pub fn len(&self) -> usize {
        self.instructions.len()
    }

    fn index(&self, offset: u64) -> u32 {
        let slot = usize::try_from(offset.div_ceil(GRAIN)).ok().and_then(|slot| self.before.get(slot));
        slot.copied().unwrap_or(self.instructions.len() as u32)
    }

    /// The instructions that start at `begin` or later, and before `end`.
    pub fn span(&self, begin: u64, end: u64) -> Range<u32> {
        let offset = self.kernel.debug.offset(self.kernel.slot, begin);
        self.index(offset)..self.index(offset.saturating_add(end.saturating_sub(begin)))
    }

    pub fn splits_an_instruction(&self, address: u64) -> bool {
        let offset = self.kernel.debug.offset(self.kernel.slot, address);
        let previous = (self.index(offset) as usize).checked_sub(1).map(|index| self.instructions[index]);
        previous.is_some_and(|previous| offset < u64::from(previous.offset) + u64::from(previous.size))
    }
}

/// One value for each instruction. The first that is painted stays.
pub struct Layer {
    values: Vec<u32>,
    /// Leads from each position towards the next blank one.
    next: Vec<u32>,
}

impl Layer {
    pub fn new(canvas: &Canvas<'_>) -> Self {
        Self { values: vec![BLANK; canvas.len()], next: (0..=canvas.len() as u32).collect() }
    }

    /// Gives how many were blank.
    pub fn paint(&mut self, span: Range<u32>, value: u32) -> usize {
        let (mut at, mut count) = (span.start, 0);
        while at < span.end {
            let next = self.next[at as usize];
            if next == at {
                self.values[at as usize] = value;
                self.next[at as usize] = span.end;
                (at, count) = (at + 1, count + 1);
            } else {
                self.next[at as usize] = self.next[next as usize];
                at = next;
            }
        }
        count
    }

    pub fn get(&self, index: usize) -> Option<usize> {
        Some(self.values[index]).filter(|&value| value != BLANK).map(|value| value as usize)
    }
}
