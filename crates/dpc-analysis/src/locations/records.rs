//! Locations for programs: one JSON object or CSV row for each.
//!
//! A record has three parts. The head names the kernel, the middle is the address, and the tail is the answer.
//! Only the middle is formatted anew for each address.

use std::io::{self, Write};

use dpc_core::Resolution;
use dpc_core::table::{KernelTable, ResolvedAddress};

use crate::grid::csv_record;

const CSV_HEADER: &str = "kernel,image,device,ip,offset,size,status,file,line,column,function,origin,via,backend,\
    innermost_file,innermost_line";
/// Small enough to stay in the processor's cache between being filled and being written.
const BUFFER_SIZE: usize = 128 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RecordFormat {
    /// Objects with commas between them, for the caller to put in an array.
    JsonItems,
    Ndjson,
    Csv,
}

#[derive(Clone)]
pub struct RecordWriter<'a> {
    format: RecordFormat,
    /// Adds each frame's path as the DWARF spells it.
    raw: bool,
    backend: &'a str,
    has_module_column: bool,
    buffer: Vec<u8>,
    is_first: bool,
}

impl<'a> RecordWriter<'a> {
    pub fn new(format: RecordFormat, raw: bool, resolution: &'a Resolution) -> Self {
        let has_module_column = resolution.has_several_files();
        let header_end = if has_module_column { ",module\n" } else { "\n" };
        let buffer = if format == RecordFormat::Csv { [CSV_HEADER, header_end].concat().into() } else { Vec::new() };
        Self { format, raw, backend: &resolution.backend, has_module_column, buffer, is_first: true }
    }

    /// For records that follow those which another writer wrote.
    pub fn continuing(self) -> Self {
        Self { buffer: Vec::new(), is_first: false, ..self }
    }

    pub fn write(&mut self, addresses: &[ResolvedAddress<'_>], out: &mut dyn Write) -> io::Result<()> {
        self.write_each(addresses.iter().copied(), out)
    }

    pub(super) fn write_each<'t>(
        &mut self,
        addresses: impl Iterator<Item = ResolvedAddress<'t>>,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        self.format_records(addresses, BUFFER_SIZE, out)?;
        self.flush(out)
    }

    /// Formats records, and keeps them until [`Self::flush`].
    pub(super) fn buffer<'t>(&mut self, addresses: impl Iterator<Item = ResolvedAddress<'t>>) -> io::Result<()> {
        self.format_records(addresses, usize::MAX, &mut io::sink())
    }

    pub(super) fn flush(&mut self, out: &mut dyn Write) -> io::Result<()> {
        out.write_all(&self.buffer)?;
        self.buffer.clear();
        Ok(())
    }

    /// Adds to the buffer, which goes to `out` whenever it has `limit` bytes.
    fn format_records<'t>(
        &mut self,
        addresses: impl Iterator<Item = ResolvedAddress<'t>>,
        limit: usize,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let mut current_table = None;
        let mut head = Vec::new();
        // By the address's slot. An empty one has not been formatted yet.
        let mut tails: Vec<Vec<u8>> = Vec::new();
        for address in addresses {
            if current_table != Some(address.table_identity()) {
                current_table = Some(address.table_identity());
                head = self.head(address.table)?;
                tails.clear();
            }
            let slot = address.answer_slot();
            if tails.len() <= slot {
                tails.resize(slot + 1, Vec::new());
            }
            if tails[slot].is_empty() {
                tails[slot] = self.tail(&address)?;
            }

            if !self.is_first && self.format == RecordFormat::JsonItems {
                self.buffer.push(b',');
            }
            self.is_first = false;
            self.buffer.extend_from_slice(&head);
            self.push_middle(&address);
            self.buffer.extend_from_slice(&tails[slot]);
            if self.buffer.len() >= limit {
                self.flush(out)?;
            }
        }
        Ok(())
    }

    /// Everything before the digits of `ip`.
    fn head(&self, table: Option<&KernelTable>) -> io::Result<Vec<u8>> {
        let name = table.map(|table| table.kernel.name.as_str());
        let image = table.map(|table| table.kernel.image);
        let device = table.map(|table| table.kernel.device.as_str());
        if self.format == RecordFormat::Csv {
            return Ok((csv_record([name.unwrap_or(""), &number(image), device.unwrap_or("")]) + ",0x").into());
        }
        let mut head = Vec::with_capacity(256);
        head.extend_from_slice(b"{\"kernel\":");
        serde_json::to_writer(&mut head, &name)?;
        head.extend_from_slice(b",\"image\":");
        serde_json::to_writer(&mut head, &image)?;
        head.extend_from_slice(b",\"device\":");
        serde_json::to_writer(&mut head, &device)?;
        head.extend_from_slice(b",\"ip\":\"0x");
        Ok(head)
    }

    /// The digits of `ip`, then `offset` and `size`. This runs for every address, so it avoids `format!`.
    fn push_middle(&mut self, address: &ResolvedAddress<'_>) {
        let digits = address.ip.max(1).ilog2() / 4 + 1;
        let hex_digit = |position: u32| b"0123456789abcdef"[(address.ip >> (4 * position)) as usize & 15];
        self.buffer.extend((0..digits).rev().map(hex_digit));

        let offset = address.row.map(|row| row.offset.0);
        let size = address.row.map(|_| address.size);
        if self.format == RecordFormat::Csv {
            self.push_number(b",", offset, b"");
            self.push_number(b",", size, b"");
        } else {
            self.push_number(b"\",\"offset\":", offset, b"null");
            self.push_number(b",\"size\":", size, b"null");
        }
    }

    #[inline]
    fn push_number(&mut self, before: &[u8], value: Option<u32>, if_missing: &[u8]) {
        self.buffer.extend_from_slice(before);
        match value {
            Some(value) => self.buffer.extend_from_slice(itoa::Buffer::new().format(value).as_bytes()),
            None => self.buffer.extend_from_slice(if_missing),
        }
    }

    /// From the comma after `size` to the end.
    fn tail(&self, address: &ResolvedAddress<'_>) -> io::Result<Vec<u8>> {
        let answer = address.answer(self.backend, self.raw);
        if self.format == RecordFormat::Csv {
            let innermost = answer.frames.first();
            let record = csv_record([
                answer.status.as_str(),
                answer.file.unwrap_or(""),
                &number(answer.line),
                &number(answer.column),
                answer.function.unwrap_or(""),
                answer.origin.map_or("", |origin| origin.as_str()),
                answer.via.as_str(),
                answer.backend,
                innermost.map_or("", |frame| frame.file),
                &number(innermost.map(|frame| frame.line)),
            ]);
            let module = match answer.module.filter(|_| self.has_module_column) {
                Some(file) => format!(",{}", csv_record([file])),
                None if self.has_module_column => ",".into(),
                None => String::new(),
            };
            return Ok(format!(",{record}{module}\n").into());
        }
        let mut tail = Vec::with_capacity(256 * (1 + answer.frames.len() + answer.recovered_frames.len()));
        serde_json::to_writer(&mut tail, &answer)?;
        // The answer's fields continue the object that the head opened.
        tail[0] = b',';
        if self.format == RecordFormat::Ndjson {
            tail.push(b'\n');
        }
        Ok(tail)
    }
}

fn number(value: Option<u32>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}
