//! Renders a table as aligned text, Markdown or CSV.

use unicode_width::UnicodeWidthStr;

use crate::escape;

/// A wider cell does not widen its column, so that one very long name cannot push the other rows' cells out of sight.
const MAX_COLUMN_WIDTH: usize = 60;

/// A table of text. Give it plain cells: each output format escapes them in its own way.
pub struct Grid {
    header: Vec<String>,
    rows: Vec<Vec<String>>,
}

/// How one column is laid out as text.
struct GridColumn {
    width: usize,
    is_right_aligned: bool,
}

impl Grid {
    pub fn new<S: ToString>(header: impl IntoIterator<Item = S>) -> Self {
        Self { header: header.into_iter().map(|cell| cell.to_string()).collect(), rows: Vec::new() }
    }

    /// Adds a row at the bottom.
    pub fn row<S: ToString>(&mut self, cells: impl IntoIterator<Item = S>) {
        self.rows.push(cells.into_iter().map(|cell| cell.to_string()).collect());
    }

    /// The header and the other rows.
    pub fn parts(&self) -> (&[String], &[Vec<String>]) {
        (&self.header, &self.rows)
    }

    /// Whether a column holds only numbers, percentages, dashes and empty cells. Such a column is right-aligned.
    pub fn is_numeric(&self, column: usize) -> bool {
        let is_figure =
            |cell: &String| matches!(cell.as_str(), "" | "-") || cell.trim_end_matches('%').parse::<f64>().is_ok();
        self.rows.iter().filter_map(|row| row.get(column)).all(is_figure)
    }

    pub fn text(&self) -> String {
        let columns: Vec<GridColumn> = (0..self.header.len()).map(|column| self.lay_out(column)).collect();
        self.header_and_rows().map(|row| text_line(row, &columns)).collect()
    }

    pub fn markdown(&self) -> String {
        let alignments: Vec<&str> =
            (0..self.header.len()).map(|column| if self.is_numeric(column) { "--:" } else { "---" }).collect();
        let mut text = markdown_line(&self.header);
        text += &format!("| {} |\n", alignments.join(" | "));
        for row in &self.rows {
            text += &markdown_line(row);
        }
        text
    }

    pub fn csv(&self) -> String {
        self.header_and_rows().map(|row| csv_record(row.iter().map(String::as_str)) + "\n").collect()
    }

    fn header_and_rows(&self) -> impl Iterator<Item = &Vec<String>> {
        std::iter::once(&self.header).chain(&self.rows)
    }

    fn lay_out(&self, column: usize) -> GridColumn {
        let cells = self.header_and_rows().filter_map(|row| row.get(column));
        let widths = cells.map(|cell| escape::terminal(cell).width());
        GridColumn {
            width: widths.filter(|&width| width <= MAX_COLUMN_WIDTH).max().unwrap_or(0),
            is_right_aligned: self.is_numeric(column),
        }
    }
}

fn text_line(row: &[String], columns: &[GridColumn]) -> String {
    let mut cells = Vec::with_capacity(columns.len());
    for (cell, column) in row.iter().zip(columns) {
        let cell = escape::terminal(cell);
        let padding = " ".repeat(column.width.saturating_sub(cell.width()));
        cells.push(if column.is_right_aligned { padding + &cell } else { cell.into_owned() + &padding });
    }
    cells.join("  ").trim_end().to_owned() + "\n"
}

fn markdown_line(row: &[String]) -> String {
    let cells: Vec<String> = row.iter().map(|cell| escape::markdown(cell)).collect();
    format!("| {} |\n", cells.join(" | "))
}

/// Formats one CSV record, without its line end.
///
/// Text that a spreadsheet would run as a formula is escaped. Numbers are not, even negative ones.
pub fn csv_record<'a>(cells: impl IntoIterator<Item = &'a str>) -> String {
    let mut writer = csv::WriterBuilder::new().buffer_capacity(256).from_writer(Vec::new());
    let escape_cell = |cell: &'a str| {
        if cell.parse::<f64>().is_ok_and(f64::is_finite) { cell.into() } else { escape::csv_cell(cell) }
    };
    // Writing text to memory cannot fail.
    let _ = writer.write_record(cells.into_iter().map(|cell| escape_cell(cell).into_owned()));
    let mut record = writer.into_inner().ok().and_then(|bytes| String::from_utf8(bytes).ok()).unwrap_or_default();
    record.pop();
    record
}
