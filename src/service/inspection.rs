//! Reports on a stored module or job: quality, the relinked ELF, listings and hot lines.

use std::time::Duration;

use dpc_analysis::alignment::AlignOptions;
use dpc_analysis::comparison::KernelComparison;
use dpc_analysis::hot::{self, HotLines};
use dpc_analysis::listing::{Listing, ListingAnnotations, listing};
use dpc_analysis::quality::Quality;
use dpc_core::backend::{self, CancelToken};
use dpc_core::resolver::{self, Query};
use dpc_core::table::KernelSelector;
use dpc_core::{Code, Diagnostic, Error, Result};
use serde::Serialize;
use utoipa::ToSchema;

use super::Service;
use super::access::Access;
use super::jobs::{Asking, Job, Order};
use super::lookup::Lookup;
use super::page::Paging;
use crate::store::{ComparisonId, ContentId, JobId, JobKind, Project};

const DISASSEMBLERS: [&str; 2] = ["iga", "ocloc"];
const LISTING_WAIT: Duration = Duration::from_secs(120);

#[derive(Serialize, ToSchema)]
pub struct Listings {
    /// One for each kernel and device.
    pub listings: Vec<Listing>,
    pub diagnostics: Vec<Diagnostic>,
}

impl Service {
    pub async fn quality(&self, project: &Project, id: &ContentId, lookup: &Lookup) -> Result<Quality> {
        let code = self.stored_code(project, id, lookup, &CancelToken::default()).await?;
        let resolution = self.resolve_code(&code, lookup).await?;
        Ok(self.compute(|| Quality::of(&resolution.tables, resolution.diagnostics())).await)
    }

    pub async fn relinked(&self, project: &Project, id: &ContentId, selector: KernelSelector) -> Result<Vec<u8>> {
        let lookup = Lookup { query: Query { selector, ..Query::default() }, ..Lookup::default() };
        let code = self.stored_code(project, id, &lookup, &CancelToken::default()).await?;
        Ok(self.compute(|| resolver::relink(&code.loaded.module, &lookup.query.selector)).await?.0.elf)
    }

    /// With assembly if a disassembler is here, or at a worker and the caller may queue a job.
    pub async fn module_listing(
        &self,
        access: &Access,
        project: &Project,
        id: &ContentId,
        mut asking: Asking,
    ) -> Result<Listings> {
        let (mut diagnostics, may_queue) = (Vec::new(), access.has(crate::store::Rights::Write).is_ok());
        let is_here = |name: &str| tokio::task::block_in_place(|| self.backends.require(name).is_ok());
        if asking.backend.is_none() {
            let all = self.available_backends().await?;
            let usable = |name: &&str| {
                all.iter().any(|info| info.name == *name && info.available) && (may_queue || is_here(name))
            };
            asking.backend = DISASSEMBLERS.into_iter().find(usable).map(str::to_owned);
            let missing = all.into_iter().find(|info| info.name == DISASSEMBLERS[0]).and_then(|info| info.reason);
            diagnostics.extend(
                missing.filter(|_| asking.backend.is_none()).map(|why| Diagnostic::info(Code::BackendUnavailable, why)),
            );
        }
        let resolution = if !may_queue || is_here(asking.backend.as_deref().unwrap_or(backend::DEFAULT)) {
            self.resolve_stored(project, id, &asking.lookup()?).await?.into()
        } else {
            let job = self
                .add_job(project, JobKind::Resolve, &Order { modules: vec![id.clone()], asking, ..Order::default() })
                .await?;
            self.locations(&self.job(access, &job.id, LISTING_WAIT).await?).await?
        };
        diagnostics.extend(resolution.module_diagnostics.iter().cloned());
        let listings = self
            .compute(|| resolution.tables.iter().map(|table| listing(table, &ListingAnnotations::default())).collect())
            .await;
        Ok(Listings { listings, diagnostics })
    }

    /// From a job's stored tables, with the weights and mismatches of one of its comparisons.
    pub async fn job_listing(
        &self,
        access: &Access,
        id: &JobId,
        selector: &KernelSelector,
        comparison: Option<&ComparisonId>,
    ) -> Result<Listings> {
        let resolution = self.locations(&self.job(access, id, Duration::ZERO).await?).await?;
        let comparison = match comparison {
            Some(comparison) => Some(self.comparison(access, comparison).await?),
            None => None,
        };
        if comparison.as_ref().is_some_and(|comparison| comparison.job != *id) {
            return Err(Error::invalid(Code::BadRequest, "the comparison is of another job"));
        }
        let kernels: Vec<_> = resolution.tables.iter().map(|table| &table.kernel).collect();
        let mut listings = Vec::new();
        for table in selector.select(&kernels)?.into_iter().map(|index| &resolution.tables[index]) {
            let (name, image, mut notes) = (&table.kernel.name, table.kernel.image, ListingAnnotations::default());
            let is_it = |kernel: &&KernelComparison| kernel.kernel == *name && kernel.image == image;
            let covering = comparison.as_ref().and_then(|of| Some((of, of.report.kernels.iter().find(is_it)?.shift)));
            let mut paging = Some(Paging::first(10_000));
            while let (Some((comparison, shift)), Some(page)) = (covering, paging.take()) {
                let entries = self.entries(comparison, Some(name), None, &page).await?;
                entries.items.iter().filter(|entry| entry.image == image).for_each(|entry| notes.add(entry, shift));
                paging = entries.next.map(|cursor| Paging { cursor: Some(cursor), ..page });
            }
            listings.push(self.compute(|| listing(table, &notes)).await);
        }
        Ok(Listings { listings, diagnostics: resolution.module_diagnostics.clone() })
    }

    pub async fn hot_lines(
        &self,
        job: &Job,
        reference: &ContentId,
        options: &AlignOptions,
        weight: Option<&str>,
    ) -> Result<HotLines> {
        let (aligned, resolution) = (self.align(job, reference, options).await?, self.locations(job).await?);
        self.compute(|| hot::hot_lines(&aligned, &resolution.tables, weight)).await
    }
}
