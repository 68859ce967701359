//! Shows a comparison: its summary, its differences in groups, and every address.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use axum::extract::{RawQuery, State};
use axum::response::{IntoResponse, Redirect, Response};
use dpc_analysis::alignment::{describe, signed_hex};
use dpc_analysis::comparison::{Category, Comparison, ComparisonEntry, ExplanationTotal, KernelComparison, Side};
use dpc_analysis::html::table::TableColumn::{Number, Text};
use dpc_analysis::html::table::table;
use dpc_analysis::{amount, percent, shortened};
use maud::{Markup, html};

use super::form_fields::FormFields;
use super::layout::HtmlPage;
use super::link;
use super::widgets::{self, KeyFigure, SelectOption, name, select_field, sentence_case};
use crate::api::caller::Caller;
use crate::api::extract::Path;
use crate::api::problem::ApiResult;
use crate::api::routes::comparisons::EntryFilter;
use crate::api::state::App;
use crate::ids::ComparisonId;
use crate::service::comparisons::StoredComparison;
use crate::service::page::Paging;

const GROUPS_SHOWN: usize = 10;
const KERNELS_SHOWN: usize = 100;

pub async fn show(
    State(app): State<App>,
    caller: Caller,
    Path(id): Path<ComparisonId>,
    RawQuery(query): RawQuery,
) -> ApiResult<Response> {
    let comparisons = &app.services.comparisons;
    let comparison = comparisons.get(&caller.access, &id).await?;
    if comparison.is_only_profile() {
        return Ok(Redirect::to(&link::profile(&comparison.job, comparison.reference.as_ref())).into_response());
    }
    let fields = FormFields::from_query(query.as_deref())?;
    let EntryFilter { kernel, category } = fields.parse()?;
    let paging: Paging = fields.parse()?;
    let entries = comparisons.entries(&caller.access, &comparison, kernel.as_deref(), category, &paging).await?;
    let job = app.services.jobs.get(&caller.access, &comparison.job).await?;
    let body = html! {
        (widgets::coverage(&comparison.report.left_out))
        (summary(&comparison.report))
        (kernel_section(&comparison))
        (difference_section(&comparison))
        (widgets::diagnostics(&comparison.report.diagnostics))
        h2 #entries { "Addresses" }
        (filter_form(&comparison.report, &fields))
        @if entries.items.is_empty() {
            p.notice { "No address fits these filters." }
        } @else {
            (entry_table(&comparison, &entries.items))
        }
        (widgets::pager(&fields, entries.next.as_deref(), "entries"))
        p.quiet { "Every address as " a href={ "/v1/comparisons/" (id) "?format=csv" } { "CSV" } "." }
    };
    Ok(HtmlPage::new("Comparison", body).with_job_breadcrumbs(&job).into_response())
}

fn summary(report: &Comparison) -> Markup {
    let summary = &report.summary;
    let by_frame = &summary.agreement_by_frame;
    let figures = [
        KeyFigure { label: "Agreement", value: percent(summary.agreement) },
        KeyFigure { label: "Weighted agreement", value: percent(summary.weighted_agreement) },
        KeyFigure { label: "Matched", value: summary.matched.to_string() },
        KeyFigure { label: "Reference addresses with a line", value: summary.reference_with_line.to_string() },
    ];
    html! {
        (widgets::key_figures(&figures))
        p.quiet {
            "Frame compared: " (report.frame.as_str())
            ". Agreement by frame: innermost " (percent(by_frame.innermost))
            ", user " (percent(by_frame.user))
            ", any " (percent(by_frame.any))
            ". Addresses were read as " (describe(report.address_space))
            @if let Some(weight) = &report.weight { ", and weighed by " (name(weight)) }
            "."
        }
    }
}

fn listing_url(comparison: &StoredComparison, kernel: &str, image: u32) -> String {
    link::listing(&comparison.job, kernel, image, Some(&comparison.id))
}

/// Lists the kernels, those with the most unmatched addresses first.
fn kernel_section(comparison: &StoredComparison) -> Markup {
    let mut kernels: Vec<_> = comparison.report.kernels.iter().collect();
    kernels.sort_by_key(|kernel| Reverse(kernel.summary.reference_with_line - kernel.summary.matched));
    let category_titles = Category::ALL.map(|category| sentence_case(category.as_str()));
    let mut columns = vec![Text("Kernel"), Text("Device"), Number("Agreement")];
    columns.extend(category_titles.iter().map(|title| Number(title)));
    let rows = html! { @for kernel in kernels.iter().take(KERNELS_SHOWN) { (kernel_row(comparison, kernel)) } };
    html! {
        h2 {
            "Kernels"
            @if kernels.len() > KERNELS_SHOWN { " (the worst " (KERNELS_SHOWN) " of " (kernels.len()) ")" }
        }
        (table("Kernels", &columns, rows))
    }
}

fn kernel_row(comparison: &StoredComparison, kernel: &KernelComparison) -> Markup {
    let entries_url = |category: Category| {
        format!("?category={}&kernel={}#entries", category.as_str(), link::encoded(&kernel.kernel))
    };
    html! {
        tr {
            th scope="row" {
                a href=(listing_url(comparison, &kernel.kernel, kernel.image)) { (name(&kernel.label())) }
            }
            td { (kernel.device) }
            td.number { (percent(kernel.summary.agreement)) }
            @for (category, count) in Category::ALL.into_iter().zip(kernel.summary.counts()) {
                td.number {
                    @if count == 0 { "0" } @else { a href=(entries_url(category)) { (count) } }
                }
            }
        }
    }
}

/// Shows the source position that the backend or the reference gives for an address.
fn position_cell(side: Option<&Side>) -> Markup {
    html! {
        td {
            @match side {
                None => span.quiet { "absent" },
                Some(Side { line: None, .. }) => span.quiet { "no line" },
                Some(Side { file: None, line: Some(line) }) => { "line " (line) },
                Some(Side { file: Some(file), line: Some(line) }) => (widgets::file_line(file, *line)),
            }
        }
    }
}

fn address_cell(comparison: &StoredComparison, kernel: &str, image: u32, offset: i64) -> Markup {
    let url = link::instruction(&listing_url(comparison, kernel, image), offset);
    html! {
        th scope="row" {
            a.offset href=(url) { (signed_hex(offset)) }
            @if comparison.report.kernels.len() > 1 { " in " (widgets::kernel(kernel)) }
        }
    }
}

fn difference_section(comparison: &StoredComparison) -> Markup {
    let explanations = &comparison.report.explanations;
    html! {
        @if !explanations.is_empty() { h2 { "Differences" } }
        @for total in explanations { (explained_differences(comparison, total)) }
    }
}

/// Shows the largest groups of differences that share one explanation.
fn explained_differences(comparison: &StoredComparison, total: &ExplanationTotal) -> Markup {
    let title = sentence_case(total.explanation.sentence());
    let groups = comparison.report.groups.iter().filter(|group| group.explanation == total.explanation);
    let columns =
        [Text("First at"), Text("Category"), Text("Backend"), Text("Reference"), Number("Addresses"), Number("Weight")];
    let rows = html! {
        @for group in groups.take(GROUPS_SHOWN) {
            tr {
                (address_cell(comparison, &group.kernel, group.image, group.offset))
                td { (sentence_case(group.category.as_str())) }
                (position_cell(group.backend.as_ref()))
                (position_cell(group.reference.as_ref()))
                td.number { (group.addresses) }
                td.number { (group.weight.map_or("-".into(), amount)) }
            }
        }
    };
    html! {
        h3 {
            (title) " "
            span.quiet {
                "· " (total.addresses) @if total.addresses == 1 { " address" } @else { " addresses" }
                @if total.groups > GROUPS_SHOWN as u64 {
                    ", the largest " (GROUPS_SHOWN) " of " (total.groups) " groups"
                }
            }
        }
        (table(&title, &columns, rows))
    }
}

fn filter_form(report: &Comparison, fields: &FormFields) -> Markup {
    html! {
        form.card action="#entries" {
            (select_field("Category", "category", fields.get("category"), category_options(report)))
            (select_field("Kernel", "kernel", fields.get("kernel"), kernel_options(report)))
            button { "Filter" }
        }
    }
}

fn category_options(report: &Comparison) -> Vec<SelectOption<'_>> {
    let mut options = vec![SelectOption::new("", "All")];
    for (category, count) in Category::ALL.into_iter().zip(report.summary.counts()) {
        let text = format!("{} ({count})", sentence_case(category.as_str()));
        options.push(SelectOption::new(category.as_str(), text));
    }
    options
}

/// Offers each kernel name once, although several images may have it.
fn kernel_options(report: &Comparison) -> Vec<SelectOption<'_>> {
    let by_name: BTreeMap<_, _> = report.kernels.iter().map(|kernel| (kernel.kernel.as_str(), kernel)).collect();
    let mut options = vec![SelectOption::new("", "All")];
    for (name, kernel) in by_name {
        options.push(SelectOption::new(name, shortened(&kernel.label())));
    }
    options
}

fn entry_table(comparison: &StoredComparison, entries: &[ComparisonEntry]) -> Markup {
    let columns =
        [Text("Offset"), Text("Category"), Text("Backend"), Text("Reference"), Number("Weight"), Text("Explanation")];
    let rows = html! {
        @for entry in entries {
            tr.flagged[matches!(entry.category, Category::FileMismatch | Category::LineMismatch)] {
                (address_cell(comparison, &entry.kernel, entry.image, entry.offset))
                td { (sentence_case(entry.category.as_str())) }
                (position_cell(entry.backend.as_ref()))
                (position_cell(entry.reference.as_ref()))
                td.number { (entry.weight.map_or("-".into(), amount)) }
                td.prose { (entry.explanation.map_or("", |explanation| explanation.sentence())) }
            }
        }
    };
    table("Addresses", &columns, rows)
}
