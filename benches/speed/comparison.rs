//! Reading a reference with a row for each instruction, and comparing the module with it.

use std::path::PathBuf;
use std::process::Stdio;

use crate::large::{self, Instruction, Large};
use crate::measure::{in_turns, ours, output, seconds};
use crate::peers::{self, LLVM};
use crate::table::Goal::{AtMost, Faster};
use crate::table::Unit::Seconds;
use crate::table::row;

pub fn run(large: &Large) {
    let reference = |name: &str, instructions: &[Instruction]| {
        let line = |Instruction { kernel, offset, frames, .. }: &Instruction| {
            let (file, line) = frames.first().map_or(("??", 0), |frame| (&*frame.file, frame.line));
            format!("{kernel} {offset:#x} {file} {line}\n")
        };
        large::write(&large.path(name), instructions.iter().map(line).collect::<String>());
        large.path(name)
    };
    let all = &large.instructions[..];
    let references = [reference("all.txt", all), reference("tenth.txt", &all[..all.len() / 10])];
    let compare = |reference: &PathBuf| {
        let mut command = ours();
        command.arg("--dwarf-file").arg(&large.zebin).arg("--reference").arg(reference);
        command
    };
    let entries = output(compare(&references[0]).args(["--format", "ndjson"])).lines().count();
    assert_eq!(entries, all.len(), "the comparison left rows out");
    let [whole, tenth] = in_turns(7, &references, |reference| seconds(compare(reference), Stdio::null()));
    let llvm = peers::ranking(large).iter().find(|(peer, _)| peer.name == LLVM.name).unwrap().1;
    let against = format!("{} resolving them", LLVM.name);
    row("Read and compare a row for each instruction", Seconds, whole, (&against, llvm), Faster(1.0, None));
    row("The same", Seconds, whole, ("a tenth of the rows", tenth), AtMost(11.0, None));
}
