//! Measures the HTML report of a million sample rows over the large module.

use std::fmt::Write;
use std::process::Stdio;

use crate::large::{self, Instruction, LargeModule};
use crate::measure::{HEAP, executable, medians_in_turns, output, peak_bytes_of, time_command};
use crate::peers::LLVM;
use crate::table::Goal::{Faster, ValueAtMost};
use crate::table::Unit::{Bytes, Seconds};
use crate::table::print_row;

const ROWS: usize = 1_000_000;
const REASONS: [&str; 9] = [
    "Active",
    "ControlStall",
    "PipeStall",
    "SendStall",
    "DistStall",
    "SbidStall",
    "SyncStall",
    "InstrFetchStall",
    "OtherStall",
];

/// Every instruction is sampled, several times over, as in a file that holds several runs.
fn samples(instructions: &[Instruction]) -> String {
    let mut text = format!("Kernel, IP[Address], {}\n", REASONS.map(|reason| format!("{reason}[Events]")).join(", "));
    for (row, Instruction { kernel, offset, .. }) in instructions.iter().cycle().take(ROWS).enumerate() {
        write!(text, "\"{kernel}\", {offset:x}").unwrap();
        (1..=REASONS.len()).for_each(|column| write!(text, ", {}", row * column % 23).unwrap());
        text.push('\n');
    }
    text
}

pub fn run(large: &LargeModule) {
    let file = large.path("samples.csv");
    large::write_and_flush(&file, samples(&large.instructions));
    let report = || {
        let mut command = executable();
        command
            .arg("hot")
            .arg("--dwarf-file")
            .arg(&large.zebin)
            .arg("--reference")
            .arg(&file)
            .args(["--format", "html"]);
        command
    };
    let page = output(&mut report());
    assert!(page.contains("Profile of 200 kernels") && page.contains("leaves out 192 more kernels"));

    let programs: [&dyn Fn() -> std::process::Command; 2] = [&report, &|| LLVM.all_chains(large)];
    let [ours, theirs] = medians_in_turns(5, &programs, |program| time_command(program(), Stdio::null()));
    let against = format!("{} resolving the module", LLVM.name);
    print_row("A million samples as HTML", Seconds, ours, (&against, theirs), Faster { reach: 1.0, aim: None });
    let file_size = ("the samples", file.metadata().unwrap().len() as f64);
    print_row(
        "Its peak heap",
        Bytes,
        peak_bytes_of(HEAP, report()),
        file_size,
        ValueAtMost { reach: 256e6, aim: None },
    );
    print_row("Its page", Bytes, page.len() as f64, file_size, ValueAtMost { reach: 5e6, aim: None });
}
