//! `hot`: a module and its samples in, the cost of each user line out.

use std::path::PathBuf;

use dpc_analysis::hot;
use dpc_core::Result;

use super::compare::Profile;
use super::input::{LineArgs, PlacingArgs};
use super::{Outcome, output};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Csv,
    Markdown,
    /// Stacks for flame-graph viewers
    Folded,
}

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    #[command(flatten)]
    input: LineArgs,
    /// A VTune export or unitrace samples, with stall or sample counts
    #[arg(long, short, value_name = "FILE")]
    reference: PathBuf,
    /// The column to add up [default: the stall count]
    #[arg(long, value_name = "COLUMN")]
    weight: Option<String>,
    #[command(flatten)]
    placing: PlacingArgs,
    /// How many lines and functions text and Markdown show
    #[arg(long, value_name = "N", default_value_t = 20)]
    top: usize,
    /// The form of the output
    #[arg(long, value_enum, default_value = "text", ignore_case = true)]
    format: Format,
}

pub fn run(args: Args) -> Result<Outcome> {
    let profile = Profile::load(&args.input, &args.reference, args.placing)?;
    let mut report = hot::hot_lines(&profile.aligned, &profile.resolution.tables, args.weight.as_deref())?;
    report.diagnostics.extend(profile.diagnostics());
    output::print(&match args.format {
        Format::Json => return output::print_json(&report).map(|()| Outcome::Done),
        Format::Text => report.text(args.top),
        Format::Csv => report.csv(),
        Format::Markdown => report.markdown(args.top),
        Format::Folded => report.folded(),
    })?;
    output::warn(&report.diagnostics);
    Ok(Outcome::Done)
}
