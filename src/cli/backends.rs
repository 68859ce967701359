//! `backends`.

use dpc_analysis::grid::Grid;
use dpc_core::Result;
use dpc_core::backend::Backend;
use serde_json::json;

use super::tools::ToolArgs;
use super::{Outcome, output};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

#[derive(clap::Args)]
pub struct Args {
    /// The form of the output
    #[arg(long, value_enum, default_value = "text", ignore_case = true)]
    format: Format,
    #[command(flatten)]
    tools: ToolArgs,
}

pub fn run(args: Args) -> Result<Outcome> {
    let backends: Vec<_> = args.tools.backends().iter().map(Backend::describe).collect();
    if args.format == Format::Json {
        output::print_json(&json!({ "backends": backends }))?;
        return Ok(Outcome::Done);
    }
    let mut grid = Grid::new(["backend", "available", "version", "description"]);
    let mut reasons = String::new();
    for backend in &backends {
        let available = if backend.available { "yes" } else { "no" };
        grid.row([&backend.name, available, backend.version.as_deref().unwrap_or("-"), &backend.description]);
        reasons.extend(backend.reason.iter().map(|reason| format!("\n{}: {reason}", backend.name)));
    }
    output::print(&format!("{}\n", (grid.text() + &reasons).trim_end()))?;
    Ok(Outcome::Done)
}
