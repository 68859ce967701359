//! Address spaces, and the ways to write addresses.

use serde_json::Value;

use crate::support::assertions::assert_contains;
use crate::support::corpus::module;
use crate::support::files::{TempFile, utf16};
use crate::support::json::{file_and_line, values_of};
use crate::support::program::{RunOutput, locations, run};

fn run_on_activate(flags: &[&str]) -> RunOutput {
    run(&[&["-f", &module("gemm-bmg.zebin"), "-k", "Activate"], flags].concat())
}

#[test]
fn file_offsets_and_run_time_addresses_find_their_kernel() {
    for (name, flags) in [
        ("gemm-bmg.zebin", &["--address-space", "file", "--ip", "0x1830"][..]),
        ("gemm-bmg-loaded.zebin", &["--address-space", "runtime", "--ip", "0xffff8000ffbe18b0"]),
        ("gemm-bmg-loaded.zebin", &["--address-space", "runtime", "--ip", "0x8000ffbe18b0"]),
        ("gemm-bmg.zebin", &["--kernel", "Activate", "--kernel-base", "0x5000", "--ip", "0x59b0"]),
    ] {
        let found = locations(&module(name), flags);
        assert_eq!(values_of(&found, "offset"), [0x9b0], "{flags:?}");
        assert_eq!(file_and_line(&found[0]), "numerics.hpp:12", "{flags:?}");
    }
}

#[test]
fn a_file_offset_outside_the_code_has_no_kernel() {
    let found = locations(&module("gemm-bmg.zebin"), &["--address-space", "file", "--ip", "8"]);
    assert_eq!(found[0]["kernel"], Value::Null);
}

#[test]
fn a_file_offset_in_a_fat_binary_needs_one_image_chosen() {
    let path = module("basic-fat.ar");
    let error = run(&["--dwarf-file", &path, "--address-space", "file", "--ip", "0x80"]).error();
    assert_contains(&error, "image 1 (pvc)");
    assert_eq!(locations(&path, &["--address-space", "file", "--ip", "0x80", "--device", "PVC"]).len(), 1);
}

#[test]
fn a_kernel_offset_in_a_fat_binary_is_answered_for_each_image() {
    assert_eq!(locations(&module("basic-fat.ar"), &["--kernel", "saxpy", "--ip", "0"]).len(), 3);
}

#[test]
fn an_address_list_reads_as_people_save_it() {
    let from_windows = utf16("\u{feff}0x9B0\r\n16\r\n");
    for text in [&b"0x9b0\n16\n"[..], b"Address\r\n\r\n\"0X9B0\";\r\n16 # entry", b"0x9b0, 0x10", &from_windows] {
        let list = TempFile::new(text);
        let found = locations(&module("gemm-bmg.zebin"), &["--kernel", "Activate", "--ip-file", list.path()]);
        assert_eq!(values_of(&found, "offset"), [2480, 16], "{}", text.escape_ascii());
    }
}

#[test]
fn a_bad_address_in_a_list_is_reported_with_its_line() {
    let list = TempFile::new("0x10\n9b0\n");
    assert_contains(&run_on_activate(&["--ip-file", list.path()]).error(), "line 2: `9b0` is not an address");
}

#[test]
fn a_comma_separates_addresses_unless_it_could_group_digits() {
    assert_eq!(run_on_activate(&["--ip", "0x10,16, 32", "--format", "ndjson"]).ok().lines().count(), 3);
    assert_contains(&run_on_activate(&["--ip", "2,480"]).error(), "one number or several");
}

#[test]
fn a_base_is_refused_for_kernel_offsets() {
    let error = run_on_activate(&["--ip", "0x398", "--kernel-base", "0x100", "--address-space", "kernel"]).error();
    assert_contains(&error, "base");
}
