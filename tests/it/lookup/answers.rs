//! Each instruction's chain of frames, and the user's line that is chosen as its answer.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::assertions::assert_same_items;
use crate::support::corpus::{self, module};
use crate::support::files::{read_text, testdata};
use crate::support::json::{JsonExt, file_and_line, parse_ndjson};
use crate::support::program::{locations, run};

fn count_via(locations: &[Value], via: &str) -> usize {
    locations.iter().filter(|location| location["via"] == via).count()
}

#[test]
fn every_instruction_of_every_module_has_the_expected_chain() {
    for name in corpus::names() {
        let ndjson = run(&["--dwarf-file", &module(&name), "--all-ips", "--format", "ndjson"]).ok();
        corpus::assert_expected(&name, &ndjson);
        let pairs = function_names(&ndjson).into_iter().zip(function_names(&corpus::expected_ndjson(&name)));
        // llvm-symbolizer names no function for inlined code that lies outside its parent's range.
        let (found, expected): (Vec<String>, Vec<String>) = pairs.filter(|(_, expected)| !expected.is_empty()).unzip();
        assert_same_items(&found, &expected, &name);
    }
}

/// The function of every frame of every instruction. llvm-symbolizer prints a SYCL kernel's name as the DWARF has it.
fn function_names(ndjson: &str) -> Vec<String> {
    #[derive(Deserialize)]
    struct Instruction {
        frames: Vec<Frame>,
    }
    #[derive(Deserialize)]
    struct Frame {
        function: Option<String>,
    }
    let name = |frame: Frame| frame.function.unwrap_or_default().trim_start_matches("typeinfo name for ").to_owned();
    let names = |line| serde_json::from_str::<Instruction>(line).unwrap().frames.into_iter().map(name);
    ndjson.lines().flat_map(names).collect()
}

#[test]
fn the_answer_is_the_users_line_and_not_the_headers() {
    let found = locations(&module("gemm-bmg.zebin"), &["--kernel", "Activate", "--ip", "0x9b4"]);
    let [location] = &found[..] else { panic!("expected one location: {found:?}") };
    assert_eq!(file_and_line(location), "numerics.hpp:12");
    assert_eq!(file_and_line(&location["frames"][0]), "stl_algobase.h:259");
    assert_eq!(location["ip"], "0x9b4");
    assert_eq!(location["offset"], 2480);
    assert_eq!(location["size"], 16);
    assert_eq!(location["function"], "saturate<float>");
    assert_eq!(location["via"], "inline");
    assert_eq!(location["origin"], "user");
    assert_eq!(location["status"], "resolved");
}

#[test]
fn a_user_frame_is_always_the_answer_and_a_user_function_comes_next() {
    let all = locations(&module("gemm-bmg.zebin"), &["--all-ips", "--no-recover"]);
    assert_eq!(count_via(&all, "direct"), 177);
    assert_eq!(count_via(&all, "inline"), 159);
    assert_eq!(count_via(&all, "function"), 36);

    let hot = all.iter().find(|location| location["kernel"] == "_ZTS4Gemm" && location["ip"] == "0x398").unwrap();
    assert_eq!(file_and_line(hot), "gemm.cpp:9");
    assert_eq!(hot["via"], "function");
}

#[test]
fn calls_are_followed_to_the_expected_user_sites() {
    let all = locations(&module("gemm-bmg-O0.so"), &["--all-ips"]);
    let subroutines = parse_ndjson(&read_text(testdata("expected/gemm-bmg-O0.so.callers.jsonl")));
    let site = |location: &Value| json!([location["file"], location["line"]]);
    for location in all.iter().filter(|location| location["via"] == "call" || location["via"] == "none") {
        let holds_location = |subroutine: &&Value| {
            subroutine["kernel"] == location["kernel"] && subroutine["end"].integer() > location["offset"].integer()
        };
        let subroutine = subroutines.iter().find(holds_location).unwrap();
        if location["via"] == "call" {
            assert_eq!(json!([site(location)]), subroutine["sites"], "{location}");
            assert_eq!(subroutine["launch"], false, "{location}");
        } else {
            let callers: Value = location["callers"].as_array().into_iter().flatten().map(site).collect();
            assert_eq!(callers, subroutine["sites"], "{location}");
        }
    }

    let with_user_line = all.len() - count_via(&all, "none") - count_via(&all, "function");
    let with_callers = all.iter().filter(|location| location["callers"].is_array()).count();
    assert_eq!(with_user_line, 2962);
    assert_eq!(with_callers, 1303);
}

#[test]
fn a_shared_function_asked_for_alone_still_knows_its_callers() {
    let path = module("gemm-bmg-O0.so");
    let mut among_all = locations(&path, &["--all-ips"]);
    among_all.retain(|location| location["kernel"] == "Intel_Symbol_Table_Void_Program");
    assert!(among_all.iter().any(|location| location["callers"].is_array()), "no location has callers");

    let alone = locations(&path, &["--all-ips", "--kernel", "Void_Program"]);
    assert_same_items(&alone, &among_all, "the shared functions");
}

#[test]
fn a_miss_keeps_every_key_and_gives_its_reason() {
    let keys = |location: &Value| location.fields().keys().cloned().collect::<Vec<_>>();
    let hit = &locations(&module("basic-bmg.zebin"), &["--kernel", "saxpy", "--ip", "0"])[0];
    for (name, kernel, ip, status) in [
        ("basic-bmg.zebin", "saxpy", "0xffffffffffffffff", "out_of_range"),
        ("basic-bmg-nodebug.zebin", "saxpy", "0", "no_debug_info"),
        ("gemm-bmg-O0.so", "Void_Program", "0", "no_line"),
    ] {
        let miss = &locations(&module(name), &["--kernel", kernel, "--ip", ip])[0];
        assert_eq!(miss["status"], status);
        assert_eq!(miss["file"], Value::Null, "{status}");
        assert_eq!(miss["line"], Value::Null, "{status}");
        assert_eq!(miss["frames"], json!([]), "{status}");
        assert_eq!(keys(miss), keys(hit), "{status}");
    }
}

#[test]
fn each_frame_has_the_origin_of_its_file() {
    let all = locations(&module("paths-bmg.zebin"), &["--all-ips"]);
    let frames: Vec<&Value> = all.iter().flat_map(|location| location["frames"].items()).collect();
    for (file, origin) in [
        ("gain.cl", "user"),
        ("root.hpp", "system"),
        ("generated.rs", "generated"),
        ("/home/ci/app/größe, 数/=1+1 <b>\"x\".cl", "user"),
    ] {
        let frame = frames.iter().find(|frame| frame["file"].string().ends_with(file)).expect(file);
        assert_eq!(frame["origin"], origin, "{file}");
    }
}
