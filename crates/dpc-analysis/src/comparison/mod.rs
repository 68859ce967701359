//! A run's tables and an aligned reference, or another run, in; a category and an explanation for each address out.

mod explanation;
mod files;
mod kernel;
mod model;
mod render;
mod runs;
mod tally;

use std::sync::Arc;

use dpc_core::table::KernelTable;
use dpc_core::{Code, Diagnostic, Result};
pub use explanation::innermost;
pub use files::FileMatcher;
pub use model::*;
pub use render::{CSV_HEADER, csv, csv_rows, markdown, text};

use super::alignment::{Aligned, Weighting, listed};

#[derive(Clone, Debug, Default)]
pub struct CompareOptions {
    pub frame: FrameChoice,
    /// See [`Weighting::choose`].
    pub weight: Option<String>,
}

/// `tables` are those that the reference was aligned with.
pub fn with_reference(aligned: &Aligned, tables: &[Arc<KernelTable>], options: &CompareOptions) -> Result<Comparison> {
    let weighting = Weighting::choose(aligned, options.weight.as_deref())?;
    let their_paths: Vec<Arc<str>> = aligned.files.iter().map(|path| path.as_str().into()).collect();
    let mut entries = Vec::with_capacity(aligned.kernels.iter().map(|kernel| tables[kernel.table].rows.len()).sum());
    let (mut total, mut kernels, mut ties) = (tally::Tally::default(), Vec::new(), Vec::new());
    for kernel in &aligned.kernels {
        let table = &tables[kernel.table];
        let files = FileMatcher::new(table, &aligned.files, aligned.has_whole_paths);
        let (frame, weighting) = (options.frame, weighting.as_ref());
        let mut walk = kernel::Walk { table, kernel, frame, weighting, their_paths: &their_paths, files };
        let tally = walk.run(&mut entries);
        total.merge(&tally);
        ties.extend(walk.files.ties());
        kernels.push(KernelComparison {
            kernel: table.kernel.name.clone(),
            display_name: table.display_name(),
            image: table.kernel.image,
            device: table.kernel.device.clone(),
            base: format!("{:#x}", kernel.base),
            shift: kernel.shift,
            summary: tally.summary(frame),
        });
    }
    let (explanations, groups) = tally::group(&entries);
    Ok(Comparison {
        frame: options.frame,
        address_space: aligned.address_space,
        weight: weighting.as_ref().map(|weighting| weighting.name.into()),
        summary: total.summary(options.frame),
        kernels,
        explanations,
        groups,
        diagnostics: aligned.diagnostics.iter().cloned().chain(remarks(aligned, ties)).collect(),
        entries,
    })
}

/// `baseline` takes the reference's part.
pub fn with_run(
    tables: &[Arc<KernelTable>],
    baseline: &[Arc<KernelTable>],
    options: &CompareOptions,
) -> Result<Comparison> {
    with_reference(&runs::aligned(tables, baseline)?, tables, options)
}

fn remarks(aligned: &Aligned, mut ties: Vec<&str>) -> Vec<Diagnostic> {
    let mut remarks = Vec::new();
    ties.sort_unstable();
    ties.dedup();
    if !ties.is_empty() {
        let message =
            format!("several files fit {}, so none counts as a match; export `Source Full Path` too", listed(ties));
        remarks.push(Diagnostic::warning(Code::AmbiguousFileName, message));
    }
    let mut rows = aligned.kernels.iter().flat_map(|kernel| &kernel.rows);
    if !aligned.has_lines() {
        let message = "the reference has no source lines, so there is no agreement to measure; samples give hot lines";
        remarks.push(Diagnostic::warning(Code::ReferenceWithoutLines, message));
    } else if rows.any(|row| row.position.line > 0 && row.position.file.is_none()) {
        let message = "the reference has no file column, so lines alone were compared; export `Source File` too";
        remarks.push(Diagnostic::warning(Code::ReferenceWithoutFiles, message));
    }
    remarks
}
