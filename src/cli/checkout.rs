//! Finds the commit, branch and folder of the build, from the CI system's variables or else from git.

use std::process::Command;

/// Reads an environment variable. An empty one counts as unset.
fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// Returns what git prints, or `None` if it fails or prints nothing.
fn git(arguments: &[&str]) -> Option<String> {
    let output = Command::new("git").args(arguments).output().ok()?;
    let text = String::from_utf8_lossy(&output.stdout).trim().to_owned();
    if output.status.success() && !text.is_empty() { Some(text) } else { None }
}

pub fn commit() -> Option<String> {
    variable("GITHUB_SHA").or_else(|| variable("CI_COMMIT_SHA")).or_else(|| git(&["rev-parse", "HEAD"]))
}

pub fn root() -> Option<String> {
    variable("GITHUB_WORKSPACE")
        .or_else(|| variable("CI_PROJECT_DIR"))
        .or_else(|| git(&["rev-parse", "--show-toplevel"]))
}

/// Finds the branch's name.
///
/// Only a build that really is of the default branch may have that name, because it can become the baseline.
/// So a fork's `main` is named after its pull request, and a checkout of no branch is called `detached`.
pub fn branch() -> Option<String> {
    github_branch().or_else(gitlab_branch).or_else(local_branch)
}

fn github_branch() -> Option<String> {
    let source = variable("GITHUB_HEAD_REF");
    if source.is_some() && source != variable("GITHUB_BASE_REF") {
        return source;
    }
    // In a pull request this is `NUMBER/merge`.
    variable("GITHUB_REF_NAME")
}

fn gitlab_branch() -> Option<String> {
    let name = variable("CI_COMMIT_REF_NAME")?;
    let is_named_like_target = variable("CI_MERGE_REQUEST_TARGET_BRANCH_NAME").is_some_and(|target| target == name);
    if is_named_like_target && let Some(number) = variable("CI_MERGE_REQUEST_IID") {
        return Some(format!("{number}/merge"));
    }
    Some(name)
}

fn local_branch() -> Option<String> {
    if let Some(name) = git(&["branch", "--show-current"]) {
        return Some(name);
    }
    let has_commit = git(&["rev-parse", "HEAD"]).is_some();
    has_commit.then(|| "detached".into())
}
