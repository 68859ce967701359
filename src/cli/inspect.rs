//! `kernels`, `quality` and `relink`.

use std::io::Write;
use std::path::PathBuf;

use dpc_analysis::escape;
use dpc_analysis::grid::Grid;
use dpc_analysis::quality::Quality;
use dpc_core::{Error, Result, Severity, resolver};
use serde_json::json;

use super::input::{InputArgs, LineArgs, ModuleArgs};
use super::{Outcome, output};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Csv,
    Markdown,
}

#[derive(clap::Args)]
pub struct ReportArgs<T: clap::Args> {
    #[command(flatten)]
    input: T,
    /// The form of the output
    #[arg(long, value_enum, default_value = "text", ignore_case = true)]
    format: Format,
}

#[derive(clap::Args)]
pub struct RelinkArgs {
    #[command(flatten)]
    input: ModuleArgs,
    /// Where to write the ELF file (- for standard output)
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
}

fn print_grid(grid: &Grid, format: Format) -> Result<()> {
    output::print(&match format {
        Format::Csv => grid.csv(),
        Format::Markdown => grid.markdown(),
        Format::Text | Format::Json => grid.text(),
    })
}

pub fn kernels(args: ReportArgs<LineArgs>) -> Result<Outcome> {
    let resolution = args.input.resolve(&args.input.query())?;
    let kernels: Vec<_> = resolution.tables.iter().map(|table| table.summary()).collect();
    if args.format == Format::Json {
        output::print_json(&json!({"kernels": kernels, "diagnostics": resolution.diagnostics()}))?;
    } else {
        print_grid(&dpc_analysis::kernels::grid(&kernels), args.format)?;
        output::warn(&resolution.diagnostics());
    }
    Ok(Outcome::Done)
}

pub fn quality(args: ReportArgs<InputArgs>) -> Result<Outcome> {
    // The figures are the module's own, never a twin's.
    let resolution = args.input.resolve(&args.input.module.query(), None)?;
    let quality = Quality::of(&resolution.tables, resolution.diagnostics());
    match args.format {
        Format::Json => output::print_json(&quality)?,
        Format::Text => {
            let producers: String =
                quality.producers().iter().map(|line| format!("{}\n", escape::terminal(line))).collect();
            let findings = output::diagnostic_lines(&quality.diagnostics, Severity::Info);
            output::print(&format!("{}\n{producers}{findings}", quality.grid().text()))?;
        }
        format => {
            print_grid(&quality.grid(), format)?;
            output::warn(&quality.diagnostics);
        }
    }
    Ok(Outcome::Done)
}

pub fn relink(args: RelinkArgs) -> Result<Outcome> {
    let (relinked, addresses) = resolver::relink(&args.input.code()?.0, &args.input.selector())?;
    if args.output.as_os_str() == "-" {
        std::io::stdout().write_all(&relinked.elf)?;
        return Ok(Outcome::Done);
    }
    std::fs::write(&args.output, &relinked.elf).map_err(|error| Error::from(error).about(args.output.display()))?;
    let mut grid = Grid::new(["address", "kernel"]);
    addresses.into_iter().for_each(|(name, address)| grid.row([format!("{address:#x}"), name]));
    output::print(&grid.text())?;
    Ok(Outcome::Done)
}
