//! Shows the home page, which lists the projects with their latest builds.

use axum::extract::{RawQuery, State};
use axum::http::HeaderMap;
use dpc_analysis::html::table::TableColumn::{Number, Text};
use dpc_analysis::html::table::table;
use dpc_analysis::percent;
use maud::{Markup, html};

use super::form_fields::FormFields;
use super::layout::HtmlPage;
use super::{link, upload, widgets};
use crate::api::caller::Caller;
use crate::api::problem::ApiResult;
use crate::api::reply::own_url;
use crate::api::state::App;
use crate::service::ProjectSummary;

pub async fn show(
    State(app): State<App>,
    caller: Caller,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
) -> ApiResult<HtmlPage> {
    let fields = FormFields::from_query(query.as_deref())?;
    let projects = app.services.history.projects(&caller.access, &fields.parse()?).await?;
    let columns = [
        Text("Project"),
        Text("State"),
        Text("Latest build"),
        Number("Line coverage"),
        Number("User attribution"),
        Number("Agreement"),
        Text("Checked"),
    ];
    let rows = html! { @for project in &projects.items { (project_row(project)) } };
    let body = html! {
        @if projects.items.is_empty() && fields.get("cursor").is_none() {
            (first_steps(&caller, &headers))
        } @else {
            (table("Projects", &columns, rows))
            (widgets::pager(&fields, projects.next.as_deref(), "content"))
        }
        (upload::form(&app, &caller, None))
    };
    Ok(HtmlPage::new("Projects", body))
}

fn project_row(project: &ProjectSummary) -> Markup {
    html! { tr {
        th scope="row" { a href=(link::project(&project.name)) { (widgets::name(&project.name)) } }
        @if let Some(build) = &project.latest_build {
            td { (widgets::verdict(build.verdict, build.accepted)) }
            td {
                a href=(link::build(&build.id)) { (widgets::name(&widgets::build_name(&build.commit, &build.id))) }
                " on " (widgets::name(&build.branch))
            }
            td.number { (percent(build.metrics.line_coverage)) }
            td.number { (percent(build.metrics.user_attribution)) }
            td.number { (percent(build.metrics.agreement)) }
            td { (widgets::time(build.created_at)) }
        } @else {
            td.quiet colspan="6" { "No build has been checked." }
        }
    } }
}

/// Tells a new user how to send a first build, with a command that fits this server.
fn first_steps(caller: &Caller, headers: &HeaderMap) -> Markup {
    let project: &str = match caller.access.projects() {
        Some([first, ..]) => first,
        _ => "my-project",
    };
    html! {
        p {
            "There are no projects yet. To start one, send a binary whose device code was compiled with "
            code { "-g" } "."
        }
        pre {
            "curl " @if caller.access.token().is_some() { "-H \"Authorization: Bearer $DPC_TOKEN\" " }
            "-F module=@app.so '" (own_url(headers))
            "/v1/projects/" (link::encoded(project)) "/builds?format=text'"
        }
        p { "To see these pages filled, start the server with " code { "dwarf-parser-check serve --examples" } "." }
    }
}
