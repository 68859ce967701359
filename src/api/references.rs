//! Stored references, and the hot lines that their samples give.

use std::time::Duration;

use axum::Json;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use dpc_analysis::alignment::AlignOptions;
use dpc_analysis::hot::HotLines;
use dpc_core::Result;
use dpc_core::table::{self, AddressSpace};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use super::extract::{Caller, InProject, Params, Path, parse_query};
use super::problem::ApiResult;
use super::upload::{self, Binary, Form};
use super::{App, CSV, MARKDOWN, PLAIN, text};
use crate::service::references::ReferenceView;
use crate::store::{ContentId, JobId, Rights};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ForKernel {
    /// The kernel that the rows are for, where the file names none.
    kernel: Option<String>,
}

/// How a reference lies over a job. Each is worked out unless given.
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Placing {
    kernel: Option<String>,
    device: Option<String>,
    image: Option<u32>,
    address_space: Option<AddressSpace>,
    kernel_base: Option<String>,
}

impl Placing {
    pub fn options(self) -> Result<AlignOptions> {
        let Self { device, image, address_space, .. } = self;
        let kernel_base = self.kernel_base.as_deref().map(table::parse_runtime_address).transpose()?;
        Ok(AlignOptions {
            kernel: self.kernel.into_iter().filter(|name| !name.is_empty()).collect(),
            device,
            image,
            address_space,
            kernel_base,
        })
    }
}

/// Store a VTune export, unitrace samples or a plain reference
#[utoipa::path(post, path = "/v1/references", tag = "references", params(InProject, ForKernel),
    request_body(content((Binary = "application/octet-stream"), (Form = "multipart/form-data"))), responses((status = 201, body = ReferenceView)))]
pub async fn add(
    State(app): State<App>,
    caller: Caller,
    request: Request,
) -> ApiResult<(StatusCode, Json<ReferenceView>)> {
    let (project, files) = upload::receive_for(&app, caller, Rights::Write, request).await?;
    let ForKernel { kernel } = parse_query(&files.query)?;
    Ok((StatusCode::CREATED, Json(app.service.add_reference(&project, files.single()?, kernel).await?)))
}

/// Describe a reference
#[utoipa::path(get, path = "/v1/references/{id}", tag = "references", params(("id" = ContentId, Path), InProject), responses((status = 200, body = ReferenceView)))]
pub async fn show(State(app): State<App>, caller: Caller, Path(id): Path<ContentId>) -> ApiResult<Json<ReferenceView>> {
    Ok(Json(app.service.reference(&caller.project(Rights::Read)?, &id).await?.0))
}

/// Download a reference as it was sent
#[utoipa::path(get, path = "/v1/references/{id}/content", tag = "references", params(("id" = ContentId, Path), InProject),
    responses((status = 200, body = Binary, content_type = "application/octet-stream")))]
pub async fn content(State(app): State<App>, caller: Caller, Path(id): Path<ContentId>) -> ApiResult<Response> {
    Ok(super::modules::download(app.service.reference_content(&caller.project(Rights::Read)?, &id).await?)?)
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
pub struct Samples {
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
#[utoipa::path(get, path = "/v1/jobs/{id}/hot-lines", tag = "references", params(("id" = JobId, Path), InProject, Samples, Placing),
    responses((status = 200, content((HotLines = "application/json"), (String = "text/plain"), (String = "text/csv"), (String = "text/markdown")))))]
pub async fn hot_lines(
    State(app): State<App>,
    caller: Caller,
    Path(id): Path<JobId>,
    Params(samples): Params<Samples>,
    Params(placing): Params<Placing>,
) -> ApiResult<Response> {
    let job = app.service.job(&caller.access, &id, Duration::ZERO).await?;
    let hot = app.service.hot_lines(&job, &samples.reference, &placing.options()?, samples.weight.as_deref()).await?;
    Ok(match samples.format {
        HotFormat::Json => Json(hot).into_response(),
        HotFormat::Text => text(PLAIN, hot.text(usize::MAX)),
        HotFormat::Csv => text(CSV, hot.csv()),
        HotFormat::Markdown => text(MARKDOWN, hot.markdown(usize::MAX)),
        HotFormat::Folded => text(PLAIN, hot.folded()),
    })
}
