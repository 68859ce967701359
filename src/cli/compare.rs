//! `--reference`: a module and a profiler's export in, a comparison out.

use std::path::{Path, PathBuf};

use dpc_analysis::alignment::{self, AlignOptions, Aligned};
use dpc_analysis::comparison::{self, CompareOptions, Comparison, FrameChoice};
use dpc_analysis::reference;
use dpc_core::resolver::{Query, Resolution};
use dpc_core::table::KernelSelector;
use dpc_core::{Code, Diagnostic, Result, Severity};

use super::input::{self, LineArgs, PlacingArgs};
use super::{Outcome, choices, output};

#[derive(clap::Args)]
#[command(next_help_heading = "Comparing with a reference")]
pub struct CompareArgs {
    /// A VTune export, unitrace samples, a list of `kernel ip file line`, or this command's CSV
    #[arg(long, short, value_name = "FILE")]
    pub reference: Option<PathBuf>,
    /// The frame to compare [default: innermost]
    #[arg(long, value_parser = choices::frame(), ignore_case = true, requires = "reference")]
    frame: Option<FrameChoice>,
    /// The reference's column that weighs each address [default: its stall count]
    #[arg(long, value_name = "COLUMN", requires = "reference")]
    weight: Option<String>,
    /// Exit with 1 if the agreement is below this, as 0.95 or 95%
    #[arg(long, value_name = "SHARE", value_parser = parse_share, requires = "reference")]
    min_agreement: Option<f64>,
}

fn parse_share(text: &str) -> std::result::Result<f64, String> {
    let number = text.trim().strip_suffix('%').map_or(text.trim().into(), |percent| format!("{}e-2", percent.trim()));
    let share = number.parse().ok().filter(|share| (0.0..=1.0).contains(share));
    share.ok_or_else(|| "write a share from 0 to 1, such as 0.95, or a percentage, such as 95%".into())
}

/// A reference laid over a module.
pub struct Profile {
    /// Every kernel of the device, so that the rows of kernels that were not chosen are known for what they are.
    pub resolution: Resolution,
    pub aligned: Aligned,
}

impl Profile {
    pub fn load(input: &LineArgs, path: &Path, placing: PlacingArgs) -> Result<Self> {
        let PlacingArgs { address_space, kernel_base } = placing;
        let KernelSelector { kernels, device, image } = input.query().selector;
        let selector = KernelSelector { kernels: Vec::new(), device: device.clone(), image };
        let bytes = input::read(path)?;
        let (reference, resolution) =
            rayon::join(|| reference::parse(&bytes), || input.resolve(&Query { selector, ..Query::default() }));
        let (reference, resolution) = (reference.map_err(|error| error.about(path.display()))?, resolution?);
        let options = AlignOptions { kernel: kernels, device, image, address_space, kernel_base };
        Ok(Self { aligned: alignment::align(&reference, &resolution.tables, &options)?, resolution })
    }

    /// Those of the module, and of the kernels that the reference covers.
    pub fn diagnostics(&self) -> Vec<Diagnostic> {
        let diagnostics =
            self.aligned.kernels.iter().flat_map(|kernel| &self.resolution.tables[kernel.table].diagnostics);
        self.resolution.module_diagnostics.iter().chain(diagnostics).cloned().collect()
    }

    /// The answer to `query`, from the tables at hand. `None` asks for no locations.
    pub fn locations(&self, query: Option<&Query>) -> Result<Resolution> {
        let (all, backend) = (&self.resolution.tables, self.resolution.backend.clone());
        let Some(query) = query else {
            return Ok(Resolution {
                tables: Vec::new(),
                located: None,
                backend,
                module_diagnostics: self.diagnostics(),
            });
        };
        let plan = query.plan(&all.iter().map(|table| &table.kernel).collect::<Vec<_>>())?;
        Ok(self.resolution.part(plan))
    }
}

impl CompareArgs {
    pub fn compare(&self, profile: &Profile) -> Result<Comparison> {
        let options = CompareOptions { frame: self.frame.unwrap_or_default(), weight: self.weight.clone() };
        comparison::with_reference(&profile.aligned, &profile.resolution.tables, &options)
    }

    pub fn gate(&self, comparison: &Comparison) -> Outcome {
        let message = match (self.min_agreement, comparison.summary.agreement) {
            (Some(least), Some(found)) if found < least => {
                format!("the agreement is {found}, below the {least} asked for")
            }
            (Some(least), None) => format!("the reference has no lines, so it cannot show an agreement of {least}"),
            _ => return Outcome::Done,
        };
        output::warn(&[Diagnostic::new(Severity::Error, Code::GateFailed, message)]);
        Outcome::GateFailed
    }
}
