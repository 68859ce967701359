//! References that builds pass on to later ones.

use reqwest::Method;
use reqwest::blocking::multipart::{Form, Part};
use serde_json::{Value, json};

use crate::builds::{failed_gates, gate};
use crate::program::{module, place, run, testdata};
use crate::server::{Api, Store, on_both_databases, send};

on_both_databases!(
    a_later_reference_enters_history_and_carries_forward,
    samples_and_lines_do_not_replace_each_other,
    a_side_branchs_reference_stays_on_that_branch,
    a_builds_own_reference_goes_before_a_carried_one,
);

fn sample(name: &str) -> String {
    std::fs::read_to_string(testdata(&format!("references/{name}"))).unwrap()
}

fn profiled(server: &Api, query: &str, name: &str, reference: String) -> Value {
    let form =
        Form::new().file("module", module(name)).unwrap().part("reference", Part::text(reference).file_name("r"));
    send(server.request(Method::POST, &format!("/v1/projects/p/builds?{query}")).multipart(form)).json()
}

fn a_later_reference_enters_history_and_carries_forward(store: Store) {
    let server = store.serve(&[]);
    let id = server.build("p", "commit=0123456789abcdef", "gemm-bmg.zebin")["id"].as_str().unwrap().to_owned();
    let revised = server
        .post_file(&format!("/v1/builds/{id}/references"), &testdata("references/activate-vtune-planted.csv"))
        .json();
    assert_eq!(json!([revised["verdict"], revised["comparisons"].as_array().unwrap().len()]), json!(["pass", 1]));
    assert_eq!(server.get("/v1/projects/p/history").json()["items"][0]["metrics"]["agreement"], 0.947644);

    let later = server.build("p", "commit=2", "gemm-dwarf5-relative.so");
    assert_eq!(json!([later["metrics"]["agreement"], gate(&later, "agreement")["status"]]), json!([0.947644, "pass"]));
    assert_eq!(server.build("p", "commit=3", "gemm-bmg-O0.so")["metrics"]["agreement"], Value::Null);

    let form = Form::new()
        .text("commit", "4")
        .file("module", module("gemm-bmg.zebin"))
        .unwrap()
        .file("module", module("esimd-bmg.so"))
        .unwrap();
    let form = form.file("reference", testdata("references/activate.txt")).unwrap();
    let own = send(server.request(Method::POST, "/v1/projects/p/builds").multipart(form)).json();
    assert_eq!(json!([own["commit"], own["metrics"]["agreement"], own["metrics"]["kernels"]]), json!(["4", 1.0, 5]));

    let form = Form::new().text("branch", "topic").file("module", module("gemm-bmg.zebin")).unwrap();
    let form = form.file("reference", testdata("references/activate-planted.txt")).unwrap();
    let worse = send(server.request(Method::POST, "/v1/projects/p/builds").multipart(form)).json();
    assert_eq!(failed_gates(&worse), ["agreement", "weighted_agreement"]);
    assert_eq!(server.build("p", "commit=5", "gemm-bmg.zebin")["metrics"]["agreement"], 1.0);

    let found = server.get("/v1/projects/p/resolve?commit=0123456&kernel=Activate&ip=0x9b0").json();
    assert_eq!(place(&found["locations"][0]), "numerics.hpp:16");
    let asked = ["--server", &server.url, "--project", "p", "--commit", "2", "--kernel", "Activate", "--ip", "0x9b0"];
    assert!(run(&asked).ok().contains(" include/numerics.hpp:16"));
    assert_eq!(server.get("/v1/projects/p/resolve?commit=012&ip=0").problem().0, 404);
}

fn samples_and_lines_do_not_replace_each_other(store: Store) {
    let server = store.serve(&[]);
    profiled(&server, "commit=1", "gemm-bmg.so", sample("activate-planted.txt"));
    let sampled = profiled(&server, "commit=2", "gemm-bmg.so", sample("activate-unitrace.csv"));
    assert!(sampled["diagnostics"].to_string().contains("reference_without_lines"));
    let later = server.build("p", "commit=3", "gemm-bmg.so");
    for build in [&sampled, &later] {
        assert_eq!(build["metrics"]["agreement"], 0.947644);
        assert!(build["metrics"]["weighted_agreement"].is_f64());
    }
}

fn a_side_branchs_reference_stays_on_that_branch(store: Store) {
    let server = store.serve(&[]);
    profiled(&server, "commit=1", "gemm-bmg.so", sample("activate-vtune.csv"));
    let topic = server.build("p", "commit=2&branch=topic", "gemm-bmg.so");
    let route = format!("/v1/builds/{}/references", topic["id"].as_str().unwrap());
    server.post_file(&route, &testdata("references/activate-vtune-planted.csv")).json();
    let agreement = |query: &str| server.build("p", query, "gemm-bmg.so")["metrics"]["agreement"].take();
    assert_eq!([agreement("commit=3&branch=topic"), agreement("commit=4")], [0.947644, 1.0]);
    assert_eq!(agreement("commit=5&branch=fix&baseline=topic"), 0.947644);
}

fn a_builds_own_reference_goes_before_a_carried_one(store: Store) {
    let server = store.serve(&[]);
    let own_csv = |name: &str| run(&["-f", &module(name), "--all-ips", "--format", "csv"]).ok();
    profiled(&server, "commit=1", "gemm-bmg.so", own_csv("gemm-bmg.so"));
    // A lambda has another number there, so its earlier reference has another name.
    let own = own_csv("gemm-inserted-kernel.so");
    let wrong = own
        .lines()
        .enumerate()
        .map(|(index, row)| if index == 0 { format!("{row}\n") } else { format!("{row}9999\n") })
        .collect();
    assert_eq!(profiled(&server, "commit=2", "gemm-inserted-kernel.so", wrong)["metrics"]["agreement"], 0.0);
}
