//! `scorecard`.

use std::path::PathBuf;

use dpc_core::Result;
use dpc_core::backend::CancelToken;

use super::input::{self, ModuleArgs, RuleArgs};
use super::{Outcome, output};
use crate::service::scorecard;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Markdown,
}

#[derive(clap::Args)]
pub struct Args {
    /// A VTune export or other reference that every backend is compared with
    #[arg(long, short, value_name = "FILE")]
    reference: Option<PathBuf>,
    /// The form of the output
    #[arg(long, value_enum, default_value = "text", ignore_case = true)]
    format: Format,
    #[command(flatten)]
    input: ModuleArgs,
    #[command(flatten)]
    rules: RuleArgs,
}

pub fn run(args: Args) -> Result<Outcome> {
    let (input, progress) = (&args.input, output::spinner("running each backend"));
    let reference = args.reference.as_deref().map(input::read).transpose()?;
    let (module, compiler) = input.code()?;
    let (selector, rules) = (input.selector(), args.rules.rules());
    let mut card =
        scorecard::score(&module, &selector, &rules, reference.as_deref(), input.backends(), &CancelToken::default())?;
    card.diagnostics.extend(compiler.as_deref().map(dpc_core::resolver::recompiled_notice));
    drop(progress);
    match args.format {
        Format::Json => return output::print_json(&card).map(|()| Outcome::Done),
        Format::Text => output::print(&card.text())?,
        Format::Markdown => output::print(&card.markdown())?,
    }
    output::warn(&card.diagnostics);
    Ok(Outcome::Done)
}
