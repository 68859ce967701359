//! Recovered chains in real modules.

use serde_json::{Value, json};

use crate::support::assertions::assert_same_items;
use crate::support::corpus::{self, module, module_bytes};
use crate::support::files::{TempFile, read_zstd, testdata};
use crate::support::json::{JsonExt, file_and_line, parse_ndjson};
use crate::support::program::{IN_CONTAINER, all_locations, locations, run_on_bytes};

fn positions(frames: &Value) -> Value {
    frames.items().iter().map(|frame| json!([frame["file"], frame["line"], frame["column"]])).collect()
}

/// What recovery decides for each instruction, without the functions' names, which backends spell differently.
fn answers(locations: &[Value]) -> Vec<Value> {
    let answer = |found: &Value| json!([found["file"], found["line"], found.get("recovered_frames").map(positions)]);
    locations.iter().map(answer).collect()
}

#[test]
fn the_multiplication_of_gemm_is_in_its_helper() {
    let found = &locations(&module("gemm-bmg.so"), &["--kernel", "_ZTS4Gemm", "--ip", "0x398"])[0];
    assert_eq!(file_and_line(found), "numerics.hpp:8");
    assert_eq!(found["function"], "accumulate");
    assert_eq!(found["via"], "inline");
    let chain: Vec<String> = found["recovered_frames"].items().iter().map(file_and_line).collect();
    assert_eq!(chain[..3], ["math_functions.inc:163", "numerics.hpp:8", "gemm.cpp:12"]);
    assert_eq!(found["frames"].items().len(), 2);
}

#[test]
fn an_opencl_helper_regains_its_call() {
    let found = &locations(&testdata("planted/modules/helper.zebin"), &["--ip", "448"])[0];
    let chain: Vec<String> = found["recovered_frames"].items().iter().map(file_and_line).collect();
    assert_eq!(chain, ["helper.cl:3", "helper.cl:8"]);
    assert_eq!(found["function"], "decay");
}

#[test]
fn the_chains_agree_with_an_independent_reader() {
    for path in ["modules/gemm-bmg.so", "planted/modules/planted-bmg.so", "planted/modules/planted-pvc.so"] {
        let name = path.rsplit('/').next().unwrap();
        let verdicts = read_zstd(&testdata(&format!("spirv_chains/{name}.jsonl.zst")));
        let with = locations(&testdata(path), &["--all-ips"]);
        let without = locations(&testdata(path), &["--all-ips", "--no-recover"]);
        let mut dropped = 0;
        for expected in parse_ndjson(&String::from_utf8(verdicts).unwrap()) {
            let is_same =
                |found: &Value| found["kernel"] == expected["kernel"] && found["offset"] == expected["offset"];
            let index = with.iter().position(is_same).unwrap();
            if expected["verdict"] != "dropped" {
                assert_eq!(with[index], without[index], "{name}: {expected}");
            } else if let [chain] = expected["chains"].items() {
                assert_eq!(&positions(&with[index]["recovered_frames"]), chain, "{name}: {expected}");
                dropped += 1;
            } else {
                assert_frames_fit_every_chain(&with[index]["recovered_frames"], expected["chains"].items());
            }
        }
        assert!(dropped > 10, "{name}: {dropped}");
    }
}

/// Line 0 stands for a line on which the chains differ.
fn assert_frames_fit_every_chain(frames: &Value, chains: &[Value]) {
    for chain in chains {
        let mut rest = chain.items().iter();
        for frame in frames.items() {
            let fits = |other: &Value| other[0] == frame["file"] && (frame["line"] == 0 || other[1] == frame["line"]);
            assert!(rest.any(fits), "{frame} is not in {chain}");
        }
    }
}

#[test]
fn without_recovery_only_the_dwarf_is_shown() {
    let all = locations(&module("gemm-bmg.so"), &["--all-ips", "--no-recover"]);
    assert!(all.iter().all(|found| found.get("recovered_frames").is_none() && found.get("candidates").is_none()));
    let found = all.iter().find(|found| found["kernel"] == "_ZTS4Gemm" && found["ip"] == "0x398").unwrap();
    assert_eq!(file_and_line(found), "gemm.cpp:9");
    assert_eq!(found["via"], "function");
}

#[test]
fn every_container_gives_the_same_answers() {
    let expected = answers(&locations(&module("gemm-bmg.zebin"), &["--all-ips"]));
    for name in
        ["gemm-bmg.so", "gemm-bmg.zebin.gz", "gemm-bmg-zstd.zebin", "gemm-bmg-loaded.zebin", "gemm-new-driver.so"]
    {
        assert_same_items(&answers(&locations(&module(name), &["--all-ips"])), &expected, name);
    }
}

#[test]
#[ignore = "needs the toolchain image"]
fn every_backend_and_recompiled_code_give_the_same_answers() {
    let expected = locations(&module("gemm-bmg.so"), &["--all-ips"]);
    let run = |name, flags: &[&str]| locations(&module(name), &[&["--all-ips"], flags, &IN_CONTAINER].concat());
    for backend in ["ocloc", "iga", "llvm", "libdwarf"] {
        assert_same_items(&answers(&run("gemm-bmg.so", &["--backend", backend])), &answers(&expected), backend);
    }
    assert_same_items(&answers(&run("gemm-jit.so", &["--device", "bmg"])), &answers(&expected), "recompiled");

    // eu-addr2line reads a few chains differently, so those are left out.
    let pairs = run("gemm-bmg.so", &["--backend", "libdw"]).into_iter().zip(expected);
    let (found, expected): (Vec<Value>, Vec<Value>) =
        pairs.filter(|(found, expected)| positions(&found["frames"]) == positions(&expected["frames"])).unzip();
    assert!(found.len() > 450, "{}", found.len());
    assert_same_items(&answers(&found), &answers(&expected), "libdw");
}

#[test]
fn a_lookup_gives_what_a_whole_run_gives() {
    // Its SPIR-V is large, so a lookup reads it only if the address needs it.
    let large = TempFile::new(read_zstd(&module("large-bmg.zebin.zst")));
    let expected = corpus::expected_ndjson("large-bmg.zebin.zst");
    let last: Value = serde_json::from_str(expected.lines().last().unwrap()).unwrap();
    let kernel = last["kernel"].string();
    let whole = locations(large.path(), &["--kernel", kernel, "--all-ips"]);
    let (recovered, plain): (Vec<&Value>, Vec<&Value>) =
        whole.iter().partition(|found| found.get("recovered_frames").is_some());
    for group in [recovered, plain] {
        for expected in group.iter().step_by(group.len() / 8) {
            let alone = locations(large.path(), &["--kernel", kernel, "--ip", expected["ip"].string()]);
            assert_eq!(&alone[0], *expected);
        }
    }
}

#[test]
fn large_spirv_gives_the_planted_modules_the_same_lines() {
    let line = |found: &Value| json!([found["file"], found["line"], found["candidates"]]);
    for name in ["loops-pvc.zebin", "loops-tgllp.zebin", "filters-ptl.zebin"] {
        let path = testdata(&format!("planted/modules/{name}"));
        let expected: Vec<Value> = locations(&path, &["--all-ips"]).iter().map(line).collect();
        let found: Vec<Value> = all_locations(&with_padded_spirv(&path)).iter().map(line).collect();
        assert_same_items(&found, &expected, name);
    }
}

/// The zebin with a megabyte of zeros after its SPIR-V, which is then too large for every chain to be checked.
fn with_padded_spirv(path: &str) -> Vec<u8> {
    let mut zebin = std::fs::read(path).unwrap();
    let find = |part: &[u8]| zebin.windows(part.len()).rposition(|window| window == part).unwrap();
    let start = find(&[3, 2, 0x23, 7]);
    // The section's header has its offset, and then its size.
    let fields_at = find(&start.to_le_bytes());
    let size = usize::from_le_bytes(*zebin[fields_at + 8..].first_chunk().unwrap());
    let padded = [&zebin[start..start + size], &vec![0; 1 << 20]].concat();
    let fields = [zebin.len(), padded.len()].map(usize::to_le_bytes);
    zebin[fields_at..fields_at + 16].copy_from_slice(fields.as_flattened());
    [zebin, padded].concat()
}

#[test]
fn missing_or_damaged_spirv_gives_the_dwarfs_answers_and_says_so() {
    let whole = module_bytes("gemm-bmg.zebin");
    let find = |part: &[u8]| whole.windows(part.len()).position(|window| window == part).unwrap();
    let (name, magic) = (find(b".spv\0"), find(&[3, 2, 0x23, 7]));
    let expected = locations(&module("gemm-bmg.zebin"), &["--all-ips", "--no-recover"]);
    let first_instruction_length = magic + 22;
    for (at, reason) in [(name, "has no SPIR-V"), (magic, "is damaged"), (first_instruction_length, "is damaged")] {
        let mut damaged = whole.clone();
        damaged[at] = if at == name { b'_' } else { 0 };
        assert_same_items(&all_locations(&damaged), &expected, reason);

        let quality = run_on_bytes(&damaged, &["quality", "--format", "json"]).json();
        let diagnostic = quality["diagnostics"].item_with("code", "frames_not_recovered");
        assert_eq!(diagnostic["severity"], "info");
        assert!(diagnostic["message"].string().contains(reason), "{diagnostic}");
    }
}
