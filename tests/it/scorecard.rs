//! All backends side by side.

use serde_json::Value;

use crate::backends::{CONTAINER, without_tools};
use crate::program::{module, run, testdata};

fn find<'a>(list: &'a Value, wanted: &[(&str, &str)]) -> &'a Value {
    list.as_array().unwrap().iter().find(|item| wanted.iter().all(|(key, value)| item[key] == *value)).unwrap()
}

#[test]
#[ignore = "needs the toolchain image"]
fn it_shows_where_a_library_differs_and_which_runs_are_independent() {
    let (module, reference) = (module("gemm-bmg.zebin.zst"), testdata("references/activate-vtune.csv"));
    let flags = ["scorecard", "--dwarf-file", &module, "--reference", &reference, "--format", "json"];
    let card = run(&[&flags[..], &CONTAINER].concat()).json();
    assert_eq!(card["compressed_input"], true);
    for (backend, independent, differing) in
        [("ocloc", false, 0), ("iga", false, 0), ("llvm", true, 0), ("libdw", true, 2), ("libdwarf", true, 0)]
    {
        let pair = find(&card["pairs"], &[("backend", backend), ("baseline", "gimli")]);
        assert!(
            pair["independent"] == independent && pair["differing"] == differing && pair["agreement"] == 1.0,
            "{pair}"
        );
        let result = &find(&card["backends"], &[("name", backend)])["result"];
        assert!(result["kernels"] == 4 && result["figures"]["instructions"] == 478, "{result}");
        assert_eq!(result["reference"]["innermost"], 1.0);
        assert!(result["provenance"]["tool_peak_bytes"].as_u64().unwrap() > 1 << 20);
    }
    let at = &find(&card["pairs"], &[("backend", "libdw"), ("baseline", "gimli")])["first_difference"];
    assert!(at["offset"] == 0x220 && at["backend"][0] == at["baseline"][0] && at["backend"] != at["baseline"], "{at}");
}

#[test]
fn a_backend_that_is_missing_or_fails_is_listed_with_the_cause() {
    let module = module("basic-bmg.zebin");
    let flags = ["scorecard", "--dwarf-file", &module, "--backend-command", "/bin/false"];
    let text = without_tools(&flags).ok();
    assert!(text.contains("llvm is not available: llvm-symbolizer is not on PATH"), "{text}");
    assert!(text.contains("command failed: "), "{text}");
    let markdown = without_tools(&[&flags[..], &["--format", "markdown"]].concat()).ok();
    assert!(markdown.starts_with("|  | gimli |\n") && markdown.contains("| kernels | 3 |"), "{markdown}");
}
