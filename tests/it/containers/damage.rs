//! Modules that are cut short, or hold nothing.

use crate::support::assertions::assert_contains;
use crate::support::corpus::module_bytes;
use crate::support::generate::containers::{archive, gzip, host_library, image, windows_executable, zstd};
use crate::support::generate::zebin::Zebin;
use crate::support::json::values_of;
use crate::support::program::{all_locations, diagnostics, run_on_bytes};

fn without_last(count: usize, mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.truncate(bytes.len() - count);
    bytes
}

#[test]
fn a_truncated_module_is_refused_in_one_line_or_read_whole() {
    for name in [
        "basic-bmg.zebin",
        "basic-fat.ar",
        "basic-dg2-legacy.bin",
        "basic-skl-legacy.dbg",
        "gemm-bmg-loaded.zebin",
        "gemm-bmg-zstd.zebin",
        "gemm-bmg.zebin.gz",
        "gemm-bmg.zebin.zst",
        "gemm-release.so",
        "gemm-fat-compressed.so",
    ] {
        let bytes = module_bytes(name);
        let size = bytes.len();
        let all_kernels = run_on_bytes(&bytes, &["kernels"]).ok();
        let in_headers = [0, 1, 4, 9, 19, 20, 40, 63, 64, 68, size - 64, size - 8, size - 1];
        let evenly_spaced = (1..23).map(|part| size * part / 23);
        for length in in_headers.into_iter().chain(evenly_spaced) {
            let output = run_on_bytes(&bytes[..length], &["kernels"]);
            if output.status == 0 {
                assert_eq!(output.stdout, all_kernels, "{name} cut to {length}");
            } else {
                output.error();
            }
        }
    }
}

#[test]
fn a_fat_binary_cut_between_its_images_is_refused() {
    let bytes = module_bytes("basic-fat.ar");
    let member_header = memchr::memmem::find(&bytes, b"64.12.60").unwrap();
    for kept in [0, 1, 59, 60, 70] {
        let error = run_on_bytes(&bytes[..member_header + kept], &["kernels"]).error();
        assert!(error.contains("truncated"), "{kept} bytes into the member: {error}");
    }
}

#[test]
fn a_damaged_part_costs_only_itself_and_is_reported() {
    let two_images = archive(&[image(1), image(2)]);
    let cut_in_image = without_last(100, two_images.clone());
    let cut_in_header = without_last(image(2).len() + 10, two_images);
    let cut_stream = without_last(10, zstd(&image(2)));
    for (case, bytes) in [
        ("a cut archive in an executable", windows_executable(&cut_in_image)),
        ("a cut archive in gzip", gzip(&cut_in_image, 0)),
        ("an archive cut in a member's header", windows_executable(&gzip(&cut_in_header, 0))),
        ("a cut image in an archive", archive(&[image(1), without_last(100, image(2))])),
        ("a cut stream in an archive", archive(&[image(1), cut_stream.clone()])),
        ("a cut stream in a library", host_library("spir64_gen", &[image(1), cut_stream].concat())),
    ] {
        assert_eq!(values_of(&all_locations(&bytes), "line"), [1], "{case}");
        assert_eq!(diagnostics(&bytes)[0], "image_unreadable", "{case}");
    }
}

#[test]
fn a_legacy_header_with_no_kernels_is_not_a_module() {
    let sizes = [0u32, 64, 0].map(u32::to_le_bytes).concat();
    let legacy = [&b"CTNI"[..], &[0; 24], &sizes, b"\x7fELF"].concat();
    assert_contains(&run_on_bytes(&legacy, &["--all-ips"]).error(), "not an Intel GPU module");
}

#[test]
fn a_zebin_with_no_kernels_is_an_error() {
    assert_contains(&run_on_bytes(&Zebin::new([]).bytes(), &["--all-ips"]).error(), "holds no kernels");
}
