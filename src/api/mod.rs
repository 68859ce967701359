//! HTTP requests in; JSON, or a problem document, out. Handlers only translate: the work is in `service`.

pub mod builds;
pub mod comparisons;
pub mod extract;
pub mod guard;
mod health;
pub mod jobs;
mod locations;
mod modules;
mod openapi;
pub mod problem;
pub mod projects;
pub mod references;
pub mod resolve;
pub mod server;
pub mod upload;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::{HeaderValue, Method, header};
use axum::response::IntoResponse;
use dpc_core::Error;
use metrics_exporter_prometheus::PrometheusHandle;
use tower_http::catch_panic::CatchPanicLayer;
use tower_http::cors::{AllowOrigin, CorsLayer};
use utoipa::OpenApi;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use utoipa_swagger_ui::{Config, SwaggerUi};

use self::problem::ApiError;
use crate::service::Service;

/// What handlers share.
pub type App = Arc<Shared>;

pub struct Shared {
    pub service: Arc<Service>,
    pub guard: guard::Guard,
    pub metrics: PrometheusHandle,
    /// How long a client may send nothing.
    pub idle: Duration,
}

fn documented() -> (Router<App>, utoipa::openapi::OpenApi) {
    let (router, mut document) = OpenApiRouter::with_openapi(openapi::Document::openapi())
        .routes(routes!(modules::add, modules::list))
        .routes(routes!(modules::show, modules::remove))
        .routes(routes!(modules::content))
        .routes(routes!(modules::elf))
        .routes(routes!(modules::quality))
        .routes(routes!(modules::listing))
        .routes(routes!(resolve::stored, resolve::stored_many))
        .routes(routes!(resolve::posted))
        .routes(routes!(resolve::by_commit))
        .routes(routes!(jobs::add, jobs::list))
        .routes(routes!(jobs::show, jobs::cancel))
        .routes(routes!(jobs::locations))
        .routes(routes!(jobs::listing))
        .routes(routes!(jobs::backends))
        .routes(routes!(jobs::score))
        .routes(routes!(jobs::scorecard))
        .routes(routes!(references::add))
        .routes(routes!(references::show))
        .routes(routes!(references::content))
        .routes(routes!(references::hot_lines))
        .routes(routes!(comparisons::add))
        .routes(routes!(comparisons::show))
        .routes(routes!(comparisons::entries))
        .routes(routes!(builds::add))
        .routes(routes!(builds::show, builds::mark))
        .routes(routes!(builds::accept))
        .routes(routes!(builds::add_reference))
        .routes(routes!(projects::list))
        .routes(routes!(projects::history))
        .routes(routes!(projects::settings, projects::set_settings))
        .routes(routes!(health::healthz))
        .routes(routes!(health::readyz))
        .routes(routes!(health::metrics))
        .split_for_parts();
    openapi::complete(&mut document);
    (router, document)
}

pub fn document() -> utoipa::openapi::OpenApi {
    documented().1
}

/// The API with `pages` beside it, all behind the guard.
pub fn router(app: App, pages: Router<App>) -> Router {
    let (api, document) = documented();
    let docs = SwaggerUi::new("/docs").url("/openapi.json", document).config(Config::default().validator_url("none"));
    let router = api
        .merge(docs)
        .merge(pages)
        .fallback(async || ApiError(Error::not_found("there is no such route; /docs lists them")))
        .method_not_allowed_fallback(problem::wrong_method)
        .layer(DefaultBodyLimit::disable())
        .layer(CatchPanicLayer::custom(|_| ApiError(Error::internal("a handler panicked")).into_response()))
        .layer(axum::middleware::from_fn_with_state(app.clone(), guard::admit));
    let origins = &app.guard.options.cors_origins;
    if origins.is_empty() {
        return router.with_state(app);
    }
    let listed = origins.iter().filter_map(|origin| HeaderValue::from_str(origin).ok());
    let cors = CorsLayer::new()
        .allow_origin(if origins.iter().any(|origin| origin == "*") {
            AllowOrigin::any()
        } else {
            AllowOrigin::list(listed)
        })
        .allow_methods([Method::GET, Method::POST, Method::PUT, Method::PATCH, Method::DELETE])
        .allow_headers([header::AUTHORIZATION, header::CONTENT_TYPE]);
    router.layer(cors).with_state(app)
}

/// What a worker serves.
pub fn probes(app: App) -> Router {
    let routes = OpenApiRouter::new().routes(routes!(health::healthz)).routes(routes!(health::readyz));
    Router::from(routes.routes(routes!(health::metrics))).with_state(app)
}

/// A reply that is not JSON.
fn text(media_type: &'static str, body: impl Into<axum::body::Body>) -> axum::response::Response {
    ([(header::CONTENT_TYPE, media_type)], body.into()).into_response()
}

const PLAIN: &str = "text/plain; charset=utf-8";
const CSV: &str = "text/csv; charset=utf-8";
const MARKDOWN: &str = "text/markdown; charset=utf-8";
