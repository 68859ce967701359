//! Lookups that are answered at once, without a job.

use serde_json::{Value, json};

use crate::support::corpus::module;
use crate::support::json::{JsonExt, file_and_line, values_of};
use crate::support::program::{locations, run};
use crate::support::store::{Store, on_both_databases};

on_both_databases!(
    a_posted_module_is_answered_and_not_stored,
    a_stored_module_gives_the_answer_of_a_posted_one,
    a_request_may_be_split_between_the_query_and_the_body,
    all_ips_gives_the_command_lines_document,
);

fn a_posted_module_is_answered_and_not_stored(store: Store) {
    let server = store.serve(&[]);
    let path = module("gemm-bmg.zebin");
    let reply = server.post_file("/v1/resolve?kernel=Activate&ip=0x9b0", &path).json();
    assert_eq!(file_and_line(&reply["locations"][0]), "numerics.hpp:12");
    assert_eq!(reply["locations"], Value::from(locations(&path, &["--kernel", "Activate", "--ip", "0x9b0"])));
    assert_eq!(store.blob_count(), 0);
}

fn a_stored_module_gives_the_answer_of_a_posted_one(store: Store) {
    let server = store.serve(&[]);
    let posted = server.post_file("/v1/resolve?kernel=Activate&ip=0x9b0", &module("gemm-bmg.zebin")).json();
    let route = format!("/v1/modules/{}/resolve", server.upload("gemm-bmg.zebin"));
    // An earlier request's options must not stay in the cache.
    server.get(&format!("{route}?kernel=Activate&ip=0x9b0&path_map=/home/ci=/x")).json();
    assert_eq!(server.get(&format!("{route}?kernel=Activate&ip=0x9b0")).json(), posted);
    assert_eq!(server.post(&route, json!({"kernel": "Activate", "ips": [2480]})).json(), posted);
}

fn a_request_may_be_split_between_the_query_and_the_body(store: Store) {
    let server = store.serve(&[]);
    let route = format!("/v1/modules/{}/resolve?ip=0x9b0&path_map=/home/ci=/x", server.upload("gemm-bmg.zebin"));
    let reply = server.post(&route, json!({"kernels": ["Activate"]})).json();
    assert_eq!(values_of(reply["locations"].items(), "file"), ["/x/app/include/numerics.hpp"]);
}

fn all_ips_gives_the_command_lines_document(store: Store) {
    let server = store.serve(&[]);
    let path = module("gemm-bmg-O0.so");
    let expected = run(&["-f", &path, "--all-ips", "--format", "json"]).json();
    assert_eq!(server.post_file("/v1/resolve?all_ips=true", &path).json(), expected);
}
