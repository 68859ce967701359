//! Keeps the running counts from which a [`Summary`] is made.

use super::{AgreementByFrame, Category, FrameChoice, Summary};
use crate::{share, weighted_share};

/// The counts for one kernel, or for several.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    /// How many addresses each [`Category`] has.
    by_category: [u64; Category::ALL.len()],
    /// The agreement under each [`FrameChoice`].
    by_frame: [AgreementCount; FrameChoice::ALL.len()],
    /// The weight of the reference's addresses that have a line.
    weight_with_line: f64,
    matched_weight: f64,
}

#[derive(Clone, Copy, Default)]
struct AgreementCount {
    /// How many of the reference's addresses have a line.
    with_line: u64,
    /// How many of those match.
    matched: u64,
}

impl AgreementCount {
    fn agreement(self) -> Option<f64> {
        share(self.matched, self.with_line)
    }
}

impl Tally {
    pub fn add_address(&mut self, category: Category) {
        self.by_category[category as usize] += 1;
    }

    /// Counts an address for which the reference has a line.
    pub fn add_line(&mut self, frame: FrameChoice, is_matched: bool) {
        let count = &mut self.by_frame[frame as usize];
        count.with_line += 1;
        count.matched += u64::from(is_matched);
    }

    /// Counts the weight of an address for which the reference has a line.
    pub fn add_weight(&mut self, weight: f64, is_matched: bool) {
        self.weight_with_line += weight;
        if is_matched {
            self.matched_weight += weight;
        }
    }

    pub fn merge(&mut self, other: &Self) {
        for (total, count) in self.by_category.iter_mut().zip(other.by_category) {
            *total += count;
        }
        for (total, count) in self.by_frame.iter_mut().zip(other.by_frame) {
            total.with_line += count.with_line;
            total.matched += count.matched;
        }
        self.weight_with_line += other.weight_with_line;
        self.matched_weight += other.matched_weight;
    }

    /// `frame` is the one that the categories were counted for.
    pub fn summary(&self, frame: FrameChoice) -> Summary {
        let count = |category: Category| self.by_category[category as usize];
        let agreement = |frame: FrameChoice| self.by_frame[frame as usize].agreement();
        Summary {
            matched: count(Category::Matched),
            file_mismatch: count(Category::FileMismatch),
            line_mismatch: count(Category::LineMismatch),
            unresolved: count(Category::Unresolved),
            only_in_reference: count(Category::OnlyInReference),
            only_in_backend: count(Category::OnlyInBackend),
            reference_with_line: self.by_frame[frame as usize].with_line,
            agreement: agreement(frame),
            agreement_by_frame: AgreementByFrame {
                innermost: agreement(FrameChoice::Innermost),
                user: agreement(FrameChoice::User),
                any: agreement(FrameChoice::Any),
            },
            weighted_agreement: weighted_share(self.matched_weight, self.weight_with_line),
        }
    }
}
