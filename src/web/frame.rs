//! The document around every page and every error.

use axum::Extension;
use axum::extract::Request;
use axum::http::header;
use axum::middleware::Next;
use axum::response::{Html, IntoResponse, Response};
use dpc_analysis::shortened;
use maud::{DOCTYPE, Markup, html};

use super::link;
use crate::access::Access;
use crate::api::problem::Problem;
use crate::service::job_view::Job;
use crate::store::JobKind;

pub const STYLESHEET: &str = "/assets/style.css";
pub const ICON: &str = "/assets/icon.svg";
const POLICY: &str =
    "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";
const SECTIONS: [(&str, &str); 4] =
    [("/", "Projects"), ("/lookup", "Lookup"), ("/scorecards", "Backends"), ("/docs/", "API")];

#[derive(Clone)]
pub struct Page {
    title: String,
    /// The address and name of each page above this one.
    trail: Vec<(String, String)>,
    body: Markup,
    reloads: bool,
}

impl Page {
    pub fn new(title: impl Into<String>, body: Markup) -> Self {
        Self { title: title.into(), trail: Vec::new(), body, reloads: false }
    }

    pub fn under(mut self, address: String, name: &str) -> Self {
        self.trail.push((address, name.into()));
        self
    }

    /// Below the job's project, and below its build if it checked one.
    pub fn under_job(self, job: &Job) -> Self {
        let page = self.under("/".into(), "Projects").under(link::project(&job.project), &job.project);
        if job.kind == JobKind::Build { page.under(link::build(&job.id), "Build") } else { page }
    }

    /// For work that has not ended.
    pub fn reloading(self, reloads: bool) -> Self {
        Self { reloads, ..self }
    }

    fn of_problem(problem: Problem) -> Self {
        let body = html! {
            p.notice.fail role="alert" { (problem.detail) }
            p.quiet { "Error " (problem.status) ", " code { (problem.code) } ". Go back, or to the " a href="/" { "projects" } "." }
        };
        Self::new(problem.title, body)
    }

    fn document(&self, path: &str, is_signed_in: bool) -> Markup {
        html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    @if self.reloads { meta http-equiv="refresh" content="3"; }
                    title { (self.title) " · dwarf-parser-check" }
                    link rel="stylesheet" href=(STYLESHEET);
                    link rel="icon" href=(ICON);
                }
                body {
                    a.skip href="#content" { "Skip to the content" }
                    header {
                        a.brand href="/" { img src=(ICON) alt="" width="20" height="20"; "dwarf-parser-check" }
                        nav aria-label="Sections" {
                            @for (address, name) in SECTIONS {
                                a href=(address) aria-current=[(address == path).then_some("page")] { (name) }
                            }
                            @if is_signed_in { form method="post" action="/logout" { button.plain { "Sign out" } } }
                        }
                    }
                    main #content {
                        @if !self.trail.is_empty() {
                            nav.trail aria-label="Breadcrumb" {
                                @for (address, name) in &self.trail { a href=(address) { (shortened(name)) } " / " }
                            }
                        }
                        h1 { (shortened(&self.title)) }
                        (self.body)
                    }
                }
            }
        }
    }
}

impl IntoResponse for Page {
    fn into_response(self) -> Response {
        Extension(self).into_response()
    }
}

/// Gives a response that carries a page or a problem its document.
pub async fn surround(request: Request, next: Next) -> Response {
    let is_signed_in = request.extensions().get::<Access>().is_some_and(|access| access.token().is_some());
    let uri = request.uri().clone();
    let mut response = next.run(request).await;
    let carried = response.extensions_mut();
    let Some(page) = carried.remove::<Page>().or_else(|| carried.remove::<Problem>().map(Page::of_problem)) else {
        return response;
    };
    let (mut parts, _) = response.into_parts();
    parts.headers.remove(header::CONTENT_TYPE);
    parts.headers.remove(header::CONTENT_LENGTH);
    let headers = [(header::CONTENT_SECURITY_POLICY, POLICY), (header::CACHE_CONTROL, "private, no-cache")];
    (parts, headers, Html(page.document(uri.path(), is_signed_in).into_string())).into_response()
}
