//! The backends, and how each does on one module.

use axum::extract::{Request, State};
use axum::response::Redirect;
use dpc_analysis::percent;
use dpc_analysis::scorecard::Scorecard;
use dpc_core::Error;
use maud::{Markup, html};

use super::frame::Page;
use super::link::{self, Fields};
use super::upload::{WAIT, project_field};
use super::widgets::{self, choice, table};
use crate::access::Rights;
use crate::api::caller::Caller;
use crate::api::extract::Path;
use crate::api::problem::{ApiResult, bad_request};
use crate::api::state::App;
use crate::api::upload;
use crate::ids::{ContentId, JobId, Project};
use crate::service::job_spec::JobSpec;
use crate::store::JobKind;

pub async fn form(State(app): State<App>, caller: Caller) -> ApiResult<Page> {
    let rows = html! { @for backend in app.services.workers.backends().await? { tr {
        th scope="row" { (backend.name) }
        td { (widgets::badge(if backend.available { "available" } else { "missing" })) }
        td.prose { (backend.reason.or(backend.version).unwrap_or_default()) }
    } } };
    let body = html! {
        (table("Backends", &["Backend", "State", "Version, or what it needs"], rows))
        @if caller.access.has(Rights::Write) {
            h2 { "Score them on a module" }
            form.card method="post" action="/scorecards" enctype="multipart/form-data" {
                label.file { "Module" input type="file" name="module" required; }
                label.file { "Reference (optional)" input type="file" name="reference"; }
                (project_field(&caller))
                button { "Score" }
            }
        }
    };
    Ok(Page::new("Backends", body))
}

/// The form for modules that the project has already.
pub fn of_stored(project: &Project, modules: &[ContentId]) -> Markup {
    html! { form.card method="post" action="/scorecards" enctype="multipart/form-data" {
        input type="hidden" name="project" value=(project);
        (choice("Module", "stored", None, modules.iter().map(|id| (&**id, id.short().to_owned()))))
        button { "Score" }
    } }
}

pub async fn start(State(app): State<App>, mut caller: Caller, request: Request) -> ApiResult<Redirect> {
    let services = &app.services;
    let mut files = upload::receive_for(&app, &mut caller, Rights::Write, request).await?;
    let permit = caller.write()?;
    let is_one = files.modules.len() <= 1 && files.references.len() <= 1;
    let module = match (files.modules.pop(), Fields::of(Some(&files.query))?.get("stored")) {
        (Some(blob), None) if is_one => services.modules.add(&permit, blob).await?.summary.id,
        (None, Some(id)) if is_one => id.parse()?,
        _ => return Err(bad_request("send one module, and at most one reference").into()),
    };
    let mut spec = JobSpec { modules: vec![module], ..JobSpec::default() };
    for blob in files.references {
        spec.references.push(services.references.add(&permit, blob, None).await?.id);
    }
    let job = services.jobs.add(&permit, JobKind::Scorecard, &spec).await?;
    services.jobs.wait_for(&caller.access, &job.id, WAIT).await?;
    Ok(Redirect::to(&format!("/scorecards/{}", job.id)))
}

pub async fn show(State(app): State<App>, caller: Caller, Path(id): Path<JobId>) -> ApiResult<Page> {
    let job = app.services.jobs.get(&caller.access, &id).await?;
    if job.kind != JobKind::Scorecard {
        return Err(Error::not_found("that job is not a scorecard").into());
    }
    let body = html! {
        p.quiet {
            @for module in &job.modules { "Module " code { (module.short()) } " in " }
            a href=(link::project(&job.project)) { (widgets::name(&job.project)) } ", " (widgets::time(job.created_at)) "."
        }
        (widgets::progress(job.status, job.error.as_ref(), job.waiting_for.as_deref()))
        @if let Some(card) = &job.result.scorecard { (results(card)) }
    };
    Ok(Page::new("Scorecard", body).under("/scorecards".into(), "Backends").reloading(!job.status.has_ended()))
}

fn results(card: &Scorecard) -> Markup {
    let pairs = html! { @for pair in &card.pairs { tr {
        th scope="row" { (pair.backend) }
        td { (pair.baseline) }
        td { @if pair.independent { "independent" } @else { "shared" } }
        td.number { (percent(pair.agreement)) }
        td.number { (percent(pair.chain_agreement)) }
        td.number { (pair.differing) }
    } } };
    html! {
        (widgets::grid("Scorecard", &card.grid()))
        ul.remarks { @for note in card.notes() { li { (note) } } }
        @if !card.pairs.is_empty() {
            h2 { "Agreement between backends" }
            (table("Pairs", &["Backend", "Against", "Line decoders", "#Lines", "#Chains", "#Differing instructions"], pairs))
        }
        (widgets::diagnostics(&card.diagnostics))
    }
}
