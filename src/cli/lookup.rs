//! The command without a subcommand: addresses in, locations out.

use std::io::Write;
use std::path::PathBuf;

use dpc_analysis::comparison::{self, Comparison};
use dpc_analysis::locations::{self, LocationFormat, LocationWriter};
use dpc_core::resolver::{Query, Resolution};
use dpc_core::table::{self, AddressSpace};
use dpc_core::{Code, Error, Result};

use super::compare::{CompareArgs, Profile};
use super::input::{self, LineArgs, PlacingArgs};
use super::remote::RemoteArgs;
use super::{Outcome, output};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
    Ndjson,
    /// A location a row; with --reference, the comparison's entries
    Csv,
    /// For a comparison only
    Markdown,
}

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    #[command(flatten)]
    input: LineArgs,
    /// An address, as 0x9b0 or 2480
    #[arg(long, value_name = "ADDRESS", num_args = 1..)]
    ip: Vec<String>,
    /// A file of addresses (- for standard input)
    #[arg(long, value_name = "FILE")]
    ip_file: Option<PathBuf>,
    /// Every instruction
    #[arg(long, conflicts_with_all = ["ip", "ip_file"])]
    all_ips: bool,
    #[command(flatten)]
    placing: PlacingArgs,
    /// Add each frame's path as the DWARF has it
    #[arg(long)]
    raw: bool,
    /// Fold runs of instructions with one location, as text output of --all-ips does
    #[arg(long)]
    ranges: bool,
    /// The form of the output
    #[arg(long, value_enum, default_value = "text", ignore_case = true)]
    format: Format,
    #[command(flatten)]
    compare: CompareArgs,
    #[command(flatten)]
    remote: RemoteArgs,
}

impl Args {
    fn folds(&self) -> bool {
        self.ranges || (self.format == Format::Text && self.all_ips)
    }

    fn query(&self) -> Result<Query> {
        self.ip.iter().try_for_each(|text| table::refuse_thousands(text))?;
        let mut ips = table::parse_addresses(self.ip.iter().map(String::as_str))?;
        if let Some(path) = &self.ip_file {
            ips.extend(table::parse_address_list(&input::read(path)?).map_err(|error| error.about(path.display()))?);
        }
        let kernel_base = self.placing.kernel_base;
        Ok(Query {
            ips: (!ips.is_empty()).then_some(ips),
            address_space: AddressSpace::implied(self.placing.address_space, kernel_base),
            kernel_base,
            ..self.input.query()
        })
    }
}

pub fn run(args: Args) -> Result<Outcome> {
    let query = args.query()?;
    let has_addresses = query.ips.is_some() || args.all_ips;
    if let Some(path) = &args.compare.reference {
        let profile = Profile::load(&args.input, path, args.placing)?;
        let comparison = args.compare.compare(&profile)?;
        print(&profile.locations(has_addresses.then_some(&query))?, Some(&comparison), &args)?;
        return Ok(args.compare.gate(&comparison));
    }
    if !has_addresses {
        return Err(Error::invalid(
            Code::NoAddress,
            "say which addresses: --ip ADDRESS, --ip-file FILE, --all-ips or --reference FILE",
        ));
    }
    if let Some(server) = &args.remote.server {
        let format = clap::ValueEnum::to_possible_value(&args.format).map(|value| value.get_name().to_owned());
        let style = [("raw", args.raw), ("ranges", args.folds())];
        return args.remote.look_up(server, &query, &format.unwrap_or_default(), &style);
    }
    print(&args.input.resolve(&query)?, None, &args)?;
    Ok(Outcome::Done)
}

fn print(resolution: &Resolution, comparison: Option<&Comparison>, args: &Args) -> Result<()> {
    let (mut out, diagnostics) = (output::stdout()?, resolution.diagnostics());
    let hits = || locations::fold(resolution.hits(), args.folds());
    let write = |layout: LocationFormat, out: &mut (dyn Write + Send)| {
        let mut writer = LocationWriter::new(layout, args.raw, &resolution.backend);
        if resolution.located.is_none() && !args.folds() {
            writer.write_all_rows(&resolution.tables, out)
        } else {
            writer.write(hits(), out)
        }
    };
    match (args.format, comparison) {
        (Format::Text, None) => locations::write_text(hits(), args.raw, &mut out)?,
        (Format::Text, Some(comparison)) => {
            locations::write_text(hits(), args.raw, &mut out)?;
            write!(out, "{}{}", if resolution.count() > 0 { "\n" } else { "" }, comparison::text(comparison))?;
        }
        (Format::Ndjson, None) => write(LocationFormat::Ndjson, &mut out)?,
        (Format::Ndjson, Some(comparison)) if resolution.count() > 0 => {
            write(LocationFormat::Ndjson, &mut out)?;
            eprint!("{}", comparison::text(comparison));
        }
        (Format::Ndjson, Some(comparison)) => {
            for entry in &comparison.entries {
                serde_json::to_writer(&mut out, entry).map_err(std::io::Error::from)?;
                out.write_all(b"\n")?;
            }
        }
        (Format::Csv, None) => write(LocationFormat::Csv, &mut out)?,
        (Format::Csv, Some(comparison)) => out.write_all(comparison::csv(comparison).as_bytes())?,
        (Format::Markdown, None) => {
            return Err(Error::invalid(Code::BadFormat, "Markdown is for comparisons; add --reference FILE"));
        }
        (Format::Markdown, Some(comparison)) => out.write_all(comparison::markdown(comparison).as_bytes())?,
        (Format::Json, _) => {
            out.write_all(b"{\"locations\":[")?;
            write(LocationFormat::JsonItems, &mut out)?;
            out.write_all(b"],\"diagnostics\":")?;
            serde_json::to_writer(&mut out, &diagnostics).map_err(std::io::Error::from)?;
            if let Some(comparison) = comparison {
                out.write_all(b",\"comparison\":")?;
                serde_json::to_writer(&mut out, comparison).map_err(std::io::Error::from)?;
            }
            out.write_all(b"}\n")?;
        }
    }
    out.flush()?;
    if args.format != Format::Json {
        output::warn(&[&diagnostics[..], comparison.map_or(&[], |comparison| &comparison.diagnostics)].concat());
    }
    Ok(())
}
