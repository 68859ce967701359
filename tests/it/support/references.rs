//! The sample references in `testdata/references`, and runs of the executable with a reference.

use serde_json::Value;

use super::corpus::module;
use super::files::{TempFile, read_text, testdata};
use super::program::{RunOutput, locations, run};

/// The module that the samples describe.
pub const GEMM: &str = "gemm-bmg.zebin";

/// The path of a sample reference.
pub fn reference(name: &str) -> String {
    testdata(&format!("references/{name}"))
}

pub fn reference_text(name: &str) -> String {
    read_text(reference(name))
}

/// Each sample's expected summary under `summaries`, and the expected hot lines under `weight_by_user_line`.
pub fn expected_results() -> Value {
    serde_json::from_str(&reference_text("expected.json")).unwrap()
}

/// The location of every instruction of the kernel that the samples describe.
pub fn activate_locations() -> Vec<Value> {
    locations(&module(GEMM), &["--kernel", "_ZTSN3app8ActivateIfEE", "--all-ips"])
}

/// Runs on a module of the corpus with `contents` as the reference. `args` may start with a subcommand.
pub fn run_with_reference(name: &str, contents: impl AsRef<[u8]>, args: &[&str]) -> RunOutput {
    let file = TempFile::new(contents);
    run(&[args, &["--dwarf-file", &module(name), "--reference", file.path()]].concat())
}

/// The comparison of a module of the corpus with a reference.
#[track_caller]
pub fn compare(name: &str, contents: impl AsRef<[u8]>, args: &[&str]) -> Value {
    let mut output = run_with_reference(name, contents, &[args, &["--format", "json"]].concat()).json();
    output["comparison"].take()
}

/// Which frame of an instruction's chain a profiler reports.
#[derive(Clone, Copy)]
pub enum ExportedFrame {
    Innermost,
    User,
    /// The user frame's file with the innermost frame's line.
    Mixed,
}

/// Writes a VTune export of these locations that names no kernel. `base` is added to each offset.
pub fn vtune_export(locations: &[Value], base: u64, frame: ExportedFrame) -> String {
    let mut export = "Address\tSource File\tSource Line\n".to_owned();
    for location in locations {
        let innermost = &location["frames"][0];
        let (file, line) = match frame {
            ExportedFrame::Innermost => (&innermost["file"], &innermost["line"]),
            ExportedFrame::User => (&location["file"], &location["line"]),
            ExportedFrame::Mixed => (&location["file"], &innermost["line"]),
        };
        let address = base + location["offset"].as_u64().unwrap();
        export += &format!("{address:#x}\t{}\t{}\n", file.as_str().unwrap_or(""), line.as_u64().unwrap_or(0));
    }
    export
}
