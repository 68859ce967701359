//! A build against its baseline, and what can be done to it.

use axum::extract::{RawQuery, Request, State};
use axum::response::Redirect;
use dpc_analysis::build::{Changes, Gate, GateStatus, Verdict};
use dpc_analysis::quality::QualityFigures;
use dpc_analysis::{amount, percent};
use dpc_core::{ErrorKind, Resolution, Result};
use maud::{Markup, html};

use super::frame::Page;
use super::link::{self, Fields};
use super::widgets::{self, name, table, text_field};
use super::{chart, scorecard};
use crate::access::Rights;
use crate::api::caller::Caller;
use crate::api::extract::Path;
use crate::api::params::AlignParams;
use crate::api::problem::ApiResult;
use crate::api::routes::builds::BuildMarks;
use crate::api::state::App;
use crate::api::{body, upload};
use crate::ids::{BuildId, JobId};
use crate::service::build_view::Build;
use crate::service::comparisons::StoredComparison;
use crate::service::page::Paging;

const CHANGES_SHOWN: usize = 100;
const MAX_FORM: u64 = 1024;

pub async fn show(
    State(app): State<App>,
    caller: Caller,
    Path(id): Path<BuildId>,
    RawQuery(query): RawQuery,
) -> ApiResult<Page> {
    let fields = Fields::of(query.as_deref())?;
    let build = app.services.builds.get(&caller.access, &id).await?;
    let job = app.services.jobs.get(&caller.access, &id.job()).await?;
    let comparisons = app.services.comparisons.of_job(&job).await?;
    let kernel_list = match app.services.jobs.locations(&job).await {
        Ok(stored) => app.services.context.cpu.for_request(|| kernels(&job.id, &stored, &comparisons, &fields)).await?,
        Err(error) if error.kind == ErrorKind::Conflict => {
            html! { p.quiet { "None can be shown: " (error.message) "." } }
        }
        Err(error) => return Err(error.into()),
    };
    let body = html! {
        (subject(&build))
        (widgets::progress(build.status, build.error.as_ref(), build.waiting_for.as_deref()))
        @if let (Some(metrics), Some(changes)) = (&build.metrics, &build.changes) {
            (widgets::figures(&chart::FIGURES.map(|figure| (figure.name, figure.text(metrics)))))
            (gates(&build.gates))
            (changed(changes))
            h2 #kernels { "Kernels" }
            (kernel_list)
            (compared(&comparisons))
            (widgets::diagnostics(&build.diagnostics))
            (actions(&caller, &id, &build))
        }
        p.quiet {
            "This build as " a href={ "/v1/builds/" (id) } { "JSON" }
            @if build.verdict.is_some() { " or " a href={ "/v1/builds/" (id) "?format=markdown" } { "Markdown" } } "."
        }
    };
    let page = Page::new(format!("Build {}", widgets::build_name(&build.commit, &id)), body);
    Ok(page
        .under("/".into(), "Projects")
        .under(link::project(&build.project), &build.project)
        .reloading(!build.status.has_ended()))
}

fn subject(build: &Build) -> Markup {
    html! { p {
        @if let Some(verdict) = build.verdict { (widgets::verdict(verdict, build.accepted)) " " }
        @if build.pinned { (widgets::badge("pinned")) " " }
        "On " strong { (name(&build.branch)) }
        @if let Some(id) = &build.baseline {
            ", against " a href=(link::build(id)) { (name(&widgets::build_name(build.baseline_commit.as_deref().unwrap_or(""), id))) }
        } @else if build.verdict.is_some() { ", with no baseline" }
        ". " span.quiet { (widgets::time(build.created_at)) ", backend " (build.backend) "." }
        (widgets::labels(&build.labels))
    } }
}

fn figure(gate: &Gate, value: Option<f64>) -> String {
    if gate.is_share { percent(value) } else { value.map_or("-".into(), amount) }
}

fn gates(gates: &[Gate]) -> Markup {
    let rows = html! { @for gate in gates { tr.flagged[gate.status == GateStatus::Fail] {
        th scope="row" { (widgets::words(&gate.name)) }
        td { (widgets::badge(gate.status.as_str())) }
        td.number { (figure(gate, gate.old)) }
        td.number { (figure(gate, gate.new)) }
        td.number { @if gate.change > Some(0.0) { "+" } (figure(gate, gate.change)) }
        td.prose { (gate.reason) }
    } } };
    html! {
        h2 { "Gates" }
        div.gates { (table("Gates", &["Gate", "Status", "#Old", "#New", "#Change", "Reason"], rows)) }
        @for gate in gates.iter().filter(|gate| gate.status == GateStatus::Fail && !gate.blame.is_empty()) { (blame(gate)) }
    }
}

fn blame(gate: &Gate) -> Markup {
    let title = format!("To blame for {}", gate.name.replace('_', " "));
    let rows = html! { @for blame in &gate.blame { tr {
        th scope="row" { (name(&blame.display_name)) }
        td { (blame.device) }
        td.number { (figure(gate, blame.old)) }
        td.number { (figure(gate, blame.new)) }
        td { @for line in &blame.lines { code.label { (name(line)) } " " } }
    } } };
    html! {
        h3 { (title) @if gate.blamed > gate.blame.len() as u64 { " (the worst " (gate.blame.len()) " of " (gate.blamed) ")" } }
        (table(&title, &["Kernel", "Device", "#Old", "#New", "Lines"], rows))
    }
}

fn changed(changes: &Changes) -> Markup {
    let count = changes.iter().count();
    let rows = html! { @for (kind, change) in changes.iter().take(CHANGES_SHOWN) { tr {
        th scope="row" { (name(&change.display_name)) }
        td { (widgets::badge(kind)) }
        td { (change.device) }
        @for text in [&change.position, &change.was] { td { code { (name(text.as_deref().unwrap_or(""))) } } }
    } } };
    html! { @if count > 0 {
        h2 { "Changes" @if count > CHANGES_SHOWN { " (the first " (CHANGES_SHOWN) " of " (count) ")" } }
        (table("Changes", &["Kernel", "Change", "Device", "Written at", "Was"], rows))
    } }
}

fn kernels(job: &JobId, stored: &Resolution, comparisons: &[StoredComparison], fields: &Fields) -> Result<Markup> {
    let paging: Paging = fields.parse()?;
    let (start, limit) = (paging.position(0usize, |cursor| cursor.parse().ok())?, paging.limit()?);
    let next = start.checked_add(limit).filter(|&next| next < stored.tables.len()).map(|next| next.to_string());
    let rows = html! { @for table in stored.tables.iter().skip(start).take(limit) {
        @let (kernel, figures) = (&table.kernel, QualityFigures::of([&**table]));
        @let covering = comparisons.iter().find(|of| of.report.kernels.iter().any(|k| k.kernel == kernel.name && k.image == kernel.image));
        tr {
            th scope="row" {
                a href=(link::listing(job, &kernel.name, kernel.image, covering.map(|of| &of.id))) { (name(&table.display_name())) }
            }
            td { (kernel.device) }
            td { @if let Some(home) = table.definition { (widgets::place(&table.file(home.file).path, home.line)) } }
            td.number { (figures.instructions) }
            td.number { (percent(figures.line_coverage)) }
            td.number { (percent(figures.user_attribution)) }
            td.number { (figures.user_lines) }
        }
    } };
    let columns =
        ["Kernel", "Device", "Written at", "#Instructions", "#Line coverage", "#User attribution", "#User lines"];
    Ok(html! { (table("Kernels", &columns, rows)) (widgets::pager(fields, next.as_deref(), "kernels")) })
}

fn compared(comparisons: &[StoredComparison]) -> Markup {
    let rows = html! { @for of in comparisons {
        @let summary = &of.report.summary;
        tr {
            th scope="row" { a href={ "/comparisons/" (of.id) } {
                @if let [only] = &of.report.kernels[..] { (name(&only.display_name)) } @else { (of.report.kernels.len()) " kernels" }
            } }
            td.number { (percent(summary.agreement)) }
            td.number { (percent(summary.weighted_agreement)) }
            td.number { (summary.matched) " of " (summary.reference_with_line) }
            td { (widgets::time(of.created_at)) }
        }
    } };
    html! {
        h2 { "Comparisons" }
        @if comparisons.is_empty() {
            p.quiet { "No reference was given for this build. One of an earlier build counts while a kernel's code stays the same." }
        } @else {
            (table("Comparisons", &["Comparison of", "#Agreement", "#Weighted", "#Matched", "Made"], rows))
        }
    }
}

fn actions(caller: &Caller, id: &BuildId, build: &Build) -> Markup {
    html! {
        @if caller.access.has(Rights::Write) {
            h2 { "Add a reference" }
            form.card method="post" action={ (link::build(id)) "/references" } enctype="multipart/form-data" {
                label.file { "A VTune export, unitrace samples or a plain reference" input type="file" name="reference" required; }
                (text_field("Kernel", "kernel", None, "optional"))
                button { "Compare" }
            }
            h2 { "Score the backends" }
            (scorecard::of_stored(&build.project, &build.modules))
        }
        @if caller.access.has(Rights::Admin) {
            h2 { "Keep this build" }
            form.marks method="post" action=(link::build(id)) {
                @if build.verdict == Some(Verdict::Fail) { p {
                    button name="accepted" value=(!build.accepted) { @if build.accepted { "Undo accepting" } @else { "Accept" } }
                    " An accepted build can become the baseline although it failed."
                } }
                p {
                    button name="pinned" value=(!build.pinned) { @if build.pinned { "Unpin" } @else { "Pin" } }
                    " A pinned build keeps its modules and listings past retention."
                }
            }
        }
    }
}

pub async fn mark(
    State(app): State<App>,
    caller: Caller,
    Path(id): Path<BuildId>,
    request: Request,
) -> ApiResult<Redirect> {
    let form = body::in_memory(&app, request, MAX_FORM).await?;
    let marks: BuildMarks = Fields::of(Some(&String::from_utf8_lossy(&form)))?.parse()?;
    app.services.builds.mark(&caller.access, &id, marks.accepted, marks.pinned).await?;
    Ok(Redirect::to(&link::build(&id)))
}

pub async fn add_reference(
    State(app): State<App>,
    caller: Caller,
    Path(id): Path<BuildId>,
    request: Request,
) -> ApiResult<Redirect> {
    let permit = app.services.builds.write_permit(&caller.access, &id).await?;
    let files = upload::receive(&app, request).await?;
    let options = Fields::of(Some(&files.query))?.parse::<AlignParams>()?.options()?;
    app.services.builds.add_reference(&permit, &id, files.single()?, options).await?;
    Ok(Redirect::to(&link::build(&id)))
}
