//! A scorecard as one table with a column for each backend, and notes below it.

use dpc_core::backend::Supplier;
use dpc_core::source::path;

use super::grid::Grid;
use super::scorecard::{ScorePair, ScoreResult, Scorecard};
use super::{escape, percent, share};

const SHARED: &str = "same decoder";

impl Scorecard {
    pub fn text(&self) -> String {
        let notes: String = self.notes().iter().map(|note| format!("{}\n", escape::terminal(note))).collect();
        format!("{}\n{notes}", self.grid().text())
    }

    pub fn markdown(&self) -> String {
        let notes: String = self.notes().iter().map(|note| format!("- {}\n", escape::markdown(note))).collect();
        format!("{}\n{notes}", self.grid().markdown())
    }

    /// The backends that ran.
    pub fn grid(&self) -> Grid {
        let ran: Vec<(&str, &ScoreResult)> =
            self.backends.iter().filter_map(|score| Some((&*score.backend.name, score.result.as_ref()?))).collect();
        let mut grid = Grid::new([""].into_iter().chain(ran.iter().map(|(name, _)| *name)));
        let mut row = |title: &str, cell: &dyn Fn(&str, &ScoreResult) -> String| {
            grid.row([title.to_owned()].into_iter().chain(ran.iter().map(|(name, result)| cell(name, result))));
        };
        let supplier = |it: &Supplier| match it == &Supplier::built_in() {
            true => "built in".to_owned(),
            false => format!("{} {}", it.name, it.version),
        };
        let mebibytes =
            |bytes: Option<u64>| bytes.map_or("-".into(), |bytes| format!("{:.1}", bytes as f64 / 1048576.0));
        row("kernels from", &|_, it| supplier(&it.provenance.kernels));
        row("instructions from", &|_, it| supplier(&it.provenance.instructions));
        row("lines from", &|_, it| supplier(&it.provenance.lines));
        row("kernels", &|_, it| it.kernels.to_string());
        row("instructions", &|_, it| it.figures.instructions.to_string());
        row("with a line", &|_, it| percent(it.figures.line_coverage));
        row("with a user line", &|_, it| percent(it.figures.user_attribution));
        row("with an inline chain", &|_, it| percent(share(it.inlined, it.figures.instructions)));
        row("deepest chain", &|_, it| it.figures.max_chain_depth.to_string());
        row("assembly", &|_, it| if it.has_assembly { "yes" } else { "no" }.into());
        row("compressed input", &|_, it| match (self.compressed_input, it.provenance.workarounds.is_empty()) {
            (false, _) => "-".into(),
            (true, true) => "read".into(),
            (true, false) => "unpacked for it".into(),
        });
        for (other, _) in ran.iter().take(ran.len().saturating_sub(1)) {
            row(&format!("chains equal to {other}'s"), &|name, _| {
                let is_it = |pair: &&ScorePair| pair.backend == name && pair.baseline == *other;
                self.pairs.iter().find(is_it).map(agreement).unwrap_or_default()
            });
        }
        if ran.iter().any(|(_, result)| result.reference.is_some()) {
            row("reference, innermost", &|_, it| percent(it.reference.as_ref().and_then(|by| by.innermost)));
            row("reference, user line", &|_, it| percent(it.reference.as_ref().and_then(|by| by.user)));
            row("reference, any frame", &|_, it| percent(it.reference.as_ref().and_then(|by| by.any)));
        }
        row("seconds", &|_, it| format!("{:.3}", it.seconds));
        row("of them in the tool", &|_, it| format!("{:.2}", it.provenance.tool_seconds));
        row("of them in its sandbox", &|_, it| format!("{:.2}", it.provenance.sandbox_seconds));
        row("tool's peak MiB", &|_, it| mebibytes(it.provenance.tool_peak_bytes));
        row("tables' MiB", &|_, it| mebibytes(Some(it.table_bytes)));
        row("workarounds", &|_, it| it.provenance.workarounds.len().to_string());
        grid
    }

    /// Plain sentences: differences, failures, workarounds and what was borrowed.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        if self.pairs.iter().any(|pair| !pair.independent) {
            notes.push(format!(
                "{SHARED}: both runs have their lines from one library, so they confirm only each other's instructions"
            ));
        }
        let first = self.pairs.first().map(|pair| &pair.baseline);
        for pair in self.pairs.iter().filter(|pair| Some(&pair.baseline) == first) {
            let Some(at) = &pair.first_difference else { continue };
            let (ScorePair { backend, baseline, differing, .. }, kernel) =
                (pair, dpc_core::table::names::display_name(&at.kernel));
            let (ours, theirs) = (chain(at.backend.as_deref()), chain(at.baseline.as_deref()));
            notes.push(format!(
                "{backend} differs from {baseline} at {differing} instructions, first at {kernel} {:#x}: {ours}, against {theirs}",
                at.offset
            ));
        }
        for score in &self.backends {
            let mut add = |kind: &str, text: &str| notes.push(format!("{}{kind}: {text}", score.backend.name));
            score.backend.reason.iter().for_each(|reason| add(" is not available", reason));
            score.error.iter().for_each(|error| add(" failed", error));
            let Some(result) = &score.result else { continue };
            result.provenance.workarounds.iter().for_each(|workaround| add("", workaround));
            if !result.provenance.borrowed.is_empty() {
                add(" borrows from the default backend", &result.provenance.borrowed.join("; "));
            }
            result.diagnostics.iter().for_each(|found| add("", &found.message));
        }
        notes
    }
}

fn agreement(pair: &ScorePair) -> String {
    let shown = percent(pair.chain_agreement);
    if pair.independent { shown } else { format!("{shown} ({SHARED})") }
}

fn chain(frames: Option<&[String]>) -> String {
    match frames {
        None => "no instruction".into(),
        Some([]) => "no line".into(),
        Some(frames) => frames.iter().map(|frame| path::file_name(frame)).collect::<Vec<_>>().join(" < "),
    }
}
