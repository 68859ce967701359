//! Renders the small pieces that several pages share.

use dpc_analysis::build::Verdict;
pub use dpc_analysis::html::widgets::{badge, coverage, diagnostics, file_line, kernel, name};
use maud::{Markup, html};

use super::form_fields::FormFields;
use crate::ids::Time;
use crate::service::job_view::Failure;
use crate::store::{JobStatus, Labels};

pub fn verdict(verdict: Verdict, accepted: bool) -> Markup {
    html! { (badge(verdict.as_str())) @if accepted { " " (badge("accepted")) } }
}

/// Names a build by its commit, or by the end of its id if it has no commit.
pub fn build_name(commit: &str, id: &str) -> String {
    if commit.is_empty() {
        // An id begins with the time, so its end tells builds apart.
        return id.rsplit('-').next().unwrap_or(id).into();
    }
    let is_hash = commit.len() >= 40 && commit.bytes().all(|byte| byte.is_ascii_hexdigit());
    if is_hash { commit[..10].into() } else { commit.into() }
}

/// Formats a time as `2026-01-31 12:00`.
pub fn to_the_minute(time: Time) -> String {
    let date_and_minute: String = time.to_string().chars().take("2026-01-31T12:00".len()).collect();
    date_and_minute.replace('T', " ")
}

pub fn time(time: Time) -> Markup {
    html! { time datetime=(time) { (to_the_minute(time)) " UTC" } }
}

pub fn labels(labels: &Labels) -> Markup {
    html! { @for (key, value) in labels { " " span.label { (name(&format!("{key}={value}"))) } } }
}

/// One of the numbers that a page shows in large type.
pub struct KeyFigure {
    pub label: &'static str,
    pub value: String,
}

pub fn key_figures(figures: &[KeyFigure]) -> Markup {
    html! {
        dl.figures {
            @for figure in figures {
                div { dt { (figure.label) } dd { (figure.value) } }
            }
        }
    }
}

/// Says why a job has no result. Shows nothing for a job that succeeded.
pub fn progress(status: JobStatus, error: Option<&Failure>, waiting_for: Option<&str>) -> Markup {
    html! {
        @if !status.has_ended() {
            p.notice role="status" {
                "The job is " (status.as_str())
                @if let Some(reason) = waiting_for { ": " (reason) }
                ". This page reloads until it ends."
            }
        } @else if let Some(error) = error {
            p.notice.fail role="alert" { "The job failed: " (error.message) }
        } @else if status != JobStatus::Succeeded {
            p.notice { "The job was " (status.as_str()) "." }
        }
    }
}

/// Links to the first and the next page of the list under the heading `anchor`.
pub fn pager(fields: &FormFields, next: Option<&str>, anchor: &str) -> Markup {
    let url = |cursor| format!("?{}#{anchor}", fields.with_cursor(cursor).to_query());
    html! { nav.pager aria-label="Pages" {
        @if fields.get("cursor").is_some() { a href=(url(None)) { "First page" } }
        @if next.is_some() { a rel="next" href=(url(next)) { "Next page" } }
    } }
}

pub fn text_field(label: &str, name: &str, value: Option<&str>, example: &str) -> Markup {
    html! {
        label {
            (label)
            input name=(name) value=[value] placeholder=(example) autocapitalize="off" spellcheck="false";
        }
    }
}

pub struct SelectOption<'a> {
    /// What the form sends.
    pub value: &'a str,
    /// What the user sees.
    pub text: String,
}

impl<'a> SelectOption<'a> {
    pub fn new(value: &'a str, text: impl Into<String>) -> Self {
        Self { value, text: text.into() }
    }
}

pub fn select_field<'a>(
    label: &str,
    name: &str,
    chosen: Option<&str>,
    options: impl IntoIterator<Item = SelectOption<'a>>,
) -> Markup {
    html! {
        label {
            (label)
            select name=(name) {
                @for SelectOption { value, text } in options {
                    option value=(value) selected[chosen == Some(value)] { (text) }
                }
            }
        }
    }
}

/// Turns `line_coverage` into `Line coverage`.
pub fn sentence_case(identifier: &str) -> String {
    let mut text = identifier.replace('_', " ");
    if let Some(first_letter) = text.get_mut(..1) {
        first_letter.make_ascii_uppercase();
    }
    text
}
