//! Stored references, and the hot lines that their samples give.

use axum::Json;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use dpc_analysis::hot::HotLines;
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use crate::access::Rights;
use crate::api::caller::{Caller, InProject};
use crate::api::extract::{Params, Path, parse_query};
use crate::api::params::AlignParams;
use crate::api::problem::ApiResult;
use crate::api::reply::{CSV, MARKDOWN, PLAIN, download, typed};
use crate::api::state::App;
use crate::api::upload::{self, Binary, Form};
use crate::ids::{ContentId, JobId};
use crate::service::references::ReferenceView;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ReferenceParams {
    /// The kernel that the rows are for, where the file names none.
    kernel: Option<String>,
}

/// Store a VTune export, unitrace samples or a plain reference
#[utoipa::path(post, path = "/v1/references", tag = "references", params(InProject, ReferenceParams),
    request_body(content((Binary = "application/octet-stream"), (Form = "multipart/form-data"))), responses((status = 201, body = ReferenceView)))]
pub async fn add(
    State(app): State<App>,
    mut caller: Caller,
    request: Request,
) -> ApiResult<(StatusCode, Json<ReferenceView>)> {
    let files = upload::receive_for(&app, &mut caller, Rights::Write, request).await?;
    let permit = caller.write()?;
    let ReferenceParams { kernel } = parse_query(&files.query)?;
    let reference = app.services.references.add(&permit, files.single()?, kernel).await?;
    Ok((StatusCode::CREATED, Json(reference)))
}

/// Describe a reference
#[utoipa::path(get, path = "/v1/references/{id}", tag = "references", params(("id" = ContentId, Path), InProject), responses((status = 200, body = ReferenceView)))]
pub async fn show(State(app): State<App>, caller: Caller, Path(id): Path<ContentId>) -> ApiResult<Json<ReferenceView>> {
    Ok(Json(app.services.references.get(&caller.read()?, &id).await?))
}

/// Download a reference as it was sent
#[utoipa::path(get, path = "/v1/references/{id}/content", tag = "references", params(("id" = ContentId, Path), InProject),
    responses((status = 200, body = Binary, content_type = "application/octet-stream")))]
pub async fn content(State(app): State<App>, caller: Caller, Path(id): Path<ContentId>) -> ApiResult<Response> {
    Ok(download(app.services.references.content(&caller.read()?, &id).await?)?)
}

#[derive(Clone, Copy, Default, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum HotFormat {
    #[default]
    Json,
    Text,
    Csv,
    Markdown,
    /// Stacks for flame-graph viewers.
    Folded,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct HotLinesParams {
    /// A stored reference that has counts.
    #[param(value_type = String)]
    reference: ContentId,
    /// One of its `weights`; its main one unless given.
    weight: Option<String>,
    #[serde(default)]
    #[param(inline)]
    format: HotFormat,
}

/// Add up a profile's samples by the user's source lines
#[utoipa::path(get, path = "/v1/jobs/{id}/hot-lines", tag = "references", params(("id" = JobId, Path), InProject, HotLinesParams, AlignParams),
    responses((status = 200, content((HotLines = "application/json"), (String = "text/plain"), (String = "text/csv"), (String = "text/markdown")))))]
pub async fn hot_lines(
    State(app): State<App>,
    caller: Caller,
    Path(id): Path<JobId>,
    Params(params): Params<HotLinesParams>,
    Params(align): Params<AlignParams>,
) -> ApiResult<Response> {
    let job = app.services.jobs.get(&caller.access, &id).await?;
    let hot =
        app.services.reports.hot_lines(&job, &params.reference, &align.options()?, params.weight.as_deref()).await?;
    Ok(match params.format {
        HotFormat::Json => Json(hot).into_response(),
        HotFormat::Text => typed(PLAIN, hot.text(usize::MAX)),
        HotFormat::Csv => typed(CSV, hot.csv()),
        HotFormat::Markdown => typed(MARKDOWN, hot.markdown(usize::MAX)),
        HotFormat::Folded => typed(PLAIN, hot.folded()),
    })
}
