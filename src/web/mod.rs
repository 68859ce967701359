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
use axum::http::header::CONTENT_TYPE;
use axum::routing::{get, post};

use crate::api::{App, guard};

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
