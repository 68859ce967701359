//! Stores modules, and reads them back.

use std::fs::File;
use std::sync::Arc;

use dpc_core::module::{Module, disk};
use dpc_core::names::short_name;
use dpc_core::source::SourceRules;
use dpc_core::symbolizer::{Environment, LoadedModule};
use dpc_core::{Diagnostic, KernelSummary, ResolveRequest, Result, Symbolizer};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::context::Context;
use super::page::{Page, Paging};
use super::settings::ProjectSettings;
use crate::access::{AdminPermit, ReadPermit, WritePermit};
use crate::ids::{ContentId, Project, Time};
use crate::store::{Blob, DescribedModule, ModuleCursor, ModuleRow, from_json, no_module, to_json};

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ModuleSummary {
    /// The SHA-256 of its bytes.
    pub id: ContentId,
    pub project: Project,
    pub size: u64,
    pub kernel_count: u64,
    pub created_at: Time,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Module)]
pub struct ModuleView {
    #[serde(flatten)]
    #[schema(inline)]
    pub summary: ModuleSummary,
    #[serde(flatten)]
    #[schema(inline)]
    pub contents: ModuleContents,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ModuleContents {
    /// Empty for a module that holds only SPIR-V.
    pub kernels: Vec<KernelSummary>,
    pub diagnostics: Vec<Diagnostic>,
}

impl ModuleSummary {
    fn of(permit: &ReadPermit, row: ModuleRow) -> Self {
        let ModuleRow { id, size, kernel_count, created_at } = row;
        Self { id, project: permit.project().clone(), size, kernel_count, created_at }
    }
}

/// A key that is equal for a kernel and its debug twin. It is stored, so it never changes.
pub(super) fn kernel_identity(name: &str, fingerprint: &str) -> String {
    ContentId::of_parts([name, fingerprint]).short().into()
}

/// A project's module, parsed.
pub(super) struct ProjectModule {
    pub module: Arc<LoadedModule>,
    /// The project's.
    pub rules: Arc<SourceRules>,
}

#[derive(Clone)]
pub struct Modules {
    context: Arc<Context>,
    settings: ProjectSettings,
}

impl Modules {
    pub(super) fn new(context: &Arc<Context>, settings: &ProjectSettings) -> Self {
        Self { context: context.clone(), settings: settings.clone() }
    }

    /// Decodes all of the module first, so that nothing is stored of one that cannot be read.
    pub async fn add(&self, permit: &WritePermit, blob: Blob) -> Result<ModuleView> {
        let Context { store, cpu, cache, .. } = &*self.context;
        let rules = Arc::new(self.settings.get(permit).await?.rules());
        let module = self.parse_upload(&blob).await?;
        // The disk takes the bytes while the processor decodes them.
        let save_and_describe = || {
            std::thread::scope(|scope| {
                scope.spawn(|| store.start_saving(&blob));
                cpu.background.install(|| self.describe(&module, rules))
            })
        };
        let contents = cpu.for_request(save_and_describe).await?;

        let with_lines = contents.kernels.iter().filter(|kernel| kernel.has_debug_info);
        let identities: Vec<String> =
            with_lines.map(|kernel| kernel_identity(&kernel.name, &kernel.fingerprint)).collect();
        let row = store.add_module(permit, blob, contents.kernels.len(), &to_json(&contents)?, &identities).await?;
        cache.modules.insert(row.id.clone(), module);
        Ok(ModuleView { summary: ModuleSummary::of(permit, row), contents })
    }

    /// This also fills the cache for the lookups that usually follow an upload.
    fn describe(&self, module: &Arc<LoadedModule>, rules: Arc<SourceRules>) -> Result<ModuleContents> {
        if module.module.images.is_empty() {
            return Ok(ModuleContents { kernels: Vec::new(), diagnostics: module.module.diagnostics.clone() });
        }
        let environment = Environment { cache: Some(self.context.cache.clone()), ..self.context.environment(rules) };
        let resolution = Symbolizer::new(module.clone(), environment).resolve(&ResolveRequest::new())?;
        Ok(ModuleContents { kernels: resolution.kernels(), diagnostics: resolution.diagnostics() })
    }

    pub async fn get(&self, permit: &ReadPermit, id: &ContentId) -> Result<ModuleView> {
        let found = self.context.store.module(permit, id).await?;
        let DescribedModule { row, description } = found.ok_or_else(|| no_module(permit.project(), id))?;
        let mut contents: ModuleContents = from_json(&description)?;
        // Release 1 stored no short names.
        for kernel in contents.kernels.iter_mut().filter(|kernel| kernel.short_name.is_empty()) {
            kernel.short_name = short_name(&kernel.name);
        }
        Ok(ModuleView { summary: ModuleSummary::of(permit, row), contents })
    }

    /// Newest first.
    pub async fn list(&self, permit: &ReadPermit, paging: &Paging) -> Result<Page<ModuleSummary>> {
        let limit = paging.limit()?;
        let start = ModuleCursor { created_at: Time(i64::MAX), id: "" };
        let before = paging.position(start, |cursor| {
            let (time, id) = cursor.split_once('.')?;
            Some(ModuleCursor { created_at: Time(time.parse().ok()?), id })
        })?;
        let rows = self.context.store.modules(permit, before, limit + 1).await?;
        let items = rows.into_iter().map(|row| ModuleSummary::of(permit, row)).collect();
        Ok(Page::cut(items, limit, |last| format!("{}.{}", last.created_at.0, last.id)))
    }

    /// The bytes as they were sent.
    pub async fn content(&self, permit: &ReadPermit, id: &ContentId) -> Result<File> {
        self.context.store.open_module(permit, id).await
    }

    /// Its jobs keep their locations.
    pub async fn remove(&self, permit: &AdminPermit, id: &ContentId) -> Result<()> {
        let was_there = self.context.store.remove_module(permit, id).await?;
        self.context.cache.project_modules.invalidate(&(permit.project().clone(), id.clone()));
        self.context.cache.modules.invalidate(id);
        if was_there { Ok(()) } else { Err(no_module(permit.project(), id)) }
    }

    /// Parses an upload without storing or caching it.
    pub(super) async fn parse_upload(&self, blob: &Blob) -> Result<Arc<LoadedModule>> {
        self.context.cpu.for_request(|| self.parse(&blob.id, blob.file())).await
    }

    /// One of the project's modules, from the cache if it is there.
    pub(super) async fn load(&self, permit: &ReadPermit, id: &ContentId) -> Result<ProjectModule> {
        let rules = self.rules_if_linked(permit, id).await?;
        if let Some(module) = self.context.cache.modules.get(id) {
            return Ok(ProjectModule { module, rules });
        }
        let file = self.context.store.open_module(permit, id).await?;
        let module = self.context.cpu.for_request(|| self.parse_into_cache(id, &file)).await?;
        Ok(ProjectModule { module, rules })
    }

    /// Like [`Self::load`], for a caller that is off the async threads and may already hold a slot.
    pub(super) fn load_blocking(&self, permit: &ReadPermit, id: &ContentId) -> Result<Arc<LoadedModule>> {
        self.context.wait_for(self.rules_if_linked(permit, id))?;
        match self.context.cache.modules.get(id) {
            Some(module) => Ok(module),
            None => self.parse_into_cache(id, &self.context.wait_for(self.context.store.open_module(permit, id))?),
        }
    }

    /// The project's rules, or an error if it does not have the module. All projects share the cached modules.
    async fn rules_if_linked(&self, permit: &ReadPermit, id: &ContentId) -> Result<Arc<SourceRules>> {
        let key = (permit.project().clone(), id.clone());
        if let Some(rules) = self.context.cache.project_modules.get(&key) {
            return Ok(rules);
        }
        if !self.context.store.has_module(permit, id).await? {
            return Err(no_module(permit.project(), id));
        }
        let rules = Arc::new(self.settings.get(permit).await?.rules());
        self.context.cache.project_modules.insert(key, rules.clone());
        Ok(rules)
    }

    /// Requests that want the same module at once wait for one parse.
    fn parse_into_cache(&self, id: &ContentId, file: &File) -> Result<Arc<LoadedModule>> {
        self.context.cache.modules.try_get_with_by_ref(id, || self.parse(id, file)).map_err(Arc::unwrap_or_clone)
    }

    fn parse(&self, id: &ContentId, file: &File) -> Result<Arc<LoadedModule>> {
        let scratch = &self.context.scratch;
        let module = Module::parse(disk::map(file, scratch)?, scratch, self.context.limits.unpacking)?;
        Ok(LoadedModule::new(&format!("module {id}"), module))
    }
}
