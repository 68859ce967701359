//! A comparison says why rows differ.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::support::corpus::module;
use crate::support::json::JsonExt;
use crate::support::program::locations;
use crate::support::references::{ExportedFrame, GEMM, activate_locations, compare, reference_text, vtune_export};

/// How many addresses have each explanation.
fn explanation_counts(comparison: &Value) -> BTreeMap<&str, u64> {
    let totals = comparison["explanations"].items().iter();
    totals.map(|total| (total["explanation"].string(), total["addresses"].integer())).collect()
}

fn explanations(comparison: &Value) -> Vec<&str> {
    explanation_counts(comparison).into_keys().collect()
}

#[test]
fn another_frame_is_explained() {
    let comparison = compare(GEMM, vtune_export(&activate_locations(), 0, ExportedFrame::User), &[]);
    assert_eq!(explanations(&comparison), ["other_frame"]);
    assert_eq!(comparison["summary"]["agreement_by_frame"]["user"], 1.0);
}

#[test]
fn mixed_frames_are_explained() {
    let comparison = compare(GEMM, vtune_export(&activate_locations(), 0, ExportedFrame::Mixed), &[]);
    assert_eq!(explanations(&comparison), ["mixed_frames"]);
}

#[test]
fn a_line_carried_over_line_zero_is_explained() {
    let has_line = |location: &Value| location["frames"][0]["line"].as_u64().unwrap_or(0) > 0;
    let mut instructions = locations(&module(GEMM), &["--kernel", "__pf_kernel_wrapper", "--all-ips"]);
    let mut carried = 0;
    for index in 1..instructions.len() {
        if !has_line(&instructions[index]) && has_line(&instructions[index - 1]) {
            instructions[index]["frames"] = instructions[index - 1]["frames"].clone();
            carried += 1;
        }
    }
    let comparison = compare(GEMM, vtune_export(&instructions, 0, ExportedFrame::Innermost), &[]);
    assert_eq!(explanation_counts(&comparison)["carried_line"], carried);
}

#[test]
fn a_constant_shift_is_explained() {
    for shift in [8, 16, 0x100] {
        let comparison = compare(GEMM, vtune_export(&activate_locations(), shift, ExportedFrame::Innermost), &[]);
        assert_eq!(explanations(&comparison), ["shifted"], "a shift of {shift}");
        assert_eq!(comparison["kernels"][0]["shift"], shift);
    }
}

#[test]
fn a_bare_name_that_fits_two_files_is_no_match() {
    let second_gemm_cpp = ["--path-map", "/home/ci/app/include/numerics.hpp=/elsewhere/gemm.cpp"];
    let is_in_gemm_cpp = |location: &&Value| location["frames"][0]["file"] == "/home/ci/app/gemm.cpp";
    let in_gemm_cpp = activate_locations().iter().filter(is_in_gemm_cpp).count() as u64;

    let with_bare_names = compare(GEMM, reference_text("activate-vtune.csv"), &second_gemm_cpp);
    assert_eq!(explanation_counts(&with_bare_names), [("ambiguous_file", in_gemm_cpp)].into());
    let with_full_paths = compare(GEMM, reference_text("activate.txt"), &second_gemm_cpp);
    assert_eq!(with_full_paths["summary"]["agreement"], 1.0);
}
