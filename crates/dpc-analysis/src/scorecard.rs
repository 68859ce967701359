//! All backends on one input, side by side.

mod run;

use std::sync::Arc;

use dpc_core::Diagnostic;
use dpc_core::backend::{BackendInfo, Provenance};
use dpc_core::table::{Attribution, KernelTable};
pub use run::score;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::comparison::{AgreementByFrame, CompareOptions, with_run};
use super::quality::QualityFigures;
use super::share;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Scorecard {
    /// Whether any of the input was compressed. This program unpacks it for every backend.
    pub compressed_input: bool,
    /// Every backend, whether it ran or not.
    pub backends: Vec<Score>,
    /// Every two backends that ran.
    pub pairs: Vec<ScorePair>,
    /// Those of the module and the reference.
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Score {
    #[serde(flatten)]
    #[schema(inline)]
    pub backend: BackendInfo,
    /// Why an available backend gave no result.
    pub error: Option<String>,
    pub result: Option<ScoreResult>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = ScoreResult)]
pub struct ScoreResult {
    pub kernels: u64,
    pub figures: QualityFigures,
    /// Instructions whose chain has more than one frame.
    pub inlined: u64,
    pub has_assembly: bool,
    /// Agreement with the reference, if one was given.
    pub reference: Option<AgreementByFrame>,
    /// From the parsed module to its tables, tools included.
    pub seconds: f64,
    /// The size of the tables in memory. The tools' own memory is in `provenance`.
    pub table_bytes: u64,
    pub provenance: Provenance,
    /// What the tools said, and where they differ from the built-in reader.
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = ScorePair)]
pub struct ScorePair {
    pub backend: String,
    pub baseline: String,
    /// False where both have the same line decoder, so that their agreement confirms no line.
    pub independent: bool,
    /// The share of the baseline's innermost lines that the backend has too.
    pub agreement: Option<f64>,
    /// The share of instructions whose chains are equal in every file, line and column.
    pub chain_agreement: Option<f64>,
    /// Instructions whose chains differ, or that only one has.
    pub differing: u64,
    pub first_difference: Option<Difference>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = ScoreDifference)]
pub struct Difference {
    pub kernel: String,
    pub image: u32,
    pub offset: u32,
    /// Each side's frames as `file:line:column`, innermost first; null if it has no such instruction.
    pub backend: Option<Vec<String>>,
    pub baseline: Option<Vec<String>>,
}

/// One backend's tables for all kernels of the module, in its order.
pub struct Contender<'a> {
    pub name: &'a str,
    pub tables: Vec<Arc<KernelTable>>,
    pub line_decoder: String,
}

impl ScoreResult {
    pub fn of(tables: &[Arc<KernelTable>], seconds: f64, provenance: Provenance, diagnostics: Vec<Diagnostic>) -> Self {
        let inlined = |table: &Arc<KernelTable>| -> u64 {
            let counted = table.attributions.iter().zip(table.instructions_per_attribution());
            counted.filter(|(attribution, _)| table.chain(attribution).nth(1).is_some()).map(|(_, count)| count).sum()
        };
        Self {
            kernels: tables.len() as u64,
            figures: QualityFigures::of(tables.iter().map(|table| &**table)),
            inlined: tables.iter().map(inlined).sum(),
            has_assembly: tables.iter().any(|table| !table.assembly.is_empty()),
            reference: None,
            seconds,
            table_bytes: tables.iter().map(|table| table.weight() as u64).sum(),
            provenance,
            diagnostics,
        }
    }
}

impl ScorePair {
    pub fn of(run: &Contender<'_>, baseline: &Contender<'_>) -> Self {
        let (mut total, mut differing, mut first_difference) = (0, 0, None);
        for (ours, theirs) in run.tables.iter().zip(&baseline.tables) {
            let mut offsets: Vec<u32> = ours.rows.iter().chain(&theirs.rows).map(|row| row.offset.0).collect();
            offsets.sort();
            offsets.dedup();
            total += offsets.len() as u64;
            let mut known = FxHashMap::default();
            for offset in offsets {
                let attributions = [ours, theirs].map(|table| place_at(table, offset));
                let chains = || {
                    [(ours, attributions[0]), (theirs, attributions[1])]
                        .map(|(table, attribution)| Some(frames(table, &table.attributions[attribution?])))
                };
                if *known
                    .entry(attributions)
                    .or_insert_with(|| matches!(chains(), [backend, baseline] if backend != baseline))
                {
                    differing += 1;
                    first_difference.get_or_insert_with(|| {
                        let [backend, baseline] = chains();
                        Difference {
                            kernel: ours.kernel.name.clone(),
                            image: ours.kernel.image,
                            offset,
                            backend,
                            baseline,
                        }
                    });
                }
            }
        }
        // Runs that have no line at all cannot be compared.
        let comparison = with_run(&run.tables, &baseline.tables, &CompareOptions::default()).ok();
        Self {
            backend: run.name.into(),
            baseline: baseline.name.into(),
            independent: run.line_decoder != baseline.line_decoder,
            agreement: comparison.and_then(|comparison| comparison.summary.agreement),
            chain_agreement: share(total - differing, total),
            differing,
            first_difference,
        }
    }
}

fn place_at(table: &KernelTable, offset: u32) -> Option<usize> {
    table.row_starting_at(offset.into()).map(|row| row.attribution as usize)
}

fn frames(table: &KernelTable, attribution: &Attribution) -> Vec<String> {
    table
        .chain(attribution)
        .map(|frame| format!("{}:{}:{}", table.file(frame.file).path, frame.line, frame.column))
        .collect()
}
