//! Files with a header: VTune's CSV and padded text, unitrace's layouts, and our own CSV.

use dpc_core::Result;

use super::cells::{Cells, Line, Lines, Splitter, is_banner, plain_cell};
use super::collector::{Collector, Remark};
use super::header::{Layout, key, section_header};
use super::numbers::{self, is_missing};
use super::{Reference, ReferencePosition, ReferenceRow, bad_row, quoted};

/// A row costs time for each column of its header, however short it is.
const MAX_COLUMNS: usize = 512;
/// Past this many, there may be one weight for each byte of the file.
const FREE_WEIGHTS: usize = 1 << 20;

#[derive(Default)]
struct Reader {
    collector: Collector,
    /// For each weight of the current layout, its slot in the collector.
    slots: Vec<usize>,
    /// The kernel of the current unitrace section.
    section: Option<String>,
    /// The line of the last row.
    previous: usize,
    /// Whether a block's subtotal has been recognised without its title.
    has_blocks: bool,
}

pub fn read(text: &str) -> Result<Reference> {
    let reader = read_rows(text, Reader::default())?;
    // A file may show only late that it has blocks, which settles the doubtful rows before that.
    let is_settled_late = reader.has_blocks && reader.collector.has_remark(Remark::MaybeSubtotal);
    if is_settled_late { read_rows(text, Reader { has_blocks: true, ..Reader::default() })? } else { reader }
        .collector
        .finish()
}

fn read_rows(text: &str, mut reader: Reader) -> Result<Reader> {
    let (mut lines, mut cells) = (Lines::new(text), Vec::new());
    let mut layout: Option<Layout> = None;
    let mut section: Option<(Splitter, usize)> = None;
    while let Some(line) = lines.next() {
        if is_banner(line.text) {
            continue;
        }
        if let Some((splitter, column)) = section.take() {
            splitter.split(&line, &mut cells);
            reader.section = cells.get(column).map(|name| name.to_string());
            continue;
        }
        let length = layout.as_ref().and_then(|layout| layout.splitter.split(&line, &mut cells));
        if let (Some(layout), Some(length)) = (&layout, length)
            && let Some(address) = address_in(layout, &cells)
        {
            reader.row(layout, &cells, address, line.number)?;
            lines.resume(&line, length);
            let Reference { rows, weights, .. } = &reader.collector.reference;
            if rows.len() * weights.len() > FREE_WEIGHTS + text.len() {
                return Err(bad_row(line.number, "most rows lack most weight columns; remove those that are empty"));
            }
        } else if let Some(next) = Layout::of(&line) {
            reader.begin(&next, line.number)?;
            layout = Some(next);
        } else if let Some(next) = section_header(&line) {
            section = Some(next);
        } else {
            let remark = layout.as_ref().map_or(Ok(Remark::Text), |layout| not_a_row(layout, &line, &cells, length))?;
            reader.collector.remark(remark, line.number);
        }
    }
    Ok(reader)
}

fn address_in(layout: &Layout, cells: &Cells<'_>) -> Option<u64> {
    let cell = cells.get(layout.address)?;
    // A spreadsheet may group the digits of our decimal offsets.
    let grouped = || numbers::whole(cell).filter(|_| layout.own.is_some()).map(u64::from);
    numbers::address(cell, if layout.format == "unitrace" { 16 } else { 10 }).or_else(grouped)
}

/// Says what a line under a header is, when it has no address.
fn not_a_row(layout: &Layout, line: &Line<'_>, cells: &Cells<'_>, length: Option<usize>) -> Result<Remark> {
    let mut filled = cells.iter().filter(|cell| !cell.is_empty());
    let first = filled.next().map(|cell| key(cell)).unwrap_or_default();
    let has_digits_first = line.text.trim_start_matches(['"', ' ']).starts_with(|c: char| c.is_ascii_digit());
    let is_prose = (length.is_none() || filled.next().is_none()) && !line.text.contains("0x") && !has_digits_first;
    let cell = cells.get(layout.address).map_or("", |cell| cell);
    if ["total", "totals", "subtotal", "grandtotal", "sum"].contains(&first.trim_end_matches(':')) {
        Ok(Remark::Subtotal)
    } else if is_prose && !cell.starts_with(|c: char| c.is_ascii_digit()) && !line.text.contains(['\t', '"']) {
        Ok(Remark::Text)
    } else if length.is_none() {
        Err(bad_row(line.number, "the cells do not line up with the header's columns; export with `-format csv`"))
    } else if cells.len() > layout.address && is_missing(cell) {
        Ok(Remark::NoAddress)
    } else if is_prose && cells.len() == layout.names.len() {
        Ok(Remark::Text)
    } else {
        let form = if layout.format == "unitrace" { "hex" } else { "0x hex or decimal" };
        let (cell, name) = (quoted(cell), quoted(&layout.names[layout.address]));
        let hint = if cell.contains("E+") { ", and a spreadsheet may have changed it" } else { "" };
        Err(bad_row(line.number, format!("{cell} under {name} is not an address in {form}{hint}")))
    }
}

fn is_block_title(cell: &str) -> bool {
    let (word, number) = cell.split_at_checked(6).unwrap_or_default();
    word.eq_ignore_ascii_case("block ") && number.trim_end_matches(':').parse::<u32>().is_ok()
}

/// Splits `file:line[:column]`. A path may hold colons too.
fn split_source(source: &str) -> (&str, &str) {
    fn last_number(text: &str) -> Option<(&str, &str)> {
        text.rsplit_once(':').filter(|(_, number)| number.parse::<u32>().is_ok())
    }
    last_number(source).map_or((source, ""), |(file, last)| last_number(file).unwrap_or((file, last)))
}

impl Reader {
    fn begin(&mut self, layout: &Layout, number: usize) -> Result<()> {
        if layout.names.len() > MAX_COLUMNS {
            return Err(bad_row(number, format!("the header has more than {MAX_COLUMNS} columns; export fewer")));
        }
        if let Some(name) = layout.repeated_column() {
            return Err(bad_row(number, format!("two columns are named {}; remove one", quoted(name))));
        }
        let reference = &mut self.collector.reference;
        reference.has_kernel_offsets =
            layout.has_kernel_offsets && (reference.has_kernel_offsets || reference.rows.is_empty());
        reference.format = layout.format;
        let slots = layout.weights.iter().map(|w| self.collector.weight_column(&layout.names[w.column], w, number));
        self.slots = slots.collect::<Result<_>>()?;
        Ok(())
    }

    fn row(&mut self, layout: &Layout, cells: &Cells<'_>, address: u64, number: usize) -> Result<()> {
        let cell = |column: usize| cells.get(column).map_or("", |cell| cell);
        let text = |column| if layout.own.is_some() { plain_cell(cell(column)) } else { cell(column) };
        if cells.iter().skip(layout.names.len()).any(|extra| !extra.is_empty()) {
            let cause = format!("the row has {} cells and the header {}", cells.len(), layout.names.len());
            return Err(bad_row(number, format!("{cause}; quote cells that hold the delimiter, or export with tabs")));
        }
        if cells.iter().any(|cell| is_block_title(cell)) {
            self.collector.remark(Remark::Subtotal, number);
            return Ok(());
        }
        if layout.assembly.is_some_and(|column| cell(column).split_whitespace().next() == Some("illegal")) {
            self.collector.remark(Remark::Padding, number);
            return Ok(());
        }
        if cells.len() < layout.names.len() && layout.read_columns().any(|column| column >= cells.len()) {
            self.collector.remark(Remark::Short, number);
        }
        let whole = |column: Option<usize>| {
            let column = column.filter(|column| !is_missing(cell(*column)));
            let not_whole = |column| bad_row(number, format!("{} is not a whole number", quoted(cell(column))));
            column.map(|column| numbers::whole(cell(column)).ok_or_else(|| not_whole(column))).transpose()
        };
        let name = layout.kernel.map(text).filter(|name| !name.is_empty() && *name != "[Unknown]");
        let device = layout.own.and_then(|own| own.device).map(cell).filter(|device| !device.is_empty());
        // A spreadsheet that saves unitrace's file again keeps the quotes that stood after spaces.
        let name = name.or(self.section.as_deref()).map(|name| name.trim_matches('"'));
        let kernel = self.collector.kernel(name, whole(layout.own.and_then(|own| own.image))?, device);
        let files = layout.files.iter().map(|&column| text(column));
        let file = files.reduce(|first, next| if is_missing(first) { next } else { first });
        let position = match layout.source.map(|column| split_source(cell(column))) {
            Some((file, line)) => self.collector.position(Some(file), line, number)?,
            None => self.collector.position(file, layout.line.map_or("", cell), number)?,
        };
        let mut row = ReferenceRow { kernel, address, span: 0, position, answer: None };
        if let Some(own) = layout.own {
            row.answer = layout.line.map(|_| position);
            row.position = self.collector.position(Some(text(own.innermost_file)), cell(own.innermost_line), number)?;
            row.span = whole(own.size)?.unwrap_or(0);
        }
        // Without the assembly, a block's subtotal shows only as a row with no line before another at its address.
        let is_subtotal = |last: &ReferenceRow| {
            (last.kernel, last.address, last.position) == (kernel, address, ReferencePosition::default())
        };
        let hides_blocks = layout.format.starts_with("vtune") && layout.assembly.is_none();
        if hides_blocks && self.collector.reference.rows.last().is_some_and(is_subtotal) {
            self.has_blocks |= position != ReferencePosition::default();
            if self.has_blocks {
                self.collector.pop();
            }
            self.collector
                .remark(if self.has_blocks { Remark::Subtotal } else { Remark::MaybeSubtotal }, self.previous);
        }
        self.collector.push(row);
        self.previous = number;
        let mut weights = layout.weights.iter().zip(&self.slots);
        weights.try_for_each(|(weight, slot)| self.collector.weight(*slot, cell(weight.column), number))
    }
}
