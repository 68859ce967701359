//! Finds a constant by which a reference's addresses are off.

use dpc_core::table::KernelTable;

use super::fit::Fit;
use super::groups::{Group, Scope};
use crate::reference::{Reference, ReferenceRow};

/// Fewer addresses than this fit some shift by chance.
const LEAST_ADDRESSES: usize = 8;

/// A kernel, and the address at which the rows say that its code starts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Start {
    pub table: usize,
    pub address: u64,
}

/// The one start that explains nine rows in ten, and far more than any `stated` reading does. `near` gives a kernel's usual starts.
pub fn find(
    reference: &Reference,
    group: &Group<'_>,
    scope: &Scope<'_>,
    stated: &[&Fit],
    near: impl Fn(usize) -> Vec<u64>,
) -> Option<Start> {
    let count = group.addresses.len();
    let (&first, &last) = group.addresses.first().zip(group.addresses.last()).filter(|_| count >= LEAST_ADDRESSES)?;
    let rows = || group.rows.iter().map(|row| &reference.rows[*row as usize]);
    let mut lines = rows().map(|row| row.position.line).filter(|line| *line > 0);
    let has_lines = lines.next().is_some_and(|first| lines.any(|line| line != first));
    let misfits = |start: Start, most: usize| {
        let offset = |row: &ReferenceRow| row.address.wrapping_sub(start.address);
        rows().filter(|row| !is_explained(&scope.tables[start.table], row, offset(row))).take(most + 1).count()
    };
    let mut most = group.rows.len() / 10;
    for fit in stated {
        let explains = |row: &ReferenceRow| {
            fit.locate(row.address)
                .is_some_and(|(part, offset)| is_explained(&scope.tables[part.table], row, offset as u64))
        };
        most = most.min(rows().filter(|row| !explains(row)).take(4 * most + 1).count().checked_sub(1)? / 4);
    }
    let mut found: Vec<(usize, Start)> = Vec::new();
    for &table in &group.candidates {
        let code = &scope.tables[table].rows;
        // Without lines, only a whole listing has shape enough to be recognised.
        let can_tell = if has_lines { code.len() + most >= count } else { code.len() == count };
        let Some((head, tail)) = code.first().zip(code.last()).filter(|_| can_tell) else { continue };
        let mut starts = vec![first.wrapping_sub(head.offset.into()), last.wrapping_sub(tail.offset.into())];
        let around = |base: u64| (-16..=16).map(move |step| base.wrapping_add_signed(step * 8));
        starts.extend(near(table).into_iter().flat_map(around));
        starts.sort_unstable();
        starts.dedup();
        let most = if has_lines { most } else { 0 };
        let tried =
            starts.into_iter().map(|address| Start { table, address }).map(|start| (misfits(start, most), start));
        found.extend(tried.filter(|(misfits, _)| *misfits <= most));
    }
    // Another build with one more instruction at the top nearly fits a shift, so the addresses must fit all but exactly.
    found.retain(|(_, start)| {
        let is_off = |address: &&u64| {
            scope.tables[start.table].row_starting_at(address.wrapping_sub(start.address) as i64).is_none()
        };
        group.addresses.iter().filter(is_off).count() <= count / 50
    });
    found.sort_by_key(|(misfits, _)| *misfits);
    match found[..] {
        [(best, _), (next, _), ..] if best == next => None,
        _ => found.first().map(|(_, start)| *start),
    }
}

fn is_explained(table: &KernelTable, row: &ReferenceRow, offset: u64) -> bool {
    table.row_starting_at(offset as i64).is_some_and(|instruction| {
        let (attribution, line) = (table.attribution(instruction), row.position.line);
        line == 0
            || table.chain(attribution).any(|frame| frame.line == line)
            || attribution.answer.is_some_and(|at| at.line == line)
    })
}
