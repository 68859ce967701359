//! Gathers rows into a [`Reference`], and accounts for every line that gave none.

use std::collections::BTreeMap;

use dpc_core::{Code, Diagnostic, Error, Result, Severity, first_few};
use rustc_hash::FxHashMap;

use super::header::{WeightHeader, key};
use super::numbers::{self, Number};
use super::{KernelLabel, Reference, ReferencePosition, ReferenceRow, WeightColumn, bad_row, quoted};

/// Far more than any profiler writes. Each column costs memory for every row.
const MAX_WEIGHT_COLUMNS: usize = 64;

/// Why a line is not read as an ordinary row.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Remark {
    Text,
    Subtotal,
    MaybeSubtotal,
    Padding,
    NoAddress,
    Short,
}

impl Remark {
    fn describe(self) -> (Severity, Code, &'static str) {
        match self {
            Self::Text => (Severity::Info, Code::ReferenceTextSkipped, "text outside the table was skipped"),
            Self::Subtotal => {
                (Severity::Info, Code::ReferenceSubtotalsSkipped, "totals and block subtotals were skipped")
            }
            Self::MaybeSubtotal => (
                Severity::Warning,
                Code::ReferenceUnclearRepeats,
                "a row with no line has the next one's address, and both were counted; if it is a block's subtotal, \
                 export the Assembly column too",
            ),
            Self::Padding => (Severity::Info, Code::ReferencePaddingSkipped, "`illegal` padding was skipped"),
            Self::NoAddress => (Severity::Warning, Code::ReferenceRowsSkipped, "rows with no address were skipped"),
            Self::Short => (
                Severity::Warning,
                Code::ReferenceShortRows,
                "rows end early, and their missing cells were read as empty; check that the file is whole",
            ),
        }
    }
}

/// What a weight column has shown of its decimal mark, and the cells that wait for it.
#[derive(Default)]
struct Marks {
    is_count: bool,
    decimal: Option<char>,
    /// Row, mark and line number.
    undecided: Vec<(usize, char, usize)>,
}

#[derive(Default)]
pub struct Collector {
    pub reference: Reference,
    kernels: FxHashMap<KernelLabel, u32>,
    files: FxHashMap<String, u32>,
    marks: Vec<Marks>,
    remarks: BTreeMap<Remark, Vec<usize>>,
}

impl Collector {
    pub fn remark(&mut self, remark: Remark, line: usize) {
        self.remarks.entry(remark).or_default().push(line);
    }

    pub fn has_remark(&self, remark: Remark) -> bool {
        self.remarks.contains_key(&remark)
    }

    pub fn kernel(&mut self, name: Option<&str>, image: Option<u32>, device: Option<&str>) -> u32 {
        let Reference { kernels, rows, .. } = &mut self.reference;
        let is_same = |id: &u32| {
            let last = &kernels[*id as usize];
            (last.name.as_deref(), last.image, last.device.as_deref()) == (name, image, device)
        };
        rows.last().map(|row| row.kernel).filter(is_same).unwrap_or_else(|| {
            let label = KernelLabel { name: name.map(Into::into), image, device: device.map(Into::into) };
            *self.kernels.entry(label).or_insert_with_key(|label| {
                kernels.push(label.clone());
                kernels.len() as u32 - 1
            })
        })
    }

    /// `file` is `None` where the table has no such column. A line whose file is unknown is no line.
    pub fn position(&mut self, file: Option<&str>, line: &str, number: usize) -> Result<ReferencePosition> {
        let line = if numbers::is_missing(line) { Some(0) } else { numbers::whole(line) }
            .ok_or_else(|| bad_row(number, format!("{} is not a line number", quoted(line))))?;
        Ok(match file {
            None => ReferencePosition { file: None, line },
            Some(file) if numbers::is_missing(file) => ReferencePosition::default(),
            Some(file) => ReferencePosition { file: Some(self.file(file)), line },
        })
    }

    fn file(&mut self, path: &str) -> u32 {
        self.files.get(path).copied().unwrap_or_else(|| {
            let id = self.reference.files.len() as u32;
            self.reference.files.push(path.into());
            self.files.insert(path.into(), id);
            id
        })
    }

    /// The slot for a header's weights. The sections of a file share theirs by name.
    pub fn weight_column(&mut self, name: &str, header: &WeightHeader, number: usize) -> Result<usize> {
        let (columns, wanted) = (&mut self.reference.weights, key(name));
        if let Some(slot) = columns.iter().position(|column| key(&column.name) == wanted) {
            return Ok(slot);
        }
        if columns.len() == MAX_WEIGHT_COLUMNS {
            return Err(bad_row(number, format!("more than {MAX_WEIGHT_COLUMNS} columns hold weights; export fewer")));
        }
        let (measure, reason) = (header.measure.clone(), header.reason.clone());
        columns.push(WeightColumn { name: name.into(), measure, reason, values: Vec::new() });
        self.marks.push(Marks { is_count: header.is_count, ..Marks::default() });
        Ok(columns.len() - 1)
    }

    pub fn push(&mut self, row: ReferenceRow) {
        self.reference.rows.push(row);
    }

    /// Takes back the last row and its weights.
    pub fn pop(&mut self) {
        self.reference.rows.pop();
        let count = self.reference.rows.len();
        self.reference.weights.iter_mut().for_each(|column| column.values.truncate(count));
        self.marks.iter_mut().for_each(|marks| _ = marks.undecided.pop_if(|(row, ..)| *row == count));
    }

    /// Sets a weight of the last row.
    pub fn weight(&mut self, slot: usize, cell: &str, number: usize) -> Result<()> {
        let (column, marks) = (&mut self.reference.weights[slot], &mut self.marks[slot]);
        let row = self.reference.rows.len().saturating_sub(1);
        let value = match numbers::weight(cell) {
            Some(Number::Sure(value, decimal)) => {
                marks.decimal = marks.decimal.or(decimal);
                value
            }
            Some(Number::Either(value, mark)) => {
                marks.undecided.push((row, mark, number));
                value
            }
            None if numbers::is_missing(cell) => 0.0,
            None => {
                let (cell, column) = (quoted(cell), quoted(&column.name));
                return Err(bad_row(number, format!("{cell} under {column} is not a number of 0 or more")));
            }
        };
        column.values.resize(row, 0.0);
        column.values.push(value);
        Ok(())
    }

    pub fn finish(mut self) -> Result<Reference> {
        let mut reference = self.reference;
        if reference.rows.is_empty() {
            return Err(match self.remarks.get(&Remark::NoAddress).and_then(|lines| lines.first()) {
                Some(line) => Error::unusable(
                    Code::ReferenceWithoutAddresses,
                    format!("line {line}: no row has an address; export again with `-group-by computing-task,address`"),
                ),
                None => Error::unusable(
                    Code::EmptyReference,
                    "the reference has a header but no instructions; check that the profile has GPU samples",
                ),
            });
        }
        for (column, marks) in reference.weights.iter_mut().zip(&mut self.marks) {
            column.values.resize(reference.rows.len(), 0.0);
            for &(row, mark, number) in &marks.undecided {
                if marks.decimal == Some(mark) {
                    column.values[row] /= 1000.0;
                } else if marks.decimal.is_none() && !marks.is_count {
                    let name = quoted(&column.name);
                    let cause = format!("the `{mark}` under {name} may group digits or start a fraction");
                    return Err(bad_row(number, format!("{cause}; save the numbers without digit grouping")));
                }
            }
        }
        for (remark, lines) in self.remarks {
            let (severity, code, what) = remark.describe();
            let noun = if lines.len() == 1 { "line" } else { "lines" };
            let message = format!("{noun} {} of the reference: {what}", first_few(&lines, 3));
            reference.diagnostics.push(Diagnostic::new(severity, code, message));
        }
        Ok(reference)
    }
}
