//! The report on a module's debug info.

use crate::support::corpus::module;
use crate::support::json::{JsonExt, values_of};
use crate::support::program::run;

#[test]
fn quality_names_what_is_wrong_and_nothing_else() {
    for (name, expected) in [
        ("gemm-bmg.so", &[][..]),
        ("gemm-bmg-O0.so", &[]),
        ("gemm-dwarf5-relative.so", &[]),
        ("gemm-host-prefix.so", &["comp_dir_normalized"]),
        ("gemm-mixed.so", &["no_debug_info"]),
        ("basic-bmg-lines.zebin", &["unnamed_source"]),
        ("basic-dg2-legacy.dbg", &["frames_not_recovered", "range_outside_parent"]),
    ] {
        let report = run(&["quality", "--dwarf-file", &module(name), "--format", "json"]).json();
        let mut codes = values_of(report["diagnostics"].items(), "code");
        codes.retain(|code| code != "nameless_symbols");
        codes.dedup();
        assert_eq!(codes, expected, "{name}");
    }
}
