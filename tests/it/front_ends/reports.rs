//! A report says the same from the command line, a route and a job.

use serde_json::{Value, json};

use crate::support::corpus::module;
use crate::support::http::module_form;
use crate::support::json::{JsonExt, values_of};
use crate::support::program::{IN_CONTAINER, run};
use crate::support::references::reference;
use crate::support::store::Store;

#[test]
fn hot_lines_have_the_modules_diagnostics() {
    let store = Store::sqlite();
    let server = store.serve(&[]);
    let job = server.run_job("gemm-release.so", json!({}));
    let profile = server.upload_reference("activate-unitrace.csv");
    let from_route = server.get(&format!("/v1/jobs/{job}/hot-lines?reference={profile}")).json();
    assert!(values_of(from_route["diagnostics"].items(), "code").contains(&json!("no_debug_info")), "{from_route}");

    let args = ["hot", "-f", &module("gemm-release.so"), "-r", &reference("activate-unitrace.csv"), "--format", "json"];
    assert_eq!(from_route, run(&args).json());
}

#[test]
fn hot_lines_keep_a_twins_mismatch() {
    let store = Store::sqlite();
    let server = store.serve(&[]);
    let job = server.run_job("gemm-release.so", json!({"debug_module": server.upload("gemm-bmg-O0.so")}));
    let profile = server.upload_reference("activate-unitrace.csv");
    let report = server.get(&format!("/v1/jobs/{job}/hot-lines?reference={profile}")).json();
    assert!(values_of(report["diagnostics"].items(), "code").contains(&json!("twin_mismatch")), "{report}");
}

#[test]
#[ignore = "needs the toolchain image"]
fn a_scorecard_of_recompiled_code_says_so() {
    let store = Store::sqlite();
    let server = store.serve(&IN_CONTAINER);
    let request = json!({"module": server.upload("gemm-jit.so"), "device": "bmg"});
    let job = server.post("/v1/scorecards?wait=300", request).json();
    let from_job = &job["scorecard"]["diagnostics"];
    assert!(values_of(from_job.items(), "code").contains(&json!("recompiled")), "{job}");

    let args = ["scorecard", "-f", &module("gemm-jit.so"), "--device", "bmg", "--format", "json"];
    assert_eq!(*from_job, run(&[&args[..], &IN_CONTAINER].concat()).json()["diagnostics"]);
}

#[test]
fn a_dry_run_counts_a_repeated_module_once_as_the_real_build_does() {
    let store = Store::sqlite();
    let server = store.serve(&[]);
    server.submit_build("p", "commit=1", "gemm-bmg.so");
    let send = |query: &str| -> Value {
        let form = module_form("gemm-mixed.so")
            .file("module", module("gemm-mixed.so"))
            .and_then(|form| form.file("reference", reference("activate-unitrace.csv")));
        server.post_form(&format!("/v1/projects/p/builds?commit=2&{query}"), form.unwrap()).json()
    };
    let dry_run = send("dry_run=true");
    let real = send("dry_run=false");
    assert_eq!(dry_run["modules"].items().len(), 1);
    for field in ["verdict", "gates", "metrics", "changes", "modules", "baseline", "diagnostics"] {
        assert_eq!(dry_run[field], real[field], "{field}");
    }
}
