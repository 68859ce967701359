//! Reads what a tool printed. The output stays in an unnamed file, since it can be many times the size of the module.

use std::fmt::Display;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};

use dpc_core::{Code, Error, Result};

/// The most bytes of a tool's output that an error message quotes.
const MAX_EXCERPT: usize = 600;

/// The output of a tool that succeeded.
pub struct Output {
    pub program: String,
    /// Its standard output.
    pub file: File,
    /// The start of its standard error, on one line.
    pub messages: String,
}

impl Output {
    pub fn reader(&self) -> BufReader<&File> {
        BufReader::with_capacity(1 << 18, &self.file)
    }

    pub fn text(&self) -> Result<String> {
        let mut bytes = Vec::new();
        self.reader().read_to_end(&mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Calls `read` with each line, without its newline. `read` returns `None` for a line that it cannot understand.
    pub fn lines(&self, mut read: impl FnMut(&[u8]) -> Option<()>) -> Result<()> {
        let mut reader = self.reader();
        let mut line = Vec::new();
        while reader.read_until(b'\n', &mut line)? > 0 {
            if read(line.strip_suffix(b"\n").unwrap_or(&line)).is_none() {
                return Err(self.garbled(format_args!("unexpected line `{}`", excerpt(&line))));
            }
            line.clear();
        }
        Ok(())
    }

    /// The error for output that cannot be used. It quotes the tool's standard error.
    pub fn garbled(&self, what: impl Display) -> Error {
        let said = if self.messages.is_empty() { String::new() } else { format!("; it said: {}", self.messages) };
        Error::unusable(Code::ToolOutput, format!("the output of {} cannot be used: {what}{said}", self.program))
    }
}

/// The start of a tool's output, on one line and without control characters.
pub fn excerpt(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(&bytes[..bytes.len().min(MAX_EXCERPT)]);
    let lines: Vec<&str> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    lines.join(" | ").replace(char::is_control, " ") + if bytes.len() > MAX_EXCERPT { " ..." } else { "" }
}
