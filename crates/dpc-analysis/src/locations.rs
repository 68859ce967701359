//! Locations as JSON, NDJSON, CSV and text.
//!
//! A kernel has far fewer places than instructions, so each place is formatted once and then copied.

use std::io::{self, Write};
use std::panic::resume_unwind;
use std::sync::{Arc, mpsc};

use dpc_core::table::{InstructionRow, KernelTable, ResolvedAddress};

use super::grid::csv_record;
pub use super::locations_text::write_text;

const CSV_HEADER: &str = "kernel,image,device,ip,offset,size,status,file,line,column,function,origin,via,backend,\
    innermost_file,innermost_line\n";
/// Small enough to stay in the processor's cache between being filled and being written.
const CHUNK: usize = 128 << 10;
/// Instructions that one thread formats before it takes its turn to write.
const PIECE: usize = 2048;
/// More would only wait for their turns.
const MAX_THREADS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LocationFormat {
    /// Objects with commas between them, for the caller to put in an array.
    JsonItems,
    Ndjson,
    Csv,
}

/// Joins runs of instructions that have one location.
pub fn fold<'a>(
    hits: impl Iterator<Item = ResolvedAddress<'a>>,
    enabled: bool,
) -> impl Iterator<Item = ResolvedAddress<'a>> {
    let mut hits = hits.peekable();
    std::iter::from_fn(move || {
        let mut run = hits.next()?;
        while enabled && hits.next_if(|next| run.extend(next)).is_some() {}
        Some(run)
    })
}

#[derive(Clone)]
pub struct LocationWriter<'a> {
    layout: LocationFormat,
    raw: bool,
    backend: &'a str,
    buffer: Vec<u8>,
    is_first: bool,
}

impl<'a> LocationWriter<'a> {
    pub fn new(layout: LocationFormat, raw: bool, backend: &'a str) -> Self {
        let buffer = if layout == LocationFormat::Csv { CSV_HEADER.into() } else { Vec::new() };
        Self { layout, raw, backend, buffer, is_first: true }
    }

    /// For hits that follow those which another writer wrote.
    pub fn continuing(self) -> Self {
        Self { buffer: Vec::new(), is_first: false, ..self }
    }

    /// Every instruction of `tables`. Threads format pieces side by side, and pass `out` round to write them in order.
    pub fn write_all_rows(mut self, tables: &[Arc<KernelTable>], out: &mut (dyn Write + Send)) -> io::Result<()> {
        let mut pieces = tables.iter().flat_map(|table| table.rows.chunks(PIECE).map(move |rows| hits_of(table, rows)));
        self.write(pieces.next().into_iter().flatten(), out)?;
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let threads = pieces.clone().take(cores.min(MAX_THREADS)).count();
        let (mut senders, turns): (Vec<_>, Vec<_>) = (0..threads).map(|_| mpsc::channel()).unzip();
        let Some(Ok(())) = senders.first().map(|first| first.send(out)) else { return Ok(()) };
        senders.rotate_left(1);
        std::thread::scope(|scope| {
            let running = turns.into_iter().zip(senders).enumerate().map(|(first, (turn, next))| {
                let (mut writer, own) = (self.clone(), pieces.clone().skip(first).step_by(threads));
                scope.spawn(move || {
                    for hits in own {
                        writer.format(hits, usize::MAX, &mut io::sink())?;
                        // The thread before this one failed, and reports it.
                        let Ok(out) = turn.recv() else { break };
                        writer.flush(out)?;
                        let _ = next.send(out);
                    }
                    Ok(())
                })
            });
            let running: Vec<_> = running.collect();
            running.into_iter().try_for_each(|thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic)))
        })
    }

    pub fn write<'t>(
        &mut self,
        hits: impl Iterator<Item = ResolvedAddress<'t>>,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        self.format(hits, CHUNK, out).and_then(|()| self.flush(out))
    }

    fn flush(&mut self, out: &mut dyn Write) -> io::Result<()> {
        out.write_all(&self.buffer).map(|()| self.buffer.clear())
    }

    /// Adds to the buffer, which goes to `out` whenever it has `limit` bytes.
    fn format<'t>(
        &mut self,
        hits: impl Iterator<Item = ResolvedAddress<'t>>,
        limit: usize,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let mut current: Option<Option<*const KernelTable>> = None;
        let (mut head, mut tails) = (Vec::new(), Vec::<Vec<u8>>::new());
        for hit in hits {
            let table = Some(hit.table.map(std::ptr::from_ref));
            if std::mem::replace(&mut current, table) != table {
                head = self.head(hit.table)?;
                tails.clear();
            }
            let slot = hit.row.map_or(0, |row| row.attribution as usize + 1);
            if tails.len() <= slot {
                tails.resize(slot + 1, Vec::new());
            }
            if tails[slot].is_empty() {
                tails[slot] = self.tail(&hit)?;
            }
            if !std::mem::take(&mut self.is_first) && self.layout == LocationFormat::JsonItems {
                self.buffer.push(b',');
            }
            self.buffer.extend_from_slice(&head);
            self.position(&hit);
            self.buffer.extend_from_slice(&tails[slot]);
            if self.buffer.len() >= limit {
                self.flush(out)?;
            }
        }
        Ok(())
    }

    /// Up to the digits of `ip`.
    fn head(&self, table: Option<&KernelTable>) -> io::Result<Vec<u8>> {
        let kernel = table.map(|table| &table.kernel);
        let (name, image, device) = (kernel.map(|k| &*k.name), kernel.map(|k| k.image), kernel.map(|k| &*k.device));
        if self.layout == LocationFormat::Csv {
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

    fn position(&mut self, hit: &ResolvedAddress<'_>) {
        let digits = hit.ip.max(1).ilog2() / 4 + 1;
        self.buffer.extend((0..digits).rev().map(|digit| b"0123456789abcdef"[(hit.ip >> (4 * digit)) as usize & 15]));
        let (labels, missing): ([&[u8]; 2], &[u8]) = if self.layout == LocationFormat::Csv {
            ([b",", b","], b"")
        } else {
            ([b"\",\"offset\":", b",\"size\":"], b"null")
        };
        for (label, value) in labels.into_iter().zip([hit.row.map(|row| row.offset.0), hit.row.map(|_| hit.size)]) {
            self.buffer.extend_from_slice(label);
            match value {
                Some(value) => self.buffer.extend_from_slice(itoa::Buffer::new().format(value).as_bytes()),
                None => self.buffer.extend_from_slice(missing),
            }
        }
    }

    /// From the comma after `size` to the end.
    fn tail(&self, hit: &ResolvedAddress<'_>) -> io::Result<Vec<u8>> {
        let answer = hit.answer(self.backend, self.raw);
        if self.layout == LocationFormat::Csv {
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
            return Ok(format!(",{record}\n").into());
        }
        let mut tail = Vec::with_capacity(256 * (1 + answer.frames.len()));
        serde_json::to_writer(&mut tail, &answer)?;
        tail[0] = b',';
        tail.extend((self.layout == LocationFormat::Ndjson).then_some(b'\n'));
        Ok(tail)
    }
}

fn hits_of<'t>(
    table: &'t KernelTable,
    rows: &'t [InstructionRow],
) -> impl Iterator<Item = ResolvedAddress<'t>> + Clone {
    rows.iter().map(move |&row| ResolvedAddress::of_row(table, row))
}

fn number(value: Option<u32>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}
