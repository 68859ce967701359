//! A comparison: its summary, its differences in groups, and every address.

use axum::extract::{RawQuery, State};
use dpc_analysis::alignment::{describe, signed_hex};
use dpc_analysis::comparison::{Category, Comparison, ComparisonEntry, Side};
use dpc_analysis::{amount, percent, shortened};
use dpc_core::table::names::display_name;
use maud::{Markup, html};

use super::frame::Page;
use super::link::{self, Fields};
use super::widgets::{self, choice, name, table, words};
use crate::api::caller::Caller;
use crate::api::extract::Path;
use crate::api::problem::ApiResult;
use crate::api::routes::comparisons::EntryFilter;
use crate::api::state::App;
use crate::ids::ComparisonId;
use crate::service::comparisons::StoredComparison;

const GROUPS_SHOWN: usize = 10;
const KERNELS_SHOWN: usize = 100;

pub async fn show(
    State(app): State<App>,
    caller: Caller,
    Path(id): Path<ComparisonId>,
    RawQuery(query): RawQuery,
) -> ApiResult<Page> {
    let (stored, fields) = (app.services.comparisons.get(&caller.access, &id).await?, Fields::of(query.as_deref())?);
    let filter: EntryFilter = fields.parse()?;
    let found = app
        .services
        .comparisons
        .entries(&caller.access, &stored, filter.kernel.as_deref(), filter.category, &fields.parse()?)
        .await?;
    let job = app.services.jobs.get(&caller.access, &stored.job).await?;
    let body = html! {
        (summary(&stored.report))
        (kernels(&stored))
        (groups(&stored))
        (widgets::diagnostics(&stored.report.diagnostics))
        h2 #entries { "Addresses" }
        (filters(&stored.report, &fields))
        @if found.items.is_empty() { p.notice { "No address fits these filters." } } @else { (entries(&stored, &found.items)) }
        (widgets::pager(&fields, found.next.as_deref(), "entries"))
        p.quiet { "Every address as " a href={ "/v1/comparisons/" (id) "?format=csv" } { "CSV" } "." }
    };
    Ok(Page::new("Comparison", body).under_job(&job))
}

fn summary(report: &Comparison) -> Markup {
    let (summary, by_frame) = (&report.summary, &report.summary.agreement_by_frame);
    html! {
        (widgets::figures(&[
            ("Agreement", percent(summary.agreement)),
            ("Weighted agreement", percent(summary.weighted_agreement)),
            ("Matched", summary.matched.to_string()),
            ("Reference addresses with a line", summary.reference_with_line.to_string()),
        ]))
        p.quiet {
            "Frame compared: " (report.frame.as_str()) ". Agreement by frame: innermost " (percent(by_frame.innermost))
            ", user " (percent(by_frame.user)) ", any " (percent(by_frame.any)) ". Addresses were read as "
            (describe(report.address_space)) @if let Some(weight) = &report.weight { ", and weighed by " (name(weight)) } "."
        }
    }
}

fn listing(of: &StoredComparison, kernel: &str, image: u32) -> String {
    link::listing(&of.job, kernel, image, Some(&of.id))
}

fn kernels(of: &StoredComparison) -> Markup {
    let mut worst: Vec<_> = of.report.kernels.iter().collect();
    worst.sort_by_key(|kernel| std::cmp::Reverse(kernel.summary.reference_with_line - kernel.summary.matched));
    let counts = Category::ALL.map(|category| format!("#{}", words(category.as_str())));
    let columns: Vec<&str> =
        ["Kernel", "Device", "#Agreement"].into_iter().chain(counts.iter().map(String::as_str)).collect();
    let rows = html! { @for kernel in worst.iter().take(KERNELS_SHOWN) { tr {
        th scope="row" { a href=(listing(of, &kernel.kernel, kernel.image)) { (name(&kernel.display_name)) } }
        td { (kernel.device) }
        td.number { (percent(kernel.summary.agreement)) }
        @for (category, count) in Category::ALL.into_iter().zip(kernel.summary.counts()) { td.number {
            @if count == 0 { "0" } @else {
                a href={ "?category=" (category.as_str()) "&kernel=" (link::encoded(&kernel.kernel)) "#entries" } { (count) }
            }
        } }
    } } };
    html! {
        h2 { "Kernels" @if worst.len() > KERNELS_SHOWN { " (the worst " (KERNELS_SHOWN) " of " (worst.len()) ")" } }
        (table("Kernels", &columns, rows))
    }
}

fn side(side: Option<&Side>) -> Markup {
    html! { td { @match side {
        None => span.quiet { "absent" },
        Some(Side { line: None, .. }) => span.quiet { "no line" },
        Some(Side { file: None, line: Some(line) }) => { "line " (line) },
        Some(Side { file: Some(file), line: Some(line) }) => (widgets::place(file, *line)),
    } } }
}

fn address(of: &StoredComparison, kernel: &str, image: u32, offset: i64) -> Markup {
    html! { th scope="row" {
        a.offset href=(link::instruction(&listing(of, kernel, image), offset)) { (signed_hex(offset)) }
        @if of.report.kernels.len() > 1 { " in " (name(&display_name(kernel))) }
    } }
}

fn groups(of: &StoredComparison) -> Markup {
    let columns = ["First at", "Category", "Backend", "Reference", "#Addresses", "#Weight"];
    html! {
        @if !of.report.explanations.is_empty() { h2 { "Differences" } }
        @for total in &of.report.explanations {
            @let title = words(total.explanation.sentence());
            h3 {
                (title) " " span.quiet {
                    "· " (total.addresses) @if total.addresses == 1 { " address" } @else { " addresses" }
                    @if total.groups > GROUPS_SHOWN as u64 { ", the largest " (GROUPS_SHOWN) " of " (total.groups) " groups" }
                }
            }
            (table(&title, &columns, html! {
                @for group in of.report.groups.iter().filter(|group| group.explanation == total.explanation).take(GROUPS_SHOWN) { tr {
                    (address(of, &group.kernel, group.image, group.offset))
                    td { (words(group.category.as_str())) }
                    (side(group.backend.as_ref()))
                    (side(group.reference.as_ref()))
                    td.number { (group.addresses) }
                    td.number { (group.weight.map_or("-".into(), amount)) }
                } }
            }))
        }
    }
}

fn filters(report: &Comparison, fields: &Fields) -> Markup {
    let counted =
        |(category, count): (Category, u64)| (category.as_str(), format!("{} ({count})", words(category.as_str())));
    let categories = Category::ALL.into_iter().zip(report.summary.counts()).map(counted);
    let kernels: std::collections::BTreeMap<_, _> =
        report.kernels.iter().map(|kernel| (kernel.kernel.as_str(), shortened(&kernel.display_name))).collect();
    let all = || std::iter::once(("", "All".to_owned()));
    html! { form.card action="#entries" {
        (choice("Category", "category", fields.get("category"), all().chain(categories)))
        (choice("Kernel", "kernel", fields.get("kernel"), all().chain(kernels)))
        button { "Filter" }
    } }
}

fn entries(of: &StoredComparison, entries: &[ComparisonEntry]) -> Markup {
    let rows = html! { @for entry in entries {
        tr.flagged[matches!(entry.category, Category::FileMismatch | Category::LineMismatch)] {
            (address(of, &entry.kernel, entry.image, entry.offset))
            td { (words(entry.category.as_str())) }
            (side(entry.backend.as_ref()))
            (side(entry.reference.as_ref()))
            td.number { (entry.weight.map_or("-".into(), amount)) }
            td.prose { (entry.explanation.map_or("", |why| why.sentence())) }
        }
    } };
    table("Addresses", &["Offset", "Category", "Backend", "Reference", "#Weight", "Explanation"], rows)
}
