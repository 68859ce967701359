//! Long lists, read page by page or as one stream.

use serde_json::json;

use crate::support::assertions::assert_same_items;
use crate::support::corpus::module;
use crate::support::json::values_of;
use crate::support::program::{locations, run};
use crate::support::store::{Store, on_both_databases};

on_both_databases!(
    a_jobs_pages_and_stream_equal_the_command_lines_output,
    lists_give_each_item_once_and_jobs_newest_first
);

fn a_jobs_pages_and_stream_equal_the_command_lines_output(store: Store) {
    let server = store.serve(&[]);
    let path = module("gemm-bmg-O0.so");
    let route = format!("/v1/jobs/{}/locations", server.run_job("gemm-bmg-O0.so", json!({})));
    for (query, flags) in [
        ("limit=999", &["--all-ips"][..]),
        ("limit=97&ranges=true&kernel=Gemm", &["--all-ips", "--ranges", "--kernel", "Gemm"]),
    ] {
        assert_same_items(&server.all_pages(&format!("{route}?{query}")), &locations(&path, flags), query);
    }
    let csv = run(&["-f", &path, "--all-ips", "--format", "csv"]).ok();
    assert_eq!(server.get(&format!("{route}?format=csv")).text(), csv);
}

fn lists_give_each_item_once_and_jobs_newest_first(store: Store) {
    let server = store.serve(&[]);
    let mut jobs = ["gemm-bmg-O0.so", "basic-bmg.zebin", "twins-bmg.zebin"].map(|name| server.run_job(name, json!({})));
    jobs.reverse();
    assert_eq!(values_of(&server.all_pages("/v1/jobs?limit=1"), "id"), jobs);
    assert_eq!(server.all_pages("/v1/modules?limit=2").len(), 3);
}
