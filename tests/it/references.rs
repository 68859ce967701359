//! Comparing with references, and hot lines.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use crate::program::{Ran, locations, module, run, testdata};

const GEMM: &str = "gemm-bmg.zebin";
const CATEGORIES: [&str; 6] =
    ["matched", "file_mismatch", "line_mismatch", "unresolved", "only_in_reference", "only_in_backend"];

fn sample(name: &str) -> String {
    std::fs::read_to_string(testdata(&format!("references/{name}"))).unwrap()
}

fn expected() -> Value {
    serde_json::from_str(&sample("expected.json")).unwrap()
}

/// `args` may start with a subcommand.
fn with(name: &str, reference: impl AsRef<[u8]>, args: &[&str]) -> Ran {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, reference).unwrap();
    run(&[args, &["--dwarf-file", &module(name), "--reference", file.path().to_str().unwrap()]].concat())
}

#[track_caller]
fn compare(name: &str, reference: impl AsRef<[u8]>, args: &[&str]) -> Value {
    with(name, reference, &[args, &["--format", "json"]].concat()).json()["comparison"].take()
}

fn explanations(comparison: &Value) -> BTreeMap<&str, u64> {
    let totals = comparison["explanations"].as_array().unwrap().iter();
    totals.map(|total| (total["explanation"].as_str().unwrap(), total["addresses"].as_u64().unwrap())).collect()
}

/// An export that names no kernel, with the file and line that `pick` gives each instruction.
fn export(instructions: &[Value], base: u64, pick: impl Fn(&Value) -> (&Value, &Value)) -> String {
    let row = |at: &Value| {
        let (file, line) = pick(at);
        let (file, line) = (file["file"].as_str().unwrap_or(""), line["line"].as_u64().unwrap_or(0));
        format!("{:#x}\t{file}\t{line}\n", base + at["offset"].as_u64().unwrap())
    };
    "Address\tSource File\tSource Line\n".to_owned() + &instructions.iter().map(row).collect::<String>()
}

fn innermost(at: &Value) -> (&Value, &Value) {
    (&at["frames"][0], &at["frames"][0])
}

fn activate() -> Vec<Value> {
    locations(&module(GEMM), &["--kernel", "_ZTSN3app8ActivateIfEE", "--all-ips"])
}

#[test]
fn each_sample_gives_its_summary_however_windows_saves_it() {
    for (name, summary) in expected()["summaries"].as_object().unwrap() {
        let windows = format!("\u{feff}{}", sample(name).replace('\n', "\r\n"));
        let wide: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [sample(name).into_bytes(), windows.into_bytes(), wide] {
            let found = compare(GEMM, bytes, &[]);
            summary
                .as_object()
                .unwrap()
                .iter()
                .for_each(|(key, value)| assert_eq!(&found["summary"][key], value, "{name} {key}"));
            assert_eq!(found["address_space"], if name.contains("vtune") { "file" } else { "kernel" });
        }
    }
}

#[test]
fn hot_lines_are_the_same_from_vtune_and_unitrace() {
    for name in ["activate-vtune.csv", "activate-vtune.txt", "activate-unitrace.csv"] {
        let report = with(GEMM, sample(name), &["hot", "--format", "json"]).json();
        let cost = |hot: &Value| {
            (
                format!("{}:{}", hot["file"].as_str().unwrap(), hot["line"]),
                json!(hot["weight"].as_f64().unwrap() as u64),
            )
        };
        let lines = report["lines"].as_array().unwrap();
        assert_eq!(Value::Object(lines.iter().map(cost).collect()), expected()["weight_by_user_line"], "{name}");
        let reasons: f64 = lines[0]["by_reason"].as_object().unwrap().values().map(|part| part.as_f64().unwrap()).sum();
        assert_eq!(reasons, 52540.0);
    }
    assert!(with(GEMM, sample("activate.txt"), &["hot"]).error().contains("no sample or stall counts"));
}

fn total(name: &str, reference: &str, args: &[&str]) -> Value {
    with(name, reference, &[&["hot", "--format", "json"], args].concat()).json()["total"]["weight"].take()
}

#[test]
fn a_chosen_kernel_keeps_its_samples_in_shared_functions() {
    let (name, mut text) = ("gemm-bmg-O0.so", "Computing Task,Address,Stall Count\n".to_owned());
    let kernels = run(&["kernels", "-f", &module(name), "--format", "json"]).json();
    for kernel in kernels["kernels"].as_array().unwrap() {
        let (own, base) = (kernel["name"].as_str().unwrap(), &kernel["file_offset"].as_str().unwrap()[2..]);
        for at in locations(&module(name), &["-k", own, "--all-ips"])
            .iter()
            .filter(|_| own == "_ZTS4Gemm" || own.starts_with("Intel"))
        {
            text += &format!("Gemm,{:#x},1\n", u64::from_str_radix(base, 16).unwrap() + at["offset"].as_u64().unwrap());
        }
    }
    assert_eq!(total(name, &text, &["-k", "_ZTS4Gemm"]), (text.lines().count() - 1) as f64);
    with(name, &text, &["listing", "-k", "_ZTS4Gemm", "--backend", "gimli"]).ok();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, &text).unwrap();
    let mut scorecard = std::process::Command::new(crate::program::BINARY);
    scorecard.args(["scorecard", "-f", &module(name), "-k", "_ZTS4Gemm", "--format", "json", "-r"]).arg(file.path());
    let card = crate::program::finish(scorecard.env("PATH", "")).json();
    assert_eq!(card["backends"][0]["result"]["kernels"], 1, "{card}");
}

#[test]
fn each_sample_counts_once() {
    let two_breakdowns = "Kernel Offset,Stall Count by Stall Type:Send,Stall Count by Pipe:ALU\n0x0,5,5\n";
    assert_eq!(total(GEMM, two_breakdowns, &["-k", "Activate"]), 5.0);
    let unnamed = "Computing Task,Kernel Offset,Stall Count\nGemm,0x0,5\n[Unknown],0x0,3\n";
    assert_eq!(total(GEMM, unnamed, &[]), 5.0);
    let folded = with(GEMM, "Kernel Offset,GPU Time\n0x0,300ns\n", &["hot", "-k", "Activate", "--format", "folded"]);
    assert!(folded.ok().ends_with(" 300\n"));
}

#[test]
fn a_listing_puts_a_shifted_weight_where_it_was_meant() {
    let row =
        |at: &Value| format!("{:#x},{}\n", at["offset"].as_u64().unwrap() + 0x20, u8::from(at["offset"] == 0x9b0));
    let text = "Kernel Offset,Stall Count\n".to_owned() + &activate().iter().map(row).collect::<String>();
    let listing = with(GEMM, text, &["listing", "-k", "Activate", "--backend", "gimli"]).ok();
    assert!(listing.lines().any(|line| line.contains("100.0%") && line.contains("0x09b0")), "{listing}");
}

#[test]
fn inferno_draws_the_folded_stacks() {
    let folded = with(GEMM, sample("activate-vtune.csv"), &["hot", "--format", "folded"]).ok();
    let mut svg = Vec::new();
    inferno::flamegraph::from_lines(&mut Default::default(), folded.lines(), &mut svg).unwrap();
    let svg = String::from_utf8(svg).unwrap();
    let total = with(GEMM, sample("activate-vtune.csv"), &["hot", "--format", "json"]).json()["total"]["weight"].take();
    assert!(svg.contains(&format!("total_samples=\"{}\"", total.as_f64().unwrap())));
    assert!(svg.contains("(gemm.cpp:18) (52,540 samples"), "{folded}");
}

#[test]
fn the_least_agreement_is_a_gate() {
    let status = |name: &str, least: &str| with(GEMM, sample(name), &["--min-agreement", least]).status;
    assert_eq!(status("activate-planted.txt", "0.94"), 0);
    assert_eq!(status("activate-planted.txt", "95%"), 1);
    assert_eq!(status("activate-unitrace.csv", "0.5"), 1);
    assert_eq!(status("activate.txt", "95"), 2);
}

#[test]
fn a_run_agrees_with_its_own_csv() {
    for name in [
        "gemm-bmg-O0.so",
        "basic-fat.ar",
        "paths-bmg.zebin",
        "twins-bmg.zebin",
        "gemm-dwarf5-relative.so",
        "gemm-split.so",
    ] {
        for (frame, more) in [("innermost", &["--ranges"][..]), ("innermost", &[]), ("user", &[])] {
            let csv = run(&[&["--dwarf-file", &module(name), "--all-ips", "--format", "csv"], more].concat()).ok();
            let summary = compare(name, csv, &["--frame", frame])["summary"].take();
            let differences = ["file_mismatch", "line_mismatch", "only_in_reference", "only_in_backend"];
            assert!(
                differences.iter().all(|key| summary[key] == 0) && summary["agreement"] == 1.0,
                "{name}: {summary}"
            );
        }
    }
}

#[test]
fn another_frame_and_mixed_frames_are_explained() {
    let instructions = activate();
    let outer = compare(GEMM, export(&instructions, 0, |at| (at, at)), &[]);
    assert_eq!(explanations(&outer).into_keys().collect::<Vec<_>>(), ["other_frame"]);
    assert_eq!(outer["summary"]["agreement_by_frame"]["user"], 1.0);
    let mixed = compare(GEMM, export(&instructions, 0, |at| (at, &at["frames"][0])), &[]);
    assert_eq!(explanations(&mixed).into_keys().collect::<Vec<_>>(), ["mixed_frames"]);
}

#[test]
fn a_line_carried_over_line_zero_is_explained() {
    let mut instructions = locations(&module(GEMM), &["--kernel", "__pf_kernel_wrapper", "--all-ips"]);
    let mut carried = 0;
    for index in 1..instructions.len() {
        if instructions[index]["frames"][0]["line"].as_u64().unwrap_or(0) == 0
            && instructions[index - 1]["frames"][0]["line"].as_u64() > Some(0)
        {
            instructions[index]["frames"] = instructions[index - 1]["frames"].clone();
            carried += 1;
        }
    }
    let found = compare(GEMM, export(&instructions, 0, innermost), &[]);
    assert_eq!(explanations(&found)["carried_line"], carried);
}

#[test]
fn a_constant_shift_is_explained_and_a_distant_one_is_a_base() {
    for shift in [8, 16, 0x100] {
        let found = compare(GEMM, export(&activate(), shift, innermost), &[]);
        assert_eq!(explanations(&found).into_keys().collect::<Vec<_>>(), ["shifted"]);
        assert_eq!(found["kernels"][0]["shift"], shift);
    }
    let found = compare(GEMM, export(&activate(), 0x8000_fff4_0000, innermost), &[]);
    assert_eq!((&found["address_space"], &found["summary"]["agreement"]), (&json!("runtime"), &json!(1.0)));
    assert_eq!(found["diagnostics"][0]["code"], "addresses_shifted");
}

#[test]
fn run_time_addresses_find_their_kernel_with_or_without_their_sign() {
    let base: u64 = 0xffff_8000_fff0_0000 - 2 * 0x10000;
    for base in [base, base & 0xffff_ffff_ffff] {
        let found = compare("gemm-bmg-loaded.zebin", export(&activate(), base, innermost), &[]);
        assert_eq!((&found["address_space"], &found["summary"]["matched"]), (&json!("runtime"), &json!(194)));
        assert_eq!(found["diagnostics"], json!([]));
    }
}

#[test]
fn another_build_or_an_ambiguous_reading_is_never_a_score() {
    for name in ["activate.txt", "activate-vtune.csv", "activate-unitrace.csv"] {
        assert!(with("gemm-bmg-O0.so", sample(name), &[]).error().contains("another build"), "{name}");
    }
    assert!(with("basic-bmg.zebin", sample("activate.txt"), &[]).error().contains("use the module that was profiled"));
    let saxpy = export(&locations(&module("basic-bmg.zebin"), &["--kernel", "saxpy", "--all-ips"]), 0, innermost);
    assert!(with("basic-ptl.zebin", saxpy, &["--kernel", "saxpy"]).error().contains("another build or device"));
    let short = export(&activate()[..3], 0, innermost);
    assert!(with(GEMM, &short, &[]).error().contains("give the kernel"));
    assert_eq!(compare(GEMM, &short, &["--kernel", "app::Activate<float>"])["summary"]["matched"], 3);
}

#[test]
fn a_bare_name_that_fits_two_files_is_no_match() {
    let maps = ["--path-map", "/home/ci/app/include/numerics.hpp=/elsewhere/gemm.cpp"];
    let found = compare(GEMM, sample("activate-vtune.csv"), &maps);
    let in_gemm = activate().iter().filter(|at| at["frames"][0]["file"] == "/home/ci/app/gemm.cpp").count();
    assert_eq!(explanations(&found), [("ambiguous_file", in_gemm as u64)].into());
    assert_eq!(compare(GEMM, sample("activate.txt"), &maps)["summary"]["agreement"], 1.0);
}

#[test]
fn a_references_text_stays_text_in_each_report() {
    let reference = sample("activate.txt").replacen("/home/ci/app/gemm.cpp", "=<b>|x\u{1b}.cpp", 1);
    let report = |format| with(GEMM, &reference, &["--format", format]).ok();
    assert!(report("csv").contains(",'=<b>|x") && report("csv").lines().count() == 195);
    assert!(report("markdown").contains("=&lt;b&gt;\\|x .cpp:16"));
    assert!(report("text").contains("=<b>|x\\u{1b}.cpp:16"));
}

proptest! {
    #![proptest_config(Config { cases: 24, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn the_six_counts_add_up_to_the_addresses_of_either_side(
        edits in prop::collection::vec(0..8, 194),
        strays in prop::collection::btree_set(0x1000..0x2000u64, 0..3),
        frame in prop::sample::select(&["innermost", "user", "any"][..]),
    ) {
        let sample = sample("activate.txt");
        let edit = |(row, edit): (&str, &i32)| {
            let [kernel, ip, file, line] = row.split(' ').collect::<Vec<_>>()[..] else { panic!("{row}") };
            let (file, line) = [("??", "0"), ("other.cpp", line), (file, "9999")].get(*edit as usize).copied().unwrap_or((file, line));
            (*edit != 3).then(|| format!("{kernel} {ip} {file} {line}\n"))
        };
        let mut rows: Vec<String> = sample.lines().skip(1).zip(&edits).filter_map(edit).collect();
        rows.extend(strays.iter().map(|ip| format!("_ZTSN3app8ActivateIfEE {ip} a.cpp 1\n")));
        let found = compare(GEMM, rows.concat(), &["--frame", frame, "--address-space", "kernel"]);
        let counts = CATEGORIES.map(|key| found["summary"][key].as_u64().unwrap() as usize);
        let both: usize = counts[..4].iter().sum();
        prop_assert_eq!((both + counts[4], both + counts[5]), (rows.len(), 194));
        prop_assert_eq!(found["entries"].as_array().unwrap().len(), 194 + strays.len());
    }
}
