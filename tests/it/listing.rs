//! The annotated listing.

use serde_json::{Value, json};

use crate::backends::{CONTAINER, without_tools};
use crate::program::{module, run, testdata};

fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}

fn instructions(listing: &Value) -> impl Iterator<Item = &Value> {
    items(&listing["blocks"]).iter().flat_map(|block| items(&block["instructions"]))
}

fn in_container(name: &str, flags: &[&str]) -> Value {
    run(&[&["listing", "--dwarf-file", &module(name), "--format", "json"], flags, &CONTAINER].concat()).json()
}

#[test]
#[ignore = "needs the toolchain image"]
fn blocks_follow_the_branches() {
    let report = in_container("gemm-bmg.zebin", &["--kernel", "_ZTS4Gemm"]);
    let edges = |block: &Value| json!([block["offset"], block["predecessors"], block["successors"]]);
    let blocks: Vec<Value> = items(&report["listings"][0]["blocks"]).iter().map(edges).collect();
    // The guard, the way round the loop, its preheader, its body, the store, and the marks after the thread's end.
    let expected = json!([
        [0, [], [656, 680]],
        [656, [0], [944]],
        [680, [0], [736]],
        [736, [680, 736], [736, 944]],
        [944, [656, 736], []],
        [1024, [], []]
    ]);
    assert_eq!(Value::from(blocks), expected);
}

#[test]
#[ignore = "needs the toolchain image"]
fn both_disassemblers_give_the_expected_assembly() {
    let name = "gemm-bmg-O0.so";
    let packed = std::fs::File::open(testdata(&format!("expected/{name}.jsonl.zst"))).unwrap();
    let rows = String::from_utf8(zstd::decode_all(packed).unwrap()).unwrap();
    let expected: Vec<Value> = rows.lines().map(|row| serde_json::from_str(row).unwrap()).collect();
    for backend in ["iga", "ocloc"] {
        let report = in_container(name, &["--backend", backend]);
        let found: Vec<&Value> = items(&report["listings"]).iter().flat_map(instructions).collect();
        assert_eq!(found.len(), expected.len());
        for (found, expected) in found.iter().zip(&expected) {
            assert_eq!(found["offset"], expected["offset"]);
            // ocloc writes a `bfn`'s truth table where iga64 writes its formula.
            if !found["assembly"].as_str().unwrap().contains("bfn.0x") {
                assert_eq!(found["assembly"], expected["assembly"], "{backend}");
            }
        }
    }
}

#[test]
fn without_a_toolchain_it_shows_lines_and_says_how_to_get_the_assembly() {
    let ran = without_tools(&["listing", "--dwarf-file", &module("gemm-bmg.zebin"), "--kernel", "Activate"]);
    assert!(ran.stderr.contains("iga64 is not on PATH") && ran.stderr.contains("docker build"), "{}", ran.stderr);
    let text = ran.ok();
    let before = text.split_once("  0x09b0\n").unwrap().0;
    let heading = before.lines().rev().find(|line| line.starts_with("  // /")).unwrap();
    assert_eq!(heading, "  // /home/ci/app/include/numerics.hpp:16 in activate");
}

#[test]
fn source_text_comes_from_below_the_root_alone() {
    let quoted = |root: &str| -> Vec<Value> {
        let flags = ["listing", "--dwarf-file", &module("gemm-bmg.zebin"), "--source-root", root, "--format", "json"];
        let report = without_tools(&flags).json();
        let headings = items(&report["listings"]).iter().flat_map(instructions).map(|line| &line["source"]);
        headings.filter(|heading| heading["text"].is_string()).cloned().collect()
    };
    let headings = quoted(&testdata("src"));
    assert!(headings.len() > 10);
    for heading in headings {
        let file = testdata(&heading["file"].as_str().unwrap().replace("/home/ci/app", "src"));
        let line = heading["line"].as_u64().unwrap() as usize;
        assert_eq!(heading["text"].as_str(), std::fs::read_to_string(file).unwrap().lines().nth(line - 1));
    }
    let root = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(testdata("src/gemm.cpp"), root.path().join("gemm.cpp")).unwrap();
    assert!(quoted(root.path().to_str().unwrap()).is_empty(), "a link led out of the root");
}

#[test]
fn a_references_weights_and_mismatches_stand_at_their_offsets() {
    let reference = testdata("references/activate-vtune-planted.csv");
    let flags = [
        "--dwarf-file",
        &module("gemm-bmg.zebin"),
        "--kernel",
        "Activate",
        "--reference",
        &reference,
        "--format",
        "json",
    ];
    let report = without_tools(&[&["listing"], &flags[..]].concat()).json();
    let comparison = run(&[&["--all-ips"], &flags[..]].concat()).json();
    let mut marked = 0;
    for line in instructions(&report["listings"][0]) {
        let entry =
            items(&comparison["comparison"]["entries"]).iter().find(|entry| entry["offset"] == line["offset"]).unwrap();
        assert_eq!(line["weight"], entry["weight"]);
        match entry["category"].as_str().unwrap() {
            "matched" => assert!(line["mismatch"].is_null()),
            "line_mismatch" | "file_mismatch" => {
                assert!(line["mismatch"].as_str().unwrap().contains(&format!(":{}", entry["reference"]["line"])));
                marked += 1;
            }
            _ => {}
        }
    }
    assert!(marked > 0 && report["listings"][0]["weight"].as_f64().unwrap() > 0.0);
}
