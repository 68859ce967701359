//! Wraps every page and every error in the same HTML document.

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
const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; style-src 'self'; img-src 'self' data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";
const SECTIONS: [SiteSection; 5] = [
    SiteSection { url: "/", name: "Projects" },
    SiteSection { url: "/lookup", name: "Lookup" },
    SiteSection { url: "/profiles", name: "Profile" },
    SiteSection { url: "/scorecards", name: "Backends" },
    SiteSection { url: "/docs/", name: "API" },
];

/// A link in the header of every page.
struct SiteSection {
    url: &'static str,
    name: &'static str,
}

/// A link to a page above the current one.
#[derive(Clone)]
struct Breadcrumb {
    url: String,
    name: String,
}

/// A page's own content. It travels in the response's extensions until [`render_document`] renders it.
#[derive(Clone)]
pub struct HtmlPage {
    title: String,
    breadcrumbs: Vec<Breadcrumb>,
    body: Markup,
    reloads: bool,
}

impl HtmlPage {
    pub fn new(title: impl Into<String>, body: Markup) -> Self {
        Self { title: title.into(), breadcrumbs: Vec::new(), body, reloads: false }
    }

    pub fn with_breadcrumb(mut self, url: String, name: &str) -> Self {
        self.breadcrumbs.push(Breadcrumb { url, name: name.into() });
        self
    }

    /// Links to the list of projects.
    pub fn with_projects_breadcrumb(self) -> Self {
        self.with_breadcrumb("/".into(), "Projects")
    }

    /// Links to the job's project, and to its build if it checked one.
    pub fn with_job_breadcrumbs(self, job: &Job) -> Self {
        let page = self.with_projects_breadcrumb().with_breadcrumb(link::project(&job.project), &job.project);
        if job.kind == JobKind::Build { page.with_breadcrumb(link::build(&job.id), "Build") } else { page }
    }

    /// Makes the browser reload the page every few seconds, for work that has not ended.
    pub fn reloading(self, reloads: bool) -> Self {
        Self { reloads, ..self }
    }

    fn from_problem(problem: Problem) -> Self {
        let body = html! {
            p.notice.fail role="alert" { (problem.detail) }
            p.quiet {
                "Error " (problem.status) ", " code { (problem.code) }
                ". Go back, or to the " a href="/" { "projects" } "."
            }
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
                    (site_header(path, is_signed_in))
                    main #content {
                        @if !self.breadcrumbs.is_empty() {
                            nav.trail aria-label="Breadcrumb" {
                                @for Breadcrumb { url, name } in &self.breadcrumbs {
                                    a href=(url) { (shortened(name)) } " / "
                                }
                            }
                        }
                        h1 { (super::widgets::name(&self.title)) }
                        (self.body)
                    }
                }
            }
        }
    }
}

fn site_header(current_path: &str, is_signed_in: bool) -> Markup {
    html! {
        header {
            a.brand href="/" { img src=(ICON) alt="" width="20" height="20"; "dwarf-parser-check" }
            nav aria-label="Sections" {
                @for SiteSection { url, name } in SECTIONS {
                    a href=(url) aria-current=[(url == current_path).then_some("page")] { (name) }
                }
                @if is_signed_in {
                    form method="post" action="/logout" { button.plain { "Sign out" } }
                }
            }
        }
    }
}

impl IntoResponse for HtmlPage {
    fn into_response(self) -> Response {
        Extension(self).into_response()
    }
}

/// Middleware that renders a response which carries a page or a problem. Other responses pass unchanged.
pub async fn render_document(request: Request, next: Next) -> Response {
    let is_signed_in = request.extensions().get::<Access>().is_some_and(|access| access.token().is_some());
    let uri = request.uri().clone();
    let mut response = next.run(request).await;
    let extensions = response.extensions_mut();
    let page = if let Some(page) = extensions.remove::<HtmlPage>() {
        page
    } else if let Some(problem) = extensions.remove::<Problem>() {
        HtmlPage::from_problem(problem)
    } else {
        return response;
    };
    let (mut parts, _) = response.into_parts();
    parts.headers.remove(header::CONTENT_TYPE);
    parts.headers.remove(header::CONTENT_LENGTH);
    let headers =
        [(header::CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY), (header::CACHE_CONTROL, "private, no-cache")];
    (parts, headers, Html(page.document(uri.path(), is_signed_in).into_string())).into_response()
}
