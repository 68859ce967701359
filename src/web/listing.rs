//! A kernel's hot lines and its annotated listing, a window at a time.

use axum::extract::{RawQuery, State};
use dpc_analysis::alignment::AlignOptions;
use dpc_analysis::hot::HotLines;
use dpc_analysis::listing::{Block, Listing, ListingHeading, ListingLine};
use dpc_analysis::{amount, percent, weighted_share};
use dpc_core::source::Via;
use dpc_core::table::KernelSelector;
use dpc_core::{Code, Error};
use maud::{Markup, html};
use serde::Deserialize;

use super::frame::Page;
use super::link::{self, Fields};
use super::widgets::{self, name, place, table};
use crate::api::caller::Caller;
use crate::api::extract::Path;
use crate::api::problem::ApiResult;
use crate::api::state::App;
use crate::ids::{ComparisonId, JobId};
use crate::service::job_view::Job;

/// Instructions on one page.
const WINDOW: usize = 2000;
const HOT_LINES_SHOWN: usize = 10;

#[derive(Deserialize)]
struct Wanted {
    kernel: String,
    image: Option<u32>,
    comparison: Option<ComparisonId>,
    /// An offset to show and mark.
    at: Option<u64>,
}

pub async fn show(
    State(app): State<App>,
    caller: Caller,
    Path(id): Path<JobId>,
    RawQuery(query): RawQuery,
) -> ApiResult<Page> {
    let wanted: Wanted = Fields::of(query.as_deref())?.parse()?;
    let job = app.services.jobs.get(&caller.access, &id).await?;
    let selector = KernelSelector { kernels: vec![wanted.kernel], device: None, image: wanted.image };
    let found = app.services.reports.job_listing(&caller.access, &id, &selector, wanted.comparison.as_ref()).await?;
    let listing = found.listings.first().ok_or_else(|| Error::not_found("the job has no such kernel"))?;
    let here = link::listing(&id, &listing.kernel, listing.image, wanted.comparison.as_ref());
    let mut hot = None;
    if let Some(comparison) = wanted.comparison.as_ref().filter(|_| listing.weight.is_some()) {
        let of = app.services.comparisons.get(&caller.access, comparison).await?;
        let options =
            AlignOptions { kernel: vec![listing.kernel.clone()], image: Some(listing.image), ..of.align_options() };
        if let Some(reference) = &of.reference {
            hot = Some(app.services.reports.hot_lines(&job, reference, &options, of.report.weight.as_deref()).await?);
        }
    }
    // The page has its own notice for missing assembly.
    let findings: Vec<_> = listing.diagnostics.iter().filter(|found| found.code != Code::NoAssembly).cloned().collect();
    let body = html! {
        p.quiet { code.name { (listing.kernel) } " on " (listing.device) ", image " (listing.image) ", backend " (listing.backend) "." }
        @if let Some(hot) = &hot { (hot_lines(hot, listing, &here)) }
        (widgets::diagnostics(&findings))
        h2 { "Listing" }
        @if !listing.has_assembly { (without_assembly(&job, listing)) }
        (window(listing, &here, wanted.at))
    };
    let page = Page::new(&listing.display_name, body).under_job(&job);
    Ok(wanted.comparison.iter().fold(page, |page, id| page.under(format!("/comparisons/{id}"), "Comparison")))
}

fn without_assembly(job: &Job, listing: &Listing) -> Markup {
    html! { p.notice {
        "The " code { (listing.backend) } " backend stores no assembly. To see it here, send the build with "
        code { "backend=iga" } " or " code { "backend=ocloc" } "."
        @if let [module] = &job.modules[..] {
            " Where the server has one of them, the "
            a href={ "/v1/modules/" (module) "/listing?format=text&project=" (link::encoded(&job.project)) "&kernel=" (link::encoded(&listing.kernel)) } { "module's listing" }
            " has it too."
        }
    } }
}

fn bar(share: Option<f64>, full: f64) -> Markup {
    html! { @if let Some(part) = share { (percent(share)) " " meter value=(part) max=(full) aria-hidden="true" {} } }
}

fn hot_lines(hot: &HotLines, listing: &Listing, here: &str) -> Markup {
    let first_at = |file: &str, number| {
        let is_it = |source: &ListingHeading| source.file.as_deref() == Some(file) && source.line == Some(number);
        listing.blocks.iter().flat_map(|block| &block.instructions).find(|line| line.source.as_ref().is_some_and(is_it))
    };
    let full = hot.lines.first().and_then(|line| line.cost.share).unwrap_or(1.0);
    let measures: Vec<String> = [&hot.weight].into_iter().chain(&hot.reasons).map(|name| format!("#{name}")).collect();
    let columns: Vec<&str> =
        ["Line", "Function", "#Share"].into_iter().chain(measures.iter().map(String::as_str)).collect();
    let rows = html! { @for line in hot.lines.iter().take(HOT_LINES_SHOWN) { tr {
        th scope="row" {
            a href=[first_at(&line.file, line.line).map(|first| link::instruction(here, first.offset.into()))] { (place(&line.file, line.line)) }
        }
        td { (name(line.function.as_deref().unwrap_or(""))) }
        td.number { (bar(line.cost.share, full)) }
        td.number { (amount(line.cost.weight)) }
        @for reason in &hot.reasons { td.number { (amount(line.cost.by_reason.get(reason).copied().unwrap_or(0.0))) } }
    } } };
    html! {
        h2 { "Hot lines" @if hot.lines.len() > HOT_LINES_SHOWN { " (the costliest " (HOT_LINES_SHOWN) " of " (hot.lines.len()) ")" } }
        (table("Hot lines", &columns, rows))
        p.quiet { (name(&hot.weight)) ": " (amount(hot.total.weight)) " in all, " (percent(hot.unattributed.share)) " of it on no user line." }
    }
}

fn window(listing: &Listing, here: &str, at: Option<u64>) -> Markup {
    let lines: Vec<(&Block, &ListingLine)> =
        listing.blocks.iter().flat_map(|block| block.instructions.iter().map(move |line| (block, line))).collect();
    let marked = at.map(|at| lines.partition_point(|(_, line)| u64::from(line.offset) <= at).saturating_sub(1));
    let start = marked.unwrap_or(0) / WINDOW * WINDOW;
    let end = lines.len().min(start + WINDOW);
    // A window may begin in the middle of a source line's instructions.
    let carried = lines[..start].iter().rev().find_map(|(_, line)| line.source.as_ref());
    let share = |weight: Option<f64>| weighted_share(weight.filter(|&weight| weight > 0.0)?, listing.weight?);
    let full = lines.iter().filter_map(|(_, line)| share(line.weight)).fold(0.0, f64::max);
    let to = |index: usize| lines.get(index).map(|(_, line)| link::instruction(here, line.offset.into()));
    let rows = html! { @for (index, (block, line)) in lines.iter().enumerate().take(end).skip(start) {
        @if listing.has_assembly && block.offset == line.offset { (label(block, here)) }
        @if let Some(heading) = line.source.as_ref().or(carried.filter(|_| index == start)) { (source(heading)) }
        tr.instruction.flagged[line.mismatch.is_some()] id=[(marked == Some(index)).then_some("at")] {
            td.offset { (format!("{:#06x}", line.offset)) }
            td.number { (bar(share(line.weight), full)) }
            td {
                @if let Some(assembly) = &line.assembly { code.assembly { (assembly) } } @else { span.quiet { (line.size) " bytes" } }
                @if let Some(mismatch) = &line.mismatch { div.mismatch { "✕ Mismatch: " span.name { (mismatch) } } }
            }
        }
    } };
    let is_held = |at: u64| {
        marked
            .and_then(|index| lines.get(index))
            .is_some_and(|(_, line)| at < u64::from(line.offset) + u64::from(line.size))
    };
    html! {
        @if let Some(at) = at.filter(|&at| !is_held(at)) { p.notice { "No instruction holds " (format!("{at:#x}")) ". The nearest is marked." } }
        div.listing { (table("Listing", &["Offset", if listing.weight.is_some() { "#Share" } else { "" }, "Instruction"], rows)) }
        @if lines.len() > WINDOW { nav.pager aria-label="Pages" {
            @if let Some(address) = start.checked_sub(1).and_then(to) { a rel="prev" href=(address) { "Earlier" } }
            span.quiet { "Instructions " (start + 1) " to " (end) " of " (lines.len()) }
            @if let Some(address) = to(end) { a rel="next" href=(address) { "Later" } }
        } }
    }
}

/// Blocks are named as the assembly names them.
fn label(block: &Block, here: &str) -> Markup {
    html! { tr.block { td colspan="3" {
        strong { "L" (block.offset) }
        @for (word, offsets) in [(" from", &block.predecessors), (" to", &block.successors)] {
            @if !offsets.is_empty() { (word) }
            @for &offset in offsets { " " a href=(link::instruction(here, offset.into())) { "L" (offset) } }
        }
    } } }
}

fn source(heading: &ListingHeading) -> Markup {
    let says_more =
        heading.frames.len() > 1 || heading.frames.first().is_some_and(|only| Some(only.line) != heading.line);
    html! { tr.source { td colspan="3" {
        @if let (Some(file), Some(line)) = (&heading.file, heading.line) { strong { (place(file, line)) } }
        @if let Some(function) = &heading.function { " in " (name(function)) }
        @match heading.via {
            Via::Function => " (where the function is declared)",
            Via::Call => " (the call that leads here)",
            _ => {},
        }
        @if let Some(finding) = &heading.finding { " " (widgets::badge(&finding.replace('_', " "))) }
        @if says_more { div.quiet {
            @for (depth, step) in heading.frames.iter().enumerate() { @if depth > 0 { " ‹ " } (place(&step.file, step.line)) }
        } }
    } } }
}
