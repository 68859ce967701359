//! A project's figures over time, and its builds.

use axum::extract::{RawQuery, State};
use dpc_analysis::percent;
use maud::{Markup, html};

use super::frame::Page;
use super::link::{self, Fields};
use super::widgets::{self, text_field};
use super::{chart, upload};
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
) -> ApiResult<Page> {
    let permit = caller.access.read(&project)?;
    let fields = Fields::of(query.as_deref())?;
    let history =
        app.services.history.builds(&permit, &fields.parse::<HistoryQuery>()?.filter()?, &fields.parse()?).await?;
    let filter = fields.without(&["cursor", "limit"]).query();
    let columns =
        ["Build", "Verdict", "Branch", "#Line coverage", "#User attribution", "#User lines", "#Agreement", "Checked"];
    let body = html! {
        details open[!filter.is_empty()] { summary { "Filter the history" } (filters(&project, &fields)) }
        @if history.items.is_empty() {
            p.notice { @if fields.query().is_empty() { "No build has been checked." } @else { "No build fits these filters." } }
        } @else {
            (chart::all(&history.items))
            h2 #builds { "Builds" }
            (widgets::table("Builds", &columns, html! { @for build in &history.items { (row(build)) } }))
            (widgets::pager(&fields, history.next.as_deref(), "content"))
            p.quiet { "This history as " a href={ "/v1" (link::project(&project)) "/history?format=csv&" (filter) } { "CSV" } "." }
        }
        (upload::form(&app, &caller, Some(&project)))
    };
    Ok(Page::new(&*project, body).under("/".into(), "Projects"))
}

fn filters(project: &Project, fields: &Fields) -> Markup {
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

fn row(build: &BuildSummary) -> Markup {
    html! { tr {
        th scope="row" { a href=(link::build(&build.id)) { (widgets::name(&widgets::build_name(&build.commit, &build.id))) } }
        td { (widgets::verdict(build.verdict, build.accepted)) }
        td { (widgets::name(&build.branch)) (widgets::labels(&build.labels)) }
        td.number { (percent(build.metrics.line_coverage)) }
        td.number { (percent(build.metrics.user_attribution)) }
        td.number { (build.metrics.user_lines) }
        td.number { (percent(build.metrics.agreement)) }
        td { (widgets::time(build.created_at)) }
    } }
}
