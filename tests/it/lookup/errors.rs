//! A lookup that cannot be done says why in one line.

use crate::support::assertions::assert_contains;
use crate::support::corpus::module;
use crate::support::files::testdata;
use crate::support::program::run;

fn error_with(flags: &[&str]) -> String {
    run(&[&["--dwarf-file", &module("basic-bmg.zebin")], flags].concat()).error()
}

#[test]
fn files_without_usable_code_each_say_what_to_send() {
    for (path, advice) in [
        (module("gemm-jit.so"), "only SPIR-V"),
        (module("extra-bitcode.o"), "not device-linked"),
        (module("gemm-bmg.so.debug"), "split debug file"),
        (testdata("src/gemm.cpp"), "not an Intel GPU module"),
        (testdata("nothing"), "No such file"),
    ] {
        assert_contains(&run(&["--dwarf-file", &path, "--all-ips"]).error(), advice);
    }
}

#[test]
fn a_lookup_without_addresses_suggests_all_ips() {
    assert_contains(&error_with(&[]), "--all-ips");
}

#[test]
fn a_malformed_address_is_refused() {
    assert_contains(&error_with(&["--ip", "0xzz"]), "not an address");
}

#[test]
fn an_unknown_backend_is_refused() {
    assert_contains(&error_with(&["--ip", "0", "--backend", "x"]), "no backend is named `x`");
}
