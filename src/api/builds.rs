//! Builds from CI, and their verdicts.

use std::time::Duration;

use axum::Json;
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use dpc_core::Result;
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use super::extract::{Body, Caller, InProject, Params, Path, Wait, bad_request, parse_query};
use super::problem::ApiResult;
use super::references::Placing;
use super::resolve::Choice;
use super::upload::{self, Binary, Files, Form};
use super::{App, MARKDOWN, PLAIN, text};
use crate::service::builds::{Build, Rendering, Submission};
use crate::store::{BuildId, Labels, Project, Rights};

pub const DEFAULT_WAIT: Duration = Duration::from_secs(120);

#[derive(Default, Deserialize, IntoParams)]
#[serde(default)]
#[into_params(parameter_in = Query)]
pub struct About {
    #[param(example = "4f2a9c1")]
    commit: String,
    /// The project's default branch unless given.
    branch: Option<String>,
    /// `name=value` or `name:value`, such as `compiler=icpx-2025.3`. Repeat it for several.
    label: Vec<String>,
    /// A branch or commit to compare with, in place of the default branch.
    baseline: Option<String>,
    /// Gives the verdict and stores nothing.
    dry_run: bool,
}

pub fn labels(texts: &[String]) -> Result<Labels> {
    let label = |text: &String| {
        let (name, value) = text.split_once('=').or(text.split_once(':')).filter(|(name, _)| !name.is_empty())?;
        Some((name.to_owned(), value.to_owned()))
    };
    let given = texts.iter().filter(|text| !text.is_empty());
    given.map(|text| label(text).ok_or_else(|| bad_request("a label is name=value, such as compiler=icpx"))).collect()
}

pub fn label_filters(texts: &[String]) -> Result<Vec<String>> {
    Ok(labels(texts)?.into_iter().map(|(name, value)| format!("{name}={value}")).collect())
}

/// An upload as a build, and whether it is a dry run.
pub fn submission(project: Project, files: Files) -> Result<(Submission, bool)> {
    let (about, choice): (About, Choice) = (parse_query(&files.query)?, parse_query(&files.query)?);
    let given = |text: Option<String>| text.filter(|text| !text.is_empty());
    let submission = Submission {
        project,
        commit: about.commit,
        branch: given(about.branch),
        labels: labels(&about.label)?,
        baseline: given(about.baseline),
        asking: choice.asking()?,
        modules: files.modules,
        references: files.references,
    };
    Ok((submission, about.dry_run))
}

#[derive(Clone, Copy, Default, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum BuildFormat {
    #[default]
    Json,
    Text,
    Markdown,
    Junit,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct BuildStyle {
    /// A build that is still being checked is JSON in any case.
    #[serde(default)]
    #[param(inline)]
    format: BuildFormat,
}

impl BuildStyle {
    fn reply(&self, build: Build) -> Result<Response> {
        let verdict = build.verdict.map(|verdict| [("x-verdict", verdict.as_str())]);
        let location = build.id.as_ref().map(|id| [(header::LOCATION, format!("/v1/builds/{id}"))]);
        let body = match if build.status.has_ended() { self.format } else { BuildFormat::Json } {
            BuildFormat::Json => Json(build).into_response(),
            BuildFormat::Text => text(PLAIN, build.render(Rendering::Text)?),
            BuildFormat::Markdown => text(MARKDOWN, build.render(Rendering::Markdown)?),
            BuildFormat::Junit => text("application/xml", build.render(Rendering::Junit)?),
        };
        Ok((verdict, location, body).into_response())
    }
}

/// Check a build against its baseline, and store it
///
/// It waits for the verdict, for 120 seconds unless `wait` says otherwise. The verdict is in the `X-Verdict` header too.
/// `kernel` names the kernel that the references are for; the build covers all kernels.
#[utoipa::path(post, path = "/v1/projects/{project}/builds", tag = "builds", params(("project" = Project, Path), About, Choice, Wait, BuildStyle),
    request_body(content((Binary = "application/octet-stream"), (Form = "multipart/form-data"))),
    responses(
        (status = 200, description = "A dry run, or the build that the same request made before",
            content((Build = "application/json"), (String = "text/plain"), (String = "text/markdown"), (String = "application/xml"))),
        (status = 201, description = "A new build", content((Build = "application/json"), (String = "text/plain"), (String = "text/markdown"), (String = "application/xml"))),
        (status = 202, description = "It is stored, but outlasted the wait: poll its id", body = Build)))]
pub async fn add(
    State(app): State<App>,
    caller: Caller,
    Path(project): Path<Project>,
    request: Request,
) -> ApiResult<Response> {
    caller.access.check(&project, Rights::Write)?;
    let files = upload::receive(&app, request).await?;
    let (wait, style): (_, BuildStyle) =
        (parse_query::<Wait>(&files.query)?.or(DEFAULT_WAIT)?, parse_query(&files.query)?);
    let (submission, is_dry_run) = submission(project, files)?;
    if is_dry_run {
        return Ok(style.reply(app.service.dry_run(submission).await?)?);
    }
    let (id, is_new) = app.service.submit(submission).await?;
    let build = app.service.build(&caller.access, &id, wait).await?;
    let status = match (build.status.has_ended(), is_new) {
        (false, _) => StatusCode::ACCEPTED,
        (true, true) => StatusCode::CREATED,
        (true, false) => StatusCode::OK,
    };
    Ok((status, style.reply(build)?).into_response())
}

/// Read a build and its verdict
#[utoipa::path(get, path = "/v1/builds/{id}", tag = "builds", params(("id" = BuildId, Path), InProject, Wait, BuildStyle),
    responses((status = 200, content((Build = "application/json"), (String = "text/plain"), (String = "text/markdown"), (String = "application/xml")))))]
pub async fn show(
    State(app): State<App>,
    caller: Caller,
    Path(id): Path<BuildId>,
    Params(wait): Params<Wait>,
    Params(style): Params<BuildStyle>,
) -> ApiResult<Response> {
    Ok(style.reply(app.service.build(&caller.access, &id, wait.or(Duration::ZERO)?).await?)?)
}

/// What is left out stays as it is.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct BuildMarks {
    /// Lets a failed build become the baseline.
    pub accepted: Option<bool>,
    /// Keeps its modules and locations past retention.
    pub pinned: Option<bool>,
}

/// Accept or pin a build, or undo that
#[utoipa::path(patch, path = "/v1/builds/{id}", tag = "builds", params(("id" = BuildId, Path), InProject), request_body = BuildMarks, responses((status = 200, body = Build)))]
pub async fn mark(
    State(app): State<App>,
    caller: Caller,
    Path(id): Path<BuildId>,
    Body(marks): Body<BuildMarks>,
) -> ApiResult<Json<Build>> {
    Ok(Json(app.service.mark_build(&caller.access, &id, marks.accepted, marks.pinned).await?))
}

/// Let a failed build become the baseline
#[utoipa::path(post, path = "/v1/builds/{id}/accept", tag = "builds", params(("id" = BuildId, Path), InProject), responses((status = 200, body = Build)))]
pub async fn accept(State(app): State<App>, caller: Caller, Path(id): Path<BuildId>) -> ApiResult<Json<Build>> {
    Ok(Json(app.service.mark_build(&caller.access, &id, Some(true), None).await?))
}

/// Add a profile that was taken later
///
/// The build's figures change, and later builds use the reference while a kernel's code stays the same. The verdict stays.
#[utoipa::path(post, path = "/v1/builds/{id}/references", tag = "builds", params(("id" = BuildId, Path), InProject, Placing),
    request_body(content((Binary = "application/octet-stream"), (Form = "multipart/form-data"))), responses((status = 201, body = Build)))]
pub async fn add_reference(
    State(app): State<App>,
    caller: Caller,
    Path(id): Path<BuildId>,
    request: Request,
) -> ApiResult<(StatusCode, Json<Build>)> {
    caller.access.has(Rights::Write)?;
    app.service.build(&caller.access, &id, Duration::ZERO).await?;
    let files = upload::receive(&app, request).await?;
    let options = parse_query::<Placing>(&files.query)?.options()?;
    Ok((
        StatusCode::CREATED,
        Json(app.service.add_build_reference(&caller.access, &id, files.single()?, options).await?),
    ))
}
