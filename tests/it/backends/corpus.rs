//! Each backend gives the corpus's expected answers. Most run in the image that `.ci/toolchain` builds.

use serde_json::{Value, json};

use crate::support::assertions::{assert_contains, assert_same_items};
use crate::support::corpus::{self, module};
use crate::support::files::repository;
use crate::support::program::{IN_CONTAINER, RunOutput, locations, run};

fn all_ips(name: &str, flags: &[&str]) -> RunOutput {
    run(&[&["--dwarf-file", &module(name), "--all-ips", "--format", "ndjson"], flags].concat())
}

fn all_ips_in_container(backend: &str, name: &str) -> RunOutput {
    all_ips(name, &[&["--backend", backend], &IN_CONTAINER[..]].concat())
}

fn assert_expected_chains(backend: &str, is_supported: impl Fn(&str) -> bool) {
    for name in corpus::names().iter().filter(|name| is_supported(name)) {
        let output = all_ips_in_container(backend, name);
        // Diagnostics whose codes end like this say that the tool and the product read the module differently.
        assert!(!output.stderr.contains("_differ]"), "{name}: {}", output.stderr);
        corpus::assert_expected(name, &output.ok());
    }
}

#[test]
#[ignore = "needs the toolchain image"]
fn ocloc_gives_the_expected_chains() {
    assert_expected_chains("ocloc", |name| !name.contains("legacy"));
}

#[test]
#[ignore = "needs the toolchain image"]
fn ocloc_refuses_legacy_input() {
    assert_contains(&all_ips_in_container("ocloc", "basic-dg2-legacy.dbg").error(), "reads only zebin");
}

#[test]
#[ignore = "needs the toolchain image"]
fn iga_gives_the_expected_chains() {
    assert_expected_chains("iga", |_| true);
}

#[test]
#[ignore = "needs the toolchain image"]
fn llvm_gives_the_expected_chains() {
    assert_expected_chains("llvm", |_| true);
}

#[test]
#[ignore = "needs the toolchain image"]
fn libdwarf_gives_the_expected_chains() {
    assert_expected_chains("libdwarf", |name| !name.starts_with("large"));
}

#[test]
#[ignore = "needs the toolchain image"]
fn libdw_gives_the_expected_lines() {
    // Its outer frames can differ where a row runs past an inlined range. The scorecard's test checks that case.
    for name in corpus::names().iter().filter(|name| !name.starts_with("large")) {
        corpus::assert_expected_to_depth(name, &all_ips_in_container("libdw", name).ok(), 1);
    }
}

#[test]
#[ignore = "needs the toolchain image"]
fn every_backend_chooses_the_same_user_lines() {
    let answers = |name: &str, flags: &[&str]| -> Vec<Value> {
        let all = locations(&module(name), &[&["--all-ips"], flags].concat());
        all.iter().map(|found| json!({"file": found["file"], "line": found["line"], "via": found["via"]})).collect()
    };
    for name in ["gemm-bmg.zebin", "gemm-bmg-O0.so"] {
        let expected = answers(name, &[]);
        for backend in ["ocloc", "iga", "llvm", "libdw", "libdwarf"] {
            let found = answers(name, &[&["--backend", backend], &IN_CONTAINER[..]].concat());
            assert_same_items(&found, &expected, &format!("{backend} on {name}"));
        }
    }
}

#[test]
#[ignore = "needs python3 and llvm-symbolizer"]
fn the_example_command_gives_the_expected_chains() {
    let flags = ["--backend", "command", "--backend-command", &repository("examples/symbolizer-backend.py")];
    for name in ["gemm-bmg.so", "paths-bmg.zebin", "basic-fat.ar"] {
        corpus::assert_expected(name, &all_ips(name, &flags).ok());
    }
}

#[test]
#[ignore = "needs llvm-symbolizer"]
fn a_tool_on_path_runs_without_a_container() {
    let flags = ["--backend", "llvm", "--toolchain-image", "no-such-image"];
    corpus::assert_expected("gemm-bmg.so", &all_ips("gemm-bmg.so", &flags).ok());
}
