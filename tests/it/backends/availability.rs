//! A machine with neither outside tools nor Docker.

use crate::support::assertions::assert_contains;
use crate::support::corpus::module;
use crate::support::json::{JsonExt, values_of};
use crate::support::program::run_without_tools;

#[test]
fn a_missing_backend_says_how_to_get_it_and_nothing_stands_in() {
    let error = run_without_tools(&["--dwarf-file", &module("gemm-bmg.so"), "--all-ips", "--backend", "iga"]).error();
    assert_contains(&error, "libigc2-tools");
    assert_contains(&error, "docker build");
}

#[test]
fn the_list_of_backends_gives_a_reason_for_each_missing_one() {
    let report = run_without_tools(&["backends", "--format", "json"]).json();
    let backends = report["backends"].items();
    assert_eq!(values_of(backends, "name"), ["gimli", "ocloc", "iga", "llvm", "libdw", "libdwarf", "command"]);
    assert_eq!(backends[0]["available"], true);
    for backend in &backends[1..] {
        assert_eq!(backend["available"], false, "{backend}");
        assert!(backend["reason"].is_string(), "{backend}");
    }
}
