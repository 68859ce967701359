//! Requests in; the dashboard's pages out. A page only shows what `service` gives it, under the API's access checks.
//!
//! A handler returns a [`frame::Page`] or an error, and `frame` makes the document of either. No page has a script.

mod build;
mod chart;
mod comparison;
mod frame;
mod home;
mod link;
mod listing;
mod login;
mod lookup;
mod project;
mod scorecard;
mod upload;
mod widgets;

use axum::Router;
use axum::extract::Request;
use axum::http::header::{ACCEPT, CONTENT_TYPE};
use axum::middleware::Next;
use axum::routing::{get, post};

use crate::api::guard;
use crate::api::state::App;

pub fn pages() -> Router<App> {
    Router::new()
        .route("/", get(home::show))
        .route("/projects/{project}", get(project::show))
        .route("/builds", post(upload::add))
        .route("/builds/{id}", get(build::show).post(build::mark))
        .route("/builds/{id}/references", post(build::add_reference))
        .route("/comparisons/{id}", get(comparison::show))
        .route("/jobs/{id}/listing", get(listing::show))
        .route("/scorecards", get(scorecard::form).post(scorecard::start))
        .route("/scorecards/{id}", get(scorecard::show))
        .route("/lookup", get(lookup::form).post(lookup::answer))
        .route(guard::LOGIN, get(login::form).post(login::sign_in))
        .route("/logout", post(login::sign_out))
        .route_layer(axum::middleware::from_fn(frame::surround))
        .route(frame::STYLESHEET, get(async || ([(CONTENT_TYPE, "text/css")], include_str!("style.css"))))
        .route(frame::ICON, get(async || ([(CONTENT_TYPE, "image/svg+xml")], include_str!("icon.svg"))))
}

/// Shows a browser the refusals that reach no page's handler, such as that of an unknown address.
pub fn with_error_pages(router: Router) -> Router {
    router.layer(axum::middleware::from_fn(async |request: Request, next: Next| {
        let accepted = request.headers().get(ACCEPT).and_then(|value| value.to_str().ok());
        let is_page =
            accepted.is_some_and(|types| types.contains("text/html")) && !request.uri().path().starts_with("/v1/");
        if is_page { frame::surround(request, next).await } else { next.run(request).await }
    }))
}
