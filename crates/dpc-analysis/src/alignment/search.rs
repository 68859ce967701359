//! Chooses the address space and the kernels, or says why it cannot.

use dpc_core::table::AddressSpace;
use dpc_core::{Code, Diagnostic, Error, Result, RuntimeAddress};

use super::fit::{self, Fit, Part};
use super::groups::{Group, Scope, listed};
use super::shift::{self, Start};
use super::{AlignOptions, describe, signed_hex};
use crate::reference::Reference;

type Placed<'a> = Vec<(&'a Group<'a>, Fit)>;

struct Search<'a> {
    reference: &'a Reference,
    scope: &'a Scope<'a>,
    spaces: Vec<AddressSpace>,
    kernel_base: Option<RuntimeAddress>,
}

pub fn place<'a>(
    reference: &Reference,
    groups: &'a [Group<'a>],
    scope: &Scope<'_>,
    options: &AlignOptions,
    diagnostics: &mut Vec<Diagnostic>,
) -> Result<(AddressSpace, Placed<'a>)> {
    let spaces = match (options.address_space, options.kernel_base) {
        (Some(space), Some(_)) if space != AddressSpace::Runtime => {
            return Err(Error::invalid(Code::BadKernelBase, "a kernel base goes with run-time addresses only"));
        }
        (Some(space), _) => vec![space],
        (None, Some(_)) => vec![AddressSpace::Runtime],
        (None, None) if reference.has_kernel_offsets => vec![AddressSpace::Kernel],
        (None, None) => vec![AddressSpace::Kernel, AddressSpace::File, AddressSpace::Runtime],
    };
    let search = Search { reference, scope, spaces, kernel_base: options.kernel_base };
    let (mut placed, mut strangers): (Placed<'a>, _) = (Vec::new(), Vec::new());
    let has_names = groups.iter().any(|group| group.name.is_some());
    for (group, fits) in groups.iter().zip(search.in_best_space(groups)?) {
        match search.settle(group, &fits, diagnostics) {
            Ok(Some(fit)) => placed.push((group, fit)),
            Ok(None) => strangers.push(group),
            Err(error) if group.name.is_none() && has_names => {
                let message = format!("{} rows that name no kernel were left out: they fit several", group.rows.len());
                diagnostics.push(Diagnostic::warning(error.code, message));
            }
            Err(error) => return Err(error),
        }
    }
    let Some(space) = placed.first().map(|(_, fit)| fit.space) else {
        let tried: Vec<&str> = search.spaces.iter().map(|space| describe(*space)).collect();
        let first = groups.first().and_then(|group| group.addresses.first().zip(group.addresses.last()));
        let range = first.map_or(String::new(), |(first, last)| format!(" ({first:#x} to {last:#x})"));
        let message = format!(
            "the reference's addresses{range} do not fall on instructions as {}, so it is from another build or device; \
             use the module that was profiled, or give the kernel base if they are run-time addresses",
            tried.join(" or as ")
        );
        return Err(Error::unusable(Code::ReferenceFromAnotherBuild, message));
    };
    if !strangers.is_empty() {
        let rows: usize = strangers.iter().map(|group| group.rows.len()).sum();
        let names = listed(strangers.iter().map(|group| group.name.unwrap_or("[Unknown]")));
        let message = format!("{rows} rows of {names} were left out: their addresses are those of another build");
        diagnostics.push(Diagnostic::warning(Code::ReferenceFromAnotherBuild, message));
    }
    Ok((space, placed))
}

pub fn overlapping_ranges() -> Error {
    Error::unusable(Code::BadReferenceRow, "the reference's `size` column makes its rows overlap; export it again")
}

impl Search<'_> {
    /// Each group's readings, in the one space that suits the whole file.
    fn in_best_space(&self, groups: &[Group<'_>]) -> Result<Vec<Vec<Fit>>> {
        let read = |space: &AddressSpace| {
            let fits: Vec<_> =
                groups.iter().map(|group| fit::fits(group, self.scope, *space, self.kernel_base)).collect();
            let best = || fits.iter().filter_map(|fits| fits.first());
            let hits = best().map(|fit| fit.hits).sum();
            let all = Fit {
                space: *space,
                parts: best().flat_map(|fit| fit.parts.iter().copied()).collect(),
                hits,
                misses: groups.iter().map(|group| group.addresses.len()).sum::<usize>() - hits,
                is_whole: best().all(|fit| fit.is_whole),
                shift: None,
            };
            (all, fits)
        };
        let mut readings: Vec<_> = self.spaces.iter().map(read).collect();
        readings.sort_by_key(|(all, _)| (all.misses, !all.is_whole));
        let (best, fits) = readings.remove(0);
        // Stale kernels miss in every space, so only the groups that fit somewhere can tell spaces apart.
        let stale: usize =
            groups.iter().zip(&fits).filter(|(_, fits)| fits.is_empty()).map(|(g, _)| g.addresses.len()).sum();
        let fresh = |all: &Fit| Fit { misses: all.misses.saturating_sub(stale), ..all.clone() };
        let is_rival = |all: &&Fit| all.hits > 0 && all.parts != best.parts && !fresh(&best).beats(&fresh(all));
        match readings.iter().map(|(all, _)| all).find(is_rival) {
            None => Ok(fits),
            Some(rival) => {
                let reading = |all: &Fit| format!("{} in {}", describe(all.space), self.kernels(all.parts.iter()));
                let (one, other) = (reading(&best), reading(rival));
                let message =
                    format!("the reference fits as {one} and as {other}; give the address space or the kernel");
                Err(Error::unusable(Code::AmbiguousReference, message))
            }
        }
    }

    /// A group's one reading, or `None` if it is of other code.
    fn settle(&self, group: &Group<'_>, fits: &[Fit], diagnostics: &mut Vec<Diagnostic>) -> Result<Option<Fit>> {
        let best = fits.first();
        let identity = |part: &Part| {
            let table = &self.scope.tables[part.table];
            (&table.kernel.name, &table.fingerprint, part.base)
        };
        let is_rival = |other: &&Fit| {
            best.is_some_and(|best| {
                !best.beats(other) && !best.parts.iter().map(identity).eq(other.parts.iter().map(identity))
            })
        };
        let rivals: Vec<&Fit> = fits.iter().skip(1).filter(is_rival).collect();
        let bases = |table| {
            self.spaces
                .iter()
                .filter_map(move |&space| Some((space, fit::base(self.scope, table, space, self.kernel_base)?)))
        };
        let near = |table| bases(table).map(|(_, base)| base).collect();
        // Shifted rows may land on instructions too, and in any kernel.
        let stated: Vec<&Fit> = best.into_iter().chain(rivals.iter().copied()).collect();
        let Some(Start { table, address }) = shift::find(self.reference, group, self.scope, &stated, near) else {
            if rivals.is_empty() {
                return Ok(best.cloned());
            }
            let kernels = self.kernels(stated.iter().flat_map(|fit| &fit.parts));
            let message = format!("the reference's addresses fit {kernels} alike; give the kernel, device or image");
            return Err(Error::unusable(Code::AmbiguousReference, message));
        };
        let kernel = &self.scope.tables[table].kernel;
        let shifts = bases(table).map(|(space, base)| (space, base, address.wrapping_sub(base) as i64));
        let nearest = shifts.min_by_key(|(.., shift)| shift.unsigned_abs());
        let (space, base, shift, message) = match nearest.filter(|(.., shift)| shift.unsigned_abs() < kernel.size) {
            Some((space, base, 0)) => (space, base, None, None),
            Some((space, base, shift)) => {
                let by = signed_hex(shift);
                let message =
                    format!("the reference's addresses are shifted by {by}; a kernel base of {address:#x} undoes that");
                (space, base, Some(shift), Some(message))
            }
            None => {
                let message = format!(
                    "the reference's addresses are shifted by a constant: they fit the kernel only if it starts at \
                     {address:#x}, which was taken as its run-time base"
                );
                (AddressSpace::Runtime, address, None, Some(message))
            }
        };
        diagnostics.extend(
            message.map(|message| Diagnostic::warning(Code::AddressesShifted, message).for_kernel(&kernel.name)),
        );
        let (parts, hits) = (vec![Part { table, base }], group.addresses.len());
        Ok(Some(Fit { space, parts, hits, misses: 0, is_whole: false, shift }))
    }

    fn kernels<'p>(&self, parts: impl Iterator<Item = &'p Part>) -> String {
        listed(
            parts.map(|part| &self.scope.tables[part.table]).map(|table| {
                format!("{} ({}, image {})", table.display_name(), table.kernel.device, table.kernel.image)
            }),
        )
    }
}
