//! Drives the executable as other programs do.

mod conversation;
mod like_llvm;

use std::process::Command;

const TESTDATA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../testdata");
const BINARY: &str = env!("CARGO_BIN_EXE_dpc-symbolizer");

/// It runs in the folder of the corpus's modules.
fn command(program: impl AsRef<std::ffi::OsStr>, args: &[&str]) -> Command {
    let mut command = Command::new(program);
    command.args(args).current_dir(format!("{TESTDATA}/modules"));
    command
}
