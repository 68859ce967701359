//! Which earlier build a new one is compared with.

use serde_json::Value;

use crate::support::builds::failed_gates;
use crate::support::corpus::module;
use crate::support::json::JsonExt;
use crate::support::store::{Store, on_both_databases};

on_both_databases!(
    a_failed_build_is_the_baseline_only_once_accepted,
    a_named_commit_or_branch_goes_before_the_usual_baseline,
    a_commit_is_found_whole_or_by_the_start_of_its_hex_id,
);

fn a_failed_build_is_the_baseline_only_once_accepted(store: Store) {
    let server = store.serve(&[]);
    let passed = server.submit_build("p", "commit=a", "basic-fat.ar");
    let failed = server.submit_build("p", "commit=b", "basic-bmg.zebin");
    assert_eq!(failed_gates(&failed), ["devices"]);
    assert_eq!(server.submit_build("p", "branch=topic&commit=c", "basic-bmg.zebin")["baseline"], passed.id());

    let accepted = server.post(&format!("/v1/builds/{}/accept", failed.id()), Value::Null).json();
    assert_eq!(accepted["accepted"], true);
    let next = server.submit_build("p", "branch=topic&commit=d", "basic-bmg.zebin");
    assert_eq!(next["baseline"], failed.id());
    assert_eq!(next["verdict"], "pass");
}

fn a_named_commit_or_branch_goes_before_the_usual_baseline(store: Store) {
    let server = store.serve(&[]);
    let submit = |query: &str| server.submit_build("p", query, "basic-bmg.zebin");
    // The first build has three devices and the later ones have one, so they fail when compared with it.
    let first = server.submit_build("p", "commit=aaaaaaaaaa", "basic-fat.ar");
    let latest_on_main = submit("commit=b");
    submit("branch=topic&commit=c");
    server.post(&format!("/v1/builds/{}/accept", latest_on_main.id()), Value::Null).json();
    let passed_on_topic = submit("branch=topic&commit=d");

    assert_eq!(submit("branch=topic&commit=e&baseline=aaaaaaa")["baseline"], first.id());
    assert_eq!(submit("branch=topic&commit=f&baseline=topic")["baseline"], passed_on_topic.id());
    // The build of commit `c` failed, so it cannot be a baseline.
    server
        .post_file("/v1/projects/p/builds?baseline=c", &module("basic-bmg.zebin"))
        .assert_problem(422, "unknown_baseline");
}

fn a_commit_is_found_whole_or_by_the_start_of_its_hex_id(store: Store) {
    let server = store.serve(&[]);
    let submit = |commit: &str| server.submit_build("p", &format!("commit={commit}"), "basic-bmg.zebin");
    let [numbered, _, hex, _] = ["build-12", "build-123", "abcdef012", "abcdef013"].map(submit);
    let compare_with = |name: &str| {
        server.post_file(&format!("/v1/projects/p/builds?dry_run=true&baseline={name}"), &module("basic-bmg.zebin"))
    };
    assert_eq!(compare_with("build-12").json()["baseline"], numbered.id());
    assert_eq!(compare_with("abcdef012").json()["baseline"], hex.id());
    assert_eq!(compare_with("build-1").problem_code(), "unknown_baseline");
    assert_eq!(compare_with("abcdef0").problem_code(), "ambiguous_commit");
}
