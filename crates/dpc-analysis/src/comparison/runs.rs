//! Makes another run stand in for a reference.

use std::sync::Arc;

use dpc_core::table::{AddressSpace, FileId, KernelTable};
use dpc_core::{Code, Diagnostic, Error, Result};
use rustc_hash::FxHashMap;

use super::explanation::innermost;
use crate::alignment::{Aligned, AlignedKernel, AlignedRow, listed};
use crate::reference::ReferencePosition;

/// Offsets mean the same only in equal code, so kernels pair by fingerprint. Names and images only tell twins apart.
pub fn aligned(tables: &[Arc<KernelTable>], baseline: &[Arc<KernelTable>]) -> Result<Aligned> {
    let mut partner: Vec<Option<usize>> = vec![None; tables.len()];
    let mut is_taken = vec![false; baseline.len()];
    for (by_name, by_image) in [(true, true), (true, false), (false, false)] {
        fn key(table: &KernelTable, by_name: bool, by_image: bool) -> (&str, &str, Option<&str>, Option<u32>) {
            let kernel = &table.kernel;
            (&table.fingerprint, &kernel.device, by_name.then_some(&kernel.name), by_image.then_some(kernel.image))
        }
        let mut free: FxHashMap<_, Vec<usize>> = FxHashMap::default();
        for index in (0..baseline.len()).rev().filter(|index| !is_taken[*index]) {
            free.entry(key(&baseline[index], by_name, by_image)).or_default().push(index);
        }
        for (table, partner) in tables.iter().zip(&mut partner).filter(|(_, partner)| partner.is_none()) {
            *partner = free.get_mut(&key(table, by_name, by_image)).and_then(Vec::pop);
            partner.iter().for_each(|index| is_taken[*index] = true);
        }
    }
    let mut files = Vec::new();
    let pairs = partner.iter().enumerate().filter_map(|(table, partner)| Some((table, &baseline[(*partner)?])));
    let kernels: Vec<_> = pairs.map(|(table, other)| as_rows(table, other, &mut files)).collect();
    if kernels.is_empty() {
        let message = "the two runs have no kernel with the same code, so their addresses cannot be compared; \
                       submit them as builds to compare them by source line";
        return Err(Error::unusable(Code::ReferenceFromAnotherBuild, message));
    }
    let ours = tables.iter().zip(&partner).filter(|(_, partner)| partner.is_none()).map(|(table, _)| table);
    let theirs = baseline.iter().zip(&is_taken).filter(|(_, is_taken)| !**is_taken).map(|(table, _)| table);
    let mut alone: Vec<String> = ours.chain(theirs).map(|table| table.display_name()).collect();
    alone.sort_unstable();
    alone.dedup();
    let left_out = (!alone.is_empty()).then(|| {
        let message =
            format!("kernels were left out, since the other run lacks them or has other code: {}", listed(alone));
        Diagnostic::warning(Code::KernelsNotCompared, message)
    });
    let diagnostics = left_out.into_iter().collect();
    Ok(Aligned {
        address_space: AddressSpace::Kernel,
        kernels,
        files,
        has_whole_paths: true,
        weights: Vec::new(),
        diagnostics,
    })
}

fn as_rows(table: usize, other: &KernelTable, files: &mut Vec<String>) -> AlignedKernel {
    let first = files.len() as u32;
    files.extend(other.files.iter().map(|file| file.path.clone()));
    let position = |at: Option<(FileId, u32)>| {
        at.map_or_else(ReferencePosition::default, |(file, line)| ReferencePosition {
            file: Some(first + file.0),
            line,
        })
    };
    let rows = other.rows.iter().map(|row| {
        let attribution = other.attribution(*row);
        let answer = Some(position(attribution.answer.map(|site| (site.file, site.line))));
        AlignedRow { offset: row.offset.into(), position: position(innermost(other, attribution)), answer, weights: 0 }
    });
    AlignedKernel { table, base: 0, shift: None, rows: rows.collect() }
}
