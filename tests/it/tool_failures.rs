//! A tool that misbehaves fails its run with the cause, and leaves no process, container or file.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use tempfile::TempDir;

use crate::program::{BINARY, finish, module};

/// A `command` backend that starts a helper process and writes a file before it does what the test wants.
struct Script(TempDir);

impl Script {
    fn new(body: &str) -> Self {
        let script = Self(tempfile::tempdir().unwrap());
        std::fs::create_dir(script.path("tmp")).unwrap();
        let pids = script.path("pids");
        let text = format!(
            "#!/bin/sh\nsleep 600 &\ntouch litter\necho $$ $! > {0}.new\nmv {0}.new {0}\n{body}\n",
            pids.display()
        );
        std::fs::write(script.path("tool"), text).unwrap();
        std::fs::set_permissions(script.path("tool"), std::fs::Permissions::from_mode(0o755)).unwrap();
        script
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn command(&self) -> Command {
        let mut command = Command::new(BINARY);
        command.args(["--dwarf-file", &module("basic-bmg.zebin"), "--all-ips", "--backend", "command"]);
        command.env("DPC_BACKEND_COMMAND", self.path("tool")).env("TMPDIR", self.path("tmp"));
        command
    }

    #[track_caller]
    fn assert_nothing_is_left(&self) {
        let pids = std::fs::read_to_string(self.path("pids")).unwrap();
        let runs =
            |pid: &str| std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "));
        eventually("the processes end", || !pids.split_whitespace().any(runs));
        eventually("the files go", || std::fs::read_dir(self.path("tmp")).unwrap().next().is_none());
    }
}

#[track_caller]
fn eventually(what: &str, holds: impl Fn() -> bool) {
    let wait = |_| holds() || (std::thread::sleep(Duration::from_millis(50)), false).1;
    assert!((0..1200).any(wait), "waited in vain until {what}");
}

#[track_caller]
fn assert_fails(body: &str, flags: &[&str], cause: &str) {
    let script = Script::new(body);
    let error = finish(script.command().args(flags)).error();
    assert!(error.contains(cause), "{error}");
    script.assert_nothing_is_left();
}

#[test]
fn a_tool_that_hangs_is_stopped() {
    assert_fails("trap '' TERM; sleep 600", &["--tool-timeout", "2"], "did not finish within 2 s");
}

#[test]
fn a_crash_is_reported_with_the_tools_own_words() {
    assert_fails("echo out of cheese >&2; kill -s SEGV $$", &[], "crashed with signal 11: out of cheese");
    assert_fails("echo no licence >&2; exit 3", &[], "exited with status 3: no licence");
}

#[test]
fn garbage_and_silence_are_not_answers() {
    assert_fails("echo garbage", &[], "cannot be used: expected value at line 1");
    assert_fails("exit 0", &[], "status 0 but printed nothing");
    let short = r#"echo '{"decoder": {"name": "x", "version": "1"}, "chains": [], "kernels": [[null]]}'"#;
    assert_fails(short, &[], "an item for each offset");
}

#[test]
fn endless_output_is_cut_off() {
    assert_fails("yes", &["--tool-output", "1MiB"], "wrote more than 1 MiB");
}

#[test]
fn a_tool_does_not_see_the_programs_environment() {
    let script = Script::new("echo \"[$DPC_BACKEND_COMMAND]\" >&2; exit 1");
    assert!(finish(&mut script.command()).error().contains("status 1: []"));
}

#[test]
fn killing_the_program_takes_its_tools_along() {
    let script = Script::new("sleep 600");
    let mut child = script.command().spawn().unwrap();
    eventually("the tool starts", || script.path("pids").exists());
    child.kill().and_then(|()| child.wait()).unwrap();
    script.assert_nothing_is_left();
}

const FAULTY_IMAGE: &str = "dpc-toolchain-faulty";
const FAULTY_TOOLS: &str = r#"FROM dpc-toolchain
USER 0
RUN cd /usr/local/bin && tool() { printf '#!/bin/sh\n%s\n' "$2" > $1; chmod +x $1; } \
 && tool iga64 '[ "$1" = --help ] || sleep 600' \
 && tool ocloc 'mkdir -p dump text' \
 && tool eu-addr2line 'echo garbage' \
 && tool dwarfdump 'exit 0' \
 && tool llvm-symbolizer 'echo user $(id -u), nets $(ls /sys/class/net), root $(grep " / " /proc/mounts | cut -d" " -f4 | cut -c-2) >&2; kill -s SEGV $$'
"#;

fn containers_of(pid: u32) -> usize {
    finish(Command::new("docker").args(["ps", "--all", "--quiet", "--filter", &format!("name=dpc-{pid}-")]))
        .ok()
        .lines()
        .count()
}

#[test]
#[ignore = "needs the toolchain image"]
fn a_container_is_confined_and_removed_whatever_its_tool_does() {
    let mut build = Command::new("docker");
    let mut build = build.args(["build", "--quiet", "--tag", FAULTY_IMAGE, "-"]).stdin(Stdio::piped()).spawn().unwrap();
    build.stdin.take().unwrap().write_all(FAULTY_TOOLS.as_bytes()).unwrap();
    assert!(build.wait().unwrap().success());
    let start = |backend: &str, timeout: &str| {
        let mut command = Command::new(BINARY);
        command.args(["--dwarf-file", &module("basic-bmg.zebin"), "--all-ips", "--backend", backend]);
        command.args(["--toolchain", "container", "--toolchain-image", FAULTY_IMAGE, "--tool-timeout", timeout]);
        command.stderr(Stdio::piped()).spawn().unwrap()
    };
    for (backend, timeout, cause) in [
        ("iga", "4", "did not finish within 4 s"),
        ("llvm", "600", "crashed with signal 11: user 65534, nets lo, root ro"),
        ("ocloc", "600", "status 0 but wrote no `sections.txt`"),
        ("libdw", "600", "unexpected line `garbage`"),
        ("libdwarf", "600", "status 0 but printed nothing"),
    ] {
        let child = start(backend, timeout);
        let (pid, output) = (child.id(), child.wait_with_output().unwrap());
        let error = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(2) && error.contains(cause), "{error}");
        assert_eq!(containers_of(pid), 0, "{backend}");
    }
    let mut child = start("iga", "600");
    eventually("the container starts", || containers_of(child.id()) == 1);
    child.kill().and_then(|()| child.wait()).unwrap();
    eventually("the container goes", || containers_of(child.id()) == 0);
}
