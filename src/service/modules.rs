//! Stored modules.

use std::fs::File;
use std::sync::Arc;

use dpc_core::backend::CancelToken;
use dpc_core::module::{Module, disk};
use dpc_core::resolver::Catalog;
use dpc_core::source::SourceRules;
use dpc_core::table::KernelSummary;
use dpc_core::{Diagnostic, Error, Result};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Service;
use super::cache::Loaded;
use super::lookup::ModuleCode;
use super::page::{Page, Paging};
use crate::store::{Blob, ContentId, ModuleRow, Project, Time, from_json, no_module, to_json};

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
    pub contents: Contents,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Contents {
    /// Empty for a module that holds only SPIR-V.
    pub kernels: Vec<KernelSummary>,
    pub diagnostics: Vec<Diagnostic>,
}

fn summary(project: &Project, row: ModuleRow) -> ModuleSummary {
    let ModuleRow { id, size, kernel_count, created_at } = row;
    ModuleSummary { id, project: project.clone(), size, kernel_count, created_at }
}

/// Equal for a kernel and its twin.
pub fn identity(name: &str, fingerprint: &str) -> String {
    ContentId::of_parts([name, fingerprint]).short().into()
}

impl Service {
    fn parse(&self, id: &ContentId, file: &File) -> Result<Arc<Loaded>> {
        let module = Module::parse(disk::map(file, &self.scratch)?, &self.scratch, self.limits.module)?;
        Ok(Arc::new(Loaded { id: id.clone(), catalog: Catalog::of(&module), module }))
    }

    /// An upload, without storing it.
    pub(super) async fn read_module(&self, blob: &Blob) -> Result<Arc<Loaded>> {
        self.compute(|| self.parse(&blob.id, blob.file())).await
    }

    /// The caller has checked that the project has the module.
    pub(super) async fn load(&self, id: &ContentId) -> Result<Arc<Loaded>> {
        if let Some(loaded) = self.cache.modules.get(id) {
            return Ok(loaded);
        }
        let file = self.store.open_blob(id).await?;
        let loaded = self.compute(|| self.cache.modules.try_get_with_by_ref(id, || self.parse(id, &file))).await;
        loaded.map_err(Arc::unwrap_or_clone)
    }

    /// Checks that the project has the module, and gives the project's rules.
    pub(super) async fn rules_for(&self, project: &Project, id: &ContentId) -> Result<Arc<SourceRules>> {
        let key = (project.clone(), id.clone());
        if let Some(rules) = self.cache.links.get(&key) {
            return Ok(rules);
        }
        if !self.store.has_module(project, id).await? {
            return Err(no_module(project, id));
        }
        let rules = Arc::new(self.settings(project).await?.rules());
        self.cache.links.insert(key, rules.clone());
        Ok(rules)
    }

    /// Reads all of the module first, so that nothing is stored of one that cannot be read.
    pub async fn add_module(&self, project: &Project, blob: Blob) -> Result<ModuleView> {
        let rules = Arc::new(self.settings(project).await?.rules());
        let loaded = self.read_module(&blob).await?;
        let code = ModuleCode { loaded: loaded.clone(), rules, recompiled: None, is_stored: true };
        let describe = || {
            let all: Vec<usize> = (0..loaded.catalog.ids.len()).collect();
            let (resolution, _) = self.tables(&code, &all, dpc_core::backend::DEFAULT, &CancelToken::default())?;
            let kernels = resolution.tables.iter().map(|table| table.summary()).collect();
            Ok::<_, Error>(Contents { kernels, diagnostics: resolution.diagnostics() })
        };
        // The disk takes the bytes while the processor reads them.
        let slot = self.slots.acquire().await;
        let contents = tokio::task::block_in_place(|| {
            std::thread::scope(|scope| {
                scope.spawn(|| self.store.start_saving(&blob));
                self.job_threads.install(describe)
            })
        })?;
        drop(slot);
        let with_lines = contents.kernels.iter().filter(|kernel| kernel.has_debug_info);
        let identities: Vec<String> = with_lines.map(|kernel| identity(&kernel.name, &kernel.fingerprint)).collect();
        let row =
            self.store.add_module(project, blob, contents.kernels.len(), &to_json(&contents)?, &identities).await?;
        self.cache.modules.insert(row.id.clone(), loaded);
        Ok(ModuleView { summary: summary(project, row), contents })
    }

    pub async fn module(&self, project: &Project, id: &ContentId) -> Result<ModuleView> {
        let (row, contents) = self.store.module(project, id).await?.ok_or_else(|| no_module(project, id))?;
        Ok(ModuleView { summary: summary(project, row), contents: from_json(&contents)? })
    }

    pub async fn modules(&self, project: &Project, paging: &Paging) -> Result<Page<ModuleSummary>> {
        let limit = paging.limit()?;
        let before = paging.position((i64::MAX, ""), |cursor| {
            cursor.split_once('.').and_then(|(time, id)| Some((time.parse().ok()?, id)))
        })?;
        let items = self.store.modules(project, before, limit + 1).await?.into_iter().map(|row| summary(project, row));
        Ok(Page::cut(items.collect(), limit, |last| format!("{}.{}", last.created_at.0, last.id)))
    }

    pub async fn module_content(&self, project: &Project, id: &ContentId) -> Result<File> {
        self.rules_for(project, id).await?;
        self.store.open_blob(id).await
    }

    /// Its jobs keep their locations.
    pub async fn remove_module(&self, project: &Project, id: &ContentId) -> Result<()> {
        let was_there = self.store.remove_module(project, id).await?;
        self.cache.links.invalidate(&(project.clone(), id.clone()));
        self.cache.modules.invalidate(id);
        if was_there { Ok(()) } else { Err(no_module(project, id)) }
    }
}
