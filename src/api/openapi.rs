//! What the document says beyond the routes themselves.

use dpc_core::Result;
use rustc_hash::FxHashMap;
use utoipa::OpenApi;
use utoipa::openapi::path::{Operation, ParameterIn, PathItem};
use utoipa::openapi::security::{HttpAuthScheme, HttpBuilder, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{ContentBuilder, Ref, RefOr, ResponseBuilder};

use super::extract::bad_request;
use super::problem::{self, Problem};

#[derive(OpenApi)]
#[openapi(
    info(description = "Maps Intel GPU kernel instruction pointers to the user's source lines."),
    components(schemas(
        Problem,
        super::locations::LocationPage,
        crate::store::JobStatus,
        dpc_core::table::AddressSpace
    ))
)]
pub struct Document;

/// Gives every operation the problem document, the token, and an id that no other has.
pub fn complete(document: &mut utoipa::openapi::OpenApi) {
    let bearer = SecurityScheme::Http(HttpBuilder::new().scheme(HttpAuthScheme::Bearer).build());
    document.components.get_or_insert_default().add_security_scheme("token", bearer);
    for (path, PathItem { get, post, put, patch, delete, .. }) in &mut document.paths.paths {
        for operation in [get, post, put, patch, delete].into_iter().flatten() {
            let content = ContentBuilder::new().schema(Some(Ref::from_schema_name("Problem"))).build();
            let problem = ResponseBuilder::new().description("What went wrong").content(problem::MEDIA_TYPE, content);
            operation.responses.responses.insert("default".into(), problem.build().into());
            let tag = operation.tags.iter().flatten().next().cloned().unwrap_or_default();
            operation.operation_id = operation.operation_id.take().map(|name| format!("{tag}_{name}"));
            if !matches!(path.as_str(), "/healthz" | "/readyz") {
                operation.security =
                    Some(vec![SecurityRequirement::new("token", [""; 0]), SecurityRequirement::default()]);
            }
        }
    }
}

/// The query parameters of each route.
pub struct Parameters(FxHashMap<String, Vec<String>>);

impl Parameters {
    pub fn of(document: &utoipa::openapi::OpenApi) -> Self {
        let names = |operation: &Operation| -> Vec<String> {
            let name = |parameter: &RefOr<_>| match parameter {
                RefOr::T(utoipa::openapi::path::Parameter { name, parameter_in: ParameterIn::Query, .. }) => {
                    Some(name.clone())
                }
                _ => None,
            };
            operation.parameters.iter().flatten().filter_map(name).collect()
        };
        let route = |(path, PathItem { get, post, put, patch, delete, .. }): (&String, &PathItem)| {
            (path.clone(), [get, post, put, patch, delete].into_iter().flatten().flat_map(names).collect())
        };
        Self(document.paths.paths.iter().map(route).collect())
    }

    /// Refuses a misspelt parameter, or one that only other routes have, since ignoring it would silently answer another
    /// question. Others, such as those that defeat caches, are left alone.
    pub fn check(&self, route: &str, query: Option<&str>) -> Result<()> {
        let (Some(query), Some(known)) = (query, self.0.get(route)) else { return Ok(()) };
        // These cannot change an answer.
        let is_idle = |pair: &&str| *pair == "format=json" || pair.starts_with("project=") || pair.starts_with("wait=");
        let keys = query.split('&').filter(|pair| !is_idle(pair)).map(|pair| pair.split('=').next().unwrap_or(""));
        for key in keys.filter(|key| (2..40).contains(&key.len()) && !known.iter().any(|name| name == key)) {
            let is_plural = |name: &&String| key.strip_suffix('s') == Some(name.as_str());
            let is_near =
                |name: &&String| strsim::osa_distance(&key.to_lowercase(), name) <= usize::from(name.len() > 3);
            if let Some(meant) = known.iter().find(is_plural).or_else(|| known.iter().find(is_near)) {
                return Err(bad_request(format!("there is no parameter `{key}`; did you mean `{meant}`?")));
            }
            if route.starts_with("/v1/") && self.0.values().flatten().any(|name| name == key) {
                return Err(bad_request(format!(
                    "this route has no parameter `{key}`; /docs lists its parameters and fields"
                )));
            }
        }
        Ok(())
    }
}
