//! The OpenAPI document is current, and the service keeps to it.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::assertions::{assert_contains, assert_lacks};
use crate::support::files::{read_text, repository};
use crate::support::json::JsonExt;
use crate::support::program::run_command;
use crate::support::store::Store;

fn committed_document() -> Value {
    serde_json::from_str(&read_text(repository("openapi/openapi.json"))).unwrap()
}

#[test]
fn the_committed_document_is_the_one_that_is_served() {
    let store = Store::sqlite();
    let served = store.serve(&[]).get("/openapi.json").json();
    assert!(served == committed_document(), "run: cargo run -- openapi > openapi/openapi.json");
}

#[test]
fn every_schema_that_is_referred_to_is_defined() {
    let document = committed_document();
    for after_prefix in document.to_string().split("#/components/schemas/").skip(1) {
        let name = after_prefix.split('"').next().unwrap();
        assert!(document["components"]["schemas"][name].is_object(), "{name} is not defined");
    }
}

#[test]
fn the_interactive_docs_need_no_other_site() {
    let store = Store::sqlite();
    let server = store.serve(&[]);
    assert_lacks(server.get("/docs/").text(), "https://");
    assert_contains(server.get("/docs/swagger-initializer.js").text(), r#""validatorUrl": "none""#);
}

/// Sends requests generated from the document, and checks the replies against it.
fn assert_schemathesis_finds_nothing(store: Store) {
    let server = store.serve(&["--toolchain", "container", "--toolchain-image", "dpc-absent"]);
    let build = server.submit_build("default", "commit=1", "gemm-bmg.zebin");
    let module = build["modules"][0].string();
    let reference = server.upload_reference("activate-vtune-planted.csv");
    let comparison = server.post("/v1/comparisons", json!({"job": build.id(), "reference": reference})).id();
    let scorecard = server.post("/v1/scorecards?wait=100", json!({"module": module})).id();

    // With real ids, the generated requests get further than "not found".
    let mut settings = "parameters = { 'path.project' = 'default' }\n".to_owned();
    for (collection, id) in [
        ("modules", module),
        ("(jobs|builds)", build.id()),
        ("references", &reference),
        ("comparisons", &comparison),
        ("scorecards", &scorecard),
    ] {
        settings += &format!(
            "[[operations]]\n\
             include-path-regex = '^/v1/{collection}/'\n\
             parameters = {{ id = '{id}', project = 'default', reference = '{reference}' }}\n"
        );
    }
    std::fs::write(store.path("schemathesis.toml"), settings).unwrap();

    let checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance";
    let output = run_command(
        Command::new("schemathesis")
            .args(["run", &format!("{}/openapi.json", server.url), "--checks", checks])
            .args(["--seed", "1", "--max-examples", "12", "--phases", "examples,fuzzing"])
            .args(["--exclude-operation-id", "modules_remove"])
            .args(["--suppress-health-check", "all", "--request-timeout", "120"])
            .current_dir(store.folder.path()),
    );
    assert_eq!(output.status, 0, "{}{}", output.stdout, output.stderr);
}

#[test]
#[ignore = "needs schemathesis"]
fn schemathesis_finds_nothing_on_sqlite() {
    assert_schemathesis_finds_nothing(Store::sqlite());
}

#[test]
#[ignore = "needs schemathesis and Postgres"]
fn schemathesis_finds_nothing_on_postgres() {
    assert_schemathesis_finds_nothing(Store::postgres());
}
