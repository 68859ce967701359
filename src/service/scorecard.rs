//! Runs every available backend on one module, one after another so that their times can be compared.

use std::time::Instant;

use dpc_analysis::alignment::{AlignOptions, align};
use dpc_analysis::comparison::{CompareOptions, with_reference};
use dpc_analysis::reference;
use dpc_analysis::scorecard::{Contender, Score, ScorePair, ScoreResult, Scorecard};
use dpc_core::backend::CancelToken;
use dpc_core::module::{Module, SHARED_FUNCTIONS};
use dpc_core::resolver::{Catalog, Query, Resolver};
use dpc_core::source::SourceRules;
use dpc_core::table::KernelSelector;
use dpc_core::{Code, Result};
use dpc_tools::Backends;

/// The findings that are about a backend and not about the module.
const OF_A_BACKEND: [Code; 3] = [Code::ToolMessage, Code::BoundariesDiffer, Code::KernelsDiffer];

/// A backend that fails is a result. A module or a reference that cannot be used is an error.
pub fn score(
    module: &Module,
    selector: &KernelSelector,
    rules: &SourceRules,
    reference: Option<&[u8]>,
    backends: &Backends,
    cancel: &CancelToken,
) -> Result<Scorecard> {
    let reference = reference.map(reference::parse).transpose()?;
    let mut query = Query { selector: selector.clone(), ..Query::default() };
    // A profile of a kernel has rows in the shared functions that it calls.
    let shared = KernelSelector { kernels: vec![SHARED_FUNCTIONS.into()], ..selector.clone() };
    let all = Catalog::of(module).kernels;
    let is_shared = |&index: &usize| all[index].name == SHARED_FUNCTIONS;
    let adds_shared =
        reference.is_some() && shared.select(&all).is_ok() && !selector.select(&all)?.iter().any(is_shared);
    query.selector.kernels.extend(adds_shared.then(|| SHARED_FUNCTIONS.into()));
    let placing = AlignOptions { kernel: selector.kernels.clone(), ..AlignOptions::default() };
    let (mut scores, mut contenders, mut diagnostics) = (Vec::new(), Vec::new(), module.diagnostics.clone());
    for backend in backends.iter() {
        let mut score = Score { backend: backend.describe(), error: None, result: None };
        let (resolver, start) = (Resolver { module, backend, rules, cancel, recompiled: None }, Instant::now());
        let outcome = score.backend.available.then(|| resolver.resolve(&query));
        let seconds = start.elapsed().as_secs_f64();
        cancel.check()?;
        // The first backend needs no tool, so its failure is the input's.
        let is_first = scores.is_empty();
        match outcome {
            Some(Ok((resolution, provenance))) => {
                let mut own = resolution.diagnostics();
                own.retain(|found| OF_A_BACKEND.contains(&found.code));
                let (tables, line_decoder) = (resolution.tables, provenance.lines.name.clone());
                let mut chosen = tables.clone();
                chosen.retain(|table| !adds_shared || table.kernel.name != SHARED_FUNCTIONS);
                let mut result = ScoreResult::of(&chosen, seconds, provenance, own);
                if let Some(reference) = &reference {
                    let aligned = align(reference, &tables, &placing);
                    match aligned.and_then(|aligned| with_reference(&aligned, &tables, &CompareOptions::default())) {
                        Ok(comparison) => {
                            result.reference = Some(comparison.summary.agreement_by_frame);
                            diagnostics.extend(comparison.diagnostics.into_iter().filter(|_| is_first));
                        }
                        Err(error) if is_first => return Err(error),
                        Err(error) => score.error = Some(error.about("comparing with the reference").message),
                    }
                }
                score.result = Some(result);
                contenders.push(Contender { name: backend.name(), tables: chosen, line_decoder });
            }
            Some(Err(error)) if is_first => return Err(error),
            Some(Err(error)) => score.error = Some(error.message),
            None => {}
        }
        scores.push(score);
    }
    let mut pairs = Vec::new();
    for (index, baseline) in contenders.iter().enumerate() {
        cancel.check()?;
        pairs.extend(contenders[index + 1..].iter().map(|run| ScorePair::of(run, baseline)));
    }
    Ok(Scorecard { compressed_input: module.unpacked > 0, backends: scores, pairs, diagnostics })
}
