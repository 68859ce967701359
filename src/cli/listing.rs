//! `listing`.

use std::path::PathBuf;

use dpc_analysis::listing::{Listing, ListingAnnotations, listing};
use dpc_core::resolver::Resolution;
use dpc_core::table::KernelTable;
use dpc_core::{Code, Diagnostic, Result, backend};
use serde_json::json;

use super::compare::Profile;
use super::input::{LineArgs, PlacingArgs};
use super::source_root::SourceRoot;
use super::{Outcome, output};

const AUTO: &str = "auto";

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

#[derive(clap::Args)]
#[command(mut_arg("address_space", |arg| arg.requires("reference")), mut_arg("kernel_base", |arg| arg.requires("reference")))]
#[command(mut_arg("backend", |arg| arg.default_value(AUTO).help("What decodes the module; auto takes a disassembler if there is one")))]
pub struct Args {
    /// A VTune export or other profile, whose weights and mismatches are set at their offsets
    #[arg(long, short, value_name = "FILE")]
    reference: Option<PathBuf>,
    /// The reference's column to weigh by
    #[arg(long, value_name = "COLUMN", requires = "reference")]
    weight: Option<String>,
    #[command(flatten)]
    placing: PlacingArgs,
    /// Shows each line's text, from the checkout in this folder
    #[arg(long, value_name = "FOLDER")]
    source_root: Option<PathBuf>,
    /// The form of the output
    #[arg(long, value_enum, default_value = "text", ignore_case = true)]
    format: Format,
    #[command(flatten)]
    input: LineArgs,
}

pub fn run(mut args: Args) -> Result<Outcome> {
    let mut sources = args.source_root.as_deref().map(SourceRoot::new).transpose()?;
    let mut remarks = Vec::new();
    if args.input.own.backend == AUTO {
        let disassembler = args.input.own.module.backends().disassembler().map(|backend| backend.name().to_owned());
        args.input.own.backend = disassembler.unwrap_or_else(|error| {
            remarks.push(Diagnostic::info(Code::BackendUnavailable, error.message));
            backend::DEFAULT.into()
        });
    }
    let (resolution, notes) = match &args.reference {
        Some(path) => annotated(&args, &Profile::load(&args.input, path, args.placing)?)?,
        None => (args.input.resolve(&args.input.query())?, Vec::new()),
    };
    remarks.extend(resolution.module_diagnostics);
    let notes = notes.into_iter().chain(std::iter::repeat_with(ListingAnnotations::default));
    let mut listings: Vec<Listing> =
        resolution.tables.iter().zip(notes).map(|(table, notes)| listing(table, &notes)).collect();
    if let Some(sources) = &mut sources {
        let quoted: usize =
            listings.iter_mut().zip(&resolution.tables).map(|(it, table)| quote(it, table, sources)).sum();
        let message = "no source file was found under --source-root; name the folder of the build, or use --path-map";
        remarks.extend((quoted == 0).then(|| Diagnostic::warning(Code::SourceNotFound, message)));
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

/// The chosen kernels, and what the reference says of each.
fn annotated(args: &Args, profile: &Profile) -> Result<(Resolution, Vec<ListingAnnotations>)> {
    let all = &profile.resolution.tables;
    let (notes, found) = ListingAnnotations::from_reference(&profile.aligned, all, args.weight.as_deref())?;
    let plan = args.input.query().plan(&all.iter().map(|table| &table.kernel).collect::<Vec<_>>())?;
    let notes = plan.kernels.iter().map(|&index| notes[index].clone()).collect();
    let mut chosen = profile.resolution.part(plan);
    chosen.module_diagnostics.extend(found);
    Ok((chosen, notes))
}

/// Gives the headings their text, and counts those that got one.
fn quote(listing: &mut Listing, table: &KernelTable, sources: &mut SourceRoot) -> usize {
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
