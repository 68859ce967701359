//! The list of a module's kernels.

use crate::support::corpus::module;
use crate::support::generate::zebin::{Kernel, Zebin};
use crate::support::json::{JsonExt, file_and_line};
use crate::support::program::{run, run_on_bytes};

#[test]
fn kernels_report_their_name_width_and_definition() {
    let report = run(&["kernels", "--dwarf-file", &module("gemm-bmg.so"), "--format", "json"]).json();
    let definitions: Vec<String> = report["kernels"].items().iter().map(file_and_line).collect();
    assert_eq!(definitions, ["gemm.cpp:9", "gemm.cpp:9", "gemm.cpp:16", "gemm.cpp:23"]);

    let activate = &report["kernels"][2];
    assert_eq!(activate["display_name"], "app::Activate<float>");
    assert_eq!(activate["device"], "bmg");
    assert_eq!(activate["simd_width"], 32);
}

#[test]
fn a_nested_lambda_is_demangled() {
    let kernel = Kernel::new("_ZTSZZ4mainENKUlRN4sycl3_V17handlerEE_clES2_EUlNS0_2idILi1EEEE_", &[1]);
    let report = run_on_bytes(&Zebin::new([kernel]).bytes(), &["kernels", "--format", "json"]).json();
    assert_eq!(
        report["kernels"][0]["display_name"],
        "main::{lambda(sycl::_V1::handler&)#1}::operator()(sycl::_V1::handler&) const::{lambda(sycl::_V1::id<1>)#1}"
    );
}
