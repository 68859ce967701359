//! Operations whose true lines are known from the assembly and the source alone.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::support::files::{read_text, testdata};
use crate::support::json::{JsonExt, file_and_line, parse_ndjson};
use crate::support::program::locations;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    Exact,
    /// The true line is among the candidates.
    Ambiguous,
    Wrong,
}

struct PlantedInstruction {
    module: String,
    truth: Value,
    location: Value,
}

impl PlantedInstruction {
    fn outcome(&self) -> Outcome {
        let is_true =
            |position: &Value| position["line"].is_u64() && file_and_line(position) == file_and_line(&self.truth);
        match self.location["candidates"].as_array() {
            Some(candidates) if candidates.iter().any(is_true) => Outcome::Ambiguous,
            None if is_true(&self.location) => Outcome::Exact,
            _ => Outcome::Wrong,
        }
    }
}

fn planted_instructions(flags: &[&str]) -> Vec<PlantedInstruction> {
    let mut planted = Vec::new();
    for entry in std::fs::read_dir(testdata("planted/modules")).unwrap() {
        let path = entry.unwrap().path();
        let module = path.file_name().unwrap().to_str().unwrap().trim_end_matches(".zst");
        let all = locations(path.to_str().unwrap(), &[&["--all-ips"], flags].concat());
        for truth in parse_ndjson(&read_text(testdata(&format!("planted/expected/{module}.jsonl")))) {
            let is_same = |found: &&Value| found["kernel"] == truth["kernel"] && found["offset"] == truth["offset"];
            let location = all.iter().find(is_same).unwrap().clone();
            planted.push(PlantedInstruction { module: module.into(), truth, location });
        }
    }
    planted
}

/// For each kind of operation, how many instructions are exact, ambiguous and wrong.
fn totals(planted: &[PlantedInstruction]) -> BTreeMap<&str, [usize; 3]> {
    let mut totals: BTreeMap<&str, [usize; 3]> = BTreeMap::new();
    for instruction in planted {
        totals.entry(instruction.truth["kind"].string()).or_default()[instruction.outcome() as usize] += 1;
    }
    totals
}

/// `docs/recovery.md` gives these figures.
#[test]
fn the_planted_lines_are_found() {
    let planted = planted_instructions(&[]);
    let expected = [("hoistable", [3, 12, 5]), ("repeated", [50, 15, 3]), ("single", [311, 0, 0])];
    assert_eq!(totals(&planted), expected.into());

    for instruction in &planted {
        let PlantedInstruction { module, truth, location } = instruction;
        if module.starts_with("planted-") || module == "hoisted.so" {
            assert_eq!(instruction.outcome(), Outcome::Exact, "{module}: {truth} is {location}");
        }
        // The compiler gave these constants the row of the line before theirs, which no chain can mend.
        let has_wrong_row = truth["kind"] == "hoistable" || truth["operation"] == "2106.0:f";
        assert!(has_wrong_row || instruction.outcome() != Outcome::Wrong, "{module}: {truth} is {location}");
    }
}

#[test]
#[ignore = "needs llvm-symbolizer"]
fn llvm_symbolizers_innermost_user_frame_is_right_far_less_often() {
    let mut planted = planted_instructions(&["--backend", "llvm", "--no-recover"]);
    for instruction in &mut planted {
        let mut frames = instruction.location["frames"].items().iter();
        let innermost = frames.find(|frame| frame["origin"] == "user" && frame["line"] != 0);
        instruction.location = innermost.cloned().unwrap_or_default();
    }
    let expected = [("hoistable", [0, 0, 20]), ("repeated", [50, 0, 18]), ("single", [210, 0, 101])];
    assert_eq!(totals(&planted), expected.into());
}
