//! A comparison's counts, its gate and its reports.

use proptest::prelude::*;

use crate::support::assertions::assert_contains;
use crate::support::corpus::module;
use crate::support::files::utf16;
use crate::support::generate::fixed_seed;
use crate::support::json::JsonExt;
use crate::support::program::run;
use crate::support::references::{GEMM, compare, expected_results, reference_text, run_with_reference};

/// The number of instructions in the kernel that the samples describe.
const INSTRUCTIONS: usize = 194;

#[test]
fn each_sample_gives_its_summary_however_windows_saves_it() {
    for (name, summary) in expected_results()["summaries"].fields() {
        let text = reference_text(name);
        let windows_text = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let address_space = if name.contains("vtune") { "file" } else { "kernel" };
        for (encoding, bytes) in
            [("plain", text.as_bytes()), ("BOM and CRLF", windows_text.as_bytes()), ("UTF-16", &utf16(&windows_text))]
        {
            let comparison = compare(GEMM, bytes, &[]);
            for (key, value) in summary.fields() {
                assert_eq!(&comparison["summary"][key], value, "{key} of {name} as {encoding}");
            }
            assert_eq!(comparison["address_space"], address_space, "{name} as {encoding}");
        }
    }
}

#[test]
fn the_least_agreement_is_a_gate() {
    let status =
        |name: &str, least: &str| run_with_reference(GEMM, reference_text(name), &["--min-agreement", least]).status;
    assert_eq!(status("activate-planted.txt", "0.94"), 0);
    assert_eq!(status("activate-planted.txt", "95%"), 1);
    assert_eq!(status("activate-unitrace.csv", "0.5"), 1);
    assert_eq!(status("activate.txt", "95"), 2);
}

#[test]
fn a_run_agrees_with_its_own_csv() {
    for name in [
        "gemm-bmg-O0.so",
        "basic-fat.ar",
        "paths-bmg.zebin",
        "twins-bmg.zebin",
        "gemm-dwarf5-relative.so",
        "gemm-split.so",
    ] {
        for (frame, csv_flags) in [("innermost", &["--ranges"][..]), ("innermost", &[]), ("user", &[])] {
            let csv = run(&[&["--dwarf-file", &module(name), "--all-ips", "--format", "csv"], csv_flags].concat()).ok();
            let summary = &compare(name, csv, &["--frame", frame])["summary"];
            for key in ["file_mismatch", "line_mismatch", "only_in_reference", "only_in_backend"] {
                assert_eq!(summary[key], 0, "{key} of {name} at the {frame} frame, {csv_flags:?}");
            }
            assert_eq!(summary["agreement"], 1.0, "{name} at the {frame} frame, {csv_flags:?}");
        }
    }
}

#[test]
fn a_references_text_stays_text_in_each_report() {
    let reference = reference_text("activate.txt").replacen("/home/ci/app/gemm.cpp", "=<b>|x\u{1b}.cpp", 1);
    let report = |format| run_with_reference(GEMM, &reference, &["--format", format]).ok();
    assert_contains(&report("csv"), ",'=<b>|x");
    assert_eq!(report("csv").lines().count(), 1 + INSTRUCTIONS);
    assert_contains(&report("markdown"), "=&lt;b&gt;\\|x .cpp:16");
    assert_contains(&report("text"), "=<b>|x\\u{1b}.cpp:16");
}

#[derive(Clone, Copy, Debug)]
enum RowEdit {
    Keep,
    RemoveSource,
    ChangeFile,
    ChangeLine,
    Delete,
}

impl RowEdit {
    /// Applies the edit to a row of a plain reference.
    fn apply(self, row: &str) -> Option<String> {
        let [kernel, ip, file, line] = row.split(' ').collect::<Vec<_>>()[..] else { panic!("{row}") };
        match self {
            Self::Keep => Some(format!("{row}\n")),
            Self::RemoveSource => Some(format!("{kernel} {ip} ?? 0\n")),
            Self::ChangeFile => Some(format!("{kernel} {ip} other.cpp {line}\n")),
            Self::ChangeLine => Some(format!("{kernel} {ip} {file} 9999\n")),
            Self::Delete => None,
        }
    }
}

fn row_edits() -> impl Strategy<Value = RowEdit> {
    prop_oneof![
        4 => Just(RowEdit::Keep),
        1 => Just(RowEdit::RemoveSource),
        1 => Just(RowEdit::ChangeFile),
        1 => Just(RowEdit::ChangeLine),
        1 => Just(RowEdit::Delete),
    ]
}

proptest! {
    #![proptest_config(fixed_seed(24))]

    #[test]
    fn the_six_counts_add_up_to_the_addresses_of_either_side(
        edits in prop::collection::vec(row_edits(), INSTRUCTIONS),
        ips_past_the_end in prop::collection::btree_set(0x1000..0x2000u64, 0..3),
        frame in prop::sample::select(&["innermost", "user", "any"][..]),
    ) {
        let sample = reference_text("activate.txt");
        let sample_rows = sample.lines().skip(1);
        let mut rows: Vec<String> = sample_rows.zip(edits).filter_map(|(row, edit)| edit.apply(row)).collect();
        rows.extend(ips_past_the_end.iter().map(|ip| format!("_ZTSN3app8ActivateIfEE {ip} a.cpp 1\n")));

        let comparison = compare(GEMM, rows.concat(), &["--frame", frame, "--address-space", "kernel"]);
        let count = |category: &str| comparison["summary"][category].integer() as usize;
        let in_both = count("matched") + count("file_mismatch") + count("line_mismatch") + count("unresolved");
        prop_assert_eq!(in_both + count("only_in_reference"), rows.len());
        prop_assert_eq!(in_both + count("only_in_backend"), INSTRUCTIONS);
        prop_assert_eq!(comparison["entries"].items().len(), INSTRUCTIONS + ips_past_the_end.len());
    }
}
