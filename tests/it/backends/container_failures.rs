//! A tool that misbehaves in its container fails its run with the cause, and leaves no container behind.

use std::io::Write;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use crate::support::assertions::{assert_contains, eventually_within};
use crate::support::corpus::module;
use crate::support::program::{BINARY, run_command};

const WAIT_LIMIT: Duration = Duration::from_secs(60);
const FAULTY_IMAGE: &str = "dpc-toolchain-faulty";
/// Replaces each tool with a script that fails in its own way. `llvm-symbolizer` also reports how it is confined.
const FAULTY_DOCKERFILE: &str = r#"FROM dpc-toolchain
USER 0
RUN cd /usr/local/bin && tool() { printf '#!/bin/sh\n%s\n' "$2" > $1; chmod +x $1; } \
 && tool iga64 '[ "$1" = --help ] || sleep 600' \
 && tool ocloc 'mkdir -p dump text' \
 && tool eu-addr2line 'echo garbage' \
 && tool dwarfdump 'exit 0' \
 && tool llvm-symbolizer 'echo user $(id -u), nets $(ls /sys/class/net), root $(grep " / " /proc/mounts | cut -d" " -f4 | cut -c-2) >&2; kill -s SEGV $$'
"#;

fn build_faulty_image() {
    let args = ["build", "--quiet", "--tag", FAULTY_IMAGE, "-"];
    let mut docker = Command::new("docker").args(args).stdin(Stdio::piped()).spawn().unwrap();
    docker.stdin.take().unwrap().write_all(FAULTY_DOCKERFILE.as_bytes()).unwrap();
    assert_eq!(docker.wait().unwrap().code(), Some(0));
}

fn start_lookup(backend: &str, timeout_seconds: &str) -> Child {
    let mut command = Command::new(BINARY);
    command.args(["--dwarf-file", &module("basic-bmg.zebin"), "--all-ips", "--backend", backend]);
    command.args(["--toolchain", "container", "--toolchain-image", FAULTY_IMAGE, "--tool-timeout", timeout_seconds]);
    command.stderr(Stdio::piped()).spawn().unwrap()
}

/// How many containers of the process `pid` exist, running or not.
fn container_count(pid: u32) -> usize {
    let filter = format!("name=dpc-{pid}-");
    run_command(Command::new("docker").args(["ps", "--all", "--quiet", "--filter", &filter])).ok().lines().count()
}

#[test]
#[ignore = "needs the toolchain image"]
fn a_container_is_confined_and_removed_whatever_its_tool_does() {
    build_faulty_image();
    for (backend, timeout_seconds, cause) in [
        ("iga", "4", "did not finish within 4 s"),
        ("llvm", "600", "crashed with signal 11: user 65534, nets lo, root ro"),
        ("ocloc", "600", "status 0 but wrote no `sections.txt`"),
        ("libdw", "600", "unexpected line `garbage`"),
        ("libdwarf", "600", "status 0 but printed nothing"),
    ] {
        let lookup = start_lookup(backend, timeout_seconds);
        let pid = lookup.id();
        let output = lookup.wait_with_output().unwrap();
        let error = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(2), "{error}");
        assert_contains(&error, cause);
        assert_eq!(container_count(pid), 0, "{backend}");
    }

    let mut lookup = start_lookup("iga", "600");
    let pid = lookup.id();
    eventually_within(WAIT_LIMIT, "the container starts", || container_count(pid) == 1);
    lookup.kill().unwrap();
    lookup.wait().unwrap();
    eventually_within(WAIT_LIMIT, "the container goes with the killed program", || container_count(pid) == 0);
}
