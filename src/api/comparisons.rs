//! Comparisons of a job with a reference or another job.

use axum::Json;
use axum::body::Body as Reply;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use dpc_analysis::comparison::{self, Category, ComparisonEntry};
use futures_util::{StreamExt, stream};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use super::extract::{Body, Caller, InProject, Params, Path, Strict};
use super::problem::ApiResult;
use super::{App, CSV, MARKDOWN, PLAIN, text};
use crate::service::comparisons::{ComparisonRequest, StoredComparison};
use crate::service::page::{Page, Paging};
use crate::store::ComparisonId;

/// Compare a job with a reference or with another job
#[utoipa::path(post, path = "/v1/comparisons", tag = "comparisons", params(InProject), request_body = ComparisonRequest, responses((status = 201, body = StoredComparison)))]
pub async fn add(
    State(app): State<App>,
    caller: Caller,
    Body(request): Body<Strict<ComparisonRequest>>,
) -> ApiResult<(StatusCode, Json<StoredComparison>)> {
    let request = request.known()?;
    Ok((
        StatusCode::CREATED,
        Json(app.service.compare(&caller.naming(request.project.clone())?.access, request).await?),
    ))
}

#[derive(Clone, Copy, Default, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum ReportFormat {
    #[default]
    Json,
    Text,
    Markdown,
    /// Every entry.
    Csv,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ReportStyle {
    #[serde(default)]
    #[param(inline)]
    format: ReportFormat,
}

/// Read a comparison's summaries and its mismatches, grouped by explanation and line
#[utoipa::path(get, path = "/v1/comparisons/{id}", tag = "comparisons", params(("id" = ComparisonId, Path), InProject, ReportStyle),
    responses((status = 200, content((StoredComparison = "application/json"), (String = "text/plain"), (String = "text/markdown"), (String = "text/csv")))))]
pub async fn show(
    State(app): State<App>,
    caller: Caller,
    Path(id): Path<ComparisonId>,
    Params(style): Params<ReportStyle>,
) -> ApiResult<Response> {
    let stored = app.service.comparison(&caller.access, &id).await?;
    Ok(match style.format {
        ReportFormat::Json => Json(stored).into_response(),
        ReportFormat::Text => text(PLAIN, comparison::text(&stored.report)),
        ReportFormat::Markdown => text(MARKDOWN, comparison::markdown(&stored.report)),
        ReportFormat::Csv => {
            let rows = stream::try_unfold((app, stored, Some(Paging::first(10_000))), async |(app, stored, paging)| {
                let Some(paging) = paging else { return Ok(None) };
                let page = app.service.entries(&stored, None, None, &paging).await?;
                let next = page.next.map(|cursor| Paging { cursor: Some(cursor), ..paging });
                Ok::<_, dpc_core::Error>(Some((
                    comparison::csv_rows(&page.items).collect::<String>(),
                    (app, stored, next),
                )))
            });
            text(CSV, Reply::from_stream(stream::iter([Ok(comparison::CSV_HEADER.to_owned())]).chain(rows)))
        }
    })
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct EntryFilter {
    pub category: Option<Category>,
    /// A kernel's name in any spelling.
    pub kernel: Option<String>,
}

/// Read a comparison's entries, one for each address
#[utoipa::path(get, path = "/v1/comparisons/{id}/entries", tag = "comparisons", params(("id" = ComparisonId, Path), InProject, EntryFilter, Paging),
    responses((status = 200, body = Page<ComparisonEntry>)))]
pub async fn entries(
    State(app): State<App>,
    caller: Caller,
    Path(id): Path<ComparisonId>,
    Params(filter): Params<EntryFilter>,
    Params(paging): Params<Paging>,
) -> ApiResult<Json<Page<ComparisonEntry>>> {
    let stored = app.service.comparison(&caller.access, &id).await?;
    Ok(Json(app.service.entries(&stored, filter.kernel.as_deref(), filter.category, &paging).await?))
}
