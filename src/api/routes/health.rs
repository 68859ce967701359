//! Routes for probes and monitoring.

use axum::extract::State;

use crate::api::problem::ApiResult;
use crate::api::state::App;

/// Say that the process is alive
#[utoipa::path(
    get, path = "/healthz", tag = "health",
    responses((status = 200, description = "The process is alive", body = String, example = "ok"))
)]
pub async fn healthz() -> &'static str {
    "ok\n"
}

/// Say whether the database and the blob store answer
#[utoipa::path(
    get, path = "/readyz", tag = "health",
    responses((status = 200, description = "Both answer", body = String, example = "ok"))
)]
pub async fn readyz(State(app): State<App>) -> ApiResult<&'static str> {
    app.services.health.check_ready().await?;
    Ok("ok\n")
}

/// Read this process's metrics, in Prometheus's format
#[utoipa::path(
    get, path = "/metrics", tag = "health",
    responses((status = 200, description = "The metrics", body = String))
)]
pub async fn metrics(State(app): State<App>) -> String {
    app.services.health.update_gauges().await;
    app.metrics.render()
}
