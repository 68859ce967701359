//! Measures the heap while a host library of a gigabyte is resolved.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::process::Command;

use serde_json::json;

use crate::database::Engine;
use crate::large::{LargeModule, all_chains, testdata};
use crate::measure::{HEAP, output, peak_bytes_during, peak_bytes_of};
use crate::server::Server;
use crate::table::Goal::ValueAtMost;
use crate::table::Unit::Bytes;
use crate::table::print_row;

const NOISE_BYTES: u64 = 1 << 30;

/// Adds the large module and a gigabyte of noise to a real library.
///
/// The noise is not in a debug section, so the executable has to search all of it for device code.
pub fn run(large: &LargeModule) {
    let noise = large.path("noise");
    let library = large.path("host.so");
    let small_library = testdata("modules/gemm-bmg.so");
    let mut out = BufWriter::with_capacity(1 << 20, File::create(&noise).unwrap());
    (0..NOISE_BYTES / 8)
        .for_each(|index| out.write_all(&index.wrapping_mul(0x9e37_79b9_7f4a_7c15).to_le_bytes()).unwrap());
    out.flush().unwrap();
    let sections = [("noise", &noise), ("kernels", &large.zebin)];
    let flags = sections.map(|(name, file)| format!("--add-section=.{name}={}", file.display()));
    output(Command::new("objcopy").args(flags).arg(&small_library).arg(&library));
    std::fs::remove_file(noise).unwrap();

    let count = large.instructions.len() + output(&mut all_chains(&small_library)).lines().count();
    assert_eq!(output(&mut all_chains(&library)).lines().count(), count);
    let file = ("the file", library.metadata().unwrap().len() as f64);
    let goal = ValueAtMost { reach: 512e6, aim: None };
    print_row(
        "Peak heap, 1 GB host library, command line",
        Bytes,
        peak_bytes_of(HEAP, all_chains(&library)),
        file,
        goal,
    );
    let server = Server::start(large, Engine::Sqlite);
    let job = || assert_eq!(server.run_job(&server.upload(&library), json!({}))["locations"], count);
    print_row("The same, upload and job", Bytes, peak_bytes_during(HEAP, server.process.id(), job), file, goal);
    std::fs::remove_file(library).unwrap();
}
