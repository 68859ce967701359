//! Renders tables.

use dpc_analysis::grid::Grid;
use maud::{Markup, html};

use super::widgets::name;

/// A column, with its title.
#[derive(Clone, Copy)]
pub enum TableColumn<'a> {
    Text(&'a str),
    /// Aligned to the right.
    Number(&'a str),
}

/// A table that scrolls by itself if it is too wide, also by keyboard. `label` names it for screen readers.
pub fn table(label: &str, columns: &[TableColumn<'_>], rows: Markup) -> Markup {
    html! {
        div.scroll role="region" aria-label=(label) tabindex="0" {
            table {
                thead { tr { @for &column in columns { (column_header(column)) } } }
                tbody { (rows) }
            }
        }
    }
}

fn column_header(column: TableColumn<'_>) -> Markup {
    let (TableColumn::Text(title) | TableColumn::Number(title)) = column;
    html! { th.number[matches!(column, TableColumn::Number(_))] scope="col" { (title) } }
}

/// Renders a report's grid as a table.
pub fn grid(label: &str, grid: &Grid) -> Markup {
    let (titles, rows) = grid.parts();
    let is_numeric: Vec<bool> = (0..titles.len()).map(|column| grid.is_numeric(column)).collect();
    let indented_titles: Vec<String> = titles.iter().map(|title| format!(" {title}")).collect();
    let mut columns = Vec::new();
    for (index, title) in titles.iter().enumerate() {
        if is_numeric[index] {
            columns.push(TableColumn::Number(title));
        } else {
            columns.push(TableColumn::Text(&indented_titles[index]));
        }
    }
    let rows = html! {
        @for row in rows {
            tr {
                @for (cell, &is_number) in row.iter().zip(&is_numeric) {
                    @if is_number { td.number { (cell) } } @else { td { (name(cell)) } }
                }
            }
        }
    };
    table(label, &columns, rows)
}
