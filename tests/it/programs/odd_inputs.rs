//! Compiler flags that bend the DWARF, and files that people take for modules.

use crate::support::assertions::{assert_contains, assert_lacks};
use crate::support::cases::{case, contents_from_both, locations_from_both};
use crate::support::corpus::module_bytes;
use crate::support::json::{JsonExt, file_and_line};
use crate::support::program::run_on_bytes;
use crate::support::store::Store;

#[test]
fn a_header_without_a_name_costs_only_its_frames() {
    let store = Store::sqlite();
    let found = locations_from_both(&store.serve(&[]), &case("shade-embed-source.so"), &[("ip", "0xd0")]);
    assert_eq!(file_and_line(&found[0]), "shade.cpp:7");
}

#[test]
fn a_path_from_a_prefix_map_starts_at_the_mapped_root() {
    let store = Store::sqlite();
    let found = locations_from_both(&store.serve(&[]), &case("shade-prefix-map.so"), &[("all-ips", "true")]);
    let users: Vec<_> = found.iter().filter(|location| location["origin"] == "user").collect();
    assert!(users.len() > 40);
    for location in users {
        assert_eq!(location["file"], "src/shade.cpp");
    }
}

#[test]
fn dwarf_that_the_compiler_dropped_is_not_blamed_on_a_missing_flag() {
    let store = Store::sqlite();
    for contents in contents_from_both(&store.serve(&[]), &case("esimd-two-units.so")) {
        let message = contents["diagnostics"].item_with("code", "no_debug_info")["message"].string();
        assert_contains(message, "ESIMD kernel that calls into another source file");
        assert_lacks(message, "-g");
    }
}

#[test]
fn a_refusal_says_what_the_file_is_and_what_to_send() {
    let legacy = module_bytes("basic-dg2-legacy.bin");
    let device_binaries = memchr::memmem::find_iter(&legacy, b"CTNI").map(|at| &legacy[at..at + 200]);
    let without_debug_data = device_binaries.into_iter().find(|part| memchr::memmem::find(part, b"\x7fELF").is_none());
    let store = Store::sqlite();
    let server = store.serve(&[]);
    for (bytes, words) in [
        (without_debug_data.unwrap(), "legacy device binary with no debug data"),
        (b"SQLite format 3\0\x10\0", "send the result's whole folder"),
    ] {
        assert_contains(&run_on_bytes(bytes, &["kernels"]).error(), words);
        assert_contains(&server.post_bytes("/v1/modules", bytes.to_vec()).any_text(), words);
    }
}
