//! The heap while a host library of a gigabyte is resolved.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::process::Command;

use serde_json::json;

use crate::database::Engine;
use crate::large::{Large, all_chains, testdata};
use crate::measure::{HEAP, output, peak, peak_of};
use crate::server::Server;
use crate::table::Goal::Under;
use crate::table::Unit::Bytes;
use crate::table::row;

const SIZE: u64 = 1 << 30;

/// The large module and a gigabyte of noise go into a real library. The noise is not DWARF, so all of it is searched.
pub fn run(large: &Large) {
    let (noise, library, small) = (large.path("noise"), large.path("host.so"), testdata("modules/gemm-bmg.so"));
    let mut out = BufWriter::with_capacity(1 << 20, File::create(&noise).unwrap());
    (0..SIZE / 8).for_each(|index| out.write_all(&index.wrapping_mul(0x9e37_79b9_7f4a_7c15).to_le_bytes()).unwrap());
    out.flush().unwrap();
    let sections = [("noise", &noise), ("kernels", &large.zebin)];
    let flags = sections.map(|(name, file)| format!("--add-section=.{name}={}", file.display()));
    output(Command::new("objcopy").args(flags).arg(&small).arg(&library));
    std::fs::remove_file(noise).unwrap();

    let count = large.instructions.len() + output(&mut all_chains(&small)).lines().count();
    assert_eq!(output(&mut all_chains(&library)).lines().count(), count);
    let (file, goal) = (("the file", library.metadata().unwrap().len() as f64), Under(512e6, None));
    row("Peak heap, 1 GB host library, command line", Bytes, peak_of(HEAP, all_chains(&library)), file, goal);
    let server = Server::start(large, Engine::Sqlite);
    let job = || assert_eq!(server.job(&server.upload(&library), json!({}))["locations"], count);
    row("The same, upload and job", Bytes, peak(HEAP, server.process.id(), job), file, goal);
    std::fs::remove_file(library).unwrap();
}
