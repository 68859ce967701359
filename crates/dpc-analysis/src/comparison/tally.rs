//! Counts entries into summaries and groups.

use rustc_hash::FxHashMap;

use super::{AgreementByFrame, Category, ComparisonEntry, DifferenceGroup, ExplanationTotal, FrameChoice, Summary};
use crate::{share, weighted_share};

const GROUPS_PER_EXPLANATION: usize = 100;

#[derive(Clone, Copy, Default)]
pub struct Tally {
    categories: [u64; 6],
    /// By frame: the reference's addresses with a line, and those of them that match.
    lines: [u64; 3],
    matched: [u64; 3],
    weight: f64,
    matched_weight: f64,
}

impl Tally {
    pub fn add(&mut self, category: Category, weight: Option<f64>) {
        self.categories[category as usize] += 1;
        self.weight += weight.unwrap_or(0.0);
        self.matched_weight += weight.filter(|_| category == Category::Matched).unwrap_or(0.0);
    }

    pub fn add_line(&mut self, frame: FrameChoice, is_matched: bool) {
        self.lines[frame as usize] += 1;
        self.matched[frame as usize] += u64::from(is_matched);
    }

    pub fn merge(&mut self, other: &Self) {
        let sums = self.categories.iter_mut().chain(&mut self.lines).chain(&mut self.matched);
        sums.zip(other.categories.iter().chain(&other.lines).chain(&other.matched))
            .for_each(|(sum, more)| *sum += more);
        self.weight += other.weight;
        self.matched_weight += other.matched_weight;
    }

    pub fn summary(&self, frame: FrameChoice) -> Summary {
        let agreement = |frame: FrameChoice| share(self.matched[frame as usize], self.lines[frame as usize]);
        let [matched, file_mismatch, line_mismatch, unresolved, only_in_reference, only_in_backend] = self.categories;
        let [innermost, user, any] = FrameChoice::ALL.map(agreement);
        Summary {
            matched,
            file_mismatch,
            line_mismatch,
            unresolved,
            only_in_reference,
            only_in_backend,
            reference_with_line: self.lines[frame as usize],
            agreement: agreement(frame),
            agreement_by_frame: AgreementByFrame { innermost, user, any },
            weighted_agreement: weighted_share(self.matched_weight, self.weight),
        }
    }
}

pub fn group(entries: &[ComparisonEntry]) -> (Vec<ExplanationTotal>, Vec<DifferenceGroup>) {
    let (mut groups, mut index) = (Vec::new(), FxHashMap::default());
    for (entry, explanation) in entries.iter().filter_map(|entry| Some((entry, entry.explanation?))) {
        let at = *index.entry((explanation, entry.category, &entry.backend, &entry.reference)).or_insert_with(|| {
            groups.push(DifferenceGroup {
                explanation,
                category: entry.category,
                backend: entry.backend.clone(),
                reference: entry.reference.clone(),
                addresses: 0,
                weight: None,
                kernel: entry.kernel.to_string(),
                image: entry.image,
                offset: entry.offset,
            });
            groups.len() - 1
        });
        let group = &mut groups[at];
        group.addresses += 1;
        group.weight = entry.weight.map(|weight| weight + group.weight.unwrap_or(0.0)).or(group.weight);
    }
    groups.sort_by(|a, b| {
        let heavier = b.weight.unwrap_or(0.0).total_cmp(&a.weight.unwrap_or(0.0));
        a.explanation.cmp(&b.explanation).then(heavier).then(b.addresses.cmp(&a.addresses))
    });
    let runs = || groups.chunk_by(|a, b| a.explanation == b.explanation);
    let total = |run: &[DifferenceGroup]| ExplanationTotal {
        explanation: run[0].explanation,
        addresses: run.iter().map(|group| group.addresses).sum(),
        groups: run.len() as u64,
    };
    (runs().map(total).collect(), runs().flat_map(|run| run.iter().take(GROUPS_PER_EXPLANATION)).cloned().collect())
}
