//! Resolving stored and posted modules, through the cache.

use std::sync::Arc;

use dpc_core::backend::{self, CancelToken, Provenance};
use dpc_core::resolver::{Plan, Query, Resolution, Resolver};
use dpc_core::source::SourceRules;
use dpc_core::table::KernelTable;
use dpc_core::{Code, Error, Result};

use super::cache::{Loaded, TableKey};
use super::projects::check_rules;
use super::{Service, modules, recompile};
use crate::store::{Blob, ContentId, Project};

/// A query, and how to answer it.
#[derive(Clone, Default)]
pub struct Lookup {
    pub query: Query,
    pub backend: Option<String>,
    /// These go before the project's.
    pub rules: SourceRules,
    pub debug_module: Option<ContentId>,
}

impl Lookup {
    pub fn backend(&self) -> &str {
        self.backend.as_deref().unwrap_or(backend::DEFAULT)
    }
}

/// A module that is ready to be decoded.
#[derive(Clone)]
pub(super) struct ModuleCode {
    pub loaded: Arc<Loaded>,
    pub rules: Arc<SourceRules>,
    /// The compiler's version, if `loaded` was compiled from the SPIR-V that was asked about.
    pub recompiled: Option<String>,
    /// Nothing is kept of one that is not, not even in the cache.
    pub is_stored: bool,
}

impl ModuleCode {
    fn key(&self, kernel: usize) -> TableKey {
        TableKey {
            module: self.loaded.id.clone(),
            kernel,
            rules: self.rules.clone(),
            recompiled: self.recompiled.clone(),
        }
    }
}

fn combine(own: &SourceRules, project: Arc<SourceRules>) -> Result<Arc<SourceRules>> {
    check_rules(own)?;
    Ok(if *own == SourceRules::default() { project } else { Arc::new(own.clone().then(&project)) })
}

impl Service {
    /// A stored module. SPIR-V is compiled for the lookup's device once, and the result is kept in the project.
    pub(super) async fn stored_code(
        &self,
        project: &Project,
        id: &ContentId,
        lookup: &Lookup,
        cancel: &CancelToken,
    ) -> Result<ModuleCode> {
        let rules = combine(&lookup.rules, self.rules_for(project, id).await?)?;
        let code = ModuleCode { loaded: self.load(id).await?, rules, recompiled: None, is_stored: true };
        let Some(device) = compile_for(&code, lookup) else { return Ok(code) };
        let (compiled, compiler) = match self.store.recompilation(project, id, device).await? {
            Some(known) => known,
            None => {
                let (blob, compiler) = self.compile(&code, device, cancel)?;
                let compiled = self.add_module(project, blob).await?.summary.id;
                self.store.add_recompilation(project, id, device, &compiled, &compiler).await?;
                (compiled, compiler)
            }
        };
        Ok(ModuleCode { loaded: self.load(&compiled).await?, recompiled: Some(compiler), ..code })
    }

    pub(super) async fn posted_code(&self, project: &Project, blob: &Blob, lookup: &Lookup) -> Result<ModuleCode> {
        let rules = combine(&lookup.rules, Arc::new(self.settings(project).await?.rules()))?;
        let loaded = self.read_module(blob).await?;
        let code = ModuleCode { loaded, rules, recompiled: None, is_stored: false };
        let Some(device) = compile_for(&code, lookup) else { return Ok(code) };
        let (blob, compiler) = self.compile(&code, device, &CancelToken::default())?;
        Ok(ModuleCode { loaded: self.read_module(&blob).await?, recompiled: Some(compiler), ..code })
    }

    fn compile(&self, code: &ModuleCode, device: &str, cancel: &CancelToken) -> Result<(Blob, String)> {
        self.in_background(|| {
            let compiled = recompile::recompile(&code.loaded.module, device, &self.backends, cancel)?;
            let mut upload = self.store.upload()?;
            upload.append(&compiled.bytes)?;
            Ok((upload.finish()?, compiled.compiler))
        })
    }

    pub(super) fn resolver<'a>(
        &'a self,
        code: &'a ModuleCode,
        backend: &str,
        cancel: &'a CancelToken,
    ) -> Result<Resolver<'a>> {
        let (module, recompiled) = (&code.loaded.module, code.recompiled.as_deref());
        Ok(Resolver { module, backend: self.backends.require(backend)?, rules: &code.rules, cancel, recompiled })
    }

    /// The tables of the kernels at these positions in the catalog. This is CPU work.
    pub(super) fn tables(
        &self,
        code: &ModuleCode,
        kernels: &[usize],
        backend: &str,
        cancel: &CancelToken,
    ) -> Result<(Resolution, Provenance)> {
        let is_cached = code.is_stored && backend == backend::DEFAULT;
        let cached = |&kernel: &usize| is_cached.then(|| self.cache.tables.get(&code.key(kernel))).flatten();
        let known: Vec<Option<Arc<KernelTable>>> = kernels.iter().map(cached).collect();
        let missing: Vec<usize> =
            kernels.iter().zip(&known).filter(|(_, table)| table.is_none()).map(|(&kernel, _)| kernel).collect();
        let (mut resolution, provenance) =
            self.resolver(code, backend, cancel)?.tables(&code.loaded.catalog.ids(&missing))?;
        if is_cached {
            metrics::counter!("dpc_cache_hits_total").increment((kernels.len() - missing.len()) as u64);
            metrics::counter!("dpc_cache_misses_total").increment(missing.len() as u64);
            missing
                .iter()
                .zip(&resolution.tables)
                .for_each(|(&kernel, table)| self.cache.tables.insert(code.key(kernel), table.clone()));
        }
        let mut made = resolution.tables.into_iter();
        resolution.tables = known.into_iter().filter_map(|table| table.or_else(|| made.next())).collect();
        Ok((resolution, provenance))
    }

    pub(super) fn plan(&self, code: &ModuleCode, query: &Query) -> Result<Plan> {
        code.loaded.module.require_code()?;
        let (all, key) = (&code.loaded.catalog.kernels, (code.loaded.id.clone(), query.selector.clone()));
        let chosen = match self.cache.selections.get(&key) {
            Some(chosen) => chosen,
            None => {
                let chosen = tokio::task::block_in_place(|| query.selector.select(all))?;
                self.cache.selections.insert(key, chosen.clone());
                chosen
            }
        };
        self.check_size(query, chosen.len())?;
        query.plan_within(all, chosen)
    }

    /// A kernel offset counts once for each kernel that it is looked up in.
    pub(super) fn check_size(&self, query: &Query, kernels: usize) -> Result<()> {
        let each = if query.address_space == dpc_core::table::AddressSpace::Kernel { kernels } else { 1 };
        let (count, most) = (query.ips.as_ref().map_or(0, Vec::len).saturating_mul(each), self.limits.addresses);
        if count > most {
            let message =
                format!("that is {count} lookups, and the limit is {most}; name a kernel, or ask for all instructions");
            return Err(Error::too_large(Code::TooManyAddresses, message));
        }
        Ok(())
    }

    /// The module's own lines, without any twin's.
    pub(super) async fn resolve_code(&self, code: &ModuleCode, lookup: &Lookup) -> Result<Resolution> {
        let plan = self.plan(code, &lookup.query)?;
        let is_plain = code.is_stored && code.recompiled.is_none() && lookup.backend() == backend::DEFAULT;
        let cached = plan.kernels.iter().map(|&kernel| self.cache.tables.get(&code.key(kernel)));
        if let Some(tables) = is_plain.then(|| cached.collect::<Option<Vec<_>>>()).flatten() {
            metrics::counter!("dpc_cache_hits_total").increment(tables.len() as u64);
            let remarks = code.loaded.module.diagnostics.clone();
            return Ok(Resolution {
                tables,
                located: plan.located,
                backend: backend::DEFAULT.into(),
                module_diagnostics: remarks,
            });
        }
        let (resolution, _) =
            self.compute(|| self.tables(code, &plan.kernels, lookup.backend(), &CancelToken::default())).await?;
        Ok(Resolution { located: plan.located, ..resolution })
    }

    /// Fills in kernels without DWARF from `debug_module`, or else from a twin in the project. ModuleCode keeps its
    /// fingerprint when it moves down a file, so a twin from a build of `commit` goes first, and then the latest.
    pub(super) async fn add_twins(
        &self,
        project: &Project,
        resolution: &mut Resolution,
        lookup: &Lookup,
        commit: Option<&str>,
        cancel: &CancelToken,
    ) -> Result<()> {
        let bare = resolution.tables.iter().filter(|table| table.unit.is_none());
        let identities: Vec<String> =
            bare.map(|table| modules::identity(&table.kernel.name, &table.fingerprint)).collect();
        let twins = match &lookup.debug_module {
            Some(named) => vec![named.clone()],
            None => self.store.twins(project, &identities, commit.filter(|commit| !commit.is_empty())).await?,
        };
        for id in twins {
            if resolution.tables.iter().all(|table| table.unit.is_some()) && lookup.debug_module.is_none() {
                break;
            }
            let code = self
                .stored_code(project, &id, &Lookup { rules: lookup.rules.clone(), ..Lookup::default() }, cancel)
                .await?;
            self.compute(|| {
                resolution.borrow_lines(&self.resolver(&code, lookup.backend(), cancel)?, &format!("module {id}"))
            })
            .await?;
        }
        // Nobody named those modules, so it is no fault that one lacks a kernel.
        resolution
            .module_diagnostics
            .retain(|remark| lookup.debug_module.is_some() || remark.code != Code::TwinMismatch);
        Ok(())
    }

    pub async fn resolve_stored(&self, project: &Project, id: &ContentId, lookup: &Lookup) -> Result<Resolution> {
        self.answer(project, &self.stored_code(project, id, lookup, &CancelToken::default()).await?, lookup).await
    }

    pub async fn resolve_posted(&self, project: &Project, blob: &Blob, lookup: &Lookup) -> Result<Resolution> {
        self.answer(project, &self.posted_code(project, blob, lookup).await?, lookup).await
    }

    async fn answer(&self, project: &Project, code: &ModuleCode, lookup: &Lookup) -> Result<Resolution> {
        let mut resolution = self.resolve_code(code, lookup).await?;
        if resolution.tables.iter().any(|table| table.unit.is_none()) {
            Box::pin(self.add_twins(project, &mut resolution, lookup, None, &CancelToken::default())).await?;
        }
        Ok(resolution)
    }
}

/// The device that the module's SPIR-V has to be compiled for, if any.
pub(super) fn compile_for<'a>(code: &ModuleCode, lookup: &'a Lookup) -> Option<&'a str> {
    lookup.query.selector.device.as_deref().filter(|device| recompile::is_needed(&code.loaded.module, device))
}
