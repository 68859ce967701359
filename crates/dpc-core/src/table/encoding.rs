//! The stored form of a job's tables: one record for each, which is a version byte and then a [`V1`] in postcard's
//! encoding, compressed.
//!
//! Kernels share most of their paths and names, so each [`GROUP`] records are one zstd frame, cut where a table ends.
//! Rows are stored as runs of one place, with a bit for each instruction's size and a list of the rare gaps.
//! Released versions never change: add a `V2` beside `V1`, and keep reading both.

use std::borrow::Cow;
use std::io::{self, Write};
use std::sync::Arc;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Assembly, Frame, Function, FunctionId, KernelInfo, MAX_CHAIN, Place, Row, Site, Table, UnitFacts};
use crate::source::SourceFile;
use crate::{Code, Diagnostic, Error, Kind, Result, Severity};

const VERSION: u8 = 1;
const LEVEL: i32 = 3;
/// Part of the format. One table can be read without more records than this.
const GROUP: usize = 32;

#[derive(Serialize, Deserialize)]
struct V1<'a> {
    kernel: Cow<'a, KernelInfo>,
    fingerprint: Cow<'a, str>,
    backend: Cow<'a, str>,
    debug_twin: Option<String>,
    recompiled: Option<String>,
    unit: Option<UnitFacts>,
    simd_width: Option<u32>,
    home: Option<Site>,
    findings: Vec<(String, Severity, String)>,
    files: Cow<'a, [SourceFile]>,
    functions: Cow<'a, [Function]>,
    frames: Cow<'a, [Frame]>,
    places: Cow<'a, [Place]>,
    /// A place, and how many instructions in a row have it.
    runs: Vec<(u32, u32)>,
    /// One bit for each instruction, lowest first: set for 8 bytes, clear for 16.
    compacted: Vec<u8>,
    /// The index and offset of each instruction that does not follow the one before it directly.
    gaps: Vec<(u32, u32)>,
    assembly: Cow<'a, [Assembly]>,
}

pub fn encode(tables: &[Arc<Table>]) -> Result<Vec<Vec<u8>>> {
    let groups: Vec<_> = tables.par_chunks(GROUP).map(encode_group).collect::<Result<_>>()?;
    Ok(groups.into_iter().flatten().collect())
}

fn encode_group(tables: &[Arc<Table>]) -> Result<Vec<Vec<u8>>> {
    let plain: Vec<Vec<u8>> = tables.iter().map(|table| table.to_plain()).collect::<Result<_>>()?;
    let (mut frame, mut records) = (zstd::Encoder::new(vec![VERSION], LEVEL)?, Vec::new());
    frame.include_checksum(true)?;
    frame.set_pledged_src_size(Some(plain.iter().map(|table| table.len() as u64).sum()))?;
    for (index, table) in plain.iter().enumerate() {
        frame.write_all(table)?;
        if index + 1 < plain.len() { frame.flush() } else { frame.do_finish() }?;
        records.push(std::mem::replace(frame.get_mut(), vec![VERSION]));
    }
    Ok(records)
}

pub fn decode(records: &[Vec<u8>]) -> Result<Vec<Table>> {
    if records.iter().any(|record| record.first() > Some(&VERSION)) {
        let message = "a newer release stored these locations; upgrade to read them";
        return Err(Error::new(Kind::Conflict, Code::NewerFormat, message));
    }
    let mut tables = Vec::with_capacity(records.len());
    for group in records.chunks(GROUP) {
        let mut frame = zstd::stream::write::Decoder::new(Vec::new())?;
        for record in group {
            let packed = record.strip_prefix(&[VERSION]).ok_or(io::ErrorKind::InvalidData.into());
            let unpacked = packed.and_then(|packed| frame.write_all(packed)).and_then(|()| frame.flush());
            let table = unpacked.ok().and_then(|()| Table::from_plain(&std::mem::take(frame.get_mut())));
            tables.push(table.ok_or_else(|| Error::internal("stored locations are damaged"))?);
        }
    }
    Ok(tables)
}

impl Table {
    /// What is inside the zstd frame.
    pub fn to_plain(&self) -> Result<Vec<u8>> {
        let ends = std::iter::once(0).chain(self.rows.iter().map(|row| row.offset + u32::from(row.size)));
        let gaps = (0..).zip(&self.rows).zip(ends).filter(|((_, row), end)| row.offset != *end);
        let bits = |rows: &[Row]| rows.iter().rev().fold(0, |bits, row| bits << 1 | u8::from(row.size == 8));
        let stored = V1 {
            kernel: Cow::Borrowed(&self.kernel),
            fingerprint: (&self.fingerprint).into(),
            backend: (&self.backend).into(),
            debug_twin: self.debug_twin.clone(),
            recompiled: self.recompiled.clone(),
            unit: self.unit.clone(),
            simd_width: self.simd_width,
            home: self.home,
            findings: self.findings.iter().map(|f| (f.code.to_string(), f.severity, f.message.clone())).collect(),
            files: (&self.files).into(),
            functions: (&self.functions).into(),
            frames: (&self.frames).into(),
            places: (&self.places).into(),
            runs: self.rows.chunk_by(|a, b| a.place == b.place).map(|run| (run[0].place, run.len() as u32)).collect(),
            compacted: self.rows.chunks(8).map(bits).collect(),
            gaps: gaps.map(|((index, row), _)| (index, row.offset)).collect(),
            assembly: (&self.assembly).into(),
        };
        postcard::to_stdvec(&stored).map_err(Error::internal)
    }

    pub fn from_plain(plain: &[u8]) -> Option<Self> {
        let stored: V1<'_> = postcard::from_bytes(plain).ok()?;
        let mut gaps = stored.gaps.into_iter().peekable();
        let (mut rows, mut next) = (Vec::with_capacity(stored.compacted.len() * 8), 0);
        for place in stored.runs.into_iter().flat_map(|(place, count)| std::iter::repeat_n(place, count as usize)) {
            let index = rows.len();
            let offset = gaps.next_if(|gap| gap.0 as usize == index && gap.1 > next).map_or(next, |gap| gap.1);
            let size = if stored.compacted.get(index / 8)? >> (index % 8) & 1 == 1 { 8 } else { 16 };
            next = offset.checked_add(size.into())?;
            rows.push(Row { offset, size, place });
        }
        let finding = |(code, severity, message): (String, Severity, String)| {
            Diagnostic::new(severity, code.as_str().into(), message).for_kernel(&stored.kernel.name)
        };
        let table = Self {
            findings: stored.findings.into_iter().map(finding).collect(),
            kernel: stored.kernel.into_owned(),
            fingerprint: stored.fingerprint.into_owned(),
            rows,
            places: stored.places.into_owned(),
            frames: stored.frames.into_owned(),
            files: stored.files.into_owned(),
            functions: stored.functions.into_owned(),
            unit: stored.unit,
            simd_width: stored.simd_width,
            home: stored.home,
            assembly: stored.assembly.into_owned(),
            backend: stored.backend.into_owned(),
            debug_twin: stored.debug_twin,
            recompiled: stored.recompiled,
        };
        table.is_consistent().then_some(table)
    }

    /// Whether every index points at something, and every chain ends.
    fn is_consistent(&self) -> bool {
        let has_function = |id: Option<FunctionId>| id.is_none_or(|id| (id.0 as usize) < self.functions.len());
        let has_file = |id: super::FileId| (id.0 as usize) < self.files.len();
        let is_site = |site: &Site| has_file(site.file) && has_function(site.function);
        let is_frame = |(id, frame): (u32, &Frame)| {
            has_file(frame.file) && has_function(frame.function) && frame.parent.is_none_or(|parent| parent.0 < id)
        };
        let is_place = |place: &Place| {
            place.chain.is_none_or(|id| (id.0 as usize) < self.frames.len())
                && self.chain(place).nth(MAX_CHAIN).is_none()
                && place.answer.iter().chain(&place.callers).all(is_site)
        };
        (0..).zip(&self.frames).all(is_frame)
            && self.places.iter().all(is_place)
            && self.home.iter().all(is_site)
            && self.functions.iter().all(|function| function.declared.is_none_or(|(file, _)| has_file(file)))
            && self.rows.iter().all(|row| (row.place as usize) < self.places.len())
            && (self.assembly.is_empty() || self.assembly.len() == self.rows.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::module::{InMemory, Limits, Module};
    use crate::table::{Decoded, attribute};

    fn tables(count: usize) -> Vec<Arc<Table>> {
        let bytes = include_bytes!("../../../../testdata/modules/basic-bmg.zebin");
        let module = Module::parse(bytes[..].into(), &InMemory, Limits::DEFAULT).unwrap();
        let decode = |id| Decoded::new(&module, id, module.kernel(id).instructions());
        let few = attribute(module.kernel_ids().map(decode).collect(), &Default::default(), "gimli");
        few.into_iter().map(Arc::new).cycle().take(count).collect()
    }

    #[test]
    fn each_group_reads_back_by_itself() {
        let tables = tables(2 * GROUP + 1);
        let records = encode(&tables).unwrap();
        for start in [0, GROUP, 2 * GROUP] {
            assert!(decode(&records[start..]).unwrap().iter().eq(tables[start..].iter().map(|table| &**table)));
        }
    }

    #[test]
    fn a_changed_byte_never_reads_as_other_locations() {
        let records = encode(&tables(2)).unwrap();
        for at in 0..records[0].len() {
            let mut damaged = records.clone();
            damaged[0][at] ^= 0x10;
            assert!(decode(&damaged).ok().is_none_or(|read| read == decode(&records).unwrap()), "byte {at}");
        }
    }
}
