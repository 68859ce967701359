//! The form that sends a build.

use std::time::Duration;

use axum::extract::{Request, State};
use axum::response::Redirect;
use maud::{Markup, html};

use super::link::{self, Fields};
use super::widgets::{choice, text_field};
use crate::api::extract::Caller;
use crate::api::problem::ApiResult;
use crate::api::{App, builds, upload};
use crate::store::{Project, Rights};

/// Most jobs end in this time, which saves their page a reload.
pub const WAIT: Duration = Duration::from_secs(5);

/// Nothing, for a caller who may not send one.
pub fn form(app: &App, caller: &Caller, project: Option<&Project>) -> Markup {
    let backends = app.service.backends.iter().map(|backend| (backend.name(), backend.name().to_owned()));
    html! { @if caller.access.has(Rights::Write).is_ok() {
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

pub async fn add(State(app): State<App>, caller: Caller, request: Request) -> ApiResult<Redirect> {
    let access = caller.access.clone();
    let (project, mut files) = upload::receive_for(&app, caller, Rights::Write, request).await?;
    files.query = Fields::of(Some(&files.query))?.query();
    let (id, _) = app.service.submit(builds::submission(project, files)?.0).await?;
    app.service.build(&access, &id, WAIT).await?;
    Ok(Redirect::to(&link::build(&id)))
}
