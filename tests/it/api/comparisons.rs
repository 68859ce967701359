//! Comparing a job with a stored reference or with another job, and a job's hot lines.

use serde_json::json;

use crate::support::json::{JsonExt, file_and_line};
use crate::support::references::{GEMM, expected_results, reference};
use crate::support::store::{Store, on_both_databases};

on_both_databases!(
    each_sample_gives_its_summary_and_as_many_entries,
    a_reference_is_returned_as_it_was_sent,
    a_profile_gives_a_jobs_hot_lines,
    two_jobs_of_one_backend_agree_with_a_warning,
);

fn each_sample_gives_its_summary_and_as_many_entries(store: Store) {
    let server = store.serve(&[]);
    let job = server.run_job(GEMM, json!({}));
    for (name, summary) in expected_results()["summaries"].fields() {
        let id = server.post("/v1/comparisons", json!({"job": job, "reference": server.upload_reference(name)})).id();
        let route = format!("/v1/comparisons/{id}");
        let comparison = server.get(&route).json();
        for (key, value) in summary.fields() {
            assert_eq!(&comparison["summary"][key], value, "{key} of {name}");
            // Every other key counts the entries of one category.
            if key != "agreement" {
                let entries = server.all_pages(&format!("{route}/entries?category={key}&kernel=Activate&limit=50"));
                assert_eq!(entries.len(), *value, "{key} of {name}");
            }
        }
        let entries = server.all_pages(&format!("{route}/entries?limit=1000"));
        assert_eq!(server.get(&format!("{route}?format=csv")).text().lines().count(), 1 + entries.len(), "{name}");
    }
}

fn a_reference_is_returned_as_it_was_sent(store: Store) {
    let server = store.serve(&[]);
    let id = server.upload_reference("activate-unitrace.csv");
    let sent = std::fs::read(reference("activate-unitrace.csv")).unwrap();
    assert_eq!(server.get(&format!("/v1/references/{id}/content")).body, sent);
}

fn a_profile_gives_a_jobs_hot_lines(store: Store) {
    let server = store.serve(&[]);
    let job = server.run_job(GEMM, json!({}));
    let profile = server.upload_reference("activate-unitrace.csv");
    let report = server.get(&format!("/v1/jobs/{job}/hot-lines?reference={profile}")).json();
    assert_eq!(file_and_line(&report["lines"][0]), "gemm.cpp:18");
    assert_eq!(report["lines"][0]["weight"].float(), 52540.0);
}

fn two_jobs_of_one_backend_agree_with_a_warning(store: Store) {
    let server = store.serve(&[]);
    let job = server.run_job(GEMM, json!({}));
    let baseline = server.run_job("gemm-bmg.so", json!({}));
    let comparison = server.post("/v1/comparisons", json!({"job": job, "baseline_job": baseline})).json();
    assert_eq!(comparison["summary"]["agreement"], json!(1.0));
    assert_eq!(comparison["diagnostics"][0]["code"], "shared_line_decoder");
}
