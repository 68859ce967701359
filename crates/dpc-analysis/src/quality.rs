//! How good a module's debug info is.

use std::collections::BTreeSet;
use std::sync::Arc;

use dpc_core::Diagnostic;
use dpc_core::table::{KernelSummary, KernelTable};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::grid::Grid;
use super::{percent, share};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Quality {
    /// Over all kernels.
    pub summary: QualityFigures,
    pub kernels: Vec<KernelQuality>,
    /// The module's findings, then each kernel's.
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct KernelQuality {
    #[serde(flatten)]
    #[schema(inline)]
    pub kernel: KernelSummary,
    pub producer: Option<String>,
    pub dwarf_version: Option<u16>,
    pub figures: QualityFigures,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct QualityFigures {
    pub instructions: u64,
    /// Instructions whose own row has a line.
    pub with_line: u64,
    /// Instructions whose row says line 0.
    pub line_zero: u64,
    /// Instructions that answer with one line of the user's.
    pub with_user_line: u64,
    /// Instructions that have no such line, but list callers.
    pub with_callers: u64,
    /// Distinct user lines among the answers.
    pub user_lines: u64,
    pub max_chain_depth: u64,
    /// Over the instructions that have a chain.
    pub mean_chain_depth: Option<f64>,
    /// `with_line` ÷ `instructions`.
    pub line_coverage: Option<f64>,
    /// `with_user_line` ÷ `instructions`.
    pub user_attribution: Option<f64>,
}

impl QualityFigures {
    pub fn of<'a>(tables: impl IntoIterator<Item = &'a KernelTable>) -> Self {
        let (mut figures, mut lines, mut frames) = (Self::default(), BTreeSet::new(), 0);
        for table in tables {
            for (attribution, count) in table.attributions.iter().zip(table.instructions_per_attribution()) {
                let (innermost, depth) = (table.chain(attribution).next(), table.chain(attribution).count() as u64);
                let count_if = |condition: bool| if condition { count } else { 0 };
                figures.instructions += count;
                figures.with_line += count_if(innermost.is_some_and(|frame| frame.line > 0));
                figures.line_zero += count_if(innermost.is_some_and(|frame| frame.line == 0));
                figures.with_user_line += count_if(attribution.user_position().is_some());
                figures.with_callers += count_if(!attribution.callers.is_empty());
                figures.max_chain_depth = figures.max_chain_depth.max(depth);
                frames += depth * count;
                lines.extend(attribution.user_position().map(|site| (table.file(site.file).path.as_str(), site.line)));
            }
        }
        Self {
            user_lines: lines.len() as u64,
            mean_chain_depth: share(frames, figures.with_line + figures.line_zero),
            line_coverage: share(figures.with_line, figures.instructions),
            user_attribution: share(figures.with_user_line, figures.instructions),
            ..figures
        }
    }

    fn cells(&self) -> [String; 6] {
        [
            self.instructions.to_string(),
            percent(self.line_coverage),
            self.line_zero.to_string(),
            percent(self.user_attribution),
            self.user_lines.to_string(),
            self.max_chain_depth.to_string(),
        ]
    }
}

impl Quality {
    pub fn of(tables: &[Arc<KernelTable>], diagnostics: Vec<Diagnostic>) -> Self {
        let kernel = |table: &Arc<KernelTable>| KernelQuality {
            kernel: table.summary(),
            producer: table.unit.as_ref().and_then(|unit| unit.producer.clone()),
            dwarf_version: table.unit.as_ref().and_then(|unit| unit.dwarf_version),
            figures: QualityFigures::of([&**table]),
        };
        let summary = QualityFigures::of(tables.iter().map(|table| &**table));
        Self { summary, kernels: tables.iter().map(kernel).collect(), diagnostics }
    }

    pub fn grid(&self) -> Grid {
        let mut grid =
            Grid::new(["device", "instructions", "with line", "line 0", "user", "user lines", "depth", "kernel"]);
        let mut add = |device: &str, figures: &QualityFigures, name: &str| {
            grid.row([device.to_owned()].into_iter().chain(figures.cells()).chain([name.to_owned()]));
        };
        self.kernels.iter().for_each(|row| add(&row.kernel.device, &row.figures, &row.kernel.display_name));
        add("", &self.summary, "all kernels");
        grid
    }

    /// Each distinct compiler, with its DWARF version.
    pub fn producers(&self) -> BTreeSet<String> {
        let describe = |row: &KernelQuality| {
            Some(format!(
                "DWARF {} from {}",
                row.dwarf_version?,
                row.producer.as_deref().unwrap_or("an unnamed compiler")
            ))
        };
        self.kernels.iter().filter_map(describe).collect()
    }
}
