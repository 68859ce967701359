//! Chains of inlined calls.

use serde_json::Value;

use crate::support::generate::dwarf::{CallSite, Scope};
use crate::support::generate::zebin::{Kernel, SYSTEM_HEADER, USER_FILE, Zebin};
use crate::support::json::{JsonExt, file_and_line};
use crate::support::program::all_locations;

/// A location's frames, innermost first, each as `function name.cpp:12`.
fn frames(location: &Value) -> Vec<String> {
    let describe = |frame: &Value| format!("{} {}", frame["function"].as_str().unwrap_or("?"), file_and_line(frame));
    location["frames"].items().iter().map(describe).collect()
}

/// The location of an instruction in a system header, inlined at `call` from a function that another unit declares.
fn inlined_from_another_unit(call: CallSite) -> Value {
    let inlined = Scope { call, is_declared_in_first_unit: true, ..Scope::new("shared", 0..16) };
    let second = Kernel::new("b", &[30]).edit_unit(|unit| {
        unit.files[USER_FILE].name = "second.cl";
        unit.sequences[0].rows[0].file = SYSTEM_HEADER;
        unit.functions[0].inlined = vec![inlined];
    });
    all_locations(&Zebin::new([Kernel::new("a", &[1]), second]).bytes()).remove(1)
}

#[test]
fn a_calls_file_comes_from_the_calling_unit() {
    let location = inlined_from_another_unit(CallSite { file: USER_FILE, line: 7 });
    assert_eq!(frames(&location), ["shared library.h:30", "b second.cl:7"]);
}

#[test]
fn a_declarations_file_comes_from_the_declaring_unit() {
    // With no user line in the chain, the answer is the function's declaration.
    let location = inlined_from_another_unit(CallSite { file: SYSTEM_HEADER, line: 7 });
    assert_eq!(location["file"], "/app/main.cl");
    assert_eq!(location["line"], 1);
}

#[test]
fn a_wrapper_with_no_instructions_of_its_own_stays_in_the_chain() {
    for has_range in [true, false] {
        let inner = Scope { call: CallSite { file: SYSTEM_HEADER, line: 20 }, ..Scope::new("inner", 0..16) };
        let call = CallSite { file: USER_FILE, line: 10 };
        let mut wrapper = Scope { call, inlined: vec![inner], ..Scope::new("wrapper", 0..16) };
        if !has_range {
            wrapper.ranges.clear();
        }
        let kernel = Kernel::new("a", &[30]).edit_unit(|unit| unit.functions[0].inlined = vec![wrapper]);
        let found = all_locations(&Zebin::new([kernel]).bytes());
        assert_eq!(frames(&found[0]), ["inner main.cl:30", "wrapper library.h:20", "a main.cl:10"], "{has_range}");
    }
}

#[test]
fn a_function_inside_the_range_of_an_earlier_one_keeps_its_frames() {
    let inner = Scope { call: CallSite { file: USER_FILE, line: 8 }, ..Scope::new("inner", 16..32) };
    let function = Scope { inlined: vec![inner], ..Scope::new("f", 16..32) };
    let kernel = Kernel::new("a", &[1, 2]).edit_unit(|unit| unit.functions.push(function));
    let found = all_locations(&Zebin::new([kernel]).bytes());
    assert_eq!(frames(&found[1]), ["inner main.cl:2", "f main.cl:8"]);
}

#[test]
fn an_enormous_function_name_is_cut() {
    let kernel = Kernel::new("a", &[1]).edit_unit(|unit| unit.functions[0].name = "f".repeat(100_000));
    let found = all_locations(&Zebin::new([kernel]).bytes());
    assert_eq!(found[0]["function"], "f".repeat(16_384));
}
