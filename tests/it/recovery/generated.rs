//! The rules of recovery, and its limits, on SPIR-V that the tests write.

use serde_json::Value;

use crate::support::generate::dwarf::{CallSite, Scope};
use crate::support::generate::elf::Section;
use crate::support::generate::spirv::{Dialect, Operation, SourceLine, spirv};
use crate::support::generate::zebin::{Kernel, SYSTEM_HEADER, USER_FILE, Zebin};
use crate::support::json::{JsonExt, file_and_line};
use crate::support::program::{all_locations, diagnostics};

const BUILT_IN: SourceLine = SourceLine { function: "built_in", file: "/usr/include/library.h", line: 30 };

fn in_user_file(function: &'static str, line: u32) -> SourceLine {
    SourceLine { function, file: "/app/main.cl", line }
}

fn operation(chain: &[SourceLine]) -> Operation {
    Operation { chain: chain.into(), callee: None }
}

fn call(callee: u32, at: SourceLine) -> Operation {
    Operation { chain: vec![at], callee: Some(callee) }
}

/// A kernel `k` with one instruction, whose row is [`BUILT_IN`]. With `call_line`, the DWARF has it inlined there.
fn module(call_line: Option<u64>, spirv: &[u8]) -> Vec<u8> {
    let kernel = Kernel::new("k", &[30]).edit_unit(|unit| {
        unit.sequences[0].rows[0].file = SYSTEM_HEADER;
        // The function is declared in the user's file, so the row does not fit it, as after the loss of a frame.
        let inlined = |line| Scope {
            call: CallSite { file: USER_FILE, line },
            is_declared_in_first_unit: true,
            ..Scope::new("helper", 0..16)
        };
        unit.functions[0].inlined.extend(call_line.map(inlined));
    });
    let mut elf = Zebin::new([kernel]).elf();
    elf.sections.push(Section::new(".spv", spirv));
    elf.bytes()
}

fn location(call_line: Option<u64>, functions: &[Vec<Operation>]) -> Value {
    all_locations(&module(call_line, &spirv(Dialect::Shader200, "k", functions))).remove(0)
}

fn lines(frames: &Value) -> Vec<String> {
    frames.items().iter().map(file_and_line).collect()
}

#[test]
fn each_dialect_gives_the_same_chain() {
    let kernel = [vec![operation(&[BUILT_IN, in_user_file("helper", 4), in_user_file("k", 9)])]];
    for dialect in [Dialect::OpenCl100, Dialect::Shader100, Dialect::Shader200] {
        let found = &all_locations(&module(Some(9), &spirv(dialect, "k", &kernel)))[0];
        assert_eq!(lines(&found["frames"]), ["library.h:30", "main.cl:9"], "{dialect:?}");
        assert_eq!(lines(&found["recovered_frames"]), ["library.h:30", "main.cl:4", "main.cl:9"], "{dialect:?}");
        assert_eq!(file_and_line(found), "main.cl:4", "{dialect:?}");
        assert_eq!(found["function"], "helper", "{dialect:?}");
        let marks: Vec<bool> =
            found["recovered_frames"].items().iter().map(|frame| frame["recovered"] == true).collect();
        assert_eq!(marks, [false, true, false], "{dialect:?}");
    }
}

#[test]
fn a_call_that_the_gpu_compiler_inlined_is_followed() {
    let helper = vec![operation(&[BUILT_IN, in_user_file("helper", 4)])];
    let found = location(None, &[vec![call(1, in_user_file("k", 9))], helper]);
    assert_eq!(lines(&found["recovered_frames"]), ["library.h:30", "main.cl:4", "main.cl:9"]);
}

#[test]
fn a_function_that_the_kernel_never_calls_is_no_source() {
    let uncalled = vec![operation(&[BUILT_IN, in_user_file("other", 20)])];
    let found = location(None, &[vec![operation(&[BUILT_IN, in_user_file("k", 9)])], uncalled]);
    assert_eq!(file_and_line(&found), "main.cl:9");
    assert_eq!(found.get("candidates"), None);
}

#[test]
fn chains_that_differ_give_candidates_and_no_single_line() {
    let on_line = |line| operation(&[BUILT_IN, in_user_file("helper", line), in_user_file("k", 9)]);
    let found = location(Some(9), &[vec![on_line(5), on_line(4)]]);
    assert_eq!(lines(&found["candidates"]), ["main.cl:4", "main.cl:5"]);
    assert!(!lines(&found["candidates"]).contains(&file_and_line(&found)), "{found}");
}

#[test]
fn the_dwarfs_outer_frames_choose_among_chains() {
    let called_at = |line, call| operation(&[BUILT_IN, in_user_file("helper", line), in_user_file("k", call)]);
    let found = location(Some(9), &[vec![called_at(4, 8), called_at(5, 9)]]);
    assert_eq!(file_and_line(&found), "main.cl:5");
    assert_eq!(found.get("candidates"), None);
}

#[test]
fn spirv_that_contradicts_or_confirms_the_dwarf_changes_nothing() {
    let longer = |call| operation(&[BUILT_IN, in_user_file("helper", 4), in_user_file("k", call)]);
    let confirming = operation(&[BUILT_IN, in_user_file("k", 9)]);
    for operations in [vec![longer(8)], vec![longer(9), confirming]] {
        let found = location(Some(9), &[operations]);
        assert_eq!(file_and_line(&found), "main.cl:9");
        assert_eq!(found.get("recovered_frames"), None);
    }
}

#[test]
fn recursion_adds_no_chain() {
    let helper = vec![operation(&[BUILT_IN, in_user_file("helper", 4)]), call(1, in_user_file("helper", 5))];
    let found = location(None, &[vec![call(1, in_user_file("k", 9))], helper]);
    assert_eq!(lines(&found["recovered_frames"]), ["library.h:30", "main.cl:4", "main.cl:9"]);
}

/// Functions that each call the next from `width` lines, so there are `width` to the power of `depth` chains.
fn nested_calls(depth: u32, width: u32) -> Vec<Vec<Operation>> {
    let calls = |caller: u32| (0..width).map(|line| call(caller + 1, in_user_file("k", 2 + line))).collect();
    (0..depth).map(calls).chain([vec![operation(&[BUILT_IN])]]).collect()
}

#[test]
fn too_many_or_too_deep_chains_keep_the_dwarfs_answer() {
    assert_eq!(location(None, &nested_calls(100, 1))["recovered_frames"].items().len(), 101);
    for (depth, width) in [(100, 2), (5_000, 1)] {
        let module = module(Some(2), &spirv(Dialect::OpenCl100, "k", &nested_calls(depth, width)));
        let found = &all_locations(&module)[0];
        assert_eq!(found.get("recovered_frames"), None, "{depth}, {width}");
        assert_eq!(file_and_line(&found["frames"][0]), "library.h:30");
        assert!(diagnostics(&module).contains(&"frames_not_recovered k".into()), "{depth}, {width}");
    }
}

#[test]
fn very_many_long_names_keep_the_dwarfs_answer() {
    let chain_of = |helpers: usize| {
        let helper = |index: usize| in_user_file(format!("{index:x<16000}").leak(), 4);
        [vec![BUILT_IN], (0..helpers).map(helper).collect(), vec![in_user_file("k", 9)]].concat()
    };
    assert_eq!(file_and_line(&location(Some(9), &[vec![operation(&chain_of(4))]])), "main.cl:4");
    assert_eq!(file_and_line(&location(Some(9), &[vec![operation(&chain_of(100))]])), "main.cl:9");
}
