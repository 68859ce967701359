//! Who sent a request, and which project they mean.

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use dpc_core::{Error, Result};
use serde::Deserialize;
use utoipa::IntoParams;

use super::extract::parse_query;
use super::problem::{ApiError, ApiResult};
use super::state::App;
use crate::access::{Access, AdminPermit, ReadPermit, WritePermit};
use crate::ids::Project;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct InProject {
    /// `default` unless given. What is named by a UUID is found without it.
    #[param(value_type = Option<String>)]
    pub project: Option<Project>,
}

pub struct Caller {
    pub access: Access,
    /// The one that the request names, or else `default`.
    pub project: Project,
}

impl FromRequestParts<App> for Caller {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &App) -> ApiResult<Self> {
        let access = parts.extensions.get().cloned().ok_or_else(|| Error::internal("the route is not guarded"))?;
        let mut caller = Self { access, project: Project::default() };
        if let Some(query) = parts.uri.query().filter(|query| query.contains("project=")) {
            caller.name_project(parse_query::<InProject>(query)?.project)?;
        }
        Ok(caller)
    }
}

impl Caller {
    /// From here on, the caller reaches that project alone.
    pub fn name_project(&mut self, project: Option<Project>) -> Result<()> {
        if let Some(project) = project {
            self.access = self.access.limited_to(&project)?;
            self.project = project;
        }
        Ok(())
    }

    pub fn read(&self) -> Result<ReadPermit> {
        self.access.read(&self.project)
    }

    pub fn write(&self) -> Result<WritePermit> {
        self.access.write(&self.project)
    }

    pub fn admin(&self) -> Result<AdminPermit> {
        self.access.admin(&self.project)
    }
}
