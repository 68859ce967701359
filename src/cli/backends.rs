//! `backends`.

use serde_json::json;

use super::{Outcome, output};
use crate::backend::{Backend, Backends, ToolOptions};
use crate::error::Result;
use crate::report::grid::Grid;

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
    tools: ToolOptions,
}

pub fn run(args: Args) -> Result<Outcome> {
    let backends: Vec<_> = Backends::new(&args.tools).iter().map(Backend::describe).collect();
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
