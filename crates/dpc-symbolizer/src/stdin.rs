//! Reads standard input in whole lines, as many as have arrived.

use std::borrow::Cow;
use std::io::{self, Read};

use dpc_core::{Code, Error, Result};
use encoding_rs::UTF_8;

/// The most that is read at once, and so the longest line.
const CAPACITY: usize = 256 << 10;

pub struct LineReader {
    buffer: Vec<u8>,
    filled: usize,
    /// How much of that was given out last time.
    used: usize,
}

impl Default for LineReader {
    fn default() -> Self {
        Self { buffer: vec![0; CAPACITY], filled: 0, used: 0 }
    }
}

impl LineReader {
    /// Waits for one line, and for no more than that. `None` at the end of the input.
    pub fn next_lines(&mut self) -> Result<Option<Cow<'_, str>>> {
        self.buffer.copy_within(self.used..self.filled, 0);
        self.filled -= self.used;
        self.used = loop {
            if self.filled == CAPACITY {
                return Err(Error::too_large(Code::BadAddress, "a line of input is longer than 256 KiB"));
            }
            let start = self.filled;
            self.filled += io::stdin().read(&mut self.buffer[start..])?;
            if self.filled == start {
                break start;
            }
            if let Some(end) = memchr::memrchr(b'\n', &self.buffer[start..self.filled]) {
                break start + end + 1;
            }
        };
        let lines = &self.buffer[..self.used];
        Ok((!lines.is_empty()).then(|| UTF_8.decode_with_bom_removal(lines).0))
    }
}
