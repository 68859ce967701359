//! Lookups that answer at once.

use axum::extract::{Request, State};
use axum::response::Response;
use serde::Deserialize;
use utoipa::{IntoParams, IntoResponses};

use crate::access::Rights;
use crate::api::caller::{Caller, InProject};
use crate::api::extract::{JsonBody, Params, Path, Strict, parse_query};
use crate::api::locations::{self, LocationStyle, Resolved};
use crate::api::params::{AddressParams, ModuleParams, label_filters};
use crate::api::problem::ApiResult;
use crate::api::reply::{Responses, in_formats};
use crate::api::resolve_body::ResolveBody;
use crate::api::state::App;
use crate::api::upload::{self, Binary, Form};
use crate::ids::{ContentId, Project};
use crate::store::BuildKey;

/// Describes the reply of every lookup.
struct LookupReply;

impl IntoResponses for LookupReply {
    fn responses() -> Responses {
        in_formats::<Resolved<'_>>("A location for each address", &["application/x-ndjson", "text/csv", "text/plain"])
    }
}

/// Look addresses up in a stored module
#[utoipa::path(
    get, path = "/v1/modules/{id}/resolve", tag = "resolve",
    params(
        ("id" = ContentId, Path, description = "The module's id, which is its SHA-256."),
        InProject,
        ModuleParams,
        AddressParams,
        LocationStyle
    ),
    responses(LookupReply)
)]
pub async fn stored(
    State(app): State<App>,
    caller: Caller,
    Path(id): Path<ContentId>,
    Params(module_params): Params<ModuleParams>,
    Params(addresses): Params<AddressParams>,
    Params(style): Params<LocationStyle>,
) -> ApiResult<Response> {
    let permit = caller.read()?;
    let request = addresses.request(module_params)?;
    let resolution = app.services.lookups.in_module(&permit, &id, &request).await?;
    Ok(locations::all(resolution.into(), style)?)
}

/// Look many addresses up in a stored module
#[utoipa::path(
    post, path = "/v1/modules/{id}/resolve", tag = "resolve",
    params(
        ("id" = ContentId, Path, description = "The module's id, which is its SHA-256."),
        InProject,
        ModuleParams,
        AddressParams,
        LocationStyle
    ),
    request_body(
        content = Option<ResolveBody>,
        description = "Adds to the query's lists, and goes before its other values.",
        example = json!({"kernels": ["Activate"], "ips": ["0x9b0", 16]})
    ),
    responses(LookupReply)
)]
pub async fn stored_many(
    State(app): State<App>,
    caller: Caller,
    Path(id): Path<ContentId>,
    Params(module_params): Params<ModuleParams>,
    Params(addresses): Params<AddressParams>,
    Params(style): Params<LocationStyle>,
    JsonBody(body): JsonBody<Option<Strict<ResolveBody>>>,
) -> ApiResult<Response> {
    let permit = caller.read()?;
    let request = match body {
        Some(body) => body.known()?.request()?.merge(addresses.partial_request(module_params)?),
        None => addresses.request(module_params)?,
    };
    let resolution = app.services.lookups.in_module(&permit, &id, &request).await?;
    Ok(locations::all(resolution.into(), style)?)
}

/// Look addresses up in the module that is the body, and keep nothing
#[utoipa::path(
    post, path = "/v1/resolve", tag = "resolve",
    params(InProject, ModuleParams, AddressParams, LocationStyle),
    request_body(content((Binary = "application/octet-stream"), (Form = "multipart/form-data"))),
    responses(LookupReply)
)]
pub async fn posted(State(app): State<App>, mut caller: Caller, request: Request) -> ApiResult<Response> {
    let files = upload::receive_for(&app, &mut caller, Rights::Read, request).await?;
    let permit = caller.read()?;
    let request = parse_query::<AddressParams>(&files.query)?.request(parse_query(&files.query)?)?;
    let style = parse_query(&files.query)?;
    let resolution = app.services.lookups.in_upload(&permit, &files.single()?, &request).await?;
    Ok(locations::all(resolution.into(), style)?)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct BuildKeyParams {
    /// Its id, or at least the first seven hex digits. The latest build unless given.
    commit: Option<String>,
    /// Only a build of this branch.
    branch: Option<String>,
    /// `name=value`, where a commit has several builds.
    #[serde(default)]
    label: Vec<String>,
}

impl BuildKeyParams {
    pub fn key(&self) -> dpc_core::Result<BuildKey<'_>> {
        Ok(BuildKey {
            commit: self.commit.as_deref(),
            branch: self.branch.as_deref(),
            labels: label_filters(&self.label)?,
            ..BuildKey::default()
        })
    }
}

/// Look addresses up in a build, by what a bug report gives
#[utoipa::path(
    get, path = "/v1/projects/{project}/resolve", tag = "resolve",
    params(
        ("project" = Project, Path, description = "The project's name."),
        BuildKeyParams,
        ModuleParams,
        AddressParams,
        LocationStyle
    ),
    responses(LookupReply)
)]
pub async fn by_commit(
    State(app): State<App>,
    caller: Caller,
    Path(project): Path<Project>,
    Params(build): Params<BuildKeyParams>,
    Params(module_params): Params<ModuleParams>,
    Params(addresses): Params<AddressParams>,
    Params(style): Params<LocationStyle>,
) -> ApiResult<Response> {
    let permit = caller.access.read(&project)?;
    let key = build.key()?;
    let request = addresses.request(module_params)?;
    let resolution = app.services.lookups.in_build(&permit, &key, &request).await?;
    Ok(locations::all(resolution.into(), style)?)
}
