//! Stored modules, and reports on one.

use axum::Json;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::response::Response;
use dpc_analysis::quality::Quality;

use crate::access::Rights;
use crate::api::caller::{Caller, InProject};
use crate::api::extract::{Params, Path};
use crate::api::listings::ListingStyle;
use crate::api::params::{ModuleParams, SelectorParams};
use crate::api::problem::ApiResult;
use crate::api::reply::{BYTES, typed};
use crate::api::state::App;
use crate::api::upload::{self, Binary, Form};
use crate::ids::ContentId;
use crate::service::modules::{ModuleSummary, ModuleView};
use crate::service::page::{Page, Paging};
use crate::service::reports::Listings;

/// Store a module. Repeating this is harmless
#[utoipa::path(
    post, path = "/v1/modules", tag = "modules",
    params(InProject),
    request_body(content((Binary = "application/octet-stream"), (Form = "multipart/form-data"))),
    responses((status = 201, description = "The stored module", body = ModuleView))
)]
pub async fn add(
    State(app): State<App>,
    mut caller: Caller,
    request: Request,
) -> ApiResult<(StatusCode, Json<ModuleView>)> {
    let files = upload::receive_for(&app, &mut caller, Rights::Write, request).await?;
    let module = app.services.modules.add(&caller.write()?, files.single()?).await?;
    Ok((StatusCode::CREATED, Json(module)))
}

/// List a project's modules, newest first
#[utoipa::path(
    get, path = "/v1/modules", tag = "modules",
    params(InProject, Paging),
    responses((status = 200, description = "A page of modules", body = Page<ModuleSummary>))
)]
pub async fn list(
    State(app): State<App>,
    caller: Caller,
    Params(paging): Params<Paging>,
) -> ApiResult<Json<Page<ModuleSummary>>> {
    Ok(Json(app.services.modules.list(&caller.read()?, &paging).await?))
}

/// Describe a module
#[utoipa::path(
    get, path = "/v1/modules/{id}", tag = "modules",
    params(("id" = ContentId, Path, description = "The module's id, which is its SHA-256."), InProject),
    responses((status = 200, description = "The module, with its kernels", body = ModuleView))
)]
pub async fn show(State(app): State<App>, caller: Caller, Path(id): Path<ContentId>) -> ApiResult<Json<ModuleView>> {
    Ok(Json(app.services.modules.get(&caller.read()?, &id).await?))
}

/// Remove a module from a project. Its jobs keep their locations
#[utoipa::path(
    delete, path = "/v1/modules/{id}", tag = "modules",
    params(("id" = ContentId, Path, description = "The module's id, which is its SHA-256."), InProject),
    responses((status = 204, description = "It is removed"))
)]
pub async fn remove(State(app): State<App>, caller: Caller, Path(id): Path<ContentId>) -> ApiResult<StatusCode> {
    app.services.modules.remove(&caller.admin()?, &id).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Download a module as it was sent
#[utoipa::path(
    get, path = "/v1/modules/{id}/content", tag = "modules",
    params(("id" = ContentId, Path, description = "The module's id, which is its SHA-256."), InProject),
    responses(
        (status = 200, description = "The module's bytes", body = Binary, content_type = "application/octet-stream")
    )
)]
pub async fn content(State(app): State<App>, caller: Caller, Path(id): Path<ContentId>) -> ApiResult<Response> {
    Ok(typed(BYTES, app.services.modules.content(&caller.read()?, &id).await?))
}

/// Download one image as a plain ELF file, in which each kernel has a symbol and an address of its own
#[utoipa::path(
    get, path = "/v1/modules/{id}/elf", tag = "modules",
    params(("id" = ContentId, Path, description = "The module's id, which is its SHA-256."), InProject, SelectorParams),
    responses((status = 200, description = "The ELF file", body = Binary, content_type = "application/octet-stream"))
)]
pub async fn elf(
    State(app): State<App>,
    caller: Caller,
    Path(id): Path<ContentId>,
    Params(selector): Params<SelectorParams>,
) -> ApiResult<Response> {
    Ok(typed(BYTES, app.services.reports.relinked_elf(&caller.read()?, &id, selector.selector()).await?))
}

/// Say how good a module's debug info is
#[utoipa::path(
    get, path = "/v1/modules/{id}/quality", tag = "modules",
    params(("id" = ContentId, Path, description = "The module's id, which is its SHA-256."), InProject, ModuleParams),
    responses((status = 200, description = "The figures of the module and of each kernel", body = Quality))
)]
pub async fn quality(
    State(app): State<App>,
    caller: Caller,
    Path(id): Path<ContentId>,
    Params(module_params): Params<ModuleParams>,
) -> ApiResult<Json<Quality>> {
    Ok(Json(app.services.reports.quality(&caller.read()?, &id, &module_params.request()?).await?))
}

/// Show assembly in basic blocks, headed by its source lines
#[utoipa::path(
    get, path = "/v1/modules/{id}/listing", tag = "modules",
    params(
        ("id" = ContentId, Path, description = "The module's id, which is its SHA-256."),
        InProject,
        ModuleParams,
        ListingStyle
    ),
    responses(
        (
            status = 200,
            description = "A listing for each chosen kernel",
            content((Listings = "application/json"), (String = "text/plain"))
        )
    )
)]
pub async fn listing(
    State(app): State<App>,
    caller: Caller,
    Path(id): Path<ContentId>,
    Params(module_params): Params<ModuleParams>,
    Params(style): Params<ListingStyle>,
) -> ApiResult<Response> {
    let request = module_params.request()?;
    Ok(style.reply(app.services.reports.module_listing(&caller.access, &caller.project, &id, request).await?))
}
