//! Reads the dashboard's HTML pages.

use super::assertions::eventually;
use super::http::Api;

/// Server flags with which a scorecard starts no container.
pub const LOCAL_TOOLS: &[&str] = &["--toolchain", "local"];

/// Waits until a job's page no longer reloads itself, and returns it.
#[track_caller]
pub fn finished_page(api: &Api, path: &str) -> String {
    eventually("the job ends", || !api.get(path).text().contains("http-equiv=\"refresh\""));
    api.get(path).text().to_owned()
}

/// The target of the page's first link that starts with `prefix`.
#[track_caller]
pub fn link(page: &str, prefix: &str) -> String {
    let mut targets = page.split("href=\"").skip(1).map(|rest| rest.split('"').next().unwrap());
    let Some(target) = targets.find(|target| target.starts_with(prefix)) else { panic!("no {prefix} in {page}") };
    target.replace("&amp;", "&")
}
