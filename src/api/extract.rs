//! Extractors whose refusals are problem documents.

use std::time::Duration;

use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::request::Parts;
use dpc_core::{Code, Error, Result};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use utoipa::IntoParams;

use super::problem::{ApiError, ApiResult};
use super::{App, upload};
use crate::service::access::Access;
use crate::store::{Project, Rights};

const MAX_JSON: u64 = 32 << 20;
const MAX_WAIT: f64 = 600.0;

pub fn bad_request(cause: impl std::fmt::Display) -> Error {
    Error::invalid(Code::BadRequest, cause.to_string())
}

pub fn parse_query<T: DeserializeOwned>(query: &str) -> Result<T> {
    serde_html_form::from_str(query).map_err(|error| bad_request(format!("the query string is wrong: {error}")))
}

/// The query string. A key may be repeated for a list.
pub struct Params<T>(pub T);

impl<T: DeserializeOwned> FromRequestParts<App> for Params<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &App) -> ApiResult<Self> {
        Ok(parse_query(parts.uri.query().unwrap_or("")).map(Self)?)
    }
}

/// The route's one variable. Text that cannot be an id names nothing.
pub struct Path<T>(pub T);

impl<T: TryFrom<String, Error = Error>> FromRequestParts<App> for Path<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> ApiResult<Self> {
        let text = axum::extract::Path::<String>::from_request_parts(parts, app)
            .await
            .map_err(|error| bad_request(error.body_text()))?;
        Ok(T::try_from(text.0).map(Self).map_err(|error| Error::not_found(error.message))?)
    }
}

/// A JSON body, whatever its content type says, since curl's `-d` calls it a form.
pub struct Body<T>(pub T);

impl<T: DeserializeOwned> FromRequest<App> for Body<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, app: &App) -> ApiResult<Self> {
        let bytes = upload::in_memory(app, request, MAX_JSON).await?;
        Ok(serde_json::from_slice(if bytes.is_empty() { b"null" } else { &bytes })
            .map(Self)
            .map_err(|error| bad_request(format!("the JSON body is wrong: {error}")))?)
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct InProject {
    /// `default` unless given. What is named by a UUID is found without it.
    #[param(value_type = Option<String>)]
    pub project: Option<Project>,
}

/// Who asks, and the project that they name.
pub struct Caller {
    pub access: Access,
    named: Option<Project>,
}

impl FromRequestParts<App> for Caller {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &App) -> ApiResult<Self> {
        let access = parts.extensions.get().cloned().ok_or_else(|| Error::internal("the route is not guarded"))?;
        let InProject { project } =
            parse_query(parts.uri.query().filter(|query| query.contains("project=")).unwrap_or(""))?;
        Ok(Self { access, named: None }.naming(project)?)
    }
}

impl Caller {
    /// From here on the caller reaches that project alone.
    pub fn naming(self, project: Option<Project>) -> Result<Self> {
        let Some(project) = project else { return Ok(self) };
        Ok(Self { access: self.access.within(project.clone())?, named: Some(project) })
    }

    pub fn project(&self, rights: Rights) -> Result<Project> {
        let project = self.named.clone().unwrap_or_default();
        self.access.check(&project, rights).map(|()| project)
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Wait {
    /// Holds the reply for up to this many seconds, until the work has ended. More than 600 counts as 600.
    #[param(minimum = 0)]
    wait: Option<f64>,
}

impl Wait {
    pub fn or(&self, default: Duration) -> Result<Duration> {
        let given =
            self.wait.map(|seconds| Duration::try_from_secs_f64(if seconds > MAX_WAIT { MAX_WAIT } else { seconds }));
        given.unwrap_or(Ok(default)).map_err(|_| bad_request("`wait` is a number of seconds"))
    }
}

/// A JSON object that must hold nothing but `T`'s fields, for types that cannot refuse others themselves.
#[derive(Deserialize)]
pub struct Strict<T> {
    #[serde(flatten)]
    value: T,
    #[serde(flatten)]
    rest: std::collections::BTreeMap<String, serde::de::IgnoredAny>,
}

impl<T> Strict<T> {
    pub fn known(self) -> Result<T> {
        match self.rest.keys().next() {
            Some(name) => {
                Err(bad_request(format!("the JSON body has the unknown field `{name}`; /docs lists the fields")))
            }
            None => Ok(self.value),
        }
    }
}
