//! The line table's row for each instruction.

use super::canvas::{Canvas, Layer};
use crate::module::Reader;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Position {
    pub file: u64,
    pub line: u32,
    pub column: u32,
}

pub struct Rows {
    positions: Vec<Position>,
    layer: Layer,
    pub off_instruction: bool,
}

impl Rows {
    pub fn at(&self, instruction: usize) -> Option<Position> {
        self.layer.get(instruction).map(|index| self.positions[index])
    }
}

type Program<'a> = gimli::LineRows<Reader<'a>, gimli::IncompleteLineProgram<Reader<'a>>>;

/// A row covers the code up to the next row of its sequence and no further, so code without one stays without.
pub fn paint(program: &mut Program<'_>, canvas: &Canvas<'_>) -> gimli::Result<Rows> {
    let mut rows = Rows { positions: Vec::new(), layer: Layer::new(canvas), off_instruction: false };
    let mut open: Option<(u64, Position)> = None;
    while let Some((_, row)) = program.next_row()? {
        if let Some((begin, position)) = open {
            let span = canvas.span(begin, row.address());
            if !span.is_empty() {
                rows.layer.paint(span, rows.positions.len() as u32);
                rows.positions.push(position);
            }
        }
        let narrow = |number: std::num::NonZeroU64| u32::try_from(number.get()).unwrap_or(0);
        let column = match row.column() {
            gimli::ColumnType::LeftEdge => 0,
            gimli::ColumnType::Column(column) => narrow(column),
        };
        let position = Position { file: row.file_index(), line: row.line().map_or(0, narrow), column };
        open = (!row.end_sequence()).then_some((row.address(), position));
        rows.off_instruction |= open.is_some() && canvas.splits_an_instruction(row.address());
    }
    Ok(rows)
}
