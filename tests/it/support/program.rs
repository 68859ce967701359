//! Runs the executable, or another program, to its end.

use std::process::Command;

use serde_json::Value;

use super::files::TempFile;
use super::json::{JsonExt, parse_ndjson};

pub const BINARY: &str = env!("CARGO_BIN_EXE_dwarf-parser-check");

/// Flags that run outside tools in the image that `.ci/toolchain` builds.
pub const IN_CONTAINER: [&str; 4] = ["--toolchain", "container", "--toolchain-image", "dpc-toolchain"];

pub struct RunOutput {
    /// The exit status, or -1 after a signal.
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl RunOutput {
    /// Asserts success, and returns standard output.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.status, 0, "{}", self.stderr);
        self.stdout
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok()).unwrap()
    }

    /// Asserts that the run failed with one error line and no other output, and returns that line.
    #[track_caller]
    pub fn error(self) -> String {
        assert_eq!(self.status, 2, "{}", self.stderr);
        assert_eq!(self.stdout, "", "{}", self.stderr);
        assert!(self.stderr.starts_with("error: "), "{}", self.stderr);
        assert_eq!(self.stderr.lines().count(), 1, "{}", self.stderr);
        self.stderr
    }
}

pub fn run_command(command: &mut Command) -> RunOutput {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    RunOutput {
        status: output.status.code().unwrap_or(-1),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}

pub fn run(args: &[&str]) -> RunOutput {
    run_command(Command::new(BINARY).args(args))
}

/// The exit status of a run whose standard output and standard error have lost their reader, as with `2>&1 | head`.
pub fn status_with_closed_reader(args: &[&str]) -> Option<i32> {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    Command::new(BINARY).args(args).stdout(writer.try_clone().unwrap()).stderr(writer).status().unwrap().code()
}

/// Runs as on a machine with neither outside tools nor Docker.
pub fn run_without_tools(args: &[&str]) -> RunOutput {
    run_command(Command::new(BINARY).args(args).env("PATH", "/nonexistent"))
}

/// Runs with `module` as the contents of `--dwarf-file`.
pub fn run_on_bytes(module: &[u8], args: &[&str]) -> RunOutput {
    let file = TempFile::new(module);
    run(&[args, &["--dwarf-file", file.path()]].concat())
}

/// The locations that a lookup with these flags finds in the module at `path`.
#[track_caller]
pub fn locations(path: &str, args: &[&str]) -> Vec<Value> {
    parse_ndjson(&run(&[&["--dwarf-file", path, "--format", "ndjson"], args].concat()).ok())
}

/// The location of every instruction of a generated module.
#[track_caller]
pub fn all_locations(module: &[u8]) -> Vec<Value> {
    locations(TempFile::new(module).path(), &["--all-ips"])
}

/// What `quality` reports for a generated module, each as `CODE` or `CODE KERNEL`.
#[track_caller]
pub fn diagnostics(module: &[u8]) -> Vec<String> {
    let quality = run_on_bytes(module, &["quality", "--format", "json"]).json();
    let describe = |diagnostic: &Value| match diagnostic["kernel"].as_str() {
        Some(kernel) => format!("{} {kernel}", diagnostic["code"].string()),
        None => diagnostic["code"].string().to_owned(),
    };
    quality["diagnostics"].items().iter().map(describe).collect()
}
