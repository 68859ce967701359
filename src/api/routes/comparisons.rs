//! Comparisons of a job with a reference or another job.

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use dpc_analysis::alignment::AlignOptions;
use dpc_analysis::comparison::{self, Category, CompareOptions, ComparisonEntry, FrameChoice};
use dpc_core::{AddressSpace, Result, RuntimeAddress};
use futures_util::{StreamExt, stream};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use crate::access::{Access, Rights};
use crate::api::caller::{Caller, InProject};
use crate::api::extract::{JsonBody, Params, Path, Strict};
use crate::api::problem::{ApiResult, bad_request};
use crate::api::reply::{CSV, MARKDOWN, PLAIN, typed};
use crate::api::resolve_body::Ip;
use crate::api::state::App;
use crate::ids::{ComparisonId, ContentId, JobId, Project};
use crate::service::comparisons::{ComparisonSpec, Counterpart, StoredComparison};
use crate::service::page::{Page, Paging};

/// What to compare, and how.
#[derive(Deserialize, ToSchema)]
pub struct ComparisonRequest {
    /// The job whose locations are judged.
    job: JobId,
    /// The same as the query parameter.
    project: Option<Project>,
    /// Give this or `baseline_job`.
    reference: Option<ContentId>,
    /// Another job to compare with. Give this or `reference`.
    baseline_job: Option<JobId>,
    /// `innermost` unless given.
    frame: Option<FrameChoice>,
    /// One of the reference's `weights`; its main one unless given.
    weight: Option<String>,
    /// The kernel that the reference's rows are for, where it names none.
    kernel: Option<String>,
    /// The device that the reference was taken on, where the kernels are there for several.
    device: Option<String>,
    /// The position of the device image that the reference is for.
    image: Option<u32>,
    /// Worked out from the addresses unless given.
    address_space: Option<AddressSpace>,
    /// The run-time address of the kernel's first instruction.
    kernel_base: Option<Ip>,
    /// A share from 0 to 1. It sets `passed`.
    #[schema(minimum = 0, maximum = 1)]
    min_agreement: Option<f64>,
}

impl ComparisonRequest {
    fn spec(self) -> Result<ComparisonSpec> {
        if self.min_agreement.is_some_and(|least| !(0.0..=1.0).contains(&least)) {
            return Err(bad_request("`min_agreement` is a share from 0 to 1"));
        }
        let counterpart = match (self.reference, self.baseline_job) {
            (Some(reference), None) => {
                let options = AlignOptions {
                    kernel: self.kernel.into_iter().collect(),
                    device: self.device,
                    image: self.image,
                    address_space: self.address_space,
                    kernel_base: self.kernel_base.as_ref().map(Ip::value).transpose()?.map(RuntimeAddress),
                };
                Counterpart::Reference(reference, options)
            }
            (None, Some(baseline)) => Counterpart::Job(baseline),
            _ => return Err(bad_request("give either `reference` or `baseline_job`")),
        };
        let options = CompareOptions { frame: self.frame.unwrap_or_default(), weight: self.weight };
        Ok(ComparisonSpec { job: self.job, counterpart, options, min_agreement: self.min_agreement })
    }
}

/// Compare a job with a reference or with another job
#[utoipa::path(
    post, path = "/v1/comparisons", tag = "comparisons",
    params(InProject),
    request_body = ComparisonRequest,
    responses((status = 201, description = "The stored comparison", body = StoredComparison))
)]
pub async fn add(
    State(app): State<App>,
    mut caller: Caller,
    JsonBody(request): JsonBody<Strict<ComparisonRequest>>,
) -> ApiResult<(StatusCode, Json<StoredComparison>)> {
    let request = request.known()?;
    caller.name_project(request.project.clone())?;
    caller.access.require(Rights::Write)?;
    let comparison = app.services.comparisons.add(&caller.access, request.spec()?).await?;
    Ok((StatusCode::CREATED, Json(comparison)))
}

/// The forms of a comparison's report.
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
    /// The form of the reply.
    #[serde(default)]
    #[param(inline)]
    format: ReportFormat,
}

/// Read a comparison's summaries and its mismatches, grouped by explanation and line
#[utoipa::path(
    get, path = "/v1/comparisons/{id}", tag = "comparisons",
    params(("id" = ComparisonId, Path, description = "The comparison's id."), InProject, ReportStyle),
    responses(
        (
            status = 200,
            description = "The comparison; as CSV, every entry",
            content(
                (StoredComparison = "application/json"),
                (String = "text/plain"),
                (String = "text/markdown"),
                (String = "text/csv")
            )
        )
    )
)]
pub async fn show(
    State(app): State<App>,
    caller: Caller,
    Path(id): Path<ComparisonId>,
    Params(style): Params<ReportStyle>,
) -> ApiResult<Response> {
    let stored = app.services.comparisons.get(&caller.access, &id).await?;
    Ok(match style.format {
        ReportFormat::Json => Json(stored).into_response(),
        ReportFormat::Text => typed(PLAIN, comparison::text(&stored.report)),
        ReportFormat::Markdown => typed(MARKDOWN, comparison::markdown(&stored.report)),
        ReportFormat::Csv => typed(CSV, all_entries_as_csv(app, caller.access, stored)),
    })
}

/// Reads the entries one page at a time, as fast as the client takes them.
fn all_entries_as_csv(app: App, access: Access, stored: StoredComparison) -> Body {
    let first_page = Some(Paging::largest());
    let rows = stream::try_unfold((app, access, stored, first_page), async |(app, access, stored, paging)| {
        let Some(paging) = paging else { return Result::Ok(None) };
        let page = app.services.comparisons.entries(&access, &stored, None, None, &paging).await?;
        let rows: String = comparison::csv_rows(&page.items).collect();
        Result::<_>::Ok(Some((rows, (app, access, stored, paging.following(&page)))))
    });
    Body::from_stream(stream::iter([Ok(comparison::CSV_HEADER.to_owned())]).chain(rows))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct EntryFilter {
    /// Only entries of this category.
    pub category: Option<Category>,
    /// A kernel's name in any spelling.
    pub kernel: Option<String>,
}

/// Read a comparison's entries, one for each address
#[utoipa::path(
    get, path = "/v1/comparisons/{id}/entries", tag = "comparisons",
    params(("id" = ComparisonId, Path, description = "The comparison's id."), InProject, EntryFilter, Paging),
    responses((status = 200, description = "A page of entries", body = Page<ComparisonEntry>))
)]
pub async fn entries(
    State(app): State<App>,
    caller: Caller,
    Path(id): Path<ComparisonId>,
    Params(filter): Params<EntryFilter>,
    Params(paging): Params<Paging>,
) -> ApiResult<Json<Page<ComparisonEntry>>> {
    let stored = app.services.comparisons.get(&caller.access, &id).await?;
    Ok(Json(
        app.services
            .comparisons
            .entries(&caller.access, &stored, filter.kernel.as_deref(), filter.category, &paging)
            .await?,
    ))
}
