//! The pieces that several pages show.

use dpc_analysis::build::Verdict;
use dpc_analysis::grid::Grid;
use dpc_analysis::shortened;
use dpc_core::Diagnostic;
use dpc_core::source::path::file_name;
use maud::{Markup, html};

use super::link::Fields;
use crate::ids::Time;
use crate::service::job_view::Failure;
use crate::store::{JobStatus, Labels};

const DIAGNOSTICS_SHOWN: usize = 50;

/// A word with a sign, so that colour is never the only cue. `state` is `pass`, `fail` or any other word.
pub fn badge(state: &str) -> Markup {
    let (class, sign) = match state {
        "pass" => ("pass", "✓ "),
        "fail" | "error" => ("fail", "✕ "),
        "warning" => ("warning", "! "),
        _ => ("", ""),
    };
    html! { span.badge.(class) { span aria-hidden="true" { (sign) } (state) } }
}

pub fn verdict(verdict: Verdict, accepted: bool) -> Markup {
    html! { (badge(verdict.as_str())) @if accepted { " " (badge("accepted")) } }
}

/// A name of any length. The whole of it is the tooltip.
pub fn name(text: &str) -> Markup {
    let shown = shortened(text);
    html! { span.name title=[(shown != text).then_some(text)] { (shown) } }
}

/// The file's name and the line. The whole path is the tooltip.
pub fn place(file: &str, line: u32) -> Markup {
    html! { code.name title=(file) { (shortened(file_name(file))) ":" (line) } }
}

/// How to speak of a build.
pub fn build_name(commit: &str, id: &str) -> String {
    if commit.is_empty() {
        // An id begins with the time, so its end tells builds apart.
        return id.rsplit('-').next().unwrap_or(id).into();
    }
    let is_hash = commit.len() >= 40 && commit.bytes().all(|byte| byte.is_ascii_hexdigit());
    if is_hash { commit[..10].into() } else { commit.into() }
}

pub fn minute(time: Time) -> String {
    time.to_string().chars().take("2026-01-31T12:00".len()).collect::<String>().replace('T', " ")
}

pub fn time(time: Time) -> Markup {
    html! { time datetime=(time) { (minute(time)) " UTC" } }
}

pub fn labels(labels: &Labels) -> Markup {
    html! { @for (key, value) in labels { " " span.label { (name(&format!("{key}={value}"))) } } }
}

pub fn figures(figures: &[(&str, String)]) -> Markup {
    html! { dl.figures { @for (label, value) in figures { div { dt { (label) } dd { (value) } } } } }
}

/// A table that scrolls by itself where it is too wide, also by keyboard. A `#` before a column's name sets it right.
pub fn table(label: &str, columns: &[&str], rows: Markup) -> Markup {
    html! {
        div.scroll role="region" aria-label=(label) tabindex="0" {
            table {
                thead { tr { @for column in columns {
                    th.number[column.starts_with('#')] scope="col" { (column.strip_prefix('#').unwrap_or(column)) }
                } } }
                tbody { (rows) }
            }
        }
    }
}

pub fn grid(label: &str, grid: &Grid) -> Markup {
    let (header, rows) = grid.parts();
    let is_numeric: Vec<bool> = (0..header.len()).map(|column| grid.is_numeric(column)).collect();
    let columns: Vec<String> = header
        .iter()
        .zip(&is_numeric)
        .map(|(text, &right)| format!("{}{text}", if right { '#' } else { ' ' }))
        .collect();
    let rows = html! { @for row in rows { tr { @for (cell, &right) in row.iter().zip(&is_numeric) {
        @if right { td.number { (cell) } } @else { td { (name(cell)) } }
    } } } };
    table(label, &columns.iter().map(String::as_str).collect::<Vec<_>>(), rows)
}

pub fn diagnostics(found: &[Diagnostic]) -> Markup {
    html! { @if !found.is_empty() {
        h2 { "Diagnostics" }
        ul.remarks {
            @for one in found.iter().take(DIAGNOSTICS_SHOWN) { li {
                (badge(one.severity.as_str())) " " code { (one.code) } " " (one.message)
                @if let Some(kernel) = &one.kernel { " " span.quiet { "(" (name(kernel)) ")" } }
            } }
            @if found.len() > DIAGNOSTICS_SHOWN { li.quiet { (found.len() - DIAGNOSTICS_SHOWN) " more are in the JSON." } }
        }
    } }
}

/// Why a job has no result, if it has none.
pub fn progress(status: JobStatus, error: Option<&Failure>, waiting_for: Option<&str>) -> Markup {
    html! {
        @if !status.has_ended() {
            p.notice role="status" {
                "The job is " (status.as_str()) @if let Some(why) = waiting_for { ": " (why) } ". This page reloads until it ends."
            }
        } @else if let Some(error) = error {
            p.notice.fail role="alert" { "The job failed: " (error.message) }
        } @else if status != JobStatus::Succeeded {
            p.notice { "The job was " (status.as_str()) "." }
        }
    }
}

/// Links to the first and the next page of the list under the heading `anchor`.
pub fn pager(fields: &Fields, next: Option<&str>, anchor: &str) -> Markup {
    let address = |cursor| format!("?{}#{anchor}", fields.at(cursor).query());
    html! { nav.pager aria-label="Pages" {
        @if fields.get("cursor").is_some() { a href=(address(None)) { "First page" } }
        @if next.is_some() { a rel="next" href=(address(next)) { "Next page" } }
    } }
}

pub fn text_field(label: &str, name: &str, value: Option<&str>, example: &str) -> Markup {
    html! { label { (label) input name=(name) value=[value] placeholder=(example) autocapitalize="off" spellcheck="false"; } }
}

/// Each option is a value and its text.
pub fn choice<'a>(
    label: &str,
    name: &str,
    chosen: Option<&str>,
    options: impl IntoIterator<Item = (&'a str, String)>,
) -> Markup {
    html! { label { (label) select name=(name) {
        @for (value, text) in options { option value=(value) selected[chosen == Some(value)] { (text) } }
    } } }
}

/// `line_coverage` as `Line coverage`.
pub fn words(code: &str) -> String {
    let mut letters = code.chars().map(|letter| if letter == '_' { ' ' } else { letter });
    letters.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(letters).collect()
}
