//! What the operator decides about outside tools. No request can set any of it.

use std::path::PathBuf;

use clap::{Args, ValueEnum, value_parser};

const HEADING: &str = "Outside tools";
const IMAGE: &str = "dpc-toolchain";
const TIMEOUT: u64 = 600;
const MEMORY: u64 = 4096;
const OUTPUT: u64 = 2048;
const PROCESSES: u64 = 256;
/// Keeps every product of a cap within 64 bits.
const MOST: u64 = 1 << 30;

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
#[command(about = None, long_about = None)]
pub struct ToolOptions {
    /// Where ocloc, iga64 and the DWARF tools run
    #[arg(long, help_heading = HEADING, env = "DPC_TOOLCHAIN", value_enum, default_value_t, value_name = "WHERE")]
    pub toolchain: Mode,
    /// The image built from docker/toolchain.Dockerfile; it is never pulled
    #[arg(long, help_heading = HEADING, env = "DPC_TOOLCHAIN_IMAGE", default_value = IMAGE, value_name = "IMAGE")]
    pub toolchain_image: String,
    /// Seconds that the tools of one run may take together
    #[arg(long, help_heading = HEADING, env = "DPC_TOOL_TIMEOUT", default_value_t = TIMEOUT, value_name = "SECONDS")]
    #[arg(value_parser = value_parser!(u64).range(1..MOST))]
    pub tool_timeout: u64,
    /// MiB of memory for a tool
    #[arg(long, help_heading = HEADING, env = "DPC_TOOL_MEMORY", default_value_t = MEMORY, value_name = "MIB")]
    #[arg(value_parser = value_parser!(u64).range(16..MOST))]
    pub tool_memory: u64,
    /// MiB that a tool may print, or write to one file
    #[arg(long, help_heading = HEADING, env = "DPC_TOOL_OUTPUT", default_value_t = OUTPUT, value_name = "MIB")]
    #[arg(value_parser = value_parser!(u64).range(1..MOST))]
    pub tool_output: u64,
    /// Processes and threads in a container
    #[arg(long, help_heading = HEADING, env = "DPC_TOOL_PROCESSES", default_value_t = PROCESSES, value_name = "N")]
    #[arg(value_parser = value_parser!(u64).range(16..MOST))]
    pub tool_processes: u64,
    /// The program behind the `command` backend; docs/backends.md has its protocol
    #[arg(long, help_heading = HEADING, env = "DPC_BACKEND_COMMAND", value_name = "PROGRAM")]
    pub backend_command: Option<PathBuf>,
}

impl Default for ToolOptions {
    fn default() -> Self {
        Self {
            toolchain: Mode::Auto,
            toolchain_image: IMAGE.into(),
            tool_timeout: TIMEOUT,
            tool_memory: MEMORY,
            tool_output: OUTPUT,
            tool_processes: PROCESSES,
            backend_command: None,
        }
    }
}
