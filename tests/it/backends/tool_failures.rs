//! A local tool that misbehaves fails its run with the cause, and leaves no process or file behind.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use tempfile::TempDir;

use crate::support::assertions::{assert_contains, eventually_within};
use crate::support::corpus::module;
use crate::support::files::{read_text, write_script};
use crate::support::process::Process;
use crate::support::program::{BINARY, run_command};

const WAIT_LIMIT: Duration = Duration::from_secs(60);

/// A shell script as the `command` backend. It first starts a background process and writes a file, so that there is
/// something to clean up.
struct FakeTool {
    folder: TempDir,
}

impl FakeTool {
    fn new(body: &str) -> Self {
        let tool = Self { folder: TempDir::new().unwrap() };
        fs::create_dir(tool.path("tmp")).unwrap();
        let pids = tool.path("pids").display().to_string();
        let script = format!(
            "#!/bin/sh\n\
             sleep 600 &\n\
             touch litter\n\
             echo $$ $! > {pids}.new\n\
             mv {pids}.new {pids}\n\
             {body}\n"
        );
        write_script(&tool.path("tool"), &script);
        tool
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// A lookup that uses this tool.
    fn lookup(&self) -> Command {
        let mut command = Command::new(BINARY);
        command.args(["--dwarf-file", &module("basic-bmg.zebin"), "--all-ips", "--backend", "command"]);
        command.env("DPC_BACKEND_COMMAND", self.path("tool")).env("TMPDIR", self.path("tmp"));
        command
    }

    #[track_caller]
    fn assert_nothing_is_left(&self) {
        let pids = read_text(self.path("pids"));
        eventually_within(WAIT_LIMIT, "the processes end", || !pids.split_whitespace().any(is_running));
        eventually_within(WAIT_LIMIT, "the files go", || fs::read_dir(self.path("tmp")).unwrap().count() == 0);
    }
}

/// A zombie does not count as running.
fn is_running(pid: &str) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

#[track_caller]
fn assert_fails_cleanly(script: &str, flags: &[&str], cause: &str) {
    let tool = FakeTool::new(script);
    assert_contains(&run_command(tool.lookup().args(flags)).error(), cause);
    tool.assert_nothing_is_left();
}

#[test]
fn a_tool_that_hangs_is_stopped() {
    assert_fails_cleanly("trap '' TERM; sleep 600", &["--tool-timeout", "2"], "did not finish within 2 s");
}

#[test]
fn a_crash_is_reported_with_the_tools_own_words() {
    assert_fails_cleanly("echo out of cheese >&2; kill -s SEGV $$", &[], "crashed with signal 11: out of cheese");
}

#[test]
fn a_failure_is_reported_with_the_tools_own_words() {
    assert_fails_cleanly("echo no licence >&2; exit 3", &[], "exited with status 3: no licence");
}

#[test]
fn garbage_is_not_an_answer() {
    assert_fails_cleanly("echo garbage", &[], "cannot be used: expected value at line 1");
}

#[test]
fn silence_is_not_an_answer() {
    assert_fails_cleanly("exit 0", &[], "status 0 but printed nothing");
}

#[test]
fn an_answer_must_cover_every_offset() {
    let script = r#"echo '{"decoder": {"name": "x", "version": "1"}, "chains": [], "kernels": [[null]]}'"#;
    assert_fails_cleanly(script, &[], "an item for each offset");
}

#[test]
fn endless_output_is_cut_off() {
    assert_fails_cleanly("yes", &["--tool-output", "1MiB"], "wrote more than 1 MiB");
}

#[test]
fn a_tool_does_not_see_the_programs_environment() {
    let tool = FakeTool::new("echo \"[$DPC_BACKEND_COMMAND]\" >&2; exit 1");
    assert_contains(&run_command(&mut tool.lookup()).error(), "status 1: []");
}

#[test]
fn killing_the_program_takes_its_tools_along() {
    let tool = FakeTool::new("sleep 600");
    let lookup = Process::spawn(&mut tool.lookup());
    eventually_within(WAIT_LIMIT, "the tool starts", || tool.path("pids").exists());
    lookup.signal("KILL");
    tool.assert_nothing_is_left();
}
