//! Pairing each compilation unit with its kernel, through relocations and symbols of every form.

use serde_json::Value;

use crate::support::files::{TempFile, testdata};
use crate::support::generate::elf::Elf;
use crate::support::generate::zebin::{Kernel, SymbolStyle, Zebin};
use crate::support::json::{JsonExt, values_of};
use crate::support::program::{all_locations, diagnostics, locations};

const LINES_OF_THREE_KERNELS: [&str; 6] = ["a:1", "a:2", "b:3", "b:4", "c:5", "c:6"];

fn three_kernels() -> Zebin {
    Zebin::new([Kernel::new("a", &[1, 2]), Kernel::new("b", &[3, 4]), Kernel::new("c", &[5, 6])])
}

/// Each instruction as `kernel:line`.
fn lines(module: &[u8]) -> Vec<String> {
    let describe = |location: &Value| format!("{}:{}", location["kernel"].string(), location["line"]);
    all_locations(module).iter().map(describe).collect()
}

#[test]
fn rel_reads_like_rela() {
    assert_eq!(lines(&Zebin { has_addends: false, ..three_kernels() }.bytes()), LINES_OF_THREE_KERNELS);
}

#[test]
fn elf32_is_read() {
    assert_eq!(lines(&Zebin { is_64: false, ..three_kernels() }.bytes()), LINES_OF_THREE_KERNELS);
}

#[test]
fn intels_own_file_type_is_read() {
    const ET_ZEBIN_EXE: u16 = 0xff12;
    assert_eq!(lines(&Elf { file_type: ET_ZEBIN_EXE, ..three_kernels().elf() }.bytes()), LINES_OF_THREE_KERNELS);
}

#[test]
fn symbols_that_name_nothing_or_a_missing_section_are_paired_by_position() {
    for symbols in [SymbolStyle::Nameless, SymbolStyle::Dangling] {
        let module = Zebin { symbols, ..three_kernels() }.bytes();
        assert_eq!(lines(&module), LINES_OF_THREE_KERNELS, "{symbols:?}");
        assert_eq!(diagnostics(&module), ["nameless_symbols"], "{symbols:?}");
    }
}

#[test]
fn nameless_units_skip_a_kernel_that_has_none() {
    let mut zebin = Zebin { symbols: SymbolStyle::Nameless, ..three_kernels() };
    zebin.kernels[0].unit = None;
    assert_eq!(lines(&zebin.bytes()), ["a:null", "a:null", "b:3", "b:4", "c:5", "c:6"]);
}

#[test]
fn two_kernels_with_one_name_keep_their_own_lines() {
    let file = TempFile::new(Zebin::new([Kernel::new("a", &[1]), Kernel::new("a", &[2])]).bytes());
    let found = locations(file.path(), &["--kernel", "a", "--ip", "0"]);
    assert_eq!(values_of(&found, "line"), [1, 2]);
}

#[test]
fn one_unit_for_two_kernels_with_one_name_goes_to_neither() {
    let without_unit = Kernel { unit: None, ..Kernel::new("a", &[2]) };
    let module = Zebin::new([Kernel::new("a", &[1]), without_unit]).bytes();
    assert_eq!(lines(&module), ["a:null", "a:null"]);
    let reported = diagnostics(&module);
    assert!(reported.contains(&"broken_unit a".into()), "{reported:?}");
}

#[test]
fn a_bare_text_section_holds_the_shared_functions() {
    let shared = Kernel { name: String::new(), ..Kernel::new("f", &[7]) };
    let module = Zebin::new([Kernel::new("a", &[1]), shared]).bytes();
    assert_eq!(lines(&module), ["a:1", "Intel_Symbol_Table_Void_Program:7"]);
}

/// Gives the second unit of a DWARF section a version that does not exist.
fn break_second_unit(section: &mut [u8]) {
    const LENGTH_SIZE: usize = 4;
    let first_length = u32::from_le_bytes(section[..LENGTH_SIZE].try_into().unwrap());
    let second_unit = LENGTH_SIZE + first_length as usize;
    section[second_unit + LENGTH_SIZE] = 99;
}

#[test]
fn one_broken_unit_costs_only_its_own_kernel() {
    for symbols in [SymbolStyle::Named, SymbolStyle::Nameless] {
        for section in [".debug_info", ".debug_line"] {
            let mut elf = Zebin { symbols, ..three_kernels() }.elf();
            break_second_unit(elf.section_data(section));
            let module = elf.bytes();
            assert_eq!(lines(&module), ["a:1", "a:2", "b:null", "b:null", "c:5", "c:6"], "{symbols:?} {section}");
            assert_eq!(diagnostics(&module).last().unwrap(), "broken_unit b", "{symbols:?} {section}");
        }
    }
}

#[test]
fn a_relocation_that_cannot_be_applied_is_reported() {
    const FIRST_RELOCATION_TYPE: usize = 8;
    let mut elf = three_kernels().elf();
    elf.section_data(".rela.debug_line")[FIRST_RELOCATION_TYPE] = 77;
    assert_eq!(diagnostics(&elf.bytes()), ["relocations_skipped"]);
}

#[test]
fn esimd_kernels_get_their_own_units_whatever_their_order() {
    // Its units are in another order than its kernels, and only one of them names its kernel.
    let all = locations(&testdata("planted/modules/explicit-bmg-O2.so.zst"), &["--all-ips"]);
    for location in all.iter().filter(|location| location["status"] == "resolved") {
        let outermost = location["frames"].items().last().unwrap()["function"].string();
        let kernel_class = outermost.rsplit("::").next().unwrap();
        assert!(location["kernel"].string().ends_with(kernel_class), "{location}");
    }
    assert!(all.iter().filter(|location| location["status"] == "resolved").count() > 100);
}
