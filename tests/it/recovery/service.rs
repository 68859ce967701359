//! Recovery through the API, in stored jobs, and in the history of builds.

use serde_json::{Value, json};

use crate::support::assertions::{assert_contains, assert_same_items};
use crate::support::corpus::module;
use crate::support::files::testdata;
use crate::support::json::{JsonExt, file_and_line, parse_ndjson};
use crate::support::program::{locations, run};
use crate::support::references::GEMM;
use crate::support::store::{Store, on_both_databases};

on_both_databases!(
    every_lookup_route_recovers_unless_told_not_to,
    a_job_keeps_its_recovered_frames_and_candidates,
    history_and_the_dashboard_count_the_chains_that_lost_frames,
);

fn every_lookup_route_recovers_unless_told_not_to(store: Store) {
    let server = store.serve(&[]);
    let id = server.upload(GEMM);
    server.submit_build("p", "commit=1", GEMM);
    // The first comes again, since a cached table must not answer the other kind of request.
    for (flag, expected) in [("", "numerics.hpp:8"), ("&recover=false", "gemm.cpp:9"), ("", "numerics.hpp:8")] {
        let query = format!("kernel=_ZTS4Gemm&ip=0x398{flag}");
        for reply in [
            server.post_file(&format!("/v1/resolve?{query}"), &module(GEMM)),
            server.get(&format!("/v1/modules/{id}/resolve?{query}")),
            server.get(&format!("/v1/projects/p/resolve?commit=1&{query}")),
        ] {
            assert_eq!(file_and_line(&reply.json()["locations"][0]), expected, "{query}");
        }
    }
    server.post_file("/v1/projects/p/builds?commit=2&recover=false", &module(GEMM)).assert_problem_status(400);
    let remote = ["--server", &server.url, "--project", "p", "--commit", "1", "-k", "_ZTS4Gemm", "--ip", "0x398"];
    assert_contains(&run(&remote).ok(), "[recovered]");
    assert_contains(&run(&[&remote[..], &["--no-recover"]].concat()).ok(), "gemm.cpp:9");
}

fn a_job_keeps_its_recovered_frames_and_candidates(store: Store) {
    let server = store.serve(&[]);
    for name in ["layers-dg2-O3.so.zst", "invariant-ptl-O3.so.zst"] {
        let path = testdata(&format!("planted/modules/{name}"));
        let id = server.post_file("/v1/modules", &path).id();
        for (recover, flags) in [(true, &["--all-ips"][..]), (false, &["--all-ips", "--no-recover"])] {
            let job = server.post("/v1/jobs?wait=100", json!({"module": id, "recover": recover})).id();
            let stored = parse_ndjson(server.get(&format!("/v1/jobs/{job}/locations?format=ndjson")).text());
            assert_same_items(&stored, &locations(&path, flags), name);
            assert_eq!(stored.iter().any(|found| found.get("candidates").is_some()), recover, "{name}");
        }
    }
}

fn history_and_the_dashboard_count_the_chains_that_lost_frames(store: Store) {
    let server = store.serve(&[]);
    let build = server.submit_build("p", "commit=1", GEMM);
    let quality = run(&["quality", "-f", &module(GEMM), "--format", "json"]).json();
    let expected: &Value = &quality["summary"]["recovered"];
    assert!(expected.integer() > 0);
    assert_eq!(&build["metrics"]["recovered"], expected);
    assert_eq!(&server.get("/v1/projects/p/history").json()["items"][0]["metrics"]["recovered"], expected);
    let csv = server.get("/v1/projects/p/history?format=csv");
    let cells: Vec<&str> = csv.text().lines().map(|line| line.split(',').nth(16).unwrap()).collect();
    assert_eq!(cells, ["recovered", &expected.to_string()]);
    assert_contains(server.get("/projects/p").text(), "Recovered");
}
