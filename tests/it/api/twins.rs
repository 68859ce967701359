//! A release build takes its lines from a twin: a stored `-g` build of the same code.

use serde_json::json;

use crate::support::corpus::module;
use crate::support::json::file_and_line;
use crate::support::store::{Store, on_both_databases};

on_both_databases!(
    a_release_build_finds_its_twin_in_its_own_project_only,
    a_job_takes_lines_from_the_twin_that_it_names,
    a_quality_report_counts_no_lines_of_a_twin,
);

fn a_release_build_finds_its_twin_in_its_own_project_only(store: Store) {
    let server = store.serve(&[]);
    let look_up = || {
        let mut reply = server.post_file("/v1/resolve?kernel=Activate&ip=0x9b0", &module("gemm-release.so")).json();
        reply["locations"][0].take()
    };
    server.post_file("/v1/modules?project=other", &module("gemm-bmg.so")).id();
    // The same kernels with other code are no twin.
    server.upload("gemm-bmg-O0.so");
    assert_eq!(look_up()["status"], "no_debug_info");

    let twin = server.upload("gemm-bmg.so");
    let location = look_up();
    assert_eq!(file_and_line(&location), "numerics.hpp:12");
    assert_eq!(location["debug_twin"], format!("module {twin}"));
}

fn a_job_takes_lines_from_the_twin_that_it_names(store: Store) {
    let server = store.serve(&[]);
    let job = server.run_job("gemm-release.so", json!({"debug_module": server.upload("gemm-bmg.so")}));
    server.assert_job_has_expected_locations(&job, "gemm-bmg.so");
}

fn a_quality_report_counts_no_lines_of_a_twin(store: Store) {
    let server = store.serve(&[]);
    let twin = server.upload("gemm-bmg.so");
    // The job leaves the release build in the cache with its twin's lines.
    server.run_job("gemm-release.so", json!({"debug_module": twin}));
    let quality = server.get(&format!("/v1/modules/{}/quality", server.upload("gemm-release.so"))).json();
    assert_eq!(quality["summary"]["with_line"], 0);
}
