//! Walks one kernel's instructions and the reference's rows side by side.

use std::sync::Arc;

use dpc_core::table::{Attribution, KernelTable};

use super::explanation::{self, Ours, Theirs};
use super::files::FileMatcher;
use super::tally::Tally;
use super::{Category, ComparisonEntry, Explanation, FrameChoice, Side};
use crate::alignment::{AlignedKernel, AlignedRow, Weighting};
use crate::reference::ReferencePosition;

pub struct Walk<'a> {
    pub table: &'a KernelTable,
    pub kernel: &'a AlignedKernel,
    pub frame: FrameChoice,
    pub weighting: Option<&'a Weighting<'a>>,
    pub their_paths: &'a [Arc<str>],
    pub files: FileMatcher<'a>,
}

fn position(row: &AlignedRow, frame: FrameChoice) -> ReferencePosition {
    row.answer.filter(|_| frame == FrameChoice::User).unwrap_or(row.position)
}

impl Walk<'_> {
    pub fn run(&mut self, entries: &mut Vec<ComparisonEntry>) -> Tally {
        let (table, mut tally, mut previous) = (self.table, Tally::default(), None);
        let name: Arc<str> = table.kernel.name.as_str().into();
        let our_paths: Vec<Arc<str>> = table.files.iter().map(|file| file.path.as_str().into()).collect();
        let our_side = |ours: Option<Ours>| Side {
            file: ours.map(|(file, _)| our_paths[file.0 as usize].clone()),
            line: ours.map(|(_, line)| line).filter(|line| *line > 0),
        };
        let (mut ours, mut theirs) = (table.rows.iter().peekable(), self.kernel.rows.iter().peekable());
        loop {
            let offsets = [ours.peek().map(|row| i64::from(row.offset)), theirs.peek().map(|row| row.offset)];
            let Some(offset) = offsets.into_iter().flatten().min() else { return tally };
            let attribution = ours.next_if(|row| i64::from(row.offset) == offset).map(|row| table.attribution(*row));
            let row = theirs.next_if(|row| row.offset == offset);
            let stated = row.map(|row| position(row, self.frame));
            let weight = self.weighting.zip(row).map(|(weighting, row)| weighting.of(row));
            let (category, shown, path_match) = match (attribution, stated) {
                (Some(attribution), Some(stated)) => {
                    let outcome = explanation::judge(table, attribution, self.frame, self.theirs(stated));
                    (outcome.category, Some(outcome), outcome.path_match)
                }
                (Some(attribution), None) => {
                    let outcome = explanation::judge(table, attribution, self.frame, Theirs { file: None, line: 0 });
                    (Category::OnlyInBackend, Some(outcome), None)
                }
                (None, _) => (Category::OnlyInReference, None, None),
            };
            let explanation = match (attribution.zip(shown), row.zip(stated)) {
                _ if category == Category::Matched => None,
                _ if self.is_shifted(offset, row) => Some(Explanation::Shifted),
                (Some((attribution, outcome)), Some((_, stated))) => {
                    Some(explanation::explain(table, attribution, outcome, self.theirs(stated), previous))
                }
                (Some(_), None) => Some(Explanation::NotListed),
                (None, _) => Some(match u64::try_from(offset).ok().and_then(|offset| table.row_at(offset)) {
                    Some(_) => Explanation::InsideInstruction,
                    None => Explanation::OutsideKernel,
                }),
            };
            tally.add(category, weight.filter(|_| stated.is_some_and(|stated| stated.line > 0)));
            if let Some(row) = row {
                self.count_by_frame(attribution, row, &mut tally);
            }
            previous = attribution
                .and_then(|attribution| explanation::innermost(table, attribution))
                .filter(|at| at.1 > 0)
                .or(previous);
            entries.push(ComparisonEntry {
                kernel: name.clone(),
                image: table.kernel.image,
                offset,
                category,
                explanation,
                backend: shown.map(|outcome| our_side(outcome.ours)),
                reference: stated.map(|stated| Side {
                    file: stated.file.and_then(|file| self.their_paths.get(file as usize).cloned()),
                    line: Some(stated.line).filter(|line| *line > 0),
                }),
                weight,
                path_match,
            });
        }
    }

    fn theirs(&mut self, position: ReferencePosition) -> Theirs<'_> {
        Theirs { file: position.file.map(|file| self.files.find(file)), line: position.line }
    }

    fn agrees(&mut self, attribution: &Attribution, frame: FrameChoice, position: ReferencePosition) -> bool {
        explanation::judge(self.table, attribution, frame, self.theirs(position)).category == Category::Matched
    }

    fn count_by_frame(&mut self, attribution: Option<&Attribution>, row: &AlignedRow, tally: &mut Tally) {
        for frame in FrameChoice::ALL {
            let stated = position(row, frame);
            if stated.line > 0 {
                tally.add_line(frame, attribution.is_some_and(|attribution| self.agrees(attribution, frame, stated)));
            }
        }
    }

    /// Whether the difference at `offset` goes away with the kernel's shift undone.
    fn is_shifted(&mut self, offset: i64, row: Option<&AlignedRow>) -> bool {
        let (table, kernel) = (self.table, self.kernel);
        let Some(shift) = kernel.shift else { return false };
        match row {
            None => kernel.rows.binary_search_by_key(&offset.saturating_add(shift), |row| row.offset).is_ok(),
            Some(row) => kernel.instruction(table, row).is_some_and(|index| {
                let stated = position(row, self.frame);
                stated.line == 0 || self.agrees(table.attribution(table.rows[index]), FrameChoice::Any, stated)
            }),
        }
    }
}
