//! All backends side by side.

use serde_json::Value;

use crate::support::assertions::{assert_contains, assert_starts_with};
use crate::support::corpus::module;
use crate::support::json::JsonExt;
use crate::support::program::{IN_CONTAINER, run, run_without_tools};
use crate::support::references::reference;

fn pair_with_gimli<'a>(scorecard: &'a Value, backend: &str) -> &'a Value {
    let mut pairs = scorecard["pairs"].items().iter();
    pairs.find(|pair| pair["backend"] == backend && pair["baseline"] == "gimli").expect(backend)
}

#[test]
#[ignore = "needs the toolchain image"]
fn it_shows_where_a_library_differs_and_which_runs_are_independent() {
    let path = module("gemm-bmg.zebin.zst");
    let args =
        ["scorecard", "--dwarf-file", &path, "--reference", &reference("activate-vtune.csv"), "--format", "json"];
    let scorecard = run(&[&args[..], &IN_CONTAINER].concat()).json();
    assert_eq!(scorecard["compressed_input"], true);
    for (backend, is_independent, differing) in
        [("ocloc", false, 0), ("iga", false, 0), ("llvm", true, 0), ("libdw", true, 2), ("libdwarf", true, 0)]
    {
        let pair = pair_with_gimli(&scorecard, backend);
        assert_eq!(pair["independent"], is_independent, "{pair}");
        assert_eq!(pair["differing"], differing, "{pair}");
        assert_eq!(pair["agreement"], 1.0, "{pair}");

        let result = &scorecard["backends"].item_with("name", backend)["result"];
        assert_eq!(result["kernels"], 4, "{backend}");
        assert_eq!(result["figures"]["instructions"], 478, "{backend}");
        assert_eq!(result["reference"]["innermost"], 1.0, "{backend}");
        assert!(result["provenance"]["tool_peak_bytes"].integer() > 1 << 20, "{result}");
    }

    // libdw agrees on the innermost frame, and differs further out.
    let difference = &pair_with_gimli(&scorecard, "libdw")["first_difference"];
    assert_eq!(difference["offset"], 0x220);
    assert_eq!(difference["backend"][0], difference["baseline"][0]);
    assert_ne!(difference["backend"], difference["baseline"]);
}

fn scorecard_with_only_gimli_working(flags: &[&str]) -> String {
    let args = ["scorecard", "--dwarf-file", &module("basic-bmg.zebin"), "--backend-command", "/bin/false"];
    run_without_tools(&[&args, flags].concat()).ok()
}

#[test]
fn a_backend_that_is_missing_or_fails_is_listed_with_the_cause() {
    let text = scorecard_with_only_gimli_working(&[]);
    assert_contains(&text, "llvm is not available: llvm-symbolizer is not on PATH");
    assert_contains(&text, "command failed: ");
}

#[test]
fn only_backends_that_ran_get_a_column() {
    let markdown = scorecard_with_only_gimli_working(&["--format", "markdown"]);
    assert_starts_with(&markdown, "|  | gimli |\n");
    assert_contains(&markdown, "| kernels | 3 |");
}
