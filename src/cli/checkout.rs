//! The commit, branch and folder of the build, from the CI system's variables or else from git.

use std::process::Command;

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn git(arguments: &[&str]) -> Option<String> {
    let output = Command::new("git").args(arguments).output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).trim().to_owned()).filter(|text| !text.is_empty())
}

pub fn commit() -> Option<String> {
    variable("GITHUB_SHA").or_else(|| variable("CI_COMMIT_SHA")).or_else(|| git(&["rev-parse", "HEAD"]))
}

pub fn root() -> Option<String> {
    variable("GITHUB_WORKSPACE")
        .or_else(|| variable("CI_PROJECT_DIR"))
        .or_else(|| git(&["rev-parse", "--show-toplevel"]))
}

/// Only a build that really is of the default branch may go by its name, or it would become the baseline. So a fork's
/// `main` is named after its pull request, and a checkout of no branch is `detached`.
pub fn branch() -> Option<String> {
    let github = || variable("GITHUB_HEAD_REF").filter(|head| Some(head) != variable("GITHUB_BASE_REF").as_ref());
    let gitlab = || {
        let name = variable("CI_COMMIT_REF_NAME")?;
        let is_like_target = Some(&name) == variable("CI_MERGE_REQUEST_TARGET_BRANCH_NAME").as_ref();
        Some(
            variable("CI_MERGE_REQUEST_IID")
                .filter(|_| is_like_target)
                .map_or(name, |number| format!("{number}/merge")),
        )
    };
    let local =
        || git(&["branch", "--show-current"]).or_else(|| git(&["rev-parse", "HEAD"]).map(|_| "detached".into()));
    github().or_else(|| variable("GITHUB_REF_NAME")).or_else(gitlab).or_else(local)
}
