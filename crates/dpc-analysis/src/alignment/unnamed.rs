//! Recognises rows that name no kernel and yet are of several, whose offsets all start at 0.

use dpc_core::{Code, Error, Result};
use rustc_hash::FxHashMap;

use super::groups::RowGroup;
use super::scope::KernelScope;
use crate::reference::Reference;

/// One kernel's rows may give a few addresses two lines by mistake, but not one address in this many.
const MAX_CONFLICT_SHARE: usize = 10;
const MIN_CONFLICTS: usize = 3;

/// Fails if many addresses have several lines. Whichever kernel they fit, most of the rows would be misread.
pub fn refuse_several_kernels(reference: &Reference, group: &RowGroup<'_>, scope: &KernelScope<'_>) -> Result<()> {
    if !may_be_of_several_kernels(group, scope) {
        return Ok(());
    }
    let mut lines: FxHashMap<u64, (u32, bool)> = FxHashMap::default();
    for row in group.rows.iter().map(|&row| &reference.rows[row as usize]).filter(|row| row.position.line > 0) {
        let (first_line, has_conflict) = lines.entry(row.address).or_insert((row.position.line, false));
        *has_conflict |= *first_line != row.position.line;
    }
    let conflicts = lines.values().filter(|(_, has_conflict)| *has_conflict).count();
    if conflicts >= MIN_CONFLICTS && conflicts * MAX_CONFLICT_SHARE > lines.len() {
        return Err(several_kernels_error(&format!("gives {conflicts} addresses more than one line")));
    }
    Ok(())
}

/// For rows that fit no one kernel: an error if the kernels together have an instruction at nearly every address.
pub fn explain_misfit(group: &RowGroup<'_>, scope: &KernelScope<'_>) -> Option<Error> {
    let starts_instruction = |&&address: &&u64| {
        group.candidates.iter().any(|&table| scope.tables[table].row_starting_at(address as i64).is_some())
    };
    let allowed = group.addresses.len() / 50;
    let misses = group.addresses.iter().filter(|address| !starts_instruction(address)).take(allowed + 1);
    let mostly_repeats = group.rows.len() >= 2 * group.addresses.len();
    (may_be_of_several_kernels(group, scope) && mostly_repeats && misses.count() <= allowed)
        .then(|| several_kernels_error("repeats addresses that fit the kernels only together"))
}

fn may_be_of_several_kernels(group: &RowGroup<'_>, scope: &KernelScope<'_>) -> bool {
    let name = |&table: &usize| &scope.kernel(table).name;
    group.kernel_name.is_none()
        && group.rows.len() > group.addresses.len()
        && group.candidates.iter().any(|table| name(table) != name(&group.candidates[0]))
}

fn several_kernels_error(sign: &str) -> Error {
    let message = format!(
        "the reference names no kernel and {sign}, so its rows seem to be of several kernels; \
         export it with a kernel column, or one kernel at a time"
    );
    Error::unusable(Code::AmbiguousReference, message)
}
