//! The gates that hold a figure to a floor and to allowed drops.

use dpc_core::source::path::file_name;
use rustc_hash::FxHashMap;

use super::digest::{BLAMED_LINES, Digest, Figures, KernelDigest, Line, Metrics};
use super::judgement::{Blame, Gate};
use super::pairing::Pairing;
use super::settings::{GateSettings, Thresholds};
use crate::{amount, percent};

pub struct Figure {
    pub name: &'static str,
    pub is_share: bool,
    pub thresholds: fn(&GateSettings) -> Thresholds,
    of_build: fn(&Metrics) -> Option<f64>,
    of_kernels: fn(&Figures) -> Option<f64>,
    needs_reference: bool,
}

pub const FIGURES: [Figure; 5] = [
    Figure {
        name: "line_coverage",
        is_share: true,
        thresholds: |settings| settings.line_coverage,
        of_build: |metrics| metrics.line_coverage,
        of_kernels: Figures::line_coverage,
        needs_reference: false,
    },
    Figure {
        name: "user_attribution",
        is_share: true,
        thresholds: |settings| settings.user_attribution,
        of_build: |metrics| metrics.user_attribution,
        of_kernels: Figures::user_attribution,
        needs_reference: false,
    },
    Figure {
        name: "user_lines",
        is_share: false,
        thresholds: |settings| settings.user_lines,
        of_build: |metrics| Some(metrics.user_lines as f64),
        of_kernels: |figures| Some(figures.user_lines as f64),
        needs_reference: false,
    },
    Figure {
        name: "agreement",
        is_share: true,
        thresholds: |settings| settings.agreement,
        of_build: |metrics| metrics.agreement,
        of_kernels: Figures::agreement,
        needs_reference: true,
    },
    Figure {
        name: "weighted_agreement",
        is_share: true,
        thresholds: |settings| settings.weighted_agreement,
        of_build: |metrics| metrics.weighted_agreement,
        of_kernels: Figures::weighted_agreement,
        needs_reference: true,
    },
];

type Pair<'a> = (&'a KernelDigest, &'a KernelDigest);

/// The baseline, and how its kernels pair with the build's.
pub struct Against<'a> {
    pub digest: &'a Digest,
    pub pairing: Pairing<'a>,
}

impl Figure {
    pub fn judge(&self, new: &Digest, against: Option<&Against<'_>>, limits: Thresholds) -> Gate {
        let (old, now) =
            (against.and_then(|old| (self.of_build)(&old.digest.metrics())), (self.of_build)(&new.metrics()));
        let gate = Gate { is_share: self.is_share, ..Gate::new(self.name, old, now) };
        let Some(now) = now else {
            return gate.skip(if self.needs_reference {
                "no reference with this figure fits the build's code"
            } else {
                "the build has no code"
            });
        };
        let (mut faults, mut held, mut blamed) = (Vec::new(), Vec::new(), Vec::new());
        let value = |kernel: &KernelDigest| (self.of_kernels)(&kernel.figures);
        let pairs = against.map_or_else(Vec::new, |against| self.comparable(&against.pairing));
        if !pairs.is_empty() && limits.max_drop.or(limits.max_kernel_drop).is_some() {
            let sum = |side: fn(&Pair<'_>) -> Figures| (self.of_kernels)(&pairs.iter().map(side).sum());
            let (before, after) = (sum(|pair| pair.0.figures), sum(|pair| pair.1.figures));
            let how = if self.is_share { "in" } else { "summed over" };
            let course =
                format!("{} to {} {how} the kernels that both builds have", self.show(before), self.show(after));
            let too_far = limits.max_drop.filter(|most| self.drop(before, after) > *most);
            match too_far {
                Some(most) => faults.push(format!("fell from {course}, and may fall by {}", self.show_drop(most))),
                None => held.push(format!("went from {course}")),
            }
            let mut drops: Vec<(f64, Pair<'_>)> =
                pairs.iter().map(|pair| (self.drop(value(pair.0), value(pair.1)), *pair)).collect();
            drops.sort_by(|a, b| b.0.total_cmp(&a.0));
            let beyond = |most: Option<f64>| most.map_or(0, |most| drops.partition_point(|(drop, _)| *drop > most));
            let alone = beyond(limits.max_kernel_drop);
            if let Some(most) = limits.max_kernel_drop.filter(|_| alone > 0) {
                faults.push(format!("{} fell by more than {}", counted(alone, "kernel"), self.show_drop(most)));
            }
            blamed.extend(drops[..alone.max(beyond(too_far))].iter().map(|(_, (old, new))| (Some(*old), *new)));
        }
        match limits.floor {
            Some(floor) if now < floor => {
                let (own, least) = (self.show(Some(now)), self.show(Some(floor)));
                let own = if own == least && self.is_share { format!("{}%", amount(now * 100.0)) } else { own };
                faults.push(format!("{own} is below the floor of {least}"));
                if blamed.is_empty() && self.is_share {
                    let mut low: Vec<_> =
                        new.kernels.iter().filter_map(|kernel| Some((value(kernel)?, kernel))).collect();
                    low.sort_by(|a, b| a.0.total_cmp(&b.0));
                    let low = low.into_iter().filter(|(own, kernel)| *own < floor && !kernel.is_shared_section());
                    blamed.extend(low.map(|(_, kernel)| (None, kernel)));
                }
            }
            Some(floor) => held.push(format!("the floor is {}", self.show(Some(floor)))),
            None => {}
        }
        let blame = |(old, kernel): (Option<&KernelDigest>, &KernelDigest)| {
            let lines: Vec<String> = match against.zip(old) {
                _ if self.needs_reference => kernel.disagreements.iter().map(|line| new.show(*line)).collect(),
                Some((against, old)) => self.lost_lines(against.digest, old, new, kernel),
                None => Vec::new(),
            };
            let home = Blame::of(new, kernel);
            Blame {
                old: old.and_then(value),
                new: value(kernel),
                lines: if lines.is_empty() { home.lines } else { lines },
                ..home
            }
        };
        match (faults.is_empty(), held.is_empty()) {
            (false, _) => gate.fail(faults.join("; "), blamed.into_iter().map(blame).collect()),
            (true, false) => gate.pass(held.join("; ")),
            (true, true) if pairs.is_empty() => {
                gate.skip("there is no floor, and no kernel of a baseline to compare with")
            }
            (true, true) => gate.skip("there is no floor and no allowed drop"),
        }
    }

    /// The pairs that have the figure on both sides. The shared functions come and go with their callers, so they count
    /// only while the device's kernels stay the same.
    fn comparable<'a>(&self, pairing: &Pairing<'a>) -> Vec<Pair<'a>> {
        let has_changed =
            |device: &str| pairing.added.iter().chain(&pairing.removed).any(|kernel| kernel.device == device);
        let is_comparable = |(old, new): &Pair<'_>| {
            let both = (self.of_kernels)(&old.figures).and((self.of_kernels)(&new.figures));
            both.is_some() && !(new.is_shared_section() && has_changed(&new.device))
        };
        pairing.pairs.iter().copied().filter(is_comparable).collect()
    }

    /// Rounded as shares are, so that a drop of exactly the allowed size passes.
    fn drop(&self, old: Option<f64>, new: Option<f64>) -> f64 {
        let drop = old.zip(new).map_or(0.0, |(old, new)| (old - new) / if self.is_share { 1.0 } else { old.max(1.0) });
        (drop * 1e6).round() / 1e6
    }

    fn show(&self, value: Option<f64>) -> String {
        show(value, self.is_share)
    }

    fn show_drop(&self, drop: f64) -> String {
        if self.is_share { format!("{} points", amount(drop * 100.0)) } else { format!("{}%", amount(drop * 100.0)) }
    }

    /// The baseline's lines that lost most of their share of the kernel, as they would be numbered now.
    fn lost_lines(&self, baseline: &Digest, old: &KernelDigest, build: &Digest, new: &KernelDigest) -> Vec<String> {
        let moved = |(file, line): Line| match old.home.zip(new.home) {
            Some((from, to)) if from.0 == file && line >= from.1 => (file, (line - from.1).saturating_add(to.1)),
            _ => (file, line),
        };
        let part = |count: u64, kernel: &KernelDigest| count as f64 / kernel.figures.instructions.max(1) as f64;
        let now: FxHashMap<_, _> =
            new.lines.iter().map(|(line, count)| ((file_name(build.file(*line)), line.1), *count)).collect();
        let loss = |&(line, count): &(Line, u64)| {
            let left = now.get(&(file_name(baseline.file(line)), moved(line).1)).copied().unwrap_or(0);
            Some((part(count, old) - part(left, new), moved(line)))
                .filter(|(loss, _)| *loss > 0.0 && (self.is_share || left == 0))
        };
        let mut losses: Vec<(f64, Line)> = old.lines.iter().filter_map(loss).collect();
        losses.sort_by(|a, b| b.0.total_cmp(&a.0));
        losses.into_iter().take(BLAMED_LINES).map(|(_, line)| baseline.show(line)).collect()
    }
}

pub fn show(value: Option<f64>, is_share: bool) -> String {
    if is_share { percent(value) } else { value.map_or("-".into(), amount) }
}

/// As in `1 kernel` and `2 kernels`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
