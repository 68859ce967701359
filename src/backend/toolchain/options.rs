//! What the operator decides about outside tools. No request can set any of it.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueEnum, value_parser};

use crate::units::{parse_size, parse_time};

const HEADING: &str = "Outside tools";

/// A bare `4096` is bytes, as in every other flag, and far too few to be meant.
fn parse_cap(text: &str) -> Result<u64, String> {
    Some(parse_size(text)?).filter(|bytes| *bytes >= 1 << 20).ok_or_else(|| "write at least 1MiB, with its unit".into())
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum Mode {
    /// A tool on PATH runs locally, and any other in the container
    #[default]
    Auto,
    /// Only tools on PATH
    Local,
    /// Always in the container
    Container,
}

#[derive(Clone, Debug, Args)]
pub struct ToolOptions {
    /// Where ocloc, iga64 and the DWARF tools run
    #[arg(long, help_heading = HEADING, env = "DPC_TOOLCHAIN", value_enum, default_value_t, value_name = "WHERE")]
    pub toolchain: Mode,
    /// The image built from docker/toolchain.Dockerfile; it is never pulled
    #[arg(long, help_heading = HEADING, env = "DPC_TOOLCHAIN_IMAGE", default_value = "dpc-toolchain", value_name = "IMAGE")]
    pub toolchain_image: String,
    /// How long the tools of one run may take together
    #[arg(long, help_heading = HEADING, env = "DPC_TOOL_TIMEOUT", default_value = "10m", value_name = "TIME", value_parser = parse_time)]
    pub tool_timeout: Duration,
    /// Memory for a tool
    #[arg(long, help_heading = HEADING, env = "DPC_TOOL_MEMORY", default_value = "4GiB", value_name = "SIZE", value_parser = parse_cap)]
    pub tool_memory: u64,
    /// How much a tool may print, or write to one file
    #[arg(long, help_heading = HEADING, env = "DPC_TOOL_OUTPUT", default_value = "2GiB", value_name = "SIZE", value_parser = parse_cap)]
    pub tool_output: u64,
    /// Processes and threads in a container
    #[arg(long, help_heading = HEADING, env = "DPC_TOOL_PROCESSES", default_value_t = 256, value_name = "N")]
    #[arg(value_parser = value_parser!(u64).range(16..1 << 30))]
    pub tool_processes: u64,
    /// The program behind the `command` backend; docs/backends.md has its protocol
    #[arg(long, help_heading = HEADING, env = "DPC_BACKEND_COMMAND", value_name = "PROGRAM")]
    pub backend_command: Option<PathBuf>,
}

#[cfg(test)]
impl Default for ToolOptions {
    fn default() -> Self {
        let flags = Self::augment_args(clap::Command::new("test")).get_matches_from(["test"]);
        clap::FromArgMatches::from_arg_matches(&flags).unwrap()
    }
}
