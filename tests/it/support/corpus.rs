//! The modules in `testdata/`, and their expected answers, which come from tools that share no code with the product.

use serde::Deserialize;

use super::assertions::assert_same_items;
use super::files::{read_zstd, testdata};

#[derive(Debug, Deserialize, PartialEq)]
struct Instruction {
    device: String,
    kernel: String,
    offset: u64,
    frames: Vec<Frame>,
}

#[derive(Debug, Deserialize, PartialEq)]
struct Frame {
    file: String,
    line: u64,
    column: u64,
}

/// The path of a module of the corpus.
pub fn module(name: &str) -> String {
    testdata(&format!("modules/{name}"))
}

pub fn module_bytes(name: &str) -> Vec<u8> {
    std::fs::read(module(name)).unwrap()
}

/// The modules that have expected answers.
pub fn names() -> Vec<String> {
    let mut names = Vec::new();
    for entry in std::fs::read_dir(testdata("expected")).unwrap() {
        let file_name = entry.unwrap().file_name().into_string().unwrap();
        if let Some(name) = file_name.strip_suffix(".jsonl.zst") {
            names.push(name.to_owned());
        }
    }
    names.sort();
    assert!(names.len() > 30, "{names:?}");
    names
}

/// The expected answers for a module, with one line for each instruction.
pub fn expected_ndjson(name: &str) -> String {
    String::from_utf8(read_zstd(&testdata(&format!("expected/{name}.jsonl.zst")))).unwrap()
}

/// Asserts that `ndjson` has exactly the instructions of the module `name`, with each frame's file, line and column.
#[track_caller]
pub fn assert_expected(name: &str, ndjson: &str) {
    assert_expected_to_depth(name, ndjson, usize::MAX);
}

/// Like [`assert_expected`], but compares only the innermost `depth` frames.
#[track_caller]
pub fn assert_expected_to_depth(name: &str, ndjson: &str, depth: usize) {
    let found = parse_instructions(ndjson, depth);
    let expected = parse_instructions(&expected_ndjson(name), depth);
    assert_same_items(&found, &expected, name);
}

/// Asserts that two runs have the same instructions and frames, whatever the order of their kernels.
#[track_caller]
pub fn assert_same_chains(found: &str, expected: &str, context: &str) {
    let [found, expected] = [found, expected].map(|ndjson| {
        let mut instructions = parse_instructions(ndjson, usize::MAX);
        instructions.sort_by(|a, b| (&a.kernel, a.offset).cmp(&(&b.kernel, b.offset)));
        instructions
    });
    assert!(!expected.is_empty(), "{context}");
    assert_same_items(&found, &expected, context);
}

fn parse_instructions(ndjson: &str, depth: usize) -> Vec<Instruction> {
    let parse = |line| {
        let mut instruction: Instruction = serde_json::from_str(line).unwrap();
        instruction.frames.truncate(depth);
        instruction
    };
    ndjson.lines().map(parse).collect()
}
