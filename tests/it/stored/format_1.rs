//! The first stored format opens whole, and gives the replies that it gave when it was written.

use std::process::Command;

use serde_json::Value;

use crate::support::files::{TempFile, read_text, read_zstd, testdata};
use crate::support::json::{JsonExt, parse_ndjson};
use crate::support::program::run_command;
use crate::support::store::{Store, on_both_databases};

on_both_databases!(
    every_recorded_reply_is_given_again,
    a_queued_build_is_finished,
    tokens_keep_their_project_and_stay_revoked,
    the_stored_baseline_and_its_reference_judge_a_new_build,
);

/// What was recorded beside the stored data.
struct Recording {
    /// Each has a `route` and its `reply`.
    requests: Vec<Value>,
    /// The id of a `queued` build, and the secrets of a `scoped` and a `revoked` token.
    state: Value,
    token: String,
}

/// Fills an empty store with the data in `testdata/stored/1`.
fn restore(store: &Store) -> Recording {
    let database = if store.postgres_url.is_some() { "postgres" } else { "sqlite" };
    let path = |suffix: &str| testdata(&format!("stored/1/{database}{suffix}"));
    tar::Archive::new(&read_zstd(&path("-data.tar.zst"))[..]).unpack(store.folder.path()).unwrap();
    if let Some(url) = &store.postgres_url {
        let dump = TempFile::new(read_zstd(&path(".sql.zst")));
        run_command(Command::new("psql").args([url, "-Xq", "-v", "ON_ERROR_STOP=1", "--file", dump.path()])).ok();
    }
    let requests = parse_ndjson(&String::from_utf8(read_zstd(&path("-replies.jsonl.zst"))).unwrap());
    let state = serde_json::from_str(&read_text(path("-state.json"))).unwrap();
    let token = requests[0]["token"].string().to_owned();
    Recording { requests, state, token }
}

/// A later release may add fields to a reply, but may not change or remove any. `path` names the value in a failure.
#[track_caller]
fn assert_only_fields_were_added(current: &Value, recorded: &Value, path: &str) {
    match (current, recorded) {
        (Value::Object(_), Value::Object(recorded_fields)) => {
            for (key, recorded) in recorded_fields {
                let Some(current) = current.get(key) else { panic!("{path}.{key} is gone") };
                assert_only_fields_were_added(current, recorded, &format!("{path}.{key}"));
            }
        }
        (Value::Array(items), Value::Array(recorded_items)) if items.len() == recorded_items.len() => {
            for (index, (current, recorded)) in items.iter().zip(recorded_items).enumerate() {
                assert_only_fields_were_added(current, recorded, &format!("{path}[{index}]"));
            }
        }
        (Value::Number(_), Value::Number(_)) => assert_eq!(current.as_f64(), recorded.as_f64(), "{path}"),
        _ => assert_eq!(current, recorded, "{path}"),
    }
}

fn every_recorded_reply_is_given_again(store: Store) {
    let recording = restore(&store);
    let server = store.serve(&["--toolchain", "container", "--toolchain-image", "no-such-image"]);
    let api = server.with_token(&recording.token);
    assert_eq!(recording.requests.len(), 28);
    for request in &recording.requests {
        let route = request["route"].string();
        // A lookup in a module is answered anew, and recovery corrects what release 1 said. What a job stored stays.
        let is_answered_anew = route.starts_with("/v1/modules/") && route.contains("/resolve?");
        let reply = api.get(&format!("{route}{}", if is_answered_anew { "&recover=false" } else { "" }));
        // Release 1 compiled SPIR-V without the program's options, so that code must not answer again.
        if is_answered_anew && request["reply"]["locations"][0].get("recompiled").is_some() {
            assert_eq!(reply.problem_code(), "backend_unavailable");
            continue;
        }
        assert_only_fields_were_added(&reply.json(), &request["reply"], route);
    }
}

fn a_queued_build_is_finished(store: Store) {
    let recording = restore(&store);
    let server = store.serve(&[]);
    let route = format!("/v1/builds/{}?wait=100", recording.state["queued"].string());
    assert_eq!(server.with_token(&recording.token).get(&route).json()["baseline_commit"], "2");
}

fn tokens_keep_their_project_and_stay_revoked(store: Store) {
    let recording = restore(&store);
    let server = store.serve(&[]);
    let scoped = server.with_token(recording.state["scoped"].string());
    scoped.get("/v1/projects/other/history").assert_status(200);
    scoped.get("/v1/projects/default/history").assert_status(403);
    let revoked = server.with_token(recording.state["revoked"].string());
    revoked.get("/v1/projects/other/history").assert_status(401);
}

fn the_stored_baseline_and_its_reference_judge_a_new_build(store: Store) {
    let recording = restore(&store);
    let server = store.serve(&[]);
    let build = server.with_token(&recording.token).submit_build(
        "default",
        "commit=3&gate=spills,code_size,kernels",
        "gemm-dwarf5-relative.so",
    );
    assert_eq!(build["baseline_commit"], "1");
    assert_eq!(build["verdict"], "pass");
    assert_eq!(build["metrics"]["agreement"], 0.947644);
    for name in ["spills", "code_size", "kernels"] {
        let gate = build["gates"].item_with("name", name);
        assert_eq!(gate["status"], "skipped");
        assert!(gate["reason"].string().starts_with("release 1 checked the baseline"), "{gate}");
    }
}
