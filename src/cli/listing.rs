//! `listing`.

use std::path::PathBuf;

use serde_json::json;

use super::input::{self, InputArgs};
use super::source_root::SourceRoot;
use super::{Outcome, output};
use crate::backend;
use crate::diagnostic::Diagnostic;
use crate::error::Result;
use crate::report::listing::{Listing, Notes, listing};
use crate::table::Table;

const AUTO: &str = "auto";

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

#[derive(clap::Args)]
#[command(mut_arg("backend", |arg| arg.default_value(AUTO).help("What decodes the module; auto takes a disassembler if there is one")))]
pub struct Args {
    /// A VTune export or other profile, whose weights and mismatches are set at their offsets
    #[arg(long, value_name = "FILE")]
    reference: Option<PathBuf>,
    /// The reference's column to weigh by
    #[arg(long, value_name = "COLUMN", requires = "reference")]
    weight: Option<String>,
    /// Shows each line's text, from the checkout in this folder
    #[arg(long, value_name = "FOLDER")]
    source_root: Option<PathBuf>,
    #[arg(long, value_enum, default_value = "text", ignore_case = true)]
    format: Format,
    #[command(flatten)]
    input: InputArgs,
}

pub fn run(mut args: Args) -> Result<Outcome> {
    let mut sources = args.source_root.as_deref().map(SourceRoot::new).transpose()?;
    let mut remarks = Vec::new();
    if args.input.backend == AUTO {
        let disassembler = args.input.backends().disassembler().map(|backend| backend.name().to_owned());
        args.input.backend = disassembler.unwrap_or_else(|error| {
            remarks.push(Diagnostic::info("backend_unavailable", error.message));
            backend::DEFAULT.into()
        });
    }
    let resolution = args.input.resolve(&args.input.query())?;
    remarks.extend(resolution.remarks);
    let mut notes = vec![Notes::default(); resolution.tables.len()];
    if let Some(path) = &args.reference {
        let about = |error: crate::error::Error| error.about(path.display());
        let reference = crate::reference::parse(&input::read(path)?).map_err(about)?;
        let found;
        (notes, found) =
            Notes::from_reference(&reference, &resolution.tables, args.weight.as_deref()).map_err(about)?;
        remarks.extend(found);
    }
    let mut listings: Vec<Listing> =
        resolution.tables.iter().zip(&notes).map(|(table, notes)| listing(table, notes)).collect();
    if let Some(sources) = &mut sources {
        let quoted: usize =
            listings.iter_mut().zip(&resolution.tables).map(|(it, table)| quote(it, table, sources)).sum();
        let message = "no source file was found under --source-root; name the folder of the build, or use --path-map";
        remarks.extend((quoted == 0).then(|| Diagnostic::warning("source_not_found", message)));
    }
    if args.format == Format::Json {
        output::print_json(&json!({"listings": listings, "diagnostics": remarks}))?;
    } else {
        output::print(&listings.iter().map(Listing::text).collect::<Vec<_>>().join("\n"))?;
        remarks.extend(listings.into_iter().flat_map(|listing| listing.diagnostics));
        output::warn(&remarks);
    }
    Ok(Outcome::Done)
}

/// Gives the headings their text, and counts those that got one.
fn quote(listing: &mut Listing, table: &Table, sources: &mut SourceRoot) -> usize {
    let folder = table.unit.as_ref().map_or("", |unit| &unit.build_folder);
    let lines = listing.blocks.iter_mut().flat_map(|block| &mut block.instructions);
    let mut quoted = 0;
    for heading in lines.filter_map(|line| line.source.as_mut()) {
        heading.text =
            heading.file.as_ref().zip(heading.line).and_then(|(file, line)| sources.line(file, folder, line));
        quoted += usize::from(heading.text.is_some());
    }
    quoted
}
