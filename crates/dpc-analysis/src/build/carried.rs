//! A reference that stays with a kernel from build to build, for as long as its code does.

use std::sync::Arc;

use dpc_core::source::path::{normalize, shared_tail};
use dpc_core::table::{Attribution, FileId, KernelTable};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::digest::Figures;
use super::line_shift::LineShift;
use crate::alignment::{Aligned, AlignedKernel, AlignedRow, Weighting};
use crate::comparison::{FileMatcher, innermost};
use crate::reference::ReferencePosition;

/// One kernel's rows of a reference. It holds for every kernel with this fingerprint.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KernelReference {
    pub fingerprint: String,
    pub kernel: String,
    pub device: String,
    files: Vec<String>,
    has_whole_paths: bool,
    /// Sorted by offset.
    rows: Vec<CarriedRow>,
}

/// The offset; the reference's file and line; the file and line in the build that was profiled; the weight. Stored as
/// an array, so a new field goes last, with a default.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct CarriedRow(i64, (Option<u32>, u32), (Option<u32>, u32), f64);

impl KernelReference {
    /// The innermost frame is what builds are judged by, and the default weight what weighs it.
    pub fn from_aligned(aligned: &Aligned, tables: &[Arc<KernelTable>]) -> Vec<Self> {
        let weighting = Weighting::choose(aligned, None).ok().flatten();
        let of_kernel = |kernel: &AlignedKernel| {
            let table = &tables[kernel.table];
            let (mut files, mut ids) = (Vec::new(), FxHashMap::<&str, u32>::default());
            let mut id = |path| {
                *ids.entry(path).or_insert_with(|| {
                    files.push(path.to_owned());
                    files.len() as u32 - 1
                })
            };
            let row = |row: &AlignedRow| {
                let ReferencePosition { file, line } = row.position;
                let theirs = (file.and_then(|file| aligned.files.get(file as usize)).map(|path| id(path)), line);
                let own = place_at(table, row.offset).and_then(|attribution| innermost(table, attribution));
                let own = own.map_or((None, 0), |(file, line)| (Some(id(&table.file(file).path)), line));
                CarriedRow(row.offset, theirs, own, weighting.as_ref().map_or(0.0, |weighting| weighting.of(row)))
            };
            let mut rows: Vec<CarriedRow> = kernel.rows.iter().map(row).collect();
            // Lines are compared as written, but samples alone go where they were meant.
            if let Some(shift) = kernel.shift.filter(|_| rows.iter().all(|row| row.1.1 == 0)) {
                rows.iter_mut().for_each(|row| row.0 = row.0.saturating_sub(shift));
            }
            let (kernel, device) = (table.kernel.name.clone(), table.kernel.device.clone());
            let has_whole_paths = aligned.has_whole_paths;
            Self { fingerprint: table.fingerprint.clone(), kernel, device, files, has_whole_paths, rows }
        };
        aligned.kernels.iter().map(of_kernel).collect()
    }

    /// Its lines and its weights apart, each with its name, since a later reference may replace just one.
    pub fn roles(&self) -> impl Iterator<Item = (&'static str, Self)> {
        let lines = self.rows.iter().map(|row| CarriedRow(row.0, row.1, row.2, 0.0));
        let weights =
            self.rows.iter().filter(|row| row.3 > 0.0).map(|row| CarriedRow(row.0, (None, 0), (None, 0), row.3));
        let lines = if self.rows.iter().any(|row| row.1.1 > 0) { lines.collect() } else { Vec::new() };
        let parts = [("lines", lines), ("weights", weights.collect())].into_iter().filter(|(_, rows)| !rows.is_empty());
        parts.map(|(role, rows)| (role, Self { rows, ..self.clone() }))
    }

    /// The files of the profiled build that `table` lacks, each with the new one that has most of its instructions.
    fn renamed(&self, table: &KernelTable, files: &mut FileMatcher<'_>) -> FxHashMap<u32, FileId> {
        let mut moves: Vec<(u32, FileId)> = Vec::new();
        for &CarriedRow(offset, _, (old, _), _) in &self.rows {
            moves.extend(old.zip(position_at(table, offset).map(|(file, _)| file)));
        }
        moves.sort_unstable();
        let stayed: Vec<(u32, FileId)> =
            moves.iter().copied().filter(|&(old, new)| files.find(old).matches(new).is_some()).collect();
        let (old_stayed, new_stayed): (FxHashSet<u32>, FxHashSet<FileId>) = stayed.into_iter().unzip();
        let commonest =
            |of_file: &[(u32, FileId)]| Some(of_file.chunk_by(|a, b| a == b).max_by_key(|run| run.len())?[0]);
        let all = moves.chunk_by(|a, b| a.0 == b.0).filter_map(commonest);
        all.filter(|(old, new)| !old_stayed.contains(old) && !new_stayed.contains(new)).collect()
    }

    fn weight_at(&self, offset: i64) -> f64 {
        self.rows.binary_search_by_key(&offset, |row| row.0).map_or(0.0, |index| self.rows[index].3)
    }
}

fn place_at(table: &KernelTable, offset: i64) -> Option<&Attribution> {
    table.row_starting_at(offset).map(|row| table.attribution(row))
}

fn position_at(table: &KernelTable, offset: i64) -> Option<(FileId, u32)> {
    place_at(table, offset).and_then(|attribution| innermost(table, attribution)).filter(|(_, line)| *line > 0)
}

/// Adds a kernel's agreement to `figures`, and gives the place of each instruction that disagrees. Of `references`, the
/// last with lines is compared, and the last with weights weighs it.
pub fn measure<'a>(
    table: &'a KernelTable,
    references: &[&KernelReference],
    figures: &mut Figures,
) -> Vec<&'a Attribution> {
    let last = |test: fn(&CarriedRow) -> bool| references.iter().rfind(|reference| reference.rows.iter().any(test));
    let Some(reference) = last(|row| row.1.1 > 0) else { return Vec::new() };
    let weights = last(|row| row.3 > 0.0);
    let mut files = FileMatcher::new(table, &reference.files, reference.has_whole_paths);
    let (now, renamed) = (|offset| position_at(table, offset), reference.renamed(table, &mut files));
    let path = |file: FileId| table.file(file).path.as_str();
    let is_renamed = |old: u32, file: FileId| renamed.get(&old).is_some_and(|new| path(*new) == path(file));
    let named = |file: u32| reference.files.get(file as usize).map_or(String::new(), |path| normalize(path));

    let mut moves: FxHashMap<&str, Vec<(u32, u32)>> = FxHashMap::default();
    for &CarriedRow(offset, _, (old_file, old_line), _) in reference.rows.iter().filter(|row| row.2.1 > 0) {
        if let Some((old_file, (file, line))) = old_file.zip(now(offset))
            && (files.find(old_file).matches(file).is_some() || is_renamed(old_file, file))
        {
            moves.entry(path(file)).or_default().push((old_line, line));
        }
    }
    let shifts: FxHashMap<&str, LineShift> =
        moves.into_iter().map(|(file, moves)| (file, LineShift::of(moves))).collect();

    let mut disagreements = Vec::new();
    for &CarriedRow(offset, (their_file, their_line), (old_file, _), _) in
        reference.rows.iter().filter(|row| row.1.1 > 0)
    {
        let agrees = now(offset).is_some_and(|(file, line)| {
            let expected = shifts.get(path(file)).map_or(Some(their_line), |shift| shift.apply(their_line));
            let was_right = |theirs| {
                old_file.is_some_and(|old| is_renamed(old, file) && shared_tail(&named(old), &named(theirs)) > 0)
            };
            expected == Some(line)
                && their_file.is_none_or(|theirs| files.find(theirs).matches(file).is_some() || was_right(theirs))
        });
        let weight = weights.map_or(0.0, |weights| weights.weight_at(offset));
        figures.reference_with_line += 1;
        figures.weight += weight;
        if agrees {
            figures.matched += 1;
            figures.matched_weight += weight;
        } else {
            disagreements.extend(place_at(table, offset));
        }
    }
    disagreements
}
