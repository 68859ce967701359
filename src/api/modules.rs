//! Stored modules, and reports on one.

use axum::Json;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use dpc_analysis::listing::Listing;
use dpc_analysis::quality::Quality;
use dpc_core::Result;
use serde::Deserialize;
use tokio_util::io::ReaderStream;
use utoipa::{IntoParams, ToSchema};

use super::extract::{Caller, InProject, Params, Path};
use super::jobs::Narrowing;
use super::problem::ApiResult;
use super::resolve::Choice;
use super::upload::{self, Binary, Form};
use super::{App, PLAIN, text};
use crate::service::inspection::Listings;
use crate::service::modules::{ModuleSummary, ModuleView};
use crate::service::page::{Page, Paging};
use crate::store::{ContentId, Rights};

const BYTES: &str = "application/octet-stream";

/// Store a module. Repeating this is harmless
#[utoipa::path(post, path = "/v1/modules", tag = "modules", params(InProject),
    request_body(content((Binary = "application/octet-stream"), (Form = "multipart/form-data"))), responses((status = 201, body = ModuleView)))]
pub async fn add(
    State(app): State<App>,
    caller: Caller,
    request: Request,
) -> ApiResult<(StatusCode, Json<ModuleView>)> {
    let (project, files) = upload::receive_for(&app, caller, Rights::Write, request).await?;
    Ok((StatusCode::CREATED, Json(app.service.add_module(&project, files.single()?).await?)))
}

/// List a project's modules, newest first
#[utoipa::path(get, path = "/v1/modules", tag = "modules", params(InProject, Paging), responses((status = 200, body = Page<ModuleSummary>)))]
pub async fn list(
    State(app): State<App>,
    caller: Caller,
    Params(paging): Params<Paging>,
) -> ApiResult<Json<Page<ModuleSummary>>> {
    Ok(Json(app.service.modules(&caller.project(Rights::Read)?, &paging).await?))
}

/// Describe a module
#[utoipa::path(get, path = "/v1/modules/{id}", tag = "modules", params(("id" = ContentId, Path), InProject), responses((status = 200, body = ModuleView)))]
pub async fn show(State(app): State<App>, caller: Caller, Path(id): Path<ContentId>) -> ApiResult<Json<ModuleView>> {
    Ok(Json(app.service.module(&caller.project(Rights::Read)?, &id).await?))
}

/// Remove a module from a project. Its jobs keep their locations
#[utoipa::path(delete, path = "/v1/modules/{id}", tag = "modules", params(("id" = ContentId, Path), InProject), responses((status = 204)))]
pub async fn remove(State(app): State<App>, caller: Caller, Path(id): Path<ContentId>) -> ApiResult<StatusCode> {
    Ok(app.service.remove_module(&caller.project(Rights::Admin)?, &id).await.map(|()| StatusCode::NO_CONTENT)?)
}

pub fn download(file: std::fs::File) -> Result<Response> {
    let length = [(axum::http::header::CONTENT_LENGTH, file.metadata()?.len())];
    let stream = ReaderStream::with_capacity(tokio::fs::File::from_std(file), 256 << 10);
    Ok((length, text(BYTES, Body::from_stream(stream))).into_response())
}

/// Download a module as it was sent
#[utoipa::path(get, path = "/v1/modules/{id}/content", tag = "modules", params(("id" = ContentId, Path), InProject),
    responses((status = 200, body = Binary, content_type = "application/octet-stream")))]
pub async fn content(State(app): State<App>, caller: Caller, Path(id): Path<ContentId>) -> ApiResult<Response> {
    Ok(download(app.service.module_content(&caller.project(Rights::Read)?, &id).await?)?)
}

/// Download one image as a plain ELF file, in which each kernel has a symbol and an address of its own
#[utoipa::path(get, path = "/v1/modules/{id}/elf", tag = "modules", params(("id" = ContentId, Path), InProject, Narrowing),
    responses((status = 200, body = Binary, content_type = "application/octet-stream")))]
pub async fn elf(
    State(app): State<App>,
    caller: Caller,
    Path(id): Path<ContentId>,
    Params(narrowing): Params<Narrowing>,
) -> ApiResult<Response> {
    Ok(text(BYTES, app.service.relinked(&caller.project(Rights::Read)?, &id, narrowing.selector()).await?))
}

/// Say how good a module's debug info is
#[utoipa::path(get, path = "/v1/modules/{id}/quality", tag = "modules", params(("id" = ContentId, Path), InProject, Choice), responses((status = 200, body = Quality)))]
pub async fn quality(
    State(app): State<App>,
    caller: Caller,
    Path(id): Path<ContentId>,
    Params(choice): Params<Choice>,
) -> ApiResult<Json<Quality>> {
    Ok(Json(app.service.quality(&caller.project(Rights::Read)?, &id, &choice.asking()?.lookup()?).await?))
}

#[derive(Clone, Copy, Default, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum ListingFormat {
    #[default]
    Json,
    Text,
}

#[derive(Default, Deserialize, IntoParams)]
#[serde(default)]
#[into_params(parameter_in = Query)]
pub struct ListingStyle {
    #[param(inline)]
    format: ListingFormat,
}

impl ListingStyle {
    pub fn reply(&self, found: Listings) -> Response {
        match self.format {
            ListingFormat::Json => Json(found).into_response(),
            ListingFormat::Text => text(PLAIN, found.listings.iter().map(Listing::text).collect::<Vec<_>>().join("\n")),
        }
    }
}

/// Show assembly in basic blocks, headed by its source lines
#[utoipa::path(get, path = "/v1/modules/{id}/listing", tag = "modules", params(("id" = ContentId, Path), InProject, Choice, ListingStyle),
    responses((status = 200, content((Listings = "application/json"), (String = "text/plain")))))]
pub async fn listing(
    State(app): State<App>,
    caller: Caller,
    Path(id): Path<ContentId>,
    Params(choice): Params<Choice>,
    Params(style): Params<ListingStyle>,
) -> ApiResult<Response> {
    Ok(style.reply(
        app.service.module_listing(&caller.access, &caller.project(Rights::Read)?, &id, choice.asking()?).await?,
    ))
}
