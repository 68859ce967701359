//! Step 2: works out which kernels a request needs, and where its addresses are in them.

use std::borrow::Borrow;

use super::{Environment, LoadedModule, Resolution, ResolveRequest, SelectionKey};
use crate::table::{self, AddressSpace, KernelInfo, LocatedAddress};
use crate::{Code, Error, Result};

pub(super) struct Plan {
    /// Positions in the list that was searched, in order.
    pub kernels: Vec<usize>,
    /// These refer to positions in `kernels`. `None` means every instruction.
    pub located: Option<Vec<LocatedAddress>>,
}

pub(super) fn for_module(module: &LoadedModule, request: &ResolveRequest, environment: &Environment) -> Result<Plan> {
    module.module.require_code()?;
    let chosen = select(module, request, environment)?;
    within(&module.kernels, chosen, request, environment)
}

/// The same as [`for_module`], if the cache knows which kernels the request chooses.
pub(super) fn cached(module: &LoadedModule, request: &ResolveRequest, environment: &Environment) -> Option<Plan> {
    let chosen = environment.cache.as_ref()?.selection(&selection_key(module, request))?;
    within(&module.kernels, chosen, request, environment).ok()
}

pub(super) fn for_tables(earlier: &Resolution, request: &ResolveRequest, environment: &Environment) -> Result<Plan> {
    let kernels = earlier.kernel_infos();
    within(&kernels, request.selector.select(&kernels)?, request, environment)
}

fn selection_key(module: &LoadedModule, request: &ResolveRequest) -> SelectionKey {
    SelectionKey { module: module.name.clone(), selector: request.selector.clone() }
}

fn select(module: &LoadedModule, request: &ResolveRequest, environment: &Environment) -> Result<Vec<usize>> {
    let Some(cache) = &environment.cache else { return request.selector.select(&module.kernels) };
    let key = selection_key(module, request);
    if let Some(chosen) = cache.selection(&key) {
        return Ok(chosen);
    }
    let chosen = request.selector.select(&module.kernels)?;
    cache.add_selection(key, chosen.clone());
    Ok(chosen)
}

/// Of the `chosen` kernels, only those that hold one of the addresses are needed.
fn within<K: Borrow<KernelInfo>>(
    all: &[K],
    chosen: Vec<usize>,
    request: &ResolveRequest,
    environment: &Environment,
) -> Result<Plan> {
    let Some(ips) = &request.ips else { return Ok(Plan { kernels: chosen, located: None }) };
    check_size(request, chosen.len(), environment)?;
    let mut located = table::locate(all, &chosen, ips, request.effective_address_space(), request.kernel_base)?;

    let mut kernels: Vec<usize> = located.iter().filter_map(|address| Some(address.found?.kernel)).collect();
    kernels.sort_unstable();
    kernels.dedup();
    for found in located.iter_mut().filter_map(|address| address.found.as_mut()) {
        found.kernel = kernels.partition_point(|&needed| needed < found.kernel);
    }
    Ok(Plan { kernels, located: Some(located) })
}

/// A kernel offset counts once for each of the kernels that it is looked up in.
pub(super) fn check_size(request: &ResolveRequest, kernels: usize, environment: &Environment) -> Result<()> {
    let answers_each = if request.effective_address_space() == AddressSpace::Kernel { kernels } else { 1 };
    let count = request.ips.as_ref().map_or(0, Vec::len).saturating_mul(answers_each);
    let limit = environment.max_lookups;
    if count > limit {
        let message =
            format!("that is {count} lookups, and the limit is {limit}; name a kernel, or ask for all instructions");
        return Err(Error::too_large(Code::TooManyAddresses, message));
    }
    Ok(())
}
