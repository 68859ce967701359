//! Writes all of a resolution's locations at once.

use std::io::{self, Write};

use dpc_core::Resolution;

use super::fold::fold;
use super::parallel::write_every_instruction;
use super::records::{RecordFormat, RecordWriter};
use super::text::TextWriter;
use crate::comparison::Comparison;

pub struct LocationPrinter<'a> {
    pub resolution: &'a Resolution,
    /// Adds each frame's path as the DWARF spells it.
    pub raw: bool,
    /// Joins each run of instructions that have one location.
    pub folds_ranges: bool,
}

impl LocationPrinter<'_> {
    pub fn text(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut writer = TextWriter::new(self.resolution, self.folds_ranges, self.raw);
        writer.write_each(fold(self.resolution.addresses(), self.folds_ranges), out)
    }

    pub fn records(&self, format: RecordFormat, out: &mut (dyn Write + Send)) -> io::Result<()> {
        let mut writer = RecordWriter::new(format, self.raw, self.resolution);
        if self.resolution.located.is_none() && !self.folds_ranges {
            write_every_instruction(writer, &self.resolution.tables, out)
        } else {
            writer.write_each(fold(self.resolution.addresses(), self.folds_ranges), out)
        }
    }

    pub fn json_document(&self, comparison: Option<&Comparison>, out: &mut (dyn Write + Send)) -> io::Result<()> {
        out.write_all(b"{\"locations\":[")?;
        self.records(RecordFormat::JsonItems, out)?;
        out.write_all(b"],\"diagnostics\":")?;
        serde_json::to_writer(&mut *out, &self.resolution.diagnostics())?;
        if let Some(comparison) = comparison {
            out.write_all(b",\"comparison\":")?;
            serde_json::to_writer(&mut *out, comparison)?;
        }
        out.write_all(b"}\n")
    }
}
