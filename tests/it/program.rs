//! Runs the executable.

use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

pub const BINARY: &str = env!("CARGO_BIN_EXE_dwarf-parser-check");

pub fn testdata(path: &str) -> String {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("testdata").join(path).to_str().unwrap().to_owned()
}

pub fn module(name: &str) -> String {
    testdata(&format!("modules/{name}"))
}

pub struct Ran {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

pub fn run(args: &[&str]) -> Ran {
    finish(Command::new(BINARY).args(args))
}

pub fn finish(command: &mut Command) -> Ran {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran { status: output.status.code().unwrap_or(-1), stdout: text(output.stdout), stderr: text(output.stderr) }
}

impl Ran {
    /// Standard output of a run that succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.status, 0, "{}", self.stderr);
        self.stdout
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok()).unwrap()
    }

    /// The one line of a run that ended with an error.
    #[track_caller]
    pub fn error(self) -> String {
        assert_eq!((self.status, self.stdout.as_str()), (2, ""), "{}", self.stderr);
        assert!(self.stderr.starts_with("error: ") && self.stderr.lines().count() == 1, "{}", self.stderr);
        self.stderr
    }
}

/// The locations for a module's path and further flags.
#[track_caller]
pub fn locations(path: &str, args: &[&str]) -> Vec<Value> {
    let text = run(&[&["--dwarf-file", path, "--format", "ndjson"], args].concat()).ok();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// `name.cpp:12` for a location or a frame.
pub fn place(location: &Value) -> String {
    format!("{}:{}", location["file"].as_str().unwrap_or("").rsplit('/').next().unwrap(), location["line"])
}
