//! Takes the place of `backend::toolchain` in a fuzzing build: it starts nothing, and each tool prints given bytes.

#[path = "../../src/backend/toolchain/output.rs"]
mod output;
#[path = "../../src/backend/toolchain/tool.rs"]
mod tool;

use std::ffi::OsStr;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};

pub use output::{Output, excerpt};
pub use tool::Tool;

use super::{BackendInfo, Cancel, Supplier};
use crate::diagnostic::Diagnostic;
use crate::error::Result;

#[derive(Clone, Default)]
pub struct ToolOptions {
    pub backend_command: Option<PathBuf>,
    /// What the tools of one session print, in turn.
    pub printed: Vec<Vec<u8>>,
}

pub enum Place {
    Local,
}

pub struct Toolchain {
    pub options: ToolOptions,
}

impl Toolchain {
    pub fn new(options: &ToolOptions) -> Self {
        Self { options: options.clone() }
    }

    pub fn place(&self, _: Tool) -> Result<Place> {
        Ok(Place::Local)
    }

    pub fn open<'a>(&'a self, _: Tool, cancel: &'a Cancel) -> Result<(Session<'a>, Supplier)> {
        Ok((Session::open(Place::Local, &self.options, cancel)?, Supplier::built_in()))
    }

    pub fn describe(&self, _: Tool, name: &str, description: &str) -> BackendInfo {
        BackendInfo::new(name, description, Ok(String::new()))
    }
}

pub fn find_program(program: &Path) -> Option<PathBuf> {
    Some(program.into())
}

#[derive(Default)]
pub struct Usage {
    pub tool_seconds: f64,
    pub sandbox_seconds: f64,
    pub peak_bytes: Option<u64>,
    pub messages: Vec<Diagnostic>,
}

pub struct Session<'a>(std::slice::Iter<'a, Vec<u8>>);

impl<'a> Session<'a> {
    pub fn open(_: Place, options: &'a ToolOptions, _: &'a Cancel) -> Result<Self> {
        Ok(Self(options.printed.iter()))
    }

    pub fn put(&mut self, _: &'static str, _: &[u8]) -> Result<()> {
        Ok(())
    }

    pub fn run(&mut self, program: &str, _: &[impl AsRef<OsStr>], _: &[u8]) -> Result<Output> {
        let mut file = tempfile::tempfile()?;
        file.write_all(self.0.next().map_or(&[], Vec::as_slice))?;
        file.rewind()?;
        Ok(Output { program: program.into(), file, messages: String::new() })
    }

    pub fn keep_message(&mut self, _: &str, _: &str) {}

    pub fn close(self) -> Usage {
        Usage::default()
    }
}
