//! Projects, their history and their settings.

use axum::Json;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use dpc_analysis::grid::Grid;
use dpc_core::Result;
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use super::extract::{Body, Caller, Params, Path};
use super::problem::ApiResult;
use super::{App, CSV, text};
use crate::service::builds::BuildSummary;
use crate::service::page::{Page, Paging};
use crate::service::projects::{ProjectSummary, Settings};
use crate::store::{HistoryFilter, Project, Rights, Time};

/// List the projects, each with its latest build
#[utoipa::path(get, path = "/v1/projects", tag = "projects", params(Paging), responses((status = 200, body = Page<ProjectSummary>)))]
pub async fn list(
    State(app): State<App>,
    caller: Caller,
    Params(paging): Params<Paging>,
) -> ApiResult<Json<Page<ProjectSummary>>> {
    Ok(Json(app.service.projects(&caller.access, &paging).await?))
}

#[derive(Clone, Copy, Default, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum HistoryFormat {
    #[default]
    Json,
    Csv,
}

#[derive(Default, Deserialize, IntoParams)]
#[serde(default)]
#[into_params(parameter_in = Query)]
pub struct HistoryQuery {
    branch: Option<String>,
    /// A kernel's name in any spelling, or a part that only one recent kernel has. With this or `device`, the figures are those of the kernels that fit.
    kernel: Option<String>,
    device: Option<String>,
    backend: Option<String>,
    /// `name=value`. Repeat it for builds that have several.
    label: Vec<String>,
    /// Builds from this time on. It may be called `from`.
    #[serde(alias = "from")]
    #[param(value_type = Option<String>, format = DateTime)]
    since: Option<Time>,
    /// Builds before this time. It may be called `to`.
    #[serde(alias = "to")]
    #[param(value_type = Option<String>, format = DateTime)]
    until: Option<Time>,
    /// With `csv`, the next page's cursor is in the `X-Next` header.
    #[param(inline)]
    format: HistoryFormat,
}

impl HistoryQuery {
    pub fn filter(&self) -> Result<HistoryFilter> {
        let given = |text: &Option<String>| text.clone().filter(|text| !text.is_empty());
        Ok(HistoryFilter {
            branch: given(&self.branch),
            kernel: given(&self.kernel),
            device: given(&self.device),
            backend: given(&self.backend),
            labels: super::builds::label_filters(&self.label)?,
            since: self.since,
            until: self.until,
        })
    }
}

fn csv(builds: &[BuildSummary]) -> String {
    let header = "build,time,commit,branch,labels,backend,verdict,accepted,kernels,instructions,line_coverage,\
        user_attribution,user_lines,agreement,weighted_agreement,warnings";
    let (mut grid, share) =
        (Grid::new(header.split(',')), |share: Option<f64>| share.map(|share| share.to_string()).unwrap_or_default());
    for BuildSummary { id, commit, branch, labels, backend, created_at, verdict, accepted, metrics: m } in builds {
        let labels = labels.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(" ");
        let about: [&dyn std::fmt::Display; 10] = [
            id,
            created_at,
            commit,
            branch,
            &labels,
            backend,
            &verdict.as_str(),
            accepted,
            &m.kernels,
            &m.instructions,
        ];
        let figures = [
            share(m.line_coverage),
            share(m.user_attribution),
            m.user_lines.to_string(),
            share(m.agreement),
            share(m.weighted_agreement),
        ];
        grid.row(about.iter().map(ToString::to_string).chain(figures).chain([m.warnings.to_string()]));
    }
    grid.csv()
}

/// Read a project's figures over time: an item for each build, newest first
#[utoipa::path(get, path = "/v1/projects/{project}/history", tag = "projects", params(("project" = Project, Path), HistoryQuery, Paging),
    responses((status = 200, content((Page<BuildSummary> = "application/json"), (String = "text/csv")))))]
pub async fn history(
    State(app): State<App>,
    caller: Caller,
    Path(project): Path<Project>,
    Params(query): Params<HistoryQuery>,
    Params(mut paging): Params<Paging>,
) -> ApiResult<Response> {
    caller.access.check(&project, Rights::Read)?;
    // A spreadsheet's user does not look for a header that says there is more.
    paging.limit = paging.limit.or(matches!(query.format, HistoryFormat::Csv).then_some(10_000));
    let page = app.service.history(&project, &query.filter()?, &paging).await?;
    Ok(match query.format {
        HistoryFormat::Json => Json(page).into_response(),
        HistoryFormat::Csv => (page.next.map(|next| [("x-next", next)]), text(CSV, csv(&page.items))).into_response(),
    })
}

/// Read a project's settings and gates: the defaults, until they are set
#[utoipa::path(get, path = "/v1/projects/{project}/settings", tag = "projects", params(("project" = Project, Path)), responses((status = 200, body = Settings)))]
pub async fn settings(
    State(app): State<App>,
    caller: Caller,
    Path(project): Path<Project>,
) -> ApiResult<Json<Settings>> {
    caller.access.check(&project, Rights::Read)?;
    Ok(Json(app.service.settings(&project).await?))
}

/// Replace a project's settings and gates
#[utoipa::path(put, path = "/v1/projects/{project}/settings", tag = "projects", params(("project" = Project, Path)), request_body = Settings, responses((status = 200, body = Settings)))]
pub async fn set_settings(
    State(app): State<App>,
    caller: Caller,
    Path(project): Path<Project>,
    Body(settings): Body<Settings>,
) -> ApiResult<Json<Settings>> {
    caller.access.check(&project, Rights::Admin)?;
    Ok(app.service.set_settings(&project, &settings).await.map(|()| Json(settings))?)
}
