//! The command line on the large module: time, heap, and growth with the input.

use std::fs::File;
use std::process::{Command, Stdio};

use crate::large::{self, Large, all_chains, parse_ndjson};
use crate::measure::{HEAP, RESIDENT, in_turns, ours, output, peak_of, seconds};
use crate::peers::{self, GIMLI, LLVM};
use crate::table::Goal::{self, AtMost, Faster};
use crate::table::Unit::{Bytes, Seconds};
use crate::table::row;

type Side<'a> = &'a dyn Fn() -> Command;

pub fn all(large: &Large) {
    let printed = parse_ndjson(&output(&mut all_chains(&large.zebin)));
    let expected = large.instructions.iter().map(|instruction| &instruction.frames);
    assert!(printed.iter().map(|location| &location.frames).eq(expected), "our chains are not the expected ones");

    let ranking = peers::ranking(large);
    let fastest = ranking[0].0;
    let sides: [Side<'_>; 2] = [&|| all_chains(&large.zebin), &|| fastest.all_chains(large)];
    let [own, theirs] = in_turns(7, &sides, |side| seconds(side(), Stdio::null()));
    row("All chains, to `/dev/null`", Seconds, own, (&fastest.name, theirs), Faster(10.0, Some(25.0)));
    for (peer, theirs) in &ranking[1..] {
        row("The same", Seconds, own, (&peer.name, *theirs), Goal::None);
    }
    // A new file each time, since some file systems flush one that was truncated as soon as it is closed.
    let file = || -> File { tempfile::tempfile_in(&large.folder).unwrap() };
    let [own, theirs] = in_turns(5, &sides, |side| {
        let kept = file();
        seconds(side(), kept.try_clone().unwrap())
    });
    row("All chains, to a file", Seconds, own, (&fastest.name, theirs), Faster(10.0, Some(25.0)));
}

pub fn one(large: &Large) {
    let sample = large.sample();
    let lookup = || {
        let mut command = ours();
        command.arg("--dwarf-file").arg(&large.zebin);
        command.args(["--kernel", &sample.kernel, "--ip", &sample.offset.to_string(), "--format", "ndjson"]);
        command
    };
    assert!(parse_ndjson(&output(&mut lookup()))[0].frames == sample.frames, "our chain is not the expected one");
    for peer in [&LLVM, &GIMLI] {
        peer.check(&output(&mut peer.one_chain(large)), std::slice::from_ref(sample));
    }
    let sides: [Side<'_>; 3] = [&lookup, &|| LLVM.one_chain(large), &|| GIMLI.one_chain(large)];
    let [own, llvm, gimli] = in_turns(41, &sides, |side| seconds(side(), Stdio::null()));
    row("One lookup", Seconds, own, (&LLVM.name, llvm), Faster(5.0, Some(10.0)));
    row("The same", Seconds, own, (&GIMLI.name, gimli), Goal::None);
}

pub fn heap(large: &Large) {
    let own = (0..5).map(|_| peak_of(HEAP, all_chains(&large.zebin))).fold(0.0, f64::max);
    let [resident, heap] = [RESIDENT, HEAP].map(|kind| peak_of(kind, LLVM.all_chains(large)));
    row("Peak heap, all chains", Bytes, own, (&format!("{}, resident", LLVM.name), resident), AtMost(0.5, Some(0.25)));
    row("The same", Bytes, own, ("its heap alone", heap), Goal::None);
}

/// Ten copies of the module in one archive, as a fat binary holds its images.
pub fn scaling(large: &Large) {
    let (zebin, tenfold) = (std::fs::read(&large.zebin).unwrap(), large.path("tenfold.ar"));
    let header = format!("{:<48}{:<10}`\n", "image/", zebin.len());
    let member = [header.as_bytes(), &zebin, &b"\n"[..zebin.len() % 2]].concat();
    large::write(&tenfold, [&b"!<arch>\n"[..], &member.repeat(10)].concat());
    let mut child = all_chains(&tenfold).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let count = output(Command::new("wc").arg("-l").stdin(child.stdout.take().unwrap()));
    assert!(child.wait().unwrap().success() && count.trim().parse() == Ok(10 * large.instructions.len()));
    let [ten, one] = in_turns(7, &[&tenfold, &large.zebin], |module| seconds(all_chains(module), Stdio::null()));
    row("Ten times the kernels", Seconds, ten, ("the module once", one), AtMost(11.0, None));
    std::fs::remove_file(tenfold).unwrap();
}
