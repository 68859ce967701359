//! Adding up a profile's samples.

use std::process::Command;

use serde_json::{Map, Value};

use crate::support::assertions::assert_contains;
use crate::support::corpus::module;
use crate::support::files::TempFile;
use crate::support::json::{JsonExt, parse_hex};
use crate::support::program::{BINARY, locations, run, run_command};
use crate::support::references::{GEMM, expected_results, reference_text, run_with_reference};

/// Its kernels call functions in a shared section.
const UNOPTIMIZED: &str = "gemm-bmg-O0.so";

#[track_caller]
fn total_weight(name: &str, profile: &str, flags: &[&str]) -> f64 {
    let report = run_with_reference(name, profile, &[&["hot", "--format", "json"], flags].concat()).json();
    report["total"]["weight"].float()
}

#[test]
fn hot_lines_are_the_same_from_vtune_and_unitrace() {
    for name in ["activate-vtune.csv", "activate-vtune.txt", "activate-unitrace.csv"] {
        // The expected weights are those of the DWARF's own chains.
        let report =
            run_with_reference(GEMM, reference_text(name), &["hot", "--no-recover", "--format", "json"]).json();
        let mut weights = Map::new();
        for hot in report["lines"].items() {
            let position = format!("{}:{}", hot["file"].string(), hot["line"]);
            weights.insert(position, Value::from(hot["weight"].float() as u64));
        }
        assert_eq!(Value::Object(weights), expected_results()["weight_by_user_line"], "{name}");

        let hottest_by_reason = report["lines"][0]["by_reason"].fields();
        assert_eq!(hottest_by_reason.values().map(JsonExt::float).sum::<f64>(), 52540.0, "{name}");
    }
}

#[test]
fn a_reference_without_weights_has_no_hot_lines() {
    let error = run_with_reference(GEMM, reference_text("activate.txt"), &["hot"]).error();
    assert_contains(&error, "no sample or stall counts");
}

/// A profile of `Gemm` with one sample on each of its instructions, and on each of the shared functions'.
fn profile_with_shared_functions() -> String {
    let mut profile = "Computing Task,Address,Stall Count\n".to_owned();
    let report = run(&["kernels", "-f", &module(UNOPTIMIZED), "--format", "json"]).json();
    for kernel in report["kernels"].items() {
        let name = kernel["name"].string();
        if name != "_ZTS4Gemm" && !name.starts_with("Intel") {
            continue;
        }
        let file_offset = parse_hex(kernel["file_offset"].string());
        for location in locations(&module(UNOPTIMIZED), &["-k", name, "--all-ips"]) {
            profile += &format!("Gemm,{:#x},1\n", file_offset + location["offset"].integer());
        }
    }
    profile
}

#[test]
fn a_chosen_kernel_keeps_its_samples_in_shared_functions() {
    let profile = profile_with_shared_functions();
    let samples = profile.lines().count() - 1;
    assert_eq!(total_weight(UNOPTIMIZED, &profile, &["-k", "_ZTS4Gemm"]), samples as f64);
}

#[test]
fn a_listing_takes_a_profile_with_samples_in_shared_functions() {
    let args = ["listing", "-k", "_ZTS4Gemm", "--backend", "gimli"];
    run_with_reference(UNOPTIMIZED, profile_with_shared_functions(), &args).ok();
}

#[test]
fn samples_in_shared_functions_add_no_kernel_to_a_scorecard() {
    let profile = TempFile::new(profile_with_shared_functions());
    let args = ["scorecard", "-f", &module(UNOPTIMIZED), "-k", "_ZTS4Gemm", "--format", "json", "-r", profile.path()];
    let scorecard = run_command(Command::new(BINARY).args(args).env("PATH", "")).json();
    assert_eq!(scorecard["backends"][0]["result"]["kernels"], 1, "{scorecard}");
}

#[test]
fn a_sample_in_two_breakdowns_counts_once() {
    let profile = "Kernel Offset,Stall Count by Stall Type:Send,Stall Count by Pipe:ALU\n0x0,5,5\n";
    assert_eq!(total_weight(GEMM, profile, &["-k", "Activate"]), 5.0);
}

#[test]
fn samples_of_an_unknown_task_are_left_out() {
    let profile = "Computing Task,Kernel Offset,Stall Count\nGemm,0x0,5\n[Unknown],0x0,3\n";
    assert_eq!(total_weight(GEMM, profile, &[]), 5.0);
}

#[test]
fn folded_stacks_give_times_in_nanoseconds() {
    let profile = "Kernel Offset,GPU Time\n0x0,300ns\n";
    let folded = run_with_reference(GEMM, profile, &["hot", "-k", "Activate", "--format", "folded"]).ok();
    assert!(folded.ends_with(" 300\n"), "{folded}");
}

#[test]
fn inferno_draws_the_folded_stacks() {
    let profile = reference_text("activate-vtune.csv");
    let folded = run_with_reference(GEMM, &profile, &["hot", "--format", "folded"]).ok();
    let mut svg = Vec::new();
    inferno::flamegraph::from_lines(&mut Default::default(), folded.lines(), &mut svg).unwrap();
    let svg = String::from_utf8(svg).unwrap();
    assert_contains(&svg, &format!("total_samples=\"{}\"", total_weight(GEMM, &profile, &[])));
    assert_contains(&svg, "(gemm.cpp:18) (52,540 samples");
}
