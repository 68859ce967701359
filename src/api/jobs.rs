//! Jobs, their locations, and the backends that run them.

use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use dpc_core::backend::BackendInfo;
use dpc_core::resolver::Query;
use dpc_core::table::KernelSelector;
use dpc_core::{Error, Result};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use super::App;
use super::extract::{Body, Caller, InProject, Params, Path, Strict, Wait, bad_request};
use super::locations::{self, Format, LocationPage, Style};
use super::modules::ListingStyle;
use super::problem::ApiResult;
use crate::service::inspection::Listings;
use crate::service::jobs::{Asking, Job, Order};
use crate::service::page::{Page, Paging};
use crate::store::{ComparisonId, ContentId, JobId, JobKind, JobStatus, Project, Rights};

#[derive(Deserialize, ToSchema)]
pub struct JobRequest {
    module: ContentId,
    /// The same as the query parameter.
    project: Option<Project>,
    /// For a scorecard: a stored reference to score the backends against.
    reference: Option<ContentId>,
    #[serde(flatten)]
    #[schema(inline, value_type = Asking)]
    asking: Strict<Asking>,
}

async fn queue(app: &App, caller: Caller, kind: JobKind, wait: &Wait, request: JobRequest) -> Result<Response> {
    let (caller, wait) = (caller.naming(request.project)?, wait.or(Duration::ZERO)?);
    if request.reference.is_some() && kind != JobKind::Scorecard {
        return Err(bad_request("a job takes no `reference`; compare it afterwards with POST /v1/comparisons"));
    }
    let (modules, references) = (vec![request.module], request.reference.into_iter().collect());
    let order = Order { modules, references, asking: request.asking.known()?, baseline: None };
    let queued = app.service.add_job(&caller.project(Rights::Write)?, kind, &order).await?;
    // The job is stored, so the client must get its id even if the database goes away during the wait.
    let job =
        if wait.is_zero() { queued } else { app.service.job(&caller.access, &queued.id, wait).await.unwrap_or(queued) };
    let status = if job.status.has_ended() { StatusCode::CREATED } else { StatusCode::ACCEPTED };
    Ok((status, [(header::LOCATION, format!("/v1/jobs/{}", job.id))], Json(job)).into_response())
}

/// Queue a job that resolves a stored module and keeps the locations
#[utoipa::path(post, path = "/v1/jobs", tag = "jobs", params(InProject, Wait), request_body = JobRequest,
    responses((status = 201, description = "It ended within the wait", body = Job), (status = 202, description = "It is stored, and will run", body = Job)))]
pub async fn add(
    State(app): State<App>,
    caller: Caller,
    Params(wait): Params<Wait>,
    Body(request): Body<JobRequest>,
) -> ApiResult<Response> {
    Ok(queue(&app, caller, JobKind::Resolve, &wait, request).await?)
}

/// Queue a job that runs every available backend on one module
#[utoipa::path(post, path = "/v1/scorecards", tag = "backends", params(InProject, Wait), request_body = JobRequest,
    responses((status = 201, description = "It ended within the wait", body = Job), (status = 202, description = "It is stored, and will run", body = Job)))]
pub async fn score(
    State(app): State<App>,
    caller: Caller,
    Params(wait): Params<Wait>,
    Body(request): Body<JobRequest>,
) -> ApiResult<Response> {
    Ok(queue(&app, caller, JobKind::Scorecard, &wait, request).await?)
}

/// Read a scorecard's job
#[utoipa::path(get, path = "/v1/scorecards/{id}", tag = "backends", params(("id" = JobId, Path), InProject, Wait), responses((status = 200, body = Job)))]
pub async fn scorecard(app: State<App>, caller: Caller, id: Path<JobId>, wait: Params<Wait>) -> ApiResult<Json<Job>> {
    let job = show(app, caller, id, wait).await?;
    if job.kind == JobKind::Scorecard { Ok(job) } else { Err(Error::not_found("that job is not a scorecard").into()) }
}

/// Say which backends this server or a living worker has
#[utoipa::path(get, path = "/v1/backends", tag = "backends", responses((status = 200, body = Page<BackendInfo>)))]
pub async fn backends(State(app): State<App>) -> ApiResult<Json<Page<BackendInfo>>> {
    Ok(Json(Page { items: app.service.available_backends().await?, next: None }))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct JobFilter {
    status: Option<JobStatus>,
}

/// List a project's jobs, newest first
#[utoipa::path(get, path = "/v1/jobs", tag = "jobs", params(InProject, JobFilter, Paging), responses((status = 200, body = Page<Job>)))]
pub async fn list(
    State(app): State<App>,
    caller: Caller,
    Params(filter): Params<JobFilter>,
    Params(paging): Params<Paging>,
) -> ApiResult<Json<Page<Job>>> {
    Ok(Json(app.service.jobs(&caller.project(Rights::Read)?, filter.status, &paging).await?))
}

/// Read a job's state
#[utoipa::path(get, path = "/v1/jobs/{id}", tag = "jobs", params(("id" = JobId, Path), InProject, Wait), responses((status = 200, body = Job)))]
pub async fn show(
    State(app): State<App>,
    caller: Caller,
    Path(id): Path<JobId>,
    Params(wait): Params<Wait>,
) -> ApiResult<Json<Job>> {
    Ok(Json(app.service.job(&caller.access, &id, wait.or(Duration::ZERO)?).await?))
}

/// Cancel a job. One that has ended stays as it is
#[utoipa::path(delete, path = "/v1/jobs/{id}", tag = "jobs", params(("id" = JobId, Path), InProject), responses((status = 200, body = Job)))]
pub async fn cancel(State(app): State<App>, caller: Caller, Path(id): Path<JobId>) -> ApiResult<Json<Job>> {
    Ok(Json(app.service.cancel_job(&caller.access, &id).await?))
}

/// Narrows the kernels.
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Narrowing {
    /// A kernel's name in any spelling.
    #[serde(default)]
    kernel: Vec<String>,
    device: Option<String>,
    image: Option<u32>,
}

impl Narrowing {
    pub fn selector(self) -> KernelSelector {
        KernelSelector { kernels: self.kernel, device: self.device, image: self.image }
    }
}

/// Read a job's locations: in pages as JSON, or all at once in another format
#[utoipa::path(get, path = "/v1/jobs/{id}/locations", tag = "jobs", params(("id" = JobId, Path), InProject, Narrowing, Style, Paging),
    responses((status = 200, content((LocationPage = "application/json"), (String = "application/x-ndjson"), (String = "text/csv"), (String = "text/plain")))))]
pub async fn locations(
    State(app): State<App>,
    caller: Caller,
    Path(id): Path<JobId>,
    Params(narrowing): Params<Narrowing>,
    Params(style): Params<Style>,
    Params(paging): Params<Paging>,
) -> ApiResult<Response> {
    let job = app.service.job(&caller.access, &id, Duration::ZERO).await?;
    let (mut stored, selector) = (app.service.locations(&job).await?, narrowing.selector());
    if selector != KernelSelector::default() {
        stored = app.service.narrow(&stored, &Query { selector, ..job.order.asking.lookup()?.query }).await?.into();
    }
    if style.format == Format::Json {
        Ok(app.service.compute(|| locations::page(&stored, style, &paging)).await?)
    } else {
        Ok(locations::all(stored, style)?)
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Marks {
    /// A comparison of this job, whose weights and mismatches are set at their offsets.
    #[param(value_type = Option<String>)]
    pub comparison: Option<ComparisonId>,
}

/// Show a job's annotated listing, with the assembly that its backend stored
#[utoipa::path(get, path = "/v1/jobs/{id}/listing", tag = "jobs", params(("id" = JobId, Path), InProject, Narrowing, Marks, ListingStyle),
    responses((status = 200, content((Listings = "application/json"), (String = "text/plain")))))]
pub async fn listing(
    State(app): State<App>,
    caller: Caller,
    Path(id): Path<JobId>,
    Params(narrowing): Params<Narrowing>,
    Params(marks): Params<Marks>,
    Params(style): Params<ListingStyle>,
) -> ApiResult<Response> {
    Ok(style
        .reply(app.service.job_listing(&caller.access, &id, &narrowing.selector(), marks.comparison.as_ref()).await?))
}
