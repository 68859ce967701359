//! Arguments in; reports on standard output, and diagnostics on standard error.
//!
//! The exit status is 0 when done, 1 when a gate that was asked for failed, and 2 for an error.

mod backends;
mod compare;
mod hot;
mod input;
mod inspect;
mod listing;
mod lookup;
mod output;
mod scorecard;
mod source_root;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::error::Result;
use crate::report::escape;

/// Maps Intel GPU kernel instruction pointers to your source lines.
#[derive(Parser)]
#[command(name = "dwarf-parser-check", version, args_conflicts_with_subcommands = true, arg_required_else_help = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    lookup: lookup::Args,
}

#[derive(Subcommand)]
enum Command {
    /// List a module's kernels
    Kernels(inspect::ReportArgs),
    /// Say how good a module's debug info is, and what to do about it
    Quality(inspect::ReportArgs),
    /// Show assembly in basic blocks, headed by its source lines
    Listing(listing::Args),
    /// Show which backends can run here, and how to get the others
    Backends(backends::Args),
    /// Add up a profile's samples by your source lines
    Hot(hot::Args),
    /// Run every available backend on one module, side by side
    Scorecard(scorecard::Args),
    /// Write a plain ELF file that generic symbolizers read
    Relink(inspect::RelinkArgs),
}

/// Whether the gates that were asked for held.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Outcome {
    Done,
    GateFailed,
}

/// Runs the command line.
pub fn main() -> ExitCode {
    match run(Cli::parse()) {
        Ok(Outcome::Done) => ExitCode::SUCCESS,
        Ok(Outcome::GateFailed) => ExitCode::from(1),
        // The reader, such as `head`, has all that it wants.
        Err(error) if error.code == "broken_pipe" => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {}", escape::terminal(&error.message));
            ExitCode::from(2)
        }
    }
}

fn run(cli: Cli) -> Result<Outcome> {
    match cli.command {
        None => lookup::run(cli.lookup),
        Some(Command::Kernels(args)) => inspect::kernels(args),
        Some(Command::Quality(args)) => inspect::quality(args),
        Some(Command::Listing(args)) => listing::run(args),
        Some(Command::Backends(args)) => backends::run(args),
        Some(Command::Hot(args)) => hot::run(args),
        Some(Command::Scorecard(args)) => scorecard::run(args),
        Some(Command::Relink(args)) => inspect::relink(args),
    }
}
