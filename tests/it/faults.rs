//! Mistakes that symbolizers have made, and forms that other producers write.

use serde_json::{Value, json};

use crate::generated_dwarf::{Scope, Sequence};
use crate::generated_elf::Elf;
use crate::generated_zebin::{Kernel, Symbols, Zebin, findings, resolve, run_on};
use crate::program::place;

/// Each instruction's answer, or the reason that it has none.
fn answers(bytes: &[u8]) -> Vec<String> {
    let show = |location: &Value| match location["file"].as_str() {
        Some(file) => format!("{file}:{}", location["line"]),
        None => location["status"].as_str().unwrap().into(),
    };
    resolve(bytes).iter().map(show).collect()
}

fn lines(bytes: &[u8]) -> Value {
    resolve(bytes).iter().map(|location| json!([location["kernel"], location["line"]])).collect()
}

fn frames(location: &Value) -> Vec<String> {
    let show = |frame: &Value| format!("{} {}", frame["function"].as_str().unwrap_or("?"), place(frame));
    location["frames"].as_array().unwrap().iter().map(show).collect()
}

fn three() -> Zebin {
    Zebin::new([Kernel::new("a", &[1, 2]), Kernel::new("b", &[3, 4]), Kernel::new("c", &[5, 6])])
}

fn lines_of_three() -> Value {
    json!([["a", 1], ["a", 2], ["b", 3], ["b", 4], ["c", 5], ["c", 6]])
}

#[test]
fn a_calls_file_comes_from_its_own_unit_and_a_declarations_from_the_other() {
    let inlined = Scope { call: (0, 7), is_declared_in_first_unit: true, ..Scope::new("shared", 0..16) };
    let second = Kernel::new("b", &[30]).with(|unit| {
        unit.files[0].1 = "second.cl";
        unit.sequences[0].rows[0].1 = 1;
        unit.functions[0].inlined = vec![inlined];
    });
    let mut zebin = Zebin::new([Kernel::new("a", &[1]), second]);
    assert_eq!(frames(&resolve(&zebin.bytes())[1]), ["shared library.h:30", "b second.cl:7"]);
    // With no user line in the chain, the answer is the declaration.
    zebin.kernels[1].unit.as_mut().unwrap().functions[0].inlined[0].call.0 = 1;
    assert_eq!(answers(&zebin.bytes())[1], "/app/main.cl:1");
}

#[test]
fn file_0_of_dwarf_5_is_the_main_source() {
    assert_eq!(answers(&Zebin { version: 5, ..Zebin::new([Kernel::new("a", &[9])]) }.bytes()), ["/app/main.cl:9"]);
}

/// The path of a file in each DWARF version, which must agree, and the findings.
fn path_of(comp_dir: &str, folder: &'static str, name: &'static str) -> (String, Vec<String>) {
    let kernel = Kernel::new("a", &[1]).with(|unit| (unit.comp_dir, unit.files[0]) = (comp_dir.into(), (folder, name)));
    let [old, new] = [4, 5].map(|version| Zebin { version, ..Zebin::new([kernel.clone()]) }.bytes());
    assert_eq!(answers(&old), answers(&new));
    (resolve(&new)[0]["file"].as_str().unwrap().into(), findings(&new))
}

#[test]
fn a_relative_comp_dir_is_not_doubled() {
    assert_eq!(path_of("build", "", "a.cl"), ("build/a.cl".into(), vec![]));
    assert_eq!(path_of("build", "../src", "a.cl").0, "src/a.cl");
}

#[test]
fn a_drive_path_is_not_joined_to_comp_dir() {
    assert_eq!(path_of("/app", "", "C:/work/a.cl").0, "C:/work/a.cl");
    assert_eq!(path_of(r"D:\build", r"C:\work", "a.cl").0, "C:/work/a.cl");
}

#[test]
fn a_list_in_comp_dir_means_its_first_folder() {
    for (folder, path) in [("", "/app/a.cl"), ("src", "/app/src/a.cl")] {
        assert_eq!(path_of("/app:/opt/other", folder, "a.cl"), (path.into(), vec!["comp_dir_normalized a".into()]));
    }
}

#[test]
fn code_past_the_end_of_a_sequence_has_no_line() {
    let sequence = |at: u64, line| Sequence { rows: vec![(at, 0, line, 0)], end: at + 16 };
    let kernel = Kernel::new("a", &[0; 4]).with(|unit| unit.sequences = vec![sequence(0, 5), sequence(32, 6)]);
    assert_eq!(answers(&Zebin::new([kernel]).bytes()), ["/app/main.cl:5", "no_line", "/app/main.cl:6", "no_line"]);
}

#[test]
fn a_line_table_with_no_unit_gives_lines() {
    for (version, symbols, folder) in [(4, Symbols::Named, ""), (5, Symbols::Nameless, "/app/")] {
        let alone = Kernel::new("b", &[3]).with(|unit| (unit.is_lines_only, unit.files[0].0) = (true, "src"));
        let zebin = Zebin { version, symbols, ..Zebin::new([Kernel::new("a", &[1]), alone]) };
        assert_eq!(answers(&zebin.bytes()), ["/app/main.cl:1".into(), format!("{folder}src/main.cl:3")]);
    }
}

#[test]
fn rel_reads_like_rela() {
    assert_eq!(lines(&Zebin { has_addends: false, ..three() }.bytes()), lines_of_three());
}

#[test]
fn elf32_and_intels_own_file_type_are_read() {
    assert_eq!(lines(&Zebin { is_64: false, ..three() }.bytes()), lines_of_three());
    assert_eq!(lines(&Elf { kind: 0xff12, ..three().elf() }.bytes()), lines_of_three());
}

#[test]
fn symbols_that_name_nothing_or_a_missing_section_are_paired_by_position() {
    for symbols in [Symbols::Nameless, Symbols::Dangling] {
        let bytes = Zebin { symbols, ..three() }.bytes();
        assert_eq!((lines(&bytes), findings(&bytes)), (lines_of_three(), vec!["nameless_symbols".into()]));
    }
}

#[test]
fn nameless_units_skip_a_kernel_that_has_none() {
    let mut zebin = Zebin { symbols: Symbols::Nameless, ..three() };
    zebin.kernels[0].unit = None;
    assert_eq!(lines(&zebin.bytes()), json!([["a", null], ["a", null], ["b", 3], ["b", 4], ["c", 5], ["c", 6]]));
}

#[test]
fn two_kernels_with_one_name_keep_their_own_lines() {
    let mut zebin = Zebin::new([Kernel::new("a", &[1]), Kernel::new("a", &[2])]);
    let found = run_on(&zebin.bytes(), &["--kernel", "a", "--ip", "0", "--format", "ndjson"]).ok();
    let line = |text| serde_json::from_str::<Value>(text).unwrap()["line"].clone();
    assert_eq!(found.lines().map(line).collect::<Vec<_>>(), [1, 2]);
    // Nothing tells whose the one unit is, so neither gets it.
    zebin.kernels[1].unit = None;
    assert_eq!(lines(&zebin.bytes()), json!([["a", null], ["a", null]]));
    assert!(findings(&zebin.bytes()).contains(&"broken_unit a".into()));
}

#[test]
fn a_nested_lambda_is_demangled() {
    let name = "_ZTSZZ4mainENKUlRN4sycl3_V17handlerEE_clES2_EUlNS0_2idILi1EEEE_";
    let kernels = run_on(&Zebin::new([Kernel::new(name, &[1])]).bytes(), &["kernels", "--format", "json"]).json();
    assert_eq!(
        kernels["kernels"][0]["display_name"],
        "main::{lambda(sycl::_V1::handler&)#1}::operator()(sycl::_V1::handler&) const::{lambda(sycl::_V1::id<1>)#1}"
    );
}

#[test]
fn a_wrapper_with_no_instructions_of_its_own_stays_in_the_chain() {
    for ranges in [Scope::new("", 0..16).ranges, Vec::new()] {
        let inner = Scope { call: (1, 20), ..Scope::new("inner", 0..16) };
        let wrapper = Scope { name: "wrapper".into(), ranges, call: (0, 10), inlined: vec![inner], ..Scope::default() };
        let kernel = Kernel::new("a", &[30]).with(|unit| unit.functions[0].inlined = vec![wrapper]);
        let found = resolve(&Zebin::new([kernel]).bytes());
        assert_eq!(frames(&found[0]), ["inner main.cl:30", "wrapper library.h:20", "a main.cl:10"]);
    }
}

#[test]
fn a_function_inside_the_range_of_an_earlier_one_keeps_its_frames() {
    let inlined = vec![Scope { call: (0, 8), ..Scope::new("inner", 16..32) }];
    let kernel =
        Kernel::new("a", &[1, 2]).with(|unit| unit.functions.push(Scope { inlined, ..Scope::new("f", 16..32) }));
    assert_eq!(frames(&resolve(&Zebin::new([kernel]).bytes())[1]), ["inner main.cl:2", "f main.cl:8"]);
}

#[test]
fn ngens_dwarf_gives_its_lines_or_says_that_it_has_none() {
    let kernel = Kernel::new("gemm_kernel", &[0; 3]).with(|unit| {
        (unit.comp_dir, unit.min_instruction_length) = (String::new(), Some(16));
        unit.files = vec![("", ""), ("", "/src/gpu/generator.cpp")];
        unit.sequences[0].rows = vec![(0, 0, 1, 0), (16, 1, 70, 0), (32, 1, 71, 0)];
    });
    let ngen = |kernel| Zebin { version: 5, symbols: Symbols::Functions, ..Zebin::new([kernel]) }.bytes();
    assert_eq!(answers(&ngen(kernel.clone())), ["no_line", "/src/gpu/generator.cpp:70", "/src/gpu/generator.cpp:71"]);
    let empty = ngen(kernel.with(|unit| unit.sequences.clear()));
    assert_eq!(answers(&empty), ["no_line"; 3]);
    assert_eq!(findings(&empty), ["no_line_table gemm_kernel"]);
}

#[test]
fn a_bare_text_section_holds_the_shared_functions() {
    let shared = Kernel { name: String::new(), ..Kernel::new("f", &[7]) };
    let found = lines(&Zebin::new([Kernel::new("a", &[1]), shared]).bytes());
    assert_eq!(found, json!([["a", 1], ["Intel_Symbol_Table_Void_Program", 7]]));
}

#[test]
fn a_row_inside_an_instruction_is_reported_and_starts_at_the_next() {
    let bytes = Zebin::new([Kernel::new("a", &[1, 2]).with(|unit| unit.sequences[0].rows[1].0 = 8)]).bytes();
    assert_eq!((lines(&bytes), findings(&bytes)), (json!([["a", 1], ["a", 2]]), vec!["row_off_instruction a".into()]));
}

#[test]
fn one_broken_unit_costs_only_its_own_kernel() {
    for symbols in [Symbols::Named, Symbols::Nameless] {
        for section in [".debug_info", ".debug_line"] {
            let mut elf = Zebin { symbols, ..three() }.elf();
            let data = elf.data(section);
            let second = 4 + usize::from(u16::from_le_bytes([data[0], data[1]]));
            // No such version exists.
            data[second + 4] = 99;
            assert_eq!(lines(&elf.bytes()), json!([["a", 1], ["a", 2], ["b", null], ["b", null], ["c", 5], ["c", 6]]));
            assert_eq!(findings(&elf.bytes()).last().unwrap(), "broken_unit b");
        }
    }
}

#[test]
fn a_relocation_that_cannot_be_applied_is_reported() {
    let mut elf = three().elf();
    // The type of the first.
    elf.data(".rela.debug_line")[8] = 77;
    assert_eq!(findings(&elf.bytes()), ["relocations_skipped"]);
}

#[test]
fn an_enormous_function_name_is_cut() {
    let kernel = Kernel::new("a", &[1]).with(|unit| unit.functions[0].name = "f".repeat(100_000));
    assert_eq!(resolve(&Zebin::new([kernel]).bytes())[0]["function"], "f".repeat(16_384));
}
