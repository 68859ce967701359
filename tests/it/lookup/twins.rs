//! A release build takes its lines from a twin: a `-g` build of the same code.

use serde_json::Value;

use crate::support::assertions::assert_same_items;
use crate::support::corpus::module;
use crate::support::program::locations;

fn release_build_with(debug_file: &str) -> Vec<Value> {
    locations(&module("gemm-release.so"), &["--all-ips", "--debug-file", &module(debug_file)])
}

#[test]
fn a_release_build_takes_the_lines_of_its_twin() {
    let mut found = release_build_with("gemm-bmg.so");
    for location in &mut found {
        let twin = location.as_object_mut().unwrap().remove("debug_twin");
        assert!(twin.is_some(), "no twin is named in {location}");
    }
    assert_same_items(&found, &locations(&module("gemm-bmg.so"), &["--all-ips"]), "the release build");
}

#[test]
fn a_build_with_other_code_gives_no_lines() {
    for location in release_build_with("gemm-bmg-O0.so") {
        assert_eq!(location["status"], "no_debug_info", "{location}");
    }
}
