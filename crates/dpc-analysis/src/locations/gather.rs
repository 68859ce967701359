//! Collects output in which long answers repeat, without copying them.

use std::io::{self, IoSlice, Write};
use std::ops::Range;

/// The most slices that the system takes in one call.
const MAX_SLICES: usize = 1024;
/// Room for this many bytes saves a single lookup from growing its buffer several times.
const USUAL_ANSWER: usize = 2048;

/// A sequence of records. Each is a start of its own, and then an answer that other records may have too.
#[derive(Clone, Default)]
pub struct GatheredOutput {
    /// The records' starts, one after another. Add to it, and then call [`Self::end_record`].
    pub starts: Vec<u8>,
    answers: Vec<u8>,
    /// Where each of the current table's answers is, by its slot. An empty one has not been formatted yet.
    by_slot: Vec<Range<usize>>,
    records: Vec<GatheredRecord>,
}

#[derive(Clone)]
struct GatheredRecord {
    /// Where its part of `starts` ends.
    start_end: usize,
    answer: Range<usize>,
}

impl GatheredOutput {
    /// Slots mean other answers from now on.
    pub fn change_table(&mut self) {
        self.by_slot.clear();
    }

    /// `format` appends the answer, and is called only if the slot has none yet.
    pub fn end_record(&mut self, slot: usize, format: impl FnOnce(&mut Vec<u8>) -> io::Result<()>) -> io::Result<()> {
        if self.by_slot.len() <= slot {
            self.by_slot.resize(slot + 1, 0..0);
        }
        if self.by_slot[slot].is_empty() {
            let start = self.answers.len();
            self.answers.reserve(USUAL_ANSWER);
            format(&mut self.answers)?;
            self.by_slot[slot] = start..self.answers.len();
        }
        self.records.push(GatheredRecord { start_end: self.starts.len(), answer: self.by_slot[slot].clone() });
        Ok(())
    }

    pub fn record_count(&self) -> usize {
        self.records.len()
    }

    /// Writes all that it has, and forgets it.
    pub fn flush(&mut self, out: &mut dyn Write) -> io::Result<()> {
        let mut slices = Vec::with_capacity(MAX_SLICES.min(2 * self.records.len()));
        let mut start = 0;
        for records in self.records.chunks(MAX_SLICES / 2) {
            for record in records {
                slices.push(IoSlice::new(&self.starts[start..record.start_end]));
                slices.push(IoSlice::new(&self.answers[record.answer.clone()]));
                start = record.start_end;
            }
            write_all_slices(&mut slices, out)?;
            slices.clear();
        }
        out.write_all(&self.starts[start..])?;
        self.starts.clear();
        self.answers.clear();
        self.by_slot.clear();
        self.records.clear();
        Ok(())
    }
}

fn write_all_slices(mut slices: &mut [IoSlice<'_>], out: &mut dyn Write) -> io::Result<()> {
    while !slices.is_empty() {
        match out.write_vectored(slices) {
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Ok(written) => IoSlice::advance_slices(&mut slices, written),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// Appends a number in hex, without `0x`. This runs for every address, so it avoids `write!`.
#[inline]
pub fn push_hex_digits(number: u64, out: &mut Vec<u8>) {
    let digit = |position: u32| b"0123456789abcdef"[(number >> (4 * position)) as usize & 15];
    out.extend((0..hex_digit_count(number)).rev().map(digit));
}

#[inline]
pub fn hex_digit_count(number: u64) -> u32 {
    number.max(1).ilog2() / 4 + 1
}
