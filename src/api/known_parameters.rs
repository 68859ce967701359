//! Refuses a query parameter that was meant to change the answer but would be ignored.

use dpc_core::Result;
use rustc_hash::FxHashMap;
use utoipa::openapi::path::{Parameter, ParameterIn, PathItem};
use utoipa::openapi::{OpenApi, RefOr};

use super::problem::bad_request;

/// The names of each route's query parameters.
pub struct KnownParameters(FxHashMap<String, Vec<String>>);

impl KnownParameters {
    pub fn of(document: &OpenApi) -> Self {
        Self(document.paths.paths.iter().map(|(route, item)| (route.clone(), query_parameters(item))).collect())
    }

    /// Refuses a misspelt parameter, and one that only other routes have.
    /// Any other unknown one is left alone, since clients add such parameters to defeat caches.
    pub fn check(&self, route: &str, query: Option<&str>) -> Result<()> {
        let (Some(query), Some(known)) = (query, self.0.get(route)) else { return Ok(()) };
        for pair in query.split('&').filter(|pair| !is_harmless(pair)) {
            let key = pair.split('=').next().unwrap_or("");
            if !(2..40).contains(&key.len()) || known.iter().any(|name| name == key) {
                continue;
            }
            if let Some(meant) = similar(key, known) {
                return Err(bad_request(format!("there is no parameter `{key}`; did you mean `{meant}`?")));
            }
            if route.starts_with("/v1/") && self.0.values().flatten().any(|name| name == key) {
                let message = format!("this route has no parameter `{key}`; /docs lists its parameters and fields");
                return Err(bad_request(message));
            }
        }
        Ok(())
    }
}

fn query_parameters(PathItem { get, post, put, patch, delete, .. }: &PathItem) -> Vec<String> {
    let operations = [get, post, put, patch, delete].into_iter().flatten();
    let parameters = operations.flat_map(|operation| operation.parameters.iter().flatten());
    parameters
        .filter_map(|parameter| match parameter {
            RefOr::T(Parameter { name, parameter_in: ParameterIn::Query, .. }) => Some(name.clone()),
            _ => None,
        })
        .collect()
}

/// Whether ignoring the pair cannot change an answer.
fn is_harmless(pair: &str) -> bool {
    pair == "format=json" || pair.starts_with("project=") || pair.starts_with("wait=")
}

/// The singular of `key`, or else a name that is one slip away. A short name may differ only in letter case.
fn similar<'a>(key: &str, known: &'a [String]) -> Option<&'a String> {
    let is_singular = |name: &&String| key.strip_suffix('s') == Some(name.as_str());
    let is_near = |name: &&String| strsim::osa_distance(&key.to_lowercase(), name) <= usize::from(name.len() > 3);
    known.iter().find(is_singular).or_else(|| known.iter().find(is_near))
}
