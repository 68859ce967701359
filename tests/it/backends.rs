//! The real tools, in the image that `.ci/toolchain` builds.

use std::process::Command;

use serde_json::Value;

use crate::corpus;
use crate::program::{BINARY, Ran, finish, locations, module, run};

pub const CONTAINER: [&str; 4] = ["--toolchain", "container", "--toolchain-image", "dpc-toolchain"];

fn all_ips(name: &str, flags: &[&str]) -> Ran {
    run(&[&["--dwarf-file", &module(name), "--all-ips", "--format", "ndjson"], flags].concat())
}

fn through(backend: &str, name: &str) -> Ran {
    all_ips(name, &[&["--backend", backend], &CONTAINER[..]].concat())
}

fn assert_corpus(backend: &str, wanted: impl Fn(&str) -> bool) {
    for name in corpus::names().iter().filter(|name| wanted(name)) {
        let ran = through(backend, name);
        assert!(!ran.stderr.contains("_differ]"), "{name}: {}", ran.stderr);
        corpus::assert_expected(name, &ran.ok());
    }
}

/// Runs as on a machine with neither tools nor Docker.
pub fn without_tools(args: &[&str]) -> Ran {
    finish(Command::new(BINARY).args(args).env("PATH", "/nonexistent"))
}

#[test]
#[ignore = "needs the toolchain image"]
fn ocloc_gives_the_expected_chains_and_refuses_legacy_input() {
    assert_corpus("ocloc", |name| !name.contains("legacy"));
    assert!(through("ocloc", "basic-dg2-legacy.dbg").error().contains("reads only zebin"));
}

#[test]
#[ignore = "needs the toolchain image"]
fn iga_gives_the_expected_chains() {
    assert_corpus("iga", |_| true);
}

#[test]
#[ignore = "needs the toolchain image"]
fn llvm_gives_the_expected_chains() {
    assert_corpus("llvm", |_| true);
}

#[test]
#[ignore = "needs the toolchain image"]
fn libdwarf_gives_the_expected_chains() {
    assert_corpus("libdwarf", |name| !name.starts_with("large"));
}

#[test]
#[ignore = "needs the toolchain image"]
fn libdw_gives_the_expected_lines() {
    // Its outer frames can differ where a row runs past an inlined range, which the scorecard's test pins down.
    for name in corpus::names().iter().filter(|name| !name.starts_with("large")) {
        corpus::assert_expected_to_depth(name, &through("libdw", name).ok(), 1);
    }
}

#[test]
#[ignore = "needs the toolchain image"]
fn every_backend_chooses_the_same_user_lines() {
    let answers = |name: &str, flags: &[&str]| -> Vec<[Value; 3]> {
        let all = locations(&module(name), &[&["--all-ips"], flags].concat());
        all.iter().map(|location| ["file", "line", "via"].map(|key| location[key].clone())).collect()
    };
    for name in ["gemm-bmg.zebin", "gemm-bmg-O0.so"] {
        let expected = answers(name, &[]);
        for backend in ["ocloc", "iga", "llvm", "libdw", "libdwarf"] {
            assert!(
                answers(name, &[&["--backend", backend], &CONTAINER[..]].concat()) == expected,
                "{backend} on {name}"
            );
        }
    }
}

#[test]
#[ignore = "needs the toolchain image"]
fn a_jit_build_compiled_for_a_device_has_the_chains_of_the_ahead_of_time_build() {
    for backend in ["gimli", "llvm"] {
        let text = all_ips("gemm-jit.so", &[&["--device", "bmg", "--backend", backend], &CONTAINER[..]].concat()).ok();
        corpus::assert_expected("gemm-bmg.so", &text);
        assert_eq!(text.matches(r#""recompiled":"ocloc 2"#).count(), 478);
    }
    let unknown = all_ips("gemm-jit.so", &[&["--device", "voodoo"], &CONTAINER[..]].concat()).error();
    assert!(unknown.contains("Could not determine device target: voodoo"), "{unknown}");
}

#[test]
fn a_device_name_cannot_become_a_flag() {
    for device in ["--device=-options", "--device=bmg;id", "--device=../bmg", "--device="] {
        assert!(all_ips("gemm-jit.so", &[device]).error().contains("such as bmg"), "{device}");
    }
}

#[test]
#[ignore = "needs python3 and llvm-symbolizer"]
fn the_example_command_gives_the_expected_chains() {
    let example = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/symbolizer-backend.py");
    for name in ["gemm-bmg.so", "paths-bmg.zebin", "basic-fat.ar"] {
        corpus::assert_expected(name, &all_ips(name, &["--backend", "command", "--backend-command", example]).ok());
    }
}

#[test]
#[ignore = "needs llvm-symbolizer"]
fn a_tool_on_path_runs_without_a_container() {
    let flags = ["--backend", "llvm", "--toolchain-image", "no-such-image"];
    corpus::assert_expected("gemm-bmg.so", &all_ips("gemm-bmg.so", &flags).ok());
}

#[test]
fn a_missing_backend_says_how_to_get_it_and_nothing_stands_in() {
    let error = without_tools(&["--dwarf-file", &module("gemm-bmg.so"), "--all-ips", "--backend", "iga"]).error();
    assert!(error.contains("libigc2-tools") && error.contains("docker build"), "{error}");
    let listed = without_tools(&["backends", "--format", "json"]).json();
    let listed = listed["backends"].as_array().unwrap();
    let names: Vec<_> = listed.iter().map(|backend| backend["name"].as_str().unwrap()).collect();
    assert_eq!(names, ["gimli", "ocloc", "iga", "llvm", "libdw", "libdwarf", "command"]);
    assert!(listed[0]["available"] == true);
    assert!(listed[1..].iter().all(|backend| backend["available"] == false && backend["reason"].is_string()));
}
