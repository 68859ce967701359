//! Resolving a module that is at hand. This is synchronous and knows no store.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::backend::{Backend, CancelToken, Provenance};
use crate::module::{KernelId, Module, Relinked};
use crate::source::SourceRules;
use crate::table::{self, AddressSpace, KernelInfo, KernelSelector, KernelTable, LocatedAddress, ResolvedAddress};
use crate::{Code, Diagnostic, Error, Result};

/// What is asked of a module.
#[derive(Clone, Debug, Default)]
pub struct Query {
    pub selector: KernelSelector,
    /// `None` means every instruction.
    pub ips: Option<Vec<u64>>,
    pub address_space: AddressSpace,
    pub kernel_base: Option<crate::RuntimeAddress>,
}

/// The kernels that a query needs, and where its addresses are in them.
pub struct Plan {
    /// Positions in the list that was searched, in order.
    pub kernels: Vec<usize>,
    /// Refers to positions in `kernels`.
    pub located: Option<Vec<LocatedAddress>>,
}

impl Query {
    pub fn plan<K: std::borrow::Borrow<KernelInfo>>(&self, all: &[K]) -> Result<Plan> {
        self.plan_within(all, self.selector.select(all)?)
    }

    /// `chosen` is what the selector gives for `all`.
    pub fn plan_within<K: std::borrow::Borrow<KernelInfo>>(&self, all: &[K], chosen: Vec<usize>) -> Result<Plan> {
        let Some(ips) = &self.ips else { return Ok(Plan { kernels: chosen, located: None }) };
        let mut located = table::locate(all, &chosen, ips, self.address_space, self.kernel_base)?;
        let mut kernels: Vec<usize> = located.iter().filter_map(|address| Some(address.found?.kernel)).collect();
        kernels.sort_unstable();
        kernels.dedup();
        for table::InKernel { kernel, .. } in located.iter_mut().filter_map(|address| address.found.as_mut()) {
            *kernel = kernels.partition_point(|known| known < kernel);
        }
        Ok(Plan { kernels, located: Some(located) })
    }
}

/// A module's kernels, as queries see them.
pub struct Catalog {
    pub ids: Vec<KernelId>,
    pub kernels: Vec<KernelInfo>,
}

impl Catalog {
    pub fn of(module: &Module) -> Self {
        let ids: Vec<KernelId> = module.kernel_ids().collect();
        Self { kernels: ids.iter().map(|&id| KernelInfo::of(module, id)).collect(), ids }
    }

    pub fn ids(&self, positions: &[usize]) -> Vec<KernelId> {
        positions.iter().map(|&position| self.ids[position]).collect()
    }
}

/// The tables that answer a query.
#[derive(Clone)]
pub struct Resolution {
    pub tables: Vec<Arc<KernelTable>>,
    /// `None` means every instruction.
    pub located: Option<Vec<LocatedAddress>>,
    pub backend: String,
    /// Those of the module and the run. [`Self::diagnostics`] adds the kernels' own.
    pub module_diagnostics: Vec<Diagnostic>,
}

impl Resolution {
    pub fn hits(&self) -> impl Iterator<Item = ResolvedAddress<'_>> {
        self.hits_from(0)
    }

    /// Without the first `skip`, which cost nothing.
    pub fn hits_from(&self, mut skip: usize) -> impl Iterator<Item = ResolvedAddress<'_>> {
        let located = self.located.as_deref().and_then(|all| all.get(skip..)).unwrap_or_default();
        let asked = located.iter().map(|address| match address.found {
            Some(table::InKernel { kernel, distance: offset }) => {
                ResolvedAddress::at(&self.tables[kernel], address.ip, offset)
            }
            None => ResolvedAddress { table: None, ip: address.ip, row: None, size: 0 },
        });
        let tables = if self.located.is_some() { &[] } else { &self.tables[..] };
        asked.chain(tables.iter().flat_map(move |table| {
            let skipped = skip.min(table.rows.len());
            skip -= skipped;
            table.rows[skipped..].iter().map(|&row| ResolvedAddress::of_row(table, row))
        }))
    }

    /// Up to `limit` hits from `start` on, folded if `ranges`, and where the next such window starts.
    pub fn window(&self, start: usize, limit: usize, ranges: bool) -> (Vec<ResolvedAddress<'_>>, Option<usize>) {
        let mut window: Vec<ResolvedAddress<'_>> = Vec::new();
        for (index, hit) in self.hits_from(start).enumerate() {
            if ranges && window.last_mut().is_some_and(|run| run.extend(&hit)) {
                continue;
            }
            if window.len() == limit {
                return (window, Some(start + index));
            }
            window.push(hit);
        }
        (window, None)
    }

    /// The answer to a plan over these tables.
    pub fn part(&self, plan: Plan) -> Self {
        let tables = plan.kernels.iter().map(|&index| self.tables[index].clone()).collect();
        Self {
            tables,
            located: plan.located,
            backend: self.backend.clone(),
            module_diagnostics: self.module_diagnostics.clone(),
        }
    }

    pub fn count(&self) -> usize {
        self.located.as_ref().map_or_else(|| self.tables.iter().map(|table| table.rows.len()).sum(), Vec::len)
    }

    pub fn diagnostics(&self) -> Vec<Diagnostic> {
        self.module_diagnostics.iter().chain(self.tables.iter().flat_map(|table| &table.diagnostics)).cloned().collect()
    }

    /// Gives each kernel that has no DWARF the lines of its twin in `debug`: the kernel with its name and its code.
    /// `label` is how the answers name that module.
    pub fn borrow_lines(&mut self, debug: &Resolver<'_>, label: &str) -> Result<()> {
        let mut by_name: FxHashMap<&str, Vec<KernelId>> = FxHashMap::default();
        debug.module.kernel_ids().for_each(|id| by_name.entry(&debug.module.kernel(id).name).or_default().push(id));
        let mut pairs = Vec::new();
        for (index, table) in self.tables.iter().enumerate().filter(|(_, table)| table.unit.is_none()) {
            let mut namesakes = by_name.get(table.kernel.name.as_str()).into_iter().flatten();
            match namesakes.find(|&&id| debug.module.kernel(id).fingerprint() == table.fingerprint) {
                Some(&twin) => pairs.push((twin, index)),
                None => {
                    let message =
                        format!("{label} has no kernel with this name and code; use the same flags and add only -g");
                    self.module_diagnostics
                        .push(Diagnostic::warning(Code::TwinMismatch, message).for_kernel(&table.kernel.name));
                }
            }
        }
        let twins = debug.tables(&pairs.iter().map(|pair| pair.0).collect::<Vec<_>>())?.0;
        for (twin, (_, index)) in twins.tables.into_iter().zip(pairs).filter(|(twin, _)| twin.unit.is_some()) {
            let (own, mut twin) = (&mut self.tables[index], Arc::unwrap_or_clone(twin));
            let message = format!("the kernel has no debug info; its lines are from {label}, which has the same code");
            twin.diagnostics.push(Diagnostic::info(Code::DebugTwin, message).for_kernel(&own.kernel.name));
            *own = Arc::new(KernelTable { kernel: own.kernel.clone(), debug_twin: Some(label.into()), ..twin });
        }
        Ok(())
    }
}

#[derive(Clone, Copy)]
pub struct Resolver<'a> {
    pub module: &'a Module,
    pub backend: &'a dyn Backend,
    pub rules: &'a SourceRules,
    pub cancel: &'a CancelToken,
    /// The compiler's version, if `module` was compiled from the user's SPIR-V.
    pub recompiled: Option<&'a str>,
}

impl Resolver<'_> {
    pub fn resolve(&self, query: &Query) -> Result<(Resolution, Provenance)> {
        self.module.require_code()?;
        let catalog = Catalog::of(self.module);
        let plan = query.plan(&catalog.kernels)?;
        let (resolution, provenance) = self.tables(&catalog.ids(&plan.kernels))?;
        Ok((Resolution { located: plan.located, ..resolution }, provenance))
    }

    /// One table for each of `wanted`, in their order.
    pub fn tables(&self, wanted: &[KernelId]) -> Result<(Resolution, Provenance)> {
        let needed = self.module.with_callers(wanted);
        let mut run = self.backend.decode(self.module, &needed, self.cancel)?;
        for decoded in run.kernels.iter_mut().filter(|decoded| decoded.simd_width.is_none()) {
            decoded.simd_width = self.module.kernel(decoded.id).simd_width();
        }
        let mark =
            |table: KernelTable| Arc::new(KernelTable { recompiled: self.recompiled.map(str::to_owned), ..table });
        let all: Vec<Arc<KernelTable>> =
            table::attribute(run.kernels, self.rules, self.backend.name()).into_iter().map(mark).collect();
        let pick = |id: &KernelId| needed.binary_search(id).ok().and_then(|index| all.get(index).cloned());
        let tables = wanted
            .iter()
            .map(pick)
            .collect::<Option<_>>()
            .ok_or_else(|| Error::internal("a kernel was not decoded"))?;
        let mut module_diagnostics = [self.module.diagnostics.clone(), run.diagnostics].concat();
        module_diagnostics.extend(self.recompiled.map(recompiled_notice));
        Ok((
            Resolution { tables, located: None, backend: self.backend.name().into(), module_diagnostics },
            run.provenance,
        ))
    }
}

/// The plain ELF for the chosen kernels, and the address of each kernel in it.
pub fn relink(module: &Module, selector: &KernelSelector) -> Result<(Relinked, Vec<(String, u64)>)> {
    module.require_code()?;
    let catalog = Catalog::of(module);
    let chosen = catalog.ids(&selector.select(&catalog.kernels)?);
    let first = *chosen.first().ok_or_else(|| Error::unusable(Code::UnknownKernel, "the module has no kernels"))?;
    let shares_dwarf = |id: &KernelId| Arc::ptr_eq(&module.kernel(*id).debug, &module.kernel(first).debug);
    if let Some(other) = chosen.iter().find(|id| !shares_dwarf(id)) {
        return Err(if other.image == first.image {
            Error::unusable(
                Code::AmbiguousKernel,
                "each kernel of a legacy module is an ELF file of its own; choose a kernel",
            )
        } else {
            let message = format!(
                "an ELF file holds one image, and the module has {}; choose an image or a device",
                module.images.len()
            );
            Error::unusable(Code::AmbiguousImage, message)
        });
    }
    let relinked = module.kernel(first).relink()?;
    let kernels = catalog.ids.iter().filter(|id| shares_dwarf(id)).map(|&id| module.kernel(id));
    let addresses = kernels.map(|kernel| (kernel.name.clone(), relinked.addresses[kernel.slot])).collect();
    Ok((relinked, addresses))
}

/// What goes beside every result for recompiled code.
pub fn recompiled_notice(compiler: &str) -> Diagnostic {
    Diagnostic::info(
        Code::Recompiled,
        format!("the code was compiled from SPIR-V by {compiler}; your driver may emit other code"),
    )
}
