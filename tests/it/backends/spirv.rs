//! Compiling a module that has only SPIR-V for a device.

use crate::support::assertions::assert_contains;
use crate::support::corpus::{self, module};
use crate::support::program::{IN_CONTAINER, RunOutput, run};

fn run_on_jit_build(flags: &[&str]) -> RunOutput {
    run(&[&["--dwarf-file", &module("gemm-jit.so"), "--all-ips", "--format", "ndjson"], flags].concat())
}

#[test]
#[ignore = "needs the toolchain image"]
fn a_jit_build_compiled_for_a_device_has_the_chains_of_the_ahead_of_time_build() {
    for backend in ["gimli", "llvm"] {
        let ndjson = run_on_jit_build(&[&["--device", "bmg", "--backend", backend], &IN_CONTAINER[..]].concat()).ok();
        corpus::assert_expected("gemm-bmg.so", &ndjson);
        assert_eq!(ndjson.matches(r#""recompiled":"ocloc 2"#).count(), 478, "{backend}");
    }
}

#[test]
#[ignore = "needs the toolchain image"]
fn an_unknown_device_is_reported_in_the_compilers_words() {
    let error = run_on_jit_build(&[&["--device", "voodoo"], &IN_CONTAINER[..]].concat()).error();
    assert_contains(&error, "Could not determine device target: voodoo");
}

#[test]
fn a_device_name_cannot_become_a_flag() {
    for device in ["--device=-options", "--device=bmg;id", "--device=../bmg", "--device="] {
        let error = run_on_jit_build(&[device]).error();
        assert!(error.contains("such as bmg"), "{device}: {error}");
    }
}
