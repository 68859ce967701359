//! How well one reading of a group's addresses puts them on instructions.

use dpc_core::RuntimeAddress;
use dpc_core::module::{ADDRESS_MASK, SHARED_FUNCTIONS};
use dpc_core::table::AddressSpace;

use super::groups::{Group, Scope};

/// Stray rows that even a short reference may have.
const STRAYS: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part {
    pub table: usize,
    /// The address of the kernel's first instruction.
    pub base: u64,
}

#[derive(Clone, Debug)]
pub struct Fit {
    pub space: AddressSpace,
    /// The kernels that addresses land in, sorted by base.
    pub parts: Vec<Part>,
    pub hits: usize,
    pub misses: usize,
    /// Whether every instruction of every part is there, as in a listing.
    pub is_whole: bool,
    pub shift: Option<i64>,
}

fn significant(space: AddressSpace, address: u64) -> u64 {
    if space == AddressSpace::Runtime { address & ADDRESS_MASK } else { address }
}

impl Fit {
    /// The kernel at or before an address, or else the first, and the offset in it.
    pub fn locate(&self, address: u64) -> Option<(Part, i64)> {
        let (index, offset) = locate(self.space, &self.parts, address)?;
        Some((self.parts[index], offset))
    }

    /// Whether `other` is too poor to be a rival. Code of 16-byte instructions fits many addresses by chance, so a few
    /// more misses prove nothing against a fit that has misses itself.
    pub fn beats(&self, other: &Self) -> bool {
        other.misses > 2 * self.misses || (self.is_whole && !other.is_whole && self.misses <= other.misses)
    }

    /// `None` unless the addresses are plausibly of this code: 90% on instructions, and at most 2% inside one.
    fn measure(space: AddressSpace, mut parts: Vec<Part>, addresses: &[u64], scope: &Scope<'_>) -> Option<Self> {
        let allowed = STRAYS.max(addresses.len() / 10).min(addresses.len() / 2);
        let instructions = |part: &Part| scope.tables[part.table].rows.len();
        if parts.iter().map(instructions).sum::<usize>() + allowed < addresses.len() {
            return None;
        }
        parts.sort_by_key(|part| significant(space, part.base));
        let (mut hits, mut misses, mut inside) = (vec![0; parts.len()], 0, 0);
        for &address in addresses {
            let (index, offset) = locate(space, &parts, address)?;
            let table = &scope.tables[parts[index].table];
            match u64::try_from(offset).ok().and_then(|offset| table.row_at(offset)) {
                Some(row) if i64::from(table.rows[row].offset) == offset => hits[index] += 1,
                row => (misses, inside) = (misses + 1, inside + usize::from(row.is_some())),
            }
            if misses > allowed || inside > STRAYS.max(addresses.len() / 50) {
                return None;
            }
        }
        let used = || parts.iter().zip(&hits).filter(|(_, hits)| **hits > 0);
        Some(Self {
            space,
            is_whole: used().all(|(part, hits)| instructions(part) == *hits),
            parts: used().map(|(part, _)| *part).collect(),
            hits: addresses.len() - misses,
            misses,
            shift: None,
        })
    }
}

fn locate(space: AddressSpace, parts: &[Part], address: u64) -> Option<(usize, i64)> {
    let address = significant(space, address);
    let index = parts.partition_point(|part| significant(space, part.base) <= address).saturating_sub(1);
    Some((index, address.wrapping_sub(significant(space, parts.get(index)?.base)) as i64))
}

pub fn base(scope: &Scope<'_>, table: usize, space: AddressSpace, kernel_base: Option<RuntimeAddress>) -> Option<u64> {
    let kernel = &scope.tables[table].kernel;
    match space {
        AddressSpace::Kernel => Some(0),
        AddressSpace::File => Some(kernel.file_offset.0),
        AddressSpace::Runtime => kernel_base.or(kernel.load_address).map(|address| address.0),
    }
}

/// The plausible readings of a group in one space, best first.
pub fn fits(
    group: &Group<'_>,
    scope: &Scope<'_>,
    space: AddressSpace,
    kernel_base: Option<RuntimeAddress>,
) -> Vec<Fit> {
    let image = |table: usize| scope.tables[table].kernel.image;
    let in_image = |table: usize| scope.images[&image(table)].iter().copied();
    let sets: Vec<Vec<usize>> = if space == AddressSpace::Kernel || kernel_base.is_some() {
        group.candidates.iter().map(|&table| vec![table]).collect()
    } else if group.name.is_some() {
        // A profiler counts the shared functions that a kernel calls under that kernel's name.
        let is_shared = |table: &usize| scope.tables[*table].kernel.name == SHARED_FUNCTIONS;
        let with_shared = |table| in_image(table).filter(|other| *other == table || is_shared(other)).collect();
        group.candidates.iter().copied().map(with_shared).collect()
    } else {
        let mut one_per_image = group.candidates.clone();
        one_per_image.sort_by_key(|table| image(*table));
        one_per_image.dedup_by_key(|table| image(*table));
        one_per_image.into_iter().map(|table| in_image(table).collect()).collect()
    };
    let part = |table| Some(Part { table, base: base(scope, table, space, kernel_base)? });
    let measure =
        |set: Vec<usize>| Fit::measure(space, set.into_iter().filter_map(part).collect(), &group.addresses, scope);
    let is_wanted = |fit: &Fit| fit.parts.iter().any(|part| group.candidates.binary_search(&part.table).is_ok());
    let mut fits: Vec<Fit> = sets.into_iter().filter_map(measure).filter(is_wanted).collect();
    fits.sort_by_key(|fit| (fit.misses, !fit.is_whole));
    fits
}
