//! All that a later build needs to know of this one.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use dpc_core::module::SHARED_FUNCTIONS;
use dpc_core::source::{SourceRules, path};
use dpc_core::table::{KernelTable, RESOLVER_VERSION, SourcePosition};
use dpc_core::{Diagnostic, Severity};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::carried::{self, KernelReference};
use crate::quality::QualityFigures;
use crate::{share, weighted_share};

/// How many lines a gate names for one kernel.
pub const BLAMED_LINES: usize = 5;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Digest {
    /// Of the code that made it.
    pub(super) resolver_version: String,
    pub kernels: Vec<KernelDigest>,
    /// Relative to the project root, or else to the folder of the build.
    pub(super) files: Vec<String>,
    /// By code.
    pub(super) warnings: BTreeMap<String, Warning>,
}

/// An index into [`Digest::files`], and a line.
pub type Line = (u32, u32);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KernelDigest {
    pub name: String,
    pub display_name: String,
    pub device: String,
    pub fingerprint: String,
    pub figures: Figures,
    /// Where the user wrote it.
    pub(super) home: Option<Line>,
    /// Each user line with its instructions, sorted.
    pub(super) lines: Vec<(Line, u64)>,
    /// The lines that disagree most with the reference.
    pub(super) disagreements: Vec<Line>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Warning {
    /// That of the first one.
    pub message: String,
    pub count: u64,
    /// Indexes into [`Digest::kernels`].
    pub kernels: BTreeSet<u32>,
}

/// Counts that can be added up over kernels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Figures {
    pub instructions: u64,
    /// Instructions whose own row has a line.
    pub with_line: u64,
    /// Instructions that answer with a line of the user's.
    pub with_user_line: u64,
    /// Distinct within a kernel, so a sum counts a shared line once for each.
    pub user_lines: u64,
    /// The reference's addresses that have a line.
    pub reference_with_line: u64,
    /// Those of them that agree.
    pub matched: u64,
    /// The weight of `reference_with_line`.
    pub weight: f64,
    pub matched_weight: f64,
}

/// A build's figures. A share is null where there is nothing to judge.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Metrics {
    /// Counted once for each device. The shared-function section is not one.
    pub kernels: u64,
    pub instructions: u64,
    /// The share of instructions that have a line.
    pub line_coverage: Option<f64>,
    /// The share of instructions that answer with a line of the user's.
    pub user_attribution: Option<f64>,
    /// Distinct user lines among the answers.
    pub user_lines: u64,
    pub agreement: Option<f64>,
    pub weighted_agreement: Option<f64>,
    /// Diagnostics that are warnings or errors.
    pub warnings: u64,
}

impl Figures {
    pub fn line_coverage(&self) -> Option<f64> {
        share(self.with_line, self.instructions)
    }

    pub fn user_attribution(&self) -> Option<f64> {
        share(self.with_user_line, self.instructions)
    }

    pub fn agreement(&self) -> Option<f64> {
        share(self.matched, self.reference_with_line)
    }

    pub fn weighted_agreement(&self) -> Option<f64> {
        weighted_share(self.matched_weight, self.weight)
    }
}

impl std::iter::Sum for Figures {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |a, b| Self {
            instructions: a.instructions + b.instructions,
            with_line: a.with_line + b.with_line,
            with_user_line: a.with_user_line + b.with_user_line,
            user_lines: a.user_lines + b.user_lines,
            reference_with_line: a.reference_with_line + b.reference_with_line,
            matched: a.matched + b.matched,
            weight: a.weight + b.weight,
            matched_weight: a.matched_weight + b.matched_weight,
        })
    }
}

impl KernelDigest {
    pub fn is_shared_section(&self) -> bool {
        self.name == SHARED_FUNCTIONS
    }
}

impl Digest {
    /// `diagnostics` may hold the tables' own findings or not. `references` are oldest first, and may be of any code.
    pub fn of(
        tables: &[Arc<KernelTable>],
        diagnostics: &[Diagnostic],
        rules: &SourceRules,
        references: &[KernelReference],
    ) -> Self {
        let mut by_code: FxHashMap<&str, Vec<&KernelReference>> = FxHashMap::default();
        references.iter().for_each(|reference| by_code.entry(&reference.fingerprint).or_default().push(reference));
        let present: FxHashSet<(&str, &str)> =
            tables.iter().map(|t| (t.fingerprint.as_str(), t.kernel.name.as_str())).collect();
        let mut digest = Self { resolver_version: RESOLVER_VERSION.into(), ..Self::default() };
        let mut file_ids = FxHashMap::default();
        for table in tables {
            // Two kernels with the same code have their own lines, so neither takes the other's reference.
            let is_its_own = |reference: &&KernelReference| {
                reference.kernel == table.kernel.name || !present.contains(&(&reference.fingerprint, &reference.kernel))
            };
            let fitting = by_code.get(table.fingerprint.as_str()).into_iter().flatten().copied().filter(is_its_own);
            let mut known = FxHashMap::default();
            let line = |site: SourcePosition| {
                let file = known.entry(site.file).or_insert_with(|| {
                    *file_ids.entry(portable(&table.file(site.file).path, table, rules)).or_insert_with_key(|path| {
                        digest.files.push(path.clone());
                        digest.files.len() as u32 - 1
                    })
                });
                (*file, site.line)
            };
            let kernel = kernel(table, &fitting.collect::<Vec<_>>(), line);
            digest.kernels.push(kernel);
        }
        let mut by_name: FxHashMap<&str, Vec<u32>> = FxHashMap::default();
        tables.iter().zip(0..).for_each(|(table, index)| by_name.entry(&table.kernel.name).or_default().push(index));
        let mut seen = FxHashSet::default();
        let all = diagnostics.iter().chain(tables.iter().flat_map(|table| &table.diagnostics));
        for found in all.filter(|found| found.severity > Severity::Info && seen.insert(*found)) {
            let new = || Warning { message: found.message.clone(), count: 0, kernels: BTreeSet::new() };
            let warning = digest.warnings.entry(found.code.to_string()).or_insert_with(new);
            warning.count += 1;
            warning.kernels.extend(found.kernel.as_deref().and_then(|name| by_name.get(name)).into_iter().flatten());
        }
        digest
    }

    pub fn metrics(&self) -> Metrics {
        let total: Figures = self.kernels.iter().map(|kernel| kernel.figures).sum();
        let lines: FxHashSet<Line> =
            self.kernels.iter().flat_map(|kernel| &kernel.lines).map(|(line, _)| *line).collect();
        Metrics {
            kernels: self.kernels.iter().filter(|kernel| !kernel.is_shared_section()).count() as u64,
            instructions: total.instructions,
            line_coverage: total.line_coverage(),
            user_attribution: total.user_attribution(),
            user_lines: lines.len() as u64,
            agreement: total.agreement(),
            weighted_agreement: total.weighted_agreement(),
            warnings: self.warnings.values().map(|warning| warning.count).sum(),
        }
    }

    pub(super) fn file(&self, line: Line) -> &str {
        self.files.get(line.0 as usize).map_or("", String::as_str)
    }

    /// As in `src/gemm.cpp:9`.
    pub(super) fn show(&self, line: Line) -> String {
        format!("{}:{}", self.file(line), line.1)
    }
}

fn kernel(
    table: &KernelTable,
    references: &[&KernelReference],
    mut line: impl FnMut(SourcePosition) -> Line,
) -> KernelDigest {
    let QualityFigures { instructions, with_line, with_user_line, .. } = QualityFigures::of([table]);
    let mut figures = Figures { instructions, with_line, with_user_line, ..Figures::default() };
    let mut lines = BTreeMap::<Line, u64>::new();
    for (place, count) in table.attributions.iter().zip(table.instructions_per_attribution()) {
        if let Some(site) = place.user_position() {
            *lines.entry(line(site)).or_default() += count;
        }
    }
    figures.user_lines = lines.len() as u64;
    let mut disagreements = BTreeMap::<Line, u64>::new();
    for site in carried::measure(table, references, &mut figures).into_iter().filter_map(|place| place.answer) {
        *disagreements.entry(line(site)).or_default() += 1;
    }
    let mut disagreements: Vec<(Line, u64)> = disagreements.into_iter().collect();
    disagreements.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    KernelDigest {
        name: table.kernel.name.clone(),
        display_name: table.display_name(),
        device: table.kernel.device.clone(),
        fingerprint: table.fingerprint.clone(),
        figures,
        home: table.definition.map(line),
        lines: lines.into_iter().collect(),
        disagreements: disagreements.into_iter().take(BLAMED_LINES).map(|(line, _)| line).collect(),
    }
}

/// A path that is the same in any checkout.
fn portable(file: &str, table: &KernelTable, rules: &SourceRules) -> String {
    let roots = rules.project_roots.iter().map(|root| path::normalize(root)).flat_map(|root| [rules.map(&root), root]);
    if let Some(inside) = roots.filter_map(|root| path::below(file, &root)).max_by_key(|inside| inside.len()) {
        return inside.into();
    }
    let folder = rules.map(table.unit.as_ref().map_or("", |unit| &unit.build_folder));
    let ancestors = std::iter::successors(Some(folder.as_str()), |folder| Some(folder.rsplit_once('/')?.0));
    let mut ancestors = ancestors.take_while(|folder| !folder.is_empty()).enumerate();
    let relative = ancestors.find_map(|(up, folder)| Some("../".repeat(up) + path::below(file, folder)?));
    relative.unwrap_or_else(|| file.into())
}
