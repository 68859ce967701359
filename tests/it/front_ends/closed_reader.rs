//! A reader that closes early, such as `head`, does not change the exit status.

use crate::support::corpus::module;
use crate::support::program::status_with_closed_reader;
use crate::support::references::{GEMM, reference};
use crate::support::store::Store;

fn compare_with_gate(reference_name: &str, format: &str) -> Option<i32> {
    let module = module(GEMM);
    let reference = reference(reference_name);
    status_with_closed_reader(&[
        "-f",
        &module,
        "-r",
        &reference,
        "--all-ips",
        "--min-agreement",
        "1",
        "--format",
        format,
    ])
}

#[test]
fn a_failed_agreement_gate_exits_with_1() {
    for format in ["text", "json", "ndjson", "csv", "markdown"] {
        assert_eq!(compare_with_gate("activate-vtune-planted.csv", format), Some(1), "{format}");
    }
}

#[test]
fn a_passed_agreement_gate_exits_with_0() {
    assert_eq!(compare_with_gate("activate-vtune.csv", "text"), Some(0));
}

#[test]
fn a_lookup_exits_with_0() {
    assert_eq!(status_with_closed_reader(&["-f", &module(GEMM), "--all-ips"]), Some(0));
}

#[test]
fn an_error_exits_with_2() {
    assert_eq!(status_with_closed_reader(&["-f", &module(GEMM), "--kernel", "Nothing", "--ip", "0"]), Some(2));
}

#[test]
fn submit_exits_by_the_verdict() {
    let store = Store::sqlite();
    let server = store.serve(&[]);
    let submit = |name: &str, format: &str| {
        let module = module(name);
        status_with_closed_reader(&["submit", &module, "--server", &server.url, "--branch", "main", "--format", format])
    };
    assert_eq!(submit("gemm-bmg.so", "text"), Some(0));
    for format in ["text", "json", "markdown", "junit"] {
        assert_eq!(submit("gemm-mixed.so", format), Some(1), "{format}");
    }
}
