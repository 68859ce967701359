//! Rows of cells as aligned text, Markdown or CSV. Cells are given plain and escaped here.

use unicode_width::UnicodeWidthStr;

use super::escape;

/// One very long name does not push every other row's cells out of sight.
const MAX_PADDING: usize = 60;

pub struct Grid {
    /// The header first.
    rows: Vec<Vec<String>>,
}

impl Grid {
    pub fn new<S: ToString>(header: impl IntoIterator<Item = S>) -> Self {
        let mut grid = Self { rows: Vec::new() };
        grid.row(header);
        grid
    }

    pub fn row<S: ToString>(&mut self, cells: impl IntoIterator<Item = S>) {
        self.rows.push(cells.into_iter().map(|cell| cell.to_string()).collect());
    }

    /// The header and the other rows.
    pub fn parts(&self) -> (&[String], &[Vec<String>]) {
        (&self.rows[0], &self.rows[1..])
    }

    /// Whether a column holds only figures, which are set to the right.
    pub fn is_numeric(&self, column: usize) -> bool {
        let is_figure =
            |cell: &String| matches!(&**cell, "" | "-") || cell.trim_end_matches('%').parse::<f64>().is_ok();
        self.rows[1..].iter().filter_map(|row| row.get(column)).all(is_figure)
    }

    pub fn text(&self) -> String {
        let columns = (0..self.rows[0].len()).map(|column| {
            let widths = self.rows.iter().filter_map(|row| Some(escape::terminal(row.get(column)?).width()));
            (widths.filter(|&width| width <= MAX_PADDING).max().unwrap_or(0), self.is_numeric(column))
        });
        let columns: Vec<(usize, bool)> = columns.collect();
        let line = |row: &Vec<String>| {
            let cells = row.iter().zip(&columns).map(|(cell, &(width, is_numeric))| {
                let cell = escape::terminal(cell);
                let padding = " ".repeat(width.saturating_sub(cell.width()));
                if is_numeric { padding + &cell } else { cell.into_owned() + &padding }
            });
            cells.collect::<Vec<_>>().join("  ").trim_end().to_owned() + "\n"
        };
        self.rows.iter().map(line).collect()
    }

    pub fn markdown(&self) -> String {
        let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
        let escaped = |row: &Vec<String>| line(row.iter().map(|cell| escape::markdown(cell)).collect());
        let rule = (0..self.rows[0].len()).map(|column| if self.is_numeric(column) { "--:" } else { "---" }.to_owned());
        escaped(&self.rows[0]) + &line(rule.collect()) + &self.rows[1..].iter().map(escaped).collect::<String>()
    }

    pub fn csv(&self) -> String {
        self.rows.iter().map(|row| csv_record(row.iter().map(String::as_str)) + "\n").collect()
    }
}

/// One record without its line end. Numbers stay numbers, negative ones too.
pub fn csv_record<'a>(cells: impl IntoIterator<Item = &'a str>) -> String {
    let mut writer = csv::WriterBuilder::new().buffer_capacity(256).from_writer(Vec::new());
    let safe = |cell: &'a str| {
        if cell.parse::<f64>().is_ok_and(f64::is_finite) { cell.into() } else { escape::csv_cell(cell) }
    };
    // Writing text to memory cannot fail.
    let _ = writer.write_record(cells.into_iter().map(|cell| safe(cell).into_owned()));
    let mut record = writer.into_inner().ok().and_then(|bytes| String::from_utf8(bytes).ok()).unwrap_or_default();
    record.pop();
    record
}
