//! Shows a project's metrics over time, and its builds.

use axum::extract::{RawQuery, State};
use dpc_analysis::html::table::TableColumn::{Number, Text};
use dpc_analysis::html::table::table;
use dpc_analysis::percent;
use maud::{Markup, html};

use super::form_fields::FormFields;
use super::layout::HtmlPage;
use super::widgets::{self, text_field};
use super::{chart, link, upload};
use crate::api::caller::Caller;
use crate::api::extract::Path;
use crate::api::problem::ApiResult;
use crate::api::routes::projects::HistoryQuery;
use crate::api::state::App;
use crate::ids::Project;
use crate::service::build_view::BuildSummary;

pub async fn show(
    State(app): State<App>,
    caller: Caller,
    Path(project): Path<Project>,
    RawQuery(query): RawQuery,
) -> ApiResult<HtmlPage> {
    let permit = caller.access.read(&project)?;
    let fields = FormFields::from_query(query.as_deref())?;
    let filter = fields.parse::<HistoryQuery>()?.filter()?;
    let history = app.services.history.builds(&permit, &filter, &fields.parse()?).await?;
    let branch = match &filter.branch {
        Some(branch) => branch.clone(),
        None => app.services.settings.get(&permit).await?.default_branch,
    };
    let filter_query = fields.without(&["cursor", "limit"]).to_query();
    let csv_url = format!("/v1{}/history?format=csv&{filter_query}", link::project(&project));
    let columns = [
        Text("Build"),
        Text("Verdict"),
        Text("Branch"),
        Number("Line coverage"),
        Number("User attribution"),
        Number("User lines"),
        Number("Agreement"),
        Text("Checked"),
    ];
    let rows = html! { @for build in &history.items { (build_row(build)) } };
    let body = html! {
        details open[!filter_query.is_empty()] {
            summary { "Filter the history" }
            (filter_form(&project, &fields))
        }
        @if history.items.is_empty() {
            p.notice {
                @if fields.to_query().is_empty() {
                    "No build has been checked."
                } @else {
                    "No build fits these filters."
                }
            }
        } @else {
            (chart::all(&history.items, &branch))
            h2 #builds { "Builds" }
            (table("Builds", &columns, rows))
            (widgets::pager(&fields, history.next.as_deref(), "content"))
            p.quiet { "This history as " a href=(csv_url) { "CSV" } "." }
        }
        (upload::form(&app, &caller, Some(&project)))
    };
    Ok(HtmlPage::new(&*project, body).with_projects_breadcrumb())
}

fn filter_form(project: &Project, fields: &FormFields) -> Markup {
    let field = |label, name, example| text_field(label, name, fields.get(name), example);
    html! { form.card action=(link::project(project)) {
        (field("Branch", "branch", "any"))
        (field("Kernel", "kernel", "any"))
        (field("Device", "device", "any"))
        (field("Backend", "backend", "any"))
        (field("Label", "label", "name=value"))
        @for label in fields.all("label").skip(1) { (text_field("Label", "label", Some(label), "name=value")) }
        (field("From", "since", "2026-01-31"))
        (field("Before", "until", "2026-01-31"))
        button { "Filter" }
    } }
}

fn build_row(build: &BuildSummary) -> Markup {
    let build_name = widgets::build_name(&build.commit, &build.id);
    html! { tr {
        th scope="row" { a href=(link::build(&build.id)) { (widgets::name(&build_name)) } }
        td { (widgets::verdict(build.verdict, build.accepted)) }
        td { (widgets::name(&build.branch)) (widgets::labels(&build.labels)) }
        td.number { (percent(build.metrics.line_coverage)) }
        td.number { (percent(build.metrics.user_attribution)) }
        td.number { (build.metrics.user_lines) }
        td.number { (percent(build.metrics.agreement)) }
        td { (widgets::time(build.created_at)) }
    } }
}
