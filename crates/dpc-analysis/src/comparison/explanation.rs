//! The category of an instruction that both sides have, and the reason for a difference.

use dpc_core::table::{Attribution, FileId, KernelTable};

use super::files::FileMatch;
use super::{Category, Explanation, FrameChoice, PathMatch};

/// A file of the kernel, and a line that may be 0.
pub type Ours = (FileId, u32);

/// What the reference says.
#[derive(Clone, Copy)]
pub struct Theirs<'a> {
    /// `None` in an export with no file column, where the line alone decides.
    pub file: Option<&'a FileMatch>,
    pub line: u32,
}

#[derive(Clone, Copy)]
pub struct Outcome {
    pub category: Category,
    /// The frame that was compared.
    pub ours: Option<Ours>,
    pub path_match: Option<PathMatch>,
}

impl Theirs<'_> {
    fn has_file(&self, file: FileId) -> bool {
        self.file.is_none_or(|theirs| theirs.matches(file).is_some())
    }

    fn is(&self, (file, line): Ours) -> bool {
        line > 0 && line == self.line && self.has_file(file)
    }
}

/// The chain, then the answer.
fn positions<'a>(table: &'a KernelTable, attribution: &'a Attribution) -> impl Iterator<Item = Ours> + 'a {
    let answer = attribution.answer.map(|site| (site.file, site.line));
    table.chain(attribution).map(|frame| (frame.file, frame.line)).chain(answer)
}

pub fn innermost(table: &KernelTable, attribution: &Attribution) -> Option<Ours> {
    table.chain(attribution).next().map(|frame| (frame.file, frame.line))
}

pub fn judge(table: &KernelTable, attribution: &Attribution, frame: FrameChoice, theirs: Theirs<'_>) -> Outcome {
    let ours = match frame {
        FrameChoice::Innermost => innermost(table, attribution),
        FrameChoice::User => attribution.answer.map(|site| (site.file, site.line)),
        FrameChoice::Any => positions(table, attribution)
            .min_by_key(|&(file, line)| (line == 0, !theirs.has_file(file), !theirs.is((file, line)))),
    };
    let category = match ours.filter(|(_, line)| *line > 0 && theirs.line > 0) {
        None => Category::Unresolved,
        Some((file, _)) if !theirs.has_file(file) => Category::FileMismatch,
        Some((_, line)) if line != theirs.line => Category::LineMismatch,
        Some(_) => Category::Matched,
    };
    Outcome { category, ours, path_match: ours.zip(theirs.file).and_then(|((file, _), theirs)| theirs.matches(file)) }
}

/// `previous` is the innermost frame of the last instruction that had a line.
pub fn explain(
    table: &KernelTable,
    attribution: &Attribution,
    outcome: Outcome,
    theirs: Theirs<'_>,
    previous: Option<Ours>,
) -> Explanation {
    let has_line = outcome.ours.is_some_and(|(_, line)| line > 0);
    let all = || positions(table, attribution);
    let own = innermost(table, attribution);
    // The line may be carried with its file, or into the file of the row that has line 0.
    let is_carried = |(file, line): Ours| theirs.is((file, line)) || own.is_some_and(|(own, _)| theirs.is((own, line)));
    let is_tie = |(file, _): Ours| theirs.file.is_some_and(|theirs| theirs.is_tied_with(file));
    if theirs.line == 0 {
        if has_line { Explanation::NoLineInReference } else { Explanation::NoLineInEither }
    } else if own.is_none_or(|(_, line)| line == 0) && previous.is_some_and(is_carried) {
        Explanation::CarriedLine
    } else if all().any(|ours| theirs.is(ours)) {
        Explanation::OtherFrame
    } else if has_line && all().any(is_tie) {
        Explanation::AmbiguousFile
    } else if all().any(|(_, line)| line == theirs.line) && all().any(|(file, _)| theirs.has_file(file)) {
        Explanation::MixedFrames
    } else if has_line {
        Explanation::Unexplained
    } else {
        Explanation::NoLineInBackend
    }
}
