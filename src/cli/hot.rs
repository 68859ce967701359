//! `hot`: adds up a profile's samples by the user's source lines.

use std::path::PathBuf;

use dpc_core::Result;

use super::compare::load_profile;
use super::input::{AddressSpaceArgs, LineArgs};
use super::{ExitStatus, output};

#[derive(Clone, Copy, clap::ValueEnum)]
enum HotOutput {
    Text,
    Json,
    Csv,
    Markdown,
    /// Stacks for flame-graph viewers
    Folded,
}

#[derive(clap::Args)]
#[group(skip)]
pub struct HotArgs {
    #[command(flatten)]
    input: LineArgs,
    /// A VTune export or unitrace samples, with stall or sample counts
    #[arg(long, short, value_name = "FILE")]
    reference: PathBuf,
    /// The column to add up [default: the stall count]
    #[arg(long, value_name = "COLUMN")]
    weight: Option<String>,
    #[command(flatten)]
    addresses: AddressSpaceArgs,
    /// How many lines and functions text and Markdown show
    #[arg(long, value_name = "N", default_value_t = 20)]
    top: usize,
    /// The form of the output
    #[arg(long, value_enum, default_value = "text", ignore_case = true)]
    format: HotOutput,
}

pub fn run(args: HotArgs) -> Result<ExitStatus> {
    let profile = load_profile(&args.input, &args.reference, args.addresses)?;
    let report = profile.hot_lines(args.weight.as_deref())?;
    output::print(&match args.format {
        HotOutput::Json => return output::print_json(&report).map(|()| ExitStatus::Done),
        HotOutput::Text => report.text(args.top),
        HotOutput::Csv => report.csv(),
        HotOutput::Markdown => report.markdown(args.top),
        HotOutput::Folded => report.folded(),
    })?;
    match args.format {
        HotOutput::Text | HotOutput::Markdown => output::warn_beside_coverage(&report.diagnostics),
        _ => output::warn(&report.diagnostics),
    }
    Ok(ExitStatus::Done)
}
