//! How locations are written.

use std::io::Read;
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::support::assertions::{assert_contains, assert_same_items};
use crate::support::corpus::module;
use crate::support::json::JsonExt;
use crate::support::program::{BINARY, locations, run};

#[test]
fn text_keeps_markup_and_non_ascii_in_a_file_name() {
    let text = run(&["--dwarf-file", &module("paths-bmg.zebin"), "--all-ips"]).ok();
    assert_contains(&text, "/home/ci/app/größe, 数/=1+1 <b>\"x\".cl");
}

#[test]
fn csv_guards_a_file_name_that_looks_like_a_formula() {
    const FILE_COLUMN: usize = 7;
    let path_map = "/home/ci/app/größe, 数=.";
    let csv =
        run(&["--dwarf-file", &module("paths-bmg.zebin"), "--all-ips", "--format", "csv", "--path-map", path_map]).ok();
    let mut reader = csv::Reader::from_reader(csv.as_bytes());
    assert!(reader.records().any(|record| &record.unwrap()[FILE_COLUMN] == "'=1+1 <b>\"x\".cl"), "{csv}");
}

#[test]
fn ranges_span_exactly_the_instructions_that_they_fold() {
    let path = module("gemm-bmg.zebin");
    let instructions = locations(&path, &["--all-ips"]);
    let ranges = locations(&path, &["--all-ips", "--ranges"]);
    assert!(ranges.len() < instructions.len() / 2, "{} ranges of {} instructions", ranges.len(), instructions.len());

    let total_size = |all: &[Value]| all.iter().map(|location| location["size"].integer()).sum::<u64>();
    assert_eq!(total_size(&ranges), total_size(&instructions));
}

#[test]
fn text_folds_all_instructions_into_ranges_unasked() {
    let text = run(&["--dwarf-file", &module("gemm-bmg.zebin"), "--all-ips", "--kernel", "Activate"]).ok();
    assert_contains(&text, "0x0..0x");
}

#[test]
fn output_that_threads_write_in_pieces_is_one_ordered_document() {
    let path = module("gemm-bmg-O0.so");
    let document = run(&["--dwarf-file", &path, "--all-ips", "--format", "json"]).json();
    assert_same_items(document["locations"].items(), &locations(&path, &["--all-ips"]), "the JSON document");
}

#[test]
fn a_reader_that_leaves_early_ends_all_threads() {
    let args = ["--dwarf-file", &module("gemm-bmg-O0.so"), "--all-ips", "--format", "ndjson"];
    let mut first_half = vec![0; run(&args).ok().len() / 2];
    let mut child = Command::new(BINARY).args(args).stdout(Stdio::piped()).spawn().unwrap();
    let mut stdout = child.stdout.take().unwrap();
    stdout.read_exact(&mut first_half).unwrap();
    drop(stdout);
    assert_eq!(child.wait().unwrap().code(), Some(0));
}
