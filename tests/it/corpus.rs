//! The expected answers, which come from tools that share no code with the product.

use serde::Deserialize;

use crate::program::testdata;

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

/// The modules that have expected answers.
pub fn names() -> Vec<String> {
    let files = std::fs::read_dir(testdata("expected")).unwrap().map(|entry| entry.unwrap().file_name());
    let mut names: Vec<_> =
        files.filter_map(|file| Some(file.to_str()?.strip_suffix(".jsonl.zst")?.to_owned())).collect();
    names.sort();
    assert!(names.len() > 30);
    names
}

/// Checks that `ndjson` has exactly the instructions of the module `name`, with each frame's file, line and column.
#[track_caller]
pub fn assert_expected(name: &str, ndjson: &str) {
    assert_expected_to_depth(name, ndjson, usize::MAX);
}

/// The same for the innermost `depth` frames alone.
#[track_caller]
pub fn assert_expected_to_depth(name: &str, ndjson: &str, depth: usize) {
    let packed = std::fs::File::open(testdata(&format!("expected/{name}.jsonl.zst"))).unwrap();
    let expected = String::from_utf8(zstd::decode_all(packed).unwrap()).unwrap();
    let parse = |line| {
        let mut instruction: Instruction = serde_json::from_str(line).unwrap();
        instruction.frames.truncate(depth);
        instruction
    };
    for (found, expected) in ndjson.lines().zip(expected.lines()) {
        assert_eq!(parse(found), parse(expected), "{name}");
    }
    assert_eq!(ndjson.lines().count(), expected.lines().count(), "{name}");
}
