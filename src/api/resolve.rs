//! Lookups that answer at once.

use axum::extract::{Request, State};
use axum::response::Response;
use dpc_core::table::{self, AddressSpace};
use dpc_core::{Code, Error, Result};
use serde::Deserialize;
use utoipa::IntoParams;

use super::App;
use super::extract::{Body, Caller, InProject, Params, Path, Strict, bad_request, parse_query};
use super::locations::{self, Resolved, Style};
use super::problem::ApiResult;
use super::upload::{self, Binary, Form};
use crate::service::jobs::{Asking, Ip};
use crate::service::lookup::Lookup;
use crate::store::{BuildKey, ContentId, Project, Rights};

/// Which kernels are meant, and how the module is read.
#[derive(Default, Deserialize, IntoParams)]
#[serde(default)]
#[into_params(parameter_in = Query)]
pub struct Choice {
    /// A mangled name, a demangled one, or a part that only one kernel has. All kernels unless given.
    #[param(example = json!(["Activate"]))]
    kernel: Vec<String>,
    /// Only code for this device. A module that holds only SPIR-V is compiled for it.
    device: Option<String>,
    /// Only the device image at this position.
    image: Option<u32>,
    /// `gimli` unless given.
    backend: Option<String>,
    /// A folder of the user's own code, as the build saw it.
    project_root: Vec<String>,
    /// A folder or pattern that is not the user's.
    exclude: Vec<String>,
    /// `PATTERN=user`, `=system` or `=generated`.
    origin_rule: Vec<String>,
    /// `FROM=TO`.
    path_map: Vec<String>,
}

impl Choice {
    pub fn asking(self) -> Result<Asking> {
        Ok(Asking {
            backend: self.backend,
            kernels: self.kernel.into_iter().filter(|name| !name.is_empty()).collect(),
            device: self.device,
            image: self.image,
            project_roots: self.project_root,
            excludes: self.exclude,
            origin_rules: self
                .origin_rule
                .iter()
                .map(|rule| rule.parse().map_err(bad_request))
                .collect::<Result<_>>()?,
            path_maps: self.path_map.iter().map(|map| map.parse().map_err(bad_request)).collect::<Result<_>>()?,
            ..Asking::default()
        })
    }
}

#[derive(Default, Deserialize, IntoParams)]
#[serde(default)]
#[into_params(parameter_in = Query)]
pub struct Addresses {
    /// In `0x` hex or decimal. Repeat it, or separate several with commas.
    #[param(example = json!(["0x9b0"]))]
    ip: Vec<String>,
    /// Every instruction, in place of `ip`.
    all_ips: bool,
    /// `kernel` unless given, or `runtime` with a `kernel_base`.
    #[param(inline)]
    address_space: Option<AddressSpace>,
    /// The run-time address of the kernel's first instruction.
    kernel_base: Option<String>,
    /// A stored `-g` build of the same code. Without it, the project is searched for one.
    #[param(value_type = Option<String>)]
    debug_module: Option<ContentId>,
}

impl Addresses {
    fn asking(self, choice: Choice) -> Result<Asking> {
        let ips = table::parse_addresses(self.ip.iter().map(String::as_str))?;
        Ok(Asking {
            ips: (!ips.is_empty()).then(|| ips.into_iter().map(Ip::Number).collect()),
            kernel_base: self.kernel_base.map(Ip::Text),
            address_space: self.address_space,
            debug_module: self.debug_module,
            ..choice.asking()?
        })
    }

    pub fn lookup(self, choice: Choice) -> Result<Lookup> {
        if self.ip.is_empty() != self.all_ips {
            return Err(Error::invalid(Code::NoAddress, "say which addresses: either ip=ADDRESS or all_ips=true"));
        }
        self.asking(choice)?.lookup()
    }
}

/// Look addresses up in a stored module
#[utoipa::path(get, path = "/v1/modules/{id}/resolve", tag = "resolve", params(("id" = ContentId, Path), InProject, Choice, Addresses, Style),
    responses((status = 200, content((Resolved = "application/json"), (String = "application/x-ndjson"), (String = "text/csv"), (String = "text/plain")))))]
pub async fn stored(
    State(app): State<App>,
    caller: Caller,
    Path(id): Path<ContentId>,
    Params(choice): Params<Choice>,
    Params(addresses): Params<Addresses>,
    Params(style): Params<Style>,
) -> ApiResult<Response> {
    let resolution =
        app.service.resolve_stored(&caller.project(Rights::Read)?, &id, &addresses.lookup(choice)?).await?;
    Ok(locations::all(resolution.into(), style)?)
}

/// Look many addresses up in a stored module
#[utoipa::path(post, path = "/v1/modules/{id}/resolve", tag = "resolve", params(("id" = ContentId, Path), InProject, Choice, Addresses, Style),
    request_body(content = Option<Asking>, description = "Adds to the query's lists, and goes before its other values.", example = json!({"kernels": ["Activate"], "ips": ["0x9b0", 16]})),
    responses((status = 200, content((Resolved = "application/json"), (String = "application/x-ndjson"), (String = "text/csv"), (String = "text/plain")))))]
pub async fn stored_many(
    State(app): State<App>,
    caller: Caller,
    Path(id): Path<ContentId>,
    Params(choice): Params<Choice>,
    Params(addresses): Params<Addresses>,
    Params(style): Params<Style>,
    Body(asking): Body<Option<Strict<Asking>>>,
) -> ApiResult<Response> {
    let project = caller.project(Rights::Read)?;
    let lookup = match asking {
        Some(asking) => asking.known()?.with(addresses.asking(choice)?).lookup()?,
        None => addresses.lookup(choice)?,
    };
    Ok(locations::all(app.service.resolve_stored(&project, &id, &lookup).await?.into(), style)?)
}

/// Look addresses up in the module that is the body, and keep nothing
#[utoipa::path(post, path = "/v1/resolve", tag = "resolve", params(InProject, Choice, Addresses, Style),
    request_body(content((Binary = "application/octet-stream"), (Form = "multipart/form-data"))),
    responses((status = 200, content((Resolved = "application/json"), (String = "application/x-ndjson"), (String = "text/csv"), (String = "text/plain")))))]
pub async fn posted(State(app): State<App>, caller: Caller, request: Request) -> ApiResult<Response> {
    let (project, files) = upload::receive_for(&app, caller, Rights::Read, request).await?;
    let (lookup, style) =
        (parse_query::<Addresses>(&files.query)?.lookup(parse_query(&files.query)?)?, parse_query(&files.query)?);
    Ok(locations::all(app.service.resolve_posted(&project, &files.single()?, &lookup).await?.into(), style)?)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct WhichBuild {
    /// Its id, or at least the first seven hex digits. The latest build unless given.
    commit: Option<String>,
    branch: Option<String>,
    /// `name=value`, where a commit has several builds.
    #[serde(default)]
    label: Vec<String>,
}

/// Look addresses up in a build, by what a bug report gives
#[utoipa::path(get, path = "/v1/projects/{project}/resolve", tag = "resolve", params(("project" = Project, Path), WhichBuild, Choice, Addresses, Style),
    responses((status = 200, content((Resolved = "application/json"), (String = "application/x-ndjson"), (String = "text/csv"), (String = "text/plain")))))]
pub async fn by_commit(
    State(app): State<App>,
    caller: Caller,
    Path(project): Path<Project>,
    Params(build): Params<WhichBuild>,
    Params(choice): Params<Choice>,
    Params(addresses): Params<Addresses>,
    Params(style): Params<Style>,
) -> ApiResult<Response> {
    caller.access.check(&project, Rights::Read)?;
    let (labels, lookup) = (super::builds::label_filters(&build.label)?, addresses.lookup(choice)?);
    let key =
        BuildKey { commit: build.commit.as_deref(), branch: build.branch.as_deref(), labels, ..BuildKey::default() };
    Ok(locations::all(app.service.resolve_build(&caller.access, &project, &key, &lookup).await?.into(), style)?)
}
