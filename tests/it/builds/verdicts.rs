//! Builds pass and fail for the right reasons.

use serde_json::{Value, json};

use crate::support::builds::{assert_gate_failed, failed_gates, gate};
use crate::support::json::JsonExt;
use crate::support::store::{Store, on_both_databases};

on_both_databases!(
    a_first_build_passes_and_becomes_the_baseline,
    a_build_that_lost_its_debug_info_fails,
    harmless_changes_pass,
    a_regression_fails_its_gate_and_names_the_kernel,
    a_projects_settings_give_its_default_branch_and_floors,
);

fn a_first_build_passes_and_becomes_the_baseline(store: Store) {
    let server = store.serve(&[]);
    let first = server.submit_build("p", "commit=1", "basic-bmg.zebin");
    assert_eq!(first["verdict"], "pass");
    assert_eq!(first["baseline"], Value::Null);

    let second = server.submit_build("p", "commit=2", "basic-bmg.zebin");
    assert_eq!(second["verdict"], "pass");
    assert_eq!(second["baseline"], first.id());
    assert_eq!(gate(&second, "agreement")["status"], "skipped");
}

fn a_build_that_lost_its_debug_info_fails(store: Store) {
    let server = store.serve(&[]);
    server.submit_build("p", "commit=1", "basic-bmg.zebin");
    assert_gate_failed(&server.submit_build("p", "commit=2", "basic-bmg-nodebug.zebin"), "debug_info");
}

fn harmless_changes_pass(store: Store) {
    let server = store.serve(&[]);
    server.submit_build("p", "commit=0&branch=main", "gemm-bmg.so");
    for name in ["gemm-dwarf5-relative.so", "gemm-inserted-kernel.so"] {
        let build = server.submit_build("p", &format!("commit={name}&branch=topic"), name);
        assert_eq!(build["verdict"], "pass", "{build}");
    }
}

fn a_regression_fails_its_gate_and_names_the_kernel(store: Store) {
    let server = store.serve(&[]);
    server.submit_build("p", "commit=0&branch=main", "gemm-bmg.so");
    for (name, gate_name, kernel) in
        [("gemm-mixed.so", "kernel_lines", "Negate"), ("gemm-bmg-O0.so", "user_attribution", "Gemm")]
    {
        let build = server.submit_build("p", &format!("commit={name}&branch=topic"), name);
        assert_eq!(build["verdict"], "fail", "{build}");
        assert_gate_failed(&build, gate_name);
        let blamed = gate(&build, gate_name)["blame"].items();
        assert!(blamed.iter().any(|blame| blame["display_name"] == kernel), "{kernel} is not in {blamed:?}");
    }
}

fn a_projects_settings_give_its_default_branch_and_floors(store: Store) {
    let server = store.serve(&[]);
    let settings = json!({"default_branch": "topic", "gates": {"user_attribution": {"floor": 1.0}}});
    server.put("/v1/projects/p/settings", settings).json();
    let build = server.submit_build("p", "commit=1", "gemm-bmg.zebin");
    assert_eq!(build["branch"], "topic");
    assert_eq!(failed_gates(&build), ["user_attribution"]);
}
