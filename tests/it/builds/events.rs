//! How `submit` reads each kind of event of GitHub Actions and GitLab CI.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::corpus::module;
use crate::support::files::TempFile;
use crate::support::json::JsonExt;
use crate::support::program::{BINARY, run_command};
use crate::support::store::Store;

#[test]
fn a_request_is_never_stored_as_the_default_branch() {
    let store = Store::sqlite();
    let server = store.serve(&[]);
    let origin = |env: &[(&str, &str)]| {
        let mut command = Command::new(BINARY);
        command.args(["submit", &module("basic-bmg.zebin"), "--server", &server.url, "--format=json"]);
        let build = run_command(command.env_clear().envs(env.iter().copied()).current_dir(store.folder.path())).json();
        format!("{} {}", build["branch"].string(), build["commit"].string())
    };
    // As GitHub sets them where the workflow runs in the context of the default branch.
    let github = |event: &str, mut payload: Value, more: &[(&str, &str)]| {
        payload["repository"] = json!({"default_branch": "trunk", "full_name": "us/app"});
        let file = TempFile::new(payload.to_string());
        let env = [
            ("GITHUB_EVENT_NAME", event),
            ("GITHUB_EVENT_PATH", file.path()),
            ("GITHUB_SHA", "tip"),
            ("GITHUB_REF_NAME", "trunk"),
        ];
        origin(&[&env[..], more].concat())
    };
    let request = |source: &str, target: &str| json!({"pull_request": {"number": 7, "head": {"ref": source, "sha": "head"}, "base": {"ref": target}}});
    let run = |event: &str, from: &str| json!({"workflow_run": {"event": event, "head_branch": "trunk", "head_sha": "head", "head_repository": {"full_name": from}}});
    assert_eq!(github("push", json!({}), &[]), "trunk tip");
    assert_eq!(github("pull_request", request("topic", "trunk"), &[("GITHUB_REF_NAME", "7/merge")]), "topic tip");
    assert_eq!(github("pull_request", request("trunk", "develop"), &[("GITHUB_REF_NAME", "7/merge")]), "7/merge tip");
    assert_eq!(github("pull_request_target", request("trunk", "trunk"), &[]), "7/merge head");
    assert_eq!(github("issue_comment", json!({"issue": {"number": 7, "pull_request": {}}}), &[]), "7/merge ");
    assert_eq!(github("workflow_run", run("pull_request", "us/app"), &[]), "pull-request head");
    assert_eq!(github("workflow_run", run("push", "fork/app"), &[]), "pull-request head");
    assert_eq!(github("workflow_run", run("push", "us/app"), &[]), "trunk head");

    let gitlab = [("CI_COMMIT_SHA", "head"), ("CI_COMMIT_REF_NAME", "trunk"), ("CI_DEFAULT_BRANCH", "trunk")];
    assert_eq!(origin(&gitlab), "trunk head");
    let merge = [("CI_MERGE_REQUEST_IID", "7"), ("CI_MERGE_REQUEST_TARGET_BRANCH_NAME", "develop")];
    assert_eq!(origin(&[&gitlab[..], &merge].concat()), "7/merge head");
    assert_eq!(origin(&[&gitlab[..], &[("CI_EXTERNAL_PULL_REQUEST_IID", "8")]].concat()), "8/merge head");

    assert_eq!(server.get("/v1/projects/default/settings").json()["default_branch"], "trunk");
    assert_eq!(
        server.submit_build("default", "branch=trunk&target_branch=develop", "basic-bmg.zebin")["branch"],
        "pull/trunk"
    );
}
