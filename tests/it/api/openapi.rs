//! The OpenAPI document is current, and the service keeps to it.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::assertions::{assert_contains, assert_lacks, assert_starts_with};
use crate::support::files::{read_text, repository};
use crate::support::json::JsonExt;
use crate::support::program::{run, run_command};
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

/// An optional field that refers to a schema has its description on that choice.
fn is_described(item: &Value) -> bool {
    let has_text = |item: &Value| item["description"].as_str().is_some_and(|text| !text.is_empty());
    has_text(item) || item["oneOf"].as_array().is_some_and(|choices| choices.iter().any(has_text))
}

/// Adds the path of each response, parameter, schema and field below `value` that has no description.
fn collect_undescribed(value: &Value, path: &str, found: &mut Vec<String>) {
    let children: Vec<(String, &Value)> = match value {
        Value::Object(fields) => fields.iter().map(|(key, child)| (key.clone(), child)).collect(),
        Value::Array(items) => items.iter().enumerate().map(|(index, child)| (index.to_string(), child)).collect(),
        _ => return,
    };
    let must_describe = ["/responses", "/parameters", "/schemas", "/properties"].iter().any(|end| path.ends_with(end));
    for (key, child) in children {
        let path = format!("{path}/{key}");
        if must_describe && !is_described(child) {
            found.push(path.clone());
        }
        collect_undescribed(child, &path, found);
    }
}

#[test]
fn every_response_parameter_and_field_is_described() {
    let mut undescribed = Vec::new();
    collect_undescribed(&committed_document(), "", &mut undescribed);
    assert!(undescribed.is_empty(), "give these a doc comment: {undescribed:#?}");
}

#[test]
#[ignore = "needs openapi-spec-validator"]
fn an_outside_validator_accepts_the_document() {
    let output = run_command(Command::new("openapi-spec-validator").arg(repository("openapi/openapi.json")));
    assert_eq!(output.status, 0, "{}{}", output.stdout, output.stderr);
}

#[test]
#[ignore = "needs openapi-python-client, and its environment's python3 first on PATH"]
fn a_generated_client_goes_from_an_upload_to_a_profile() {
    let store = Store::sqlite();
    let server = store.serve(&[]);
    let generated = run_command(
        Command::new("openapi-python-client")
            .args(["generate", "--url", &format!("{}/openapi.json", server.url), "--fail-on-warning"])
            .current_dir(store.folder.path()),
    );
    assert_eq!(generated.status, 0, "{}{}", generated.stdout, generated.stderr);

    let printed = run_command(
        Command::new("python3")
            .args([repository("examples/hot-lines.py"), server.url.clone()])
            .args([repository("samples/gemm-bmg.zebin.zst"), repository("samples/gemm-unitrace.csv")])
            .env("PYTHONPATH", store.path("dwarf-parser-check-client")),
    );
    let (module, samples) = (repository("samples/gemm-bmg.zebin.zst"), repository("samples/gemm-unitrace.csv"));
    let report = run(&["hot", "--dwarf-file", &module, "--reference", &samples, "--format", "json"]).json();
    let hottest = &report["lines"][0];
    let first_line =
        format!("{} {}:{}\n", hottest["weight"].as_f64().unwrap(), hottest["file"].string(), hottest["line"]);
    assert_starts_with(&printed.ok(), &first_line);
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
