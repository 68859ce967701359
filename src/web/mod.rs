//! Requests in; the dashboard's pages out.

use axum::Router;

use crate::api::App;

pub fn pages() -> Router<App> {
    Router::new()
}
