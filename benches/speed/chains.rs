//! Measures the command line on the large module: its time, its heap, and how its time grows with the input.

use std::fs::File;
use std::process::{Command, Stdio};

use crate::large::{self, LargeModule, all_chains, parse_ndjson};
use crate::measure::{HEAP, RESIDENT, executable, medians_in_turns, output, peak_bytes_of, time_command};
use crate::peers::{self, GIMLI, LLVM};
use crate::table::Goal::{self, Faster, RatioAtMost};
use crate::table::Unit::{Bytes, Seconds};
use crate::table::print_row;

/// Makes a new command for each run of a program.
type MakeCommand<'a> = &'a dyn Fn() -> Command;

pub fn all_instructions(large: &LargeModule) {
    let printed = parse_ndjson(&output(&mut all_chains(&large.zebin)));
    let expected = large.instructions.iter().map(|instruction| &instruction.frames);
    assert!(printed.iter().map(|location| &location.frames).eq(expected), "our chains are not the expected ones");

    let ranking = peers::ranking(large);
    let fastest = ranking[0].0;
    let programs: [MakeCommand<'_>; 2] = [&|| all_chains(&large.zebin), &|| fastest.all_chains(large)];
    let [ours, theirs] = medians_in_turns(7, &programs, |program| time_command(program(), Stdio::null()));
    print_row(
        "All chains, to `/dev/null`",
        Seconds,
        ours,
        (&fastest.name, theirs),
        Faster { reach: 10.0, aim: Some(25.0) },
    );
    for (peer, theirs) in &ranking[1..] {
        print_row("The same", Seconds, ours, (&peer.name, *theirs), Goal::None);
    }
    // Each run gets a new file, since some file systems flush a truncated file as soon as it is closed.
    let new_file = || -> File { tempfile::tempfile_in(&large.folder).unwrap() };
    let [ours, theirs] = medians_in_turns(5, &programs, |program| {
        // This handle outlives the run, so that freeing the file is not timed.
        let file = new_file();
        time_command(program(), file.try_clone().unwrap())
    });
    print_row("All chains, to a file", Seconds, ours, (&fastest.name, theirs), Faster { reach: 10.0, aim: Some(25.0) });
}

pub fn one_instruction(large: &LargeModule) {
    let sample = large.sample();
    let lookup = || {
        let mut command = executable();
        command.arg("--dwarf-file").arg(&large.zebin);
        command.args(["--kernel", &sample.kernel, "--ip", &sample.offset.to_string(), "--format", "ndjson"]);
        command
    };
    assert!(parse_ndjson(&output(&mut lookup()))[0].frames == sample.frames, "our chain is not the expected one");
    for peer in [&LLVM, &GIMLI] {
        peer.check(&output(&mut peer.one_chain(large)), std::slice::from_ref(sample));
    }
    let programs: [MakeCommand<'_>; 3] = [&lookup, &|| LLVM.one_chain(large), &|| GIMLI.one_chain(large)];
    let [ours, llvm, gimli] = medians_in_turns(41, &programs, |program| time_command(program(), Stdio::null()));
    print_row("One lookup", Seconds, ours, (&LLVM.name, llvm), Faster { reach: 5.0, aim: Some(10.0) });
    print_row("The same", Seconds, ours, (&GIMLI.name, gimli), Goal::None);
}

pub fn heap(large: &LargeModule) {
    let ours = (0..5).map(|_| peak_bytes_of(HEAP, all_chains(&large.zebin))).fold(0.0, f64::max);
    let [resident, heap] = [RESIDENT, HEAP].map(|kind| peak_bytes_of(kind, LLVM.all_chains(large)));
    print_row(
        "Peak heap, all chains",
        Bytes,
        ours,
        (&format!("{}, resident", LLVM.name), resident),
        RatioAtMost { reach: 0.5, aim: Some(0.25) },
    );
    print_row("The same", Bytes, ours, ("its heap alone", heap), Goal::None);
}

/// Compares the module with ten copies of it in an archive.
pub fn scaling(large: &LargeModule) {
    let zebin = std::fs::read(&large.zebin).unwrap();
    let tenfold = large.path("tenfold.ar");
    large::write_and_flush(&tenfold, large::archive(vec![zebin; 10]));
    let mut child = all_chains(&tenfold).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let count = output(Command::new("wc").arg("-l").stdin(child.stdout.take().unwrap()));
    assert!(child.wait().unwrap().success() && count.trim().parse() == Ok(10 * large.instructions.len()));
    let [ten, one] =
        medians_in_turns(7, &[&tenfold, &large.zebin], |module| time_command(all_chains(module), Stdio::null()));
    print_row("Ten times the kernels", Seconds, ten, ("the module once", one), RatioAtMost { reach: 11.0, aim: None });
    std::fs::remove_file(tenfold).unwrap();
}
