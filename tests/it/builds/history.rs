//! A project's list of builds, and their reports.

use serde_json::Value;

use crate::support::assertions::{assert_contains, assert_lacks};
use crate::support::http::Api;
use crate::support::json::JsonExt;
use crate::support::postgres::psql;
use crate::support::store::{Store, on_both_databases};

on_both_databases!(
    each_filter_selects_its_builds,
    an_unknown_filter_is_refused,
    a_kernel_filter_narrows_the_metrics,
    a_device_filter_keeps_the_count_of_kernels,
    csv_guards_a_branch_name_that_looks_like_a_formula,
    reports_escape_markup_in_names,
);

/// `<b>"a/b'`, encoded for a URL.
const PROJECT: &str = "%3Cb%3E%22a%2Fb'";
const BRANCH: &str = "=cmd|'<img src=x>'!\"A1\"";
const ENCODED_BRANCH: &str = "%3Dcmd|'%3Cimg%20src%3Dx%3E'!%22A1%22";

/// Submits commits 1 to 3, and returns the build of commit 2, which alone is on [`BRANCH`] and has the gemm kernels.
fn submit_three_builds(api: &Api) -> Value {
    api.submit_build(PROJECT, "commit=1&label=flags=-O2", "basic-fat.ar");
    let query = format!("commit=2&label=flags=-O2&label=ci=1&branch={ENCODED_BRANCH}");
    let second = api.submit_build(PROJECT, &query, "gemm-bmg.zebin");
    api.submit_build(PROJECT, "commit=3", "basic-fat.ar");
    second
}

fn history_route(query: &str) -> String {
    format!("/v1/projects/{PROJECT}/history?{query}")
}

fn each_filter_selects_its_builds(store: Store) {
    let server = store.serve(&[]);
    let second = submit_three_builds(&server);
    let time_of_second = second["created_at"].string();
    for (filter, expected_commits) in [
        ("", &["3", "2", "1"][..]),
        ("branch=main", &["3", "1"]),
        ("label=flags=-O2", &["2", "1"]),
        ("label=flags=-O2&label=ci=1", &["2"]),
        ("kernel=app::Activate%3Cfloat%3E", &["2"]),
        ("device=pvc&label=flags=-O2", &["1"]),
        ("kernel=ripple", &["3", "1"]),
        ("kernel=absent", &[]),
        ("backend=iga", &[]),
        (&format!("since={time_of_second}"), &["3", "2"]),
        (&format!("until={time_of_second}"), &["1"]),
    ] {
        let builds = server.all_pages(&history_route(&format!("limit=1&{filter}")));
        let commits: Vec<&str> = builds.iter().map(|build| build["commit"].string()).collect();
        assert_eq!(commits, expected_commits, "{filter}");
    }
}

fn an_unknown_filter_is_refused(store: Store) {
    let server = store.serve(&[]);
    server.submit_build("p", "commit=1", "basic-bmg.zebin");
    server.get("/v1/projects/p/history?commit=1").assert_problem_status(400);
}

fn a_kernel_filter_narrows_the_metrics(store: Store) {
    let server = store.serve(&[]);
    submit_three_builds(&server);
    let history = server.get(&history_route("kernel=_ZTSN3app8ActivateIfEE")).json();
    assert_eq!(history["items"][0]["metrics"]["instructions"], 194);
}

fn a_device_filter_keeps_the_count_of_kernels(store: Store) {
    let server = store.serve(&[]);
    // This module has a section of shared functions beside its kernels.
    let build = server.submit_build("p", "commit=1", "gemm-bmg-O0.so");
    let history = server.get("/v1/projects/p/history?device=bmg").json();
    assert_eq!(history["items"][0]["metrics"]["kernels"], build["metrics"]["kernels"]);
}

fn csv_guards_a_branch_name_that_looks_like_a_formula(store: Store) {
    const BRANCH_COLUMN: usize = 3;
    let server = store.serve(&[]);
    submit_three_builds(&server);
    let reply = server.get(&history_route("format=csv"));
    let rows: Vec<_> = csv::Reader::from_reader(reply.text().as_bytes()).records().map(Result::unwrap).collect();
    assert_eq!(rows.len(), 3);
    assert_eq!(rows[1][BRANCH_COLUMN], format!("'{BRANCH}"));
}

fn reports_escape_markup_in_names(store: Store) {
    let server = store.serve(&[]);
    let build = submit_three_builds(&server);
    for format in ["markdown", "junit"] {
        let report = server.get(&format!("/v1/builds/{}?format={format}", build.id()));
        assert_contains(report.text(), "&lt;b&gt;");
        assert_lacks(report.text(), "<img");
        assert_lacks(report.text(), "<b>");
    }
}

#[test]
#[ignore = "needs Postgres"]
fn the_sql_views_give_the_same_figures() {
    let store = Store::postgres();
    let build = submit_three_builds(&store.serve(&[]));
    let url = store.postgres_url.as_ref().unwrap();
    let query = "SELECT user_attribution FROM build_history WHERE commit_id = '2' AND time > now() - interval '1 hour'";
    assert_eq!(psql(url, query), build["metrics"]["user_attribution"].to_string());
    assert_eq!(psql(url, "SELECT instructions FROM kernel_history WHERE kernel LIKE '%Activate%'"), "194");
}
