//! A reference that stays with a kernel from build to build, for as long as its code does.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::digest::Figures;
use super::line_shift::LineShift;
use crate::reference::Position;
use crate::report::alignment::{Aligned, AlignedKernel, AlignedRow, Weighting};
use crate::report::comparison::{FileMatcher, innermost};
use crate::table::{FileId, Place, Table};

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

/// The offset; the reference's file and line; the file and line in the build that was profiled; the weight.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct CarriedRow(i64, (Option<u32>, u32), (Option<u32>, u32), f64);

impl KernelReference {
    /// The innermost frame is what builds are judged by, and the default weight what weighs it.
    pub fn from_aligned(aligned: &Aligned, tables: &[Arc<Table>]) -> Vec<Self> {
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
                let Position { file, line } = row.position;
                let theirs = (file.and_then(|file| aligned.files.get(file as usize)).map(|path| id(path)), line);
                let own = place_at(table, row.offset).and_then(|place| innermost(table, place));
                let own = own.map_or((None, 0), |(file, line)| (Some(id(&table.file(file).path)), line));
                CarriedRow(row.offset, theirs, own, weighting.as_ref().map_or(0.0, |weighting| weighting.of(row)))
            };
            let rows = kernel.rows.iter().map(row).collect();
            let (kernel, device) = (table.kernel.name.clone(), table.kernel.device.clone());
            let has_whole_paths = aligned.has_whole_paths;
            Self { fingerprint: table.fingerprint.clone(), kernel, device, files, has_whole_paths, rows }
        };
        aligned.kernels.iter().map(of_kernel).collect()
    }

    fn weight_at(&self, offset: i64) -> f64 {
        self.rows.binary_search_by_key(&offset, |row| row.0).map_or(0.0, |index| self.rows[index].3)
    }
}

fn place_at(table: &Table, offset: i64) -> Option<&Place> {
    let index = table.rows.binary_search_by_key(&offset, |row| row.offset.into()).ok()?;
    Some(table.place(table.rows[index]))
}

/// Adds a kernel's agreement to `figures`, and gives the place of each instruction that disagrees. Of `references`, the
/// last with lines is compared, and the last with weights weighs it.
pub fn measure<'a>(table: &'a Table, references: &[&KernelReference], figures: &mut Figures) -> Vec<&'a Place> {
    let last = |test: fn(&CarriedRow) -> bool| references.iter().rfind(|reference| reference.rows.iter().any(test));
    let Some(reference) = last(|row| row.1.1 > 0) else { return Vec::new() };
    let weights = last(|row| row.3 > 0.0);
    let mut files = FileMatcher::new(table, &reference.files, reference.has_whole_paths);
    let now = |offset| place_at(table, offset).and_then(|place| innermost(table, place)).filter(|(_, line)| *line > 0);
    let path = |file: FileId| table.file(file).path.as_str();

    let mut moves: FxHashMap<&str, Vec<(u32, u32)>> = FxHashMap::default();
    for &CarriedRow(offset, _, (old_file, old_line), _) in reference.rows.iter().filter(|row| row.2.1 > 0) {
        if let Some((old_file, (file, line))) = old_file.zip(now(offset))
            && files.find(old_file).matches(file).is_some()
        {
            moves.entry(path(file)).or_default().push((old_line, line));
        }
    }
    let shifts: FxHashMap<&str, LineShift> =
        moves.into_iter().map(|(file, moves)| (file, LineShift::of(moves))).collect();

    let mut disagreements = Vec::new();
    for &CarriedRow(offset, (their_file, their_line), ..) in reference.rows.iter().filter(|row| row.1.1 > 0) {
        let agrees = now(offset).is_some_and(|(file, line)| {
            let expected = shifts.get(path(file)).map_or(Some(their_line), |shift| shift.apply(their_line));
            expected == Some(line) && their_file.is_none_or(|theirs| files.find(theirs).matches(file).is_some())
        });
        let weight = weights.map_or(0.0, |weights| weights.weight_at(offset));
        figures.reference_lines += 1;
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
