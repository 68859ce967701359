//! The projects and their state.

use axum::extract::{RawQuery, State};
use axum::http::{HeaderMap, header};
use dpc_analysis::percent;
use maud::{Markup, html};

use super::frame::Page;
use super::link::{self, Fields};
use super::{upload, widgets};
use crate::api::caller::Caller;
use crate::api::problem::ApiResult;
use crate::api::state::App;
use crate::service::ProjectSummary;

pub async fn show(
    State(app): State<App>,
    caller: Caller,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
) -> ApiResult<Page> {
    let fields = Fields::of(query.as_deref())?;
    let projects = app.services.history.projects(&caller.access, &fields.parse()?).await?;
    let columns = ["Project", "State", "Latest build", "#Line coverage", "#User attribution", "#Agreement", "Checked"];
    let body = html! {
        @if projects.items.is_empty() && fields.get("cursor").is_none() {
            (first_steps(&caller, &headers))
        } @else {
            (widgets::table("Projects", &columns, html! { @for project in &projects.items { (row(project)) } }))
            (widgets::pager(&fields, projects.next.as_deref(), "content"))
        }
        (upload::form(&app, &caller, None))
    };
    Ok(Page::new("Projects", body))
}

fn row(project: &ProjectSummary) -> Markup {
    html! { tr {
        th scope="row" { a href=(link::project(&project.name)) { (widgets::name(&project.name)) } }
        @if let Some(build) = &project.latest_build {
            td { (widgets::verdict(build.verdict, build.accepted)) }
            td {
                a href=(link::build(&build.id)) { (widgets::name(&widgets::build_name(&build.commit, &build.id))) }
                " on " (widgets::name(&build.branch))
            }
            @for share in [build.metrics.line_coverage, build.metrics.user_attribution, build.metrics.agreement] {
                td.number { (percent(share)) }
            }
            td { (widgets::time(build.created_at)) }
        } @else {
            td.quiet colspan="6" { "No build has been checked." }
        }
    } }
}

fn first_steps(caller: &Caller, headers: &HeaderMap) -> Markup {
    let text = |name| headers.get(name).and_then(|value| value.to_str().ok());
    let scheme = if text("x-forwarded-proto") == Some("https") { "https" } else { "http" };
    let host = text(header::HOST.as_str()).unwrap_or("localhost");
    let project = caller.access.projects().and_then(<[_]>::first).map_or("my-project", |project| project);
    html! {
        p { "There are no projects yet. To start one, send a binary whose device code was compiled with " code { "-g" } "." }
        pre {
            "curl " @if caller.access.token().is_some() { "-H \"Authorization: Bearer $DPC_TOKEN\" " }
            "-F module=@app.so '" (scheme) "://" (host) "/v1/projects/" (link::encoded(project)) "/builds?format=text'"
        }
        p { "To see these pages filled, start the server with " code { "dwarf-parser-check serve --examples" } "." }
    }
}
