//! The log and the Prometheus metrics.

use serde_json::{Value, json};

use crate::support::assertions::{assert_contains, eventually};
use crate::support::store::Store;

#[test]
fn a_request_is_logged_as_json_with_its_id() {
    let store = Store::sqlite();
    let server = store.serve(&[]);
    let reply = server.get("/readyz");
    let entry: Value = serde_json::from_str(&store.log_line_with(reply.header("x-request-id"))).unwrap();
    assert_eq!(entry["path"], "/readyz");
    assert_eq!(entry["status"], 200);
}

#[test]
fn metrics_cover_requests_jobs_the_queue_and_the_cache() {
    let store = Store::sqlite();
    let server = store.serve(&[]);
    server.get("/readyz");
    server.run_job("basic-bmg.zebin", json!({}));
    eventually("the job is counted", || {
        server.get("/metrics").text().contains(r#"dpc_jobs_total{backend="gimli",status="succeeded"} 1"#)
    });
    let metrics = server.get("/metrics");
    assert_contains(metrics.text(), r#"dpc_http_requests_total{route="/readyz""#);
    assert_contains(metrics.text(), "dpc_queue_depth 0");
    assert_contains(metrics.text(), "dpc_queue_oldest_seconds");
    assert_contains(metrics.text(), "dpc_cache_hits_total");
}
