//! The form that sends a build.

use std::time::Duration;

use axum::extract::{Request, State};
use axum::response::Redirect;
use dpc_core::backend::BackendSet;
use maud::{Markup, html};

use super::link::{self, Fields};
use super::widgets::{choice, text_field};
use crate::access::Rights;
use crate::api::caller::Caller;
use crate::api::extract::parse_query;
use crate::api::problem::ApiResult;
use crate::api::routes::builds::BuildParams;
use crate::api::state::App;
use crate::api::upload;
use crate::ids::Project;

/// Most jobs end in this time, which saves their page a reload.
pub const WAIT: Duration = Duration::from_secs(5);

/// Nothing, for a caller who may not send one.
pub fn form(app: &App, caller: &Caller, project: Option<&Project>) -> Markup {
    let backends =
        app.services.context.backends.all().into_iter().map(|backend| (backend.name(), backend.name().to_owned()));
    html! { @if caller.access.has(Rights::Write) {
        h2 { "Upload a build" }
        form.card #upload method="post" action="/builds" enctype="multipart/form-data" {
            label.file { "Modules: binaries, libraries or zebins" input type="file" name="module" multiple required; }
            label.file { "References, such as VTune exports (optional)" input type="file" name="reference" multiple; }
            @if let Some(project) = project { input type="hidden" name="project" value=(project); } @else { (project_field(caller)) }
            (text_field("Commit", "commit", None, "optional"))
            (text_field("Branch", "branch", None, "the default branch"))
            (text_field("Label", "label", None, "name=value"))
            (text_field("The references' kernel", "kernel", None, "if they name none"))
            (choice("Backend", "backend", None, backends))
            button { "Check the build" }
        }
    } }
}

/// A token that is limited to projects chooses among them.
pub fn project_field(caller: &Caller) -> Markup {
    match caller.access.projects() {
        Some(own) => choice("Project", "project", None, own.iter().map(|project| (&**project, project.to_string()))),
        None => {
            html! { label { "Project" input name="project" value=(Project::default()) required autocapitalize="off"; } }
        }
    }
}

pub async fn add(State(app): State<App>, mut caller: Caller, request: Request) -> ApiResult<Redirect> {
    let mut files = upload::receive_for(&app, &mut caller, Rights::Write, request).await?;
    let permit = caller.write()?;
    files.query = Fields::of(Some(&files.query))?.query();
    let submission = parse_query::<BuildParams>(&files.query)?.submission(files)?;
    let submitted = app.services.submissions.submit(&permit, submission).await?;
    app.services.builds.wait_for(&caller.access, &submitted.id, WAIT).await?;
    Ok(Redirect::to(&link::build(&submitted.id)))
}
