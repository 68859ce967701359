//! The limits on unpacking, at their value and just below.

use crate::support::assertions::assert_contains;
use crate::support::generate::containers::{archive, gzip, host_library, image, zstd};
use crate::support::program::run_on_bytes;

/// Asserts that the module is read with `flag` set to `needed`, and that one less gives an error that names the flag.
#[track_caller]
fn assert_needs_limit(module: &[u8], flag: &str, needed: usize) {
    let run_with = |limit: usize| run_on_bytes(module, &["--all-ips", flag, &limit.to_string()]);
    assert_contains(&run_with(needed).ok(), "main.cl:1");
    assert_contains(&run_with(needed - 1).error(), flag);
}

#[test]
fn max_unpacked_counts_every_layer() {
    let inner = zstd(&image(1));
    assert_needs_limit(&gzip(&inner, 1), "--max-unpacked", inner.len() + image(1).len());
}

#[test]
fn max_unpacked_counts_streams_that_turn_out_damaged() {
    let mut damaged = gzip(&image(2), 1);
    *damaged.last_mut().unwrap() ^= 1;
    let module = archive(&[damaged.clone(), damaged, zstd(&image(1))]);
    let two_images = (2 * image(1).len()).to_string();
    assert_contains(&run_on_bytes(&module, &["--all-ips", "--max-unpacked", &two_images]).error(), "--max-unpacked");
}

#[test]
fn max_expansion_is_a_factor_of_the_files_size() {
    let plain = [image(1), vec![0; 2 << 20]].concat();
    let packed = gzip(&plain, 1);
    assert_needs_limit(&packed, "--max-expansion", plain.len().div_ceil(packed.len()));
}

#[test]
fn max_nesting_counts_each_kind_of_container() {
    let library = host_library("spir64_gen", &zstd(&image(1)));
    assert_needs_limit(&gzip(&archive(&[library]), 1), "--max-nesting", 4);
}
