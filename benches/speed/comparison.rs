//! Measures reading a reference that has a row for each instruction, and comparing the large module with it.

use std::path::PathBuf;
use std::process::Stdio;

use crate::large::{self, Instruction, LargeModule};
use crate::measure::{executable, medians_in_turns, output, time_command};
use crate::peers::{self, LLVM};
use crate::table::Goal::{Faster, RatioAtMost};
use crate::table::Unit::Seconds;
use crate::table::print_row;

pub fn run(large: &LargeModule) {
    let write_reference = |name: &str, instructions: &[Instruction]| {
        let line = |Instruction { kernel, offset, frames, .. }: &Instruction| {
            let (file, line) = frames.first().map_or(("??", 0), |frame| (&*frame.file, frame.line));
            format!("{kernel} {offset:#x} {file} {line}\n")
        };
        large::write_and_flush(&large.path(name), instructions.iter().map(line).collect::<String>());
        large.path(name)
    };
    let all = &large.instructions[..];
    let references = [write_reference("all.txt", all), write_reference("tenth.txt", &all[..all.len() / 10])];
    let compare = |reference: &PathBuf| {
        let mut command = executable();
        command.arg("--dwarf-file").arg(&large.zebin).arg("--reference").arg(reference);
        command
    };
    let entries = output(compare(&references[0]).args(["--format", "ndjson"])).lines().count();
    assert_eq!(entries, all.len(), "the comparison left rows out");
    let [whole, tenth] = medians_in_turns(7, &references, |reference| time_command(compare(reference), Stdio::null()));
    let llvm = peers::ranking(large).iter().find(|(peer, _)| peer.name == LLVM.name).unwrap().1;
    let against = format!("{} resolving them", LLVM.name);
    print_row(
        "Read and compare a row for each instruction",
        Seconds,
        whole,
        (&against, llvm),
        Faster { reach: 1.0, aim: None },
    );
    print_row("The same", Seconds, whole, ("a tenth of the rows", tenth), RatioAtMost { reach: 11.0, aim: None });
}
