//! The annotated disassembly.

use serde_json::{Value, json};

use crate::support::assertions::assert_contains;
use crate::support::corpus::{expected_ndjson, module};
use crate::support::files::{read_text, testdata};
use crate::support::json::{JsonExt, parse_ndjson};
use crate::support::program::{IN_CONTAINER, run, run_without_tools};
use crate::support::references::{GEMM, activate_locations, reference, run_with_reference};

/// The instructions of one kernel's listing.
fn instructions(listing: &Value) -> impl Iterator<Item = &Value> {
    listing["blocks"].items().iter().flat_map(|block| block["instructions"].items())
}

fn all_instructions(report: &Value) -> Vec<&Value> {
    report["listings"].items().iter().flat_map(instructions).collect()
}

fn listing_in_container(name: &str, flags: &[&str]) -> Value {
    run(&[&["listing", "--dwarf-file", &module(name), "--format", "json"], flags, &IN_CONTAINER].concat()).json()
}

#[test]
#[ignore = "needs the toolchain image"]
fn blocks_follow_the_branches() {
    let report = listing_in_container(GEMM, &["--kernel", "_ZTS4Gemm"]);
    let edges =
        |block: &Value| json!({"at": block["offset"], "from": block["predecessors"], "to": block["successors"]});
    let blocks: Vec<Value> = report["listings"][0]["blocks"].items().iter().map(edges).collect();
    let expected = [
        json!({"at": 0, "from": [], "to": [656, 680]}), // The loop's guard
        json!({"at": 656, "from": [0], "to": [944]}),   // The path that skips the loop
        json!({"at": 680, "from": [0], "to": [736]}),   // The loop's preheader
        json!({"at": 736, "from": [680, 736], "to": [736, 944]}), // The loop's body
        json!({"at": 944, "from": [656, 736], "to": []}), // The store
        json!({"at": 1024, "from": [], "to": []}),      // Markers after the thread's end
    ];
    assert_eq!(blocks, expected);
}

#[test]
#[ignore = "needs the toolchain image"]
fn both_disassemblers_give_the_expected_assembly() {
    let name = "gemm-bmg-O0.so";
    let expected = parse_ndjson(&expected_ndjson(name));
    for backend in ["iga", "ocloc"] {
        let report = listing_in_container(name, &["--backend", backend]);
        let found = all_instructions(&report);
        assert_eq!(found.len(), expected.len(), "{backend}");
        for (found, expected) in found.iter().zip(&expected) {
            assert_eq!(found["offset"], expected["offset"], "{backend}");
            // ocloc writes a `bfn`'s truth table where iga64 writes its formula.
            if !found["assembly"].string().contains("bfn.0x") {
                assert_eq!(found["assembly"], expected["assembly"], "{backend}");
            }
        }
    }
}

#[test]
fn without_a_toolchain_it_shows_lines_and_says_how_to_get_the_assembly() {
    let output = run_without_tools(&["listing", "--dwarf-file", &module(GEMM), "--kernel", "Activate"]);
    assert_contains(&output.stderr, "iga64 is not on PATH");
    assert_contains(&output.stderr, "docker build");

    let text = output.ok();
    let (above_instruction, _) = text.split_once("  0x09b0\n").unwrap();
    let heading = above_instruction.lines().rev().find(|line| line.starts_with("  // /")).unwrap();
    assert_eq!(heading, "  // /home/ci/app/include/numerics.hpp:12 in saturate<float>");
}

/// The source headings that quote their line's text, with this `--source-root`.
fn headings_with_text(root: &str) -> Vec<Value> {
    let args = ["listing", "--dwarf-file", &module(GEMM), "--source-root", root, "--format", "json"];
    let report = run_without_tools(&args).json();
    let headings = all_instructions(&report).into_iter().map(|instruction| &instruction["source"]);
    headings.filter(|heading| heading["text"].is_string()).cloned().collect()
}

#[test]
fn source_text_comes_from_the_source_root() {
    let headings = headings_with_text(&testdata("src"));
    assert!(headings.len() > 10, "{headings:?}");
    for heading in headings {
        let source = read_text(testdata(&heading["file"].string().replace("/home/ci/app", "src")));
        let line_index = heading["line"].integer() as usize - 1;
        assert_eq!(heading["text"].as_str(), source.lines().nth(line_index), "{heading}");
    }
}

#[test]
fn a_link_out_of_the_source_root_is_not_followed() {
    let root = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(testdata("src/gemm.cpp"), root.path().join("gemm.cpp")).unwrap();
    assert_eq!(headings_with_text(root.path().to_str().unwrap()), Vec::<Value>::new());
}

#[test]
fn a_references_weights_and_mismatches_stand_at_their_offsets() {
    let planted = reference("activate-vtune-planted.csv");
    let flags = ["--dwarf-file", &module(GEMM), "--kernel", "Activate", "--reference", &planted, "--format", "json"];
    let listing = &run_without_tools(&[&["listing"], &flags[..]].concat()).json()["listings"][0];
    let comparison = &run(&[&["--all-ips"], &flags[..]].concat()).json()["comparison"];

    let mut mismatches = 0;
    for instruction in instructions(listing) {
        let mut entries = comparison["entries"].items().iter();
        let entry = entries.find(|entry| entry["offset"] == instruction["offset"]).unwrap();
        assert_eq!(instruction["weight"], entry["weight"], "{instruction}");
        match entry["category"].string() {
            "matched" => assert_eq!(instruction["mismatch"], Value::Null, "{instruction}"),
            "line_mismatch" | "file_mismatch" => {
                assert_contains(instruction["mismatch"].string(), &format!(":{}", entry["reference"]["line"]));
                mismatches += 1;
            }
            _ => {}
        }
    }
    assert_ne!(mismatches, 0);
    assert!(listing["weight"].float() > 0.0, "the kernel's weight is {}", listing["weight"]);
}

#[test]
fn a_shifted_weight_stands_where_it_was_meant() {
    let mut profile = "Kernel Offset,Stall Count\n".to_owned();
    for location in activate_locations() {
        let offset = location["offset"].integer();
        let stalls = if offset == 0x9b0 { 1 } else { 0 };
        profile += &format!("{:#x},{stalls}\n", offset + 0x20);
    }
    let listing = run_with_reference(GEMM, profile, &["listing", "-k", "Activate", "--backend", "gimli"]).ok();
    assert!(listing.lines().any(|line| line.contains("100.0%") && line.contains("0x09b0")), "{listing}");
}
