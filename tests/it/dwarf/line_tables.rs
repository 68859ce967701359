//! Line tables with gaps, odd rows or no unit.

use serde_json::Value;

use crate::support::generate::dwarf::{CallSite, LineRow, Sequence, SourceFile};
use crate::support::generate::zebin::{Kernel, SymbolStyle, USER_FILE, Zebin};
use crate::support::json::{JsonExt, values_of};
use crate::support::program::{all_locations, diagnostics};

/// Each instruction's `path:line`, or else its status.
fn answers(module: &[u8]) -> Vec<String> {
    let answer = |location: &Value| match location["file"].as_str() {
        Some(file) => format!("{file}:{}", location["line"]),
        None => location["status"].string().into(),
    };
    all_locations(module).iter().map(answer).collect()
}

#[test]
fn file_0_of_dwarf_5_is_the_main_source() {
    let zebin = Zebin { dwarf_version: 5, ..Zebin::new([Kernel::new("a", &[9])]) };
    assert_eq!(answers(&zebin.bytes()), ["/app/main.cl:9"]);
}

#[test]
fn code_past_the_end_of_a_sequence_has_no_line() {
    let one_instruction = |offset: u64, line| Sequence {
        rows: vec![LineRow { offset, file: USER_FILE, line, column: 0 }],
        end: offset + 16,
    };
    let sequences = vec![one_instruction(0, 5), one_instruction(32, 6)];
    let kernel = Kernel::new("a", &[0; 4]).edit_unit(|unit| unit.sequences = sequences);
    assert_eq!(answers(&Zebin::new([kernel]).bytes()), ["/app/main.cl:5", "no_line", "/app/main.cl:6", "no_line"]);
}

#[test]
fn a_line_table_with_no_unit_gives_lines() {
    // Only DWARF 5 repeats the compilation directory in the line table.
    for (dwarf_version, symbols, expected) in
        [(4, SymbolStyle::Named, "src/main.cl:3"), (5, SymbolStyle::Nameless, "/app/src/main.cl:3")]
    {
        let lines_only = Kernel::new("b", &[3]).edit_unit(|unit| {
            unit.is_lines_only = true;
            unit.files[USER_FILE].directory = "src";
        });
        let zebin = Zebin { dwarf_version, symbols, ..Zebin::new([Kernel::new("a", &[1]), lines_only]) };
        assert_eq!(answers(&zebin.bytes()), ["/app/main.cl:1", expected]);
    }
}

#[test]
fn a_row_inside_an_instruction_is_reported_and_starts_at_the_next() {
    let kernel = Kernel::new("a", &[1, 2]).edit_unit(|unit| unit.sequences[0].rows[1].offset = 8);
    let module = Zebin::new([kernel]).bytes();
    let found = all_locations(&module);
    assert_eq!(values_of(&found, "kernel"), ["a", "a"]);
    assert_eq!(values_of(&found, "line"), [1, 2]);
    assert_eq!(diagnostics(&module), ["row_off_instruction a"]);
}

/// A kernel as nGEN, oneDNN's code generator, describes it: no `comp_dir`, and a first file with no name.
fn ngen_kernel() -> Kernel {
    Kernel::new("gemm_kernel", &[0; 3]).edit_unit(|unit| {
        unit.comp_dir = String::new();
        unit.min_instruction_length = Some(16);
        unit.files = vec![SourceFile::new("", ""), SourceFile::new("", "/src/gpu/generator.cpp")];
        unit.sequences[0].rows = vec![
            LineRow { offset: 0, file: 0, line: 1, column: 0 },
            LineRow { offset: 16, file: 1, line: 70, column: 0 },
            LineRow { offset: 32, file: 1, line: 71, column: 0 },
        ];
    })
}

fn ngen_module(kernel: Kernel) -> Vec<u8> {
    Zebin { dwarf_version: 5, symbols: SymbolStyle::Functions, ..Zebin::new([kernel]) }.bytes()
}

#[test]
fn ngens_dwarf_gives_its_lines() {
    let module = ngen_module(ngen_kernel());
    assert_eq!(answers(&module), ["no_line", "/src/gpu/generator.cpp:70", "/src/gpu/generator.cpp:71"]);
}

#[test]
fn ngens_empty_line_table_is_reported() {
    let module = ngen_module(ngen_kernel().edit_unit(|unit| unit.sequences.clear()));
    assert_eq!(answers(&module), ["no_line"; 3]);
    assert_eq!(diagnostics(&module), ["no_line_table gemm_kernel"]);
}

#[test]
fn a_kernel_without_rows_answers_with_its_declaration() {
    let module = ngen_module(ngen_kernel().edit_unit(|unit| {
        unit.sequences.clear();
        unit.functions[0].declaration = Some(CallSite { file: 1, line: 42 });
    }));
    assert_eq!(answers(&module), ["/src/gpu/generator.cpp:42"; 3]);
    assert_eq!(all_locations(&module)[0]["via"], "function");
    assert!(diagnostics(&module).is_empty());
}
