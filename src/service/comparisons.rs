//! Comparing a stored job with a reference or another job, and what else a reference says about a job.

use std::collections::BTreeSet;
use std::time::Duration;

use dpc_analysis::alignment::{self, AlignOptions, Aligned};
use dpc_analysis::comparison::{self, Category, CompareOptions, Comparison, ComparisonEntry, FrameChoice};
use dpc_core::table::{AddressSpace, kernel_by_name};
use dpc_core::{Code, Diagnostic, Error, Result};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Service;
use super::access::Access;
use super::jobs::{Ip, Job};
use super::page::{Page, Paging};
use crate::store::{
    ComparisonId, ContentId, EntryChunk, JobId, NewComparison, Project, Rights, Time, from_json, pack, to_json, unpack,
};

const CHUNK: usize = 4096;

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct ComparisonRequest {
    pub job: JobId,
    /// The same as the query parameter.
    pub project: Option<Project>,
    /// Give this or `baseline_job`.
    pub reference: Option<ContentId>,
    pub baseline_job: Option<JobId>,
    /// `innermost` unless given.
    pub frame: Option<FrameChoice>,
    /// One of the reference's `weights`; its main one unless given.
    pub weight: Option<String>,
    /// The kernel that the reference's rows are for, where it names none.
    pub kernel: Option<String>,
    pub device: Option<String>,
    pub image: Option<u32>,
    /// Worked out from the addresses unless given.
    pub address_space: Option<AddressSpace>,
    pub kernel_base: Option<Ip>,
    /// A share from 0 to 1. It sets `passed`.
    #[schema(minimum = 0, maximum = 1)]
    pub min_agreement: Option<f64>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct StoredComparison {
    pub id: ComparisonId,
    pub project: Project,
    pub job: JobId,
    pub reference: Option<ContentId>,
    pub baseline_job: Option<JobId>,
    /// Whether the agreement reached `min_agreement`, if that was given.
    pub passed: Option<bool>,
    pub created_at: Time,
    /// Without its entries, which are served in pages.
    #[serde(flatten)]
    #[schema(inline)]
    pub report: Comparison,
}

impl StoredComparison {
    pub(super) fn new(project: &Project, job: &JobId, reference: Option<ContentId>, report: Comparison) -> Self {
        let (id, project, job) = (ComparisonId::generate(), project.clone(), job.clone());
        Self { id, project, job, reference, baseline_job: None, passed: None, created_at: Time::now(), report }
    }

    /// Moves the entries out, into the form that is stored. This is CPU work.
    pub(super) fn split(&mut self) -> Result<NewComparison> {
        let entries = std::mem::take(&mut self.report.entries);
        let chunk = |entries: &[ComparisonEntry]| {
            let categories: BTreeSet<&str> = entries.iter().map(|entry| entry.category.as_str()).collect();
            let categories = categories.into_iter().fold(" ".to_owned(), |all, name| all + name + " ");
            Ok(EntryChunk { kernel: entries[0].kernel.to_string(), categories, packed: pack(&entries)? })
        };
        let chunks = entries.chunk_by(|a, b| a.kernel == b.kernel).flat_map(|kernel| kernel.chunks(CHUNK)).map(chunk);
        Ok(NewComparison {
            id: self.id.clone(),
            job: self.job.clone(),
            report: to_json(self)?,
            chunks: chunks.collect::<Result<_>>()?,
        })
    }

    /// How the reference was laid over the job.
    pub fn options(&self) -> AlignOptions {
        let kernel = self.report.kernels.iter().map(|kernel| kernel.kernel.clone()).collect();
        let image = self
            .report
            .kernels
            .first()
            .map(|first| first.image)
            .filter(|&image| self.report.kernels.iter().all(|k| k.image == image));
        let base = self
            .report
            .kernels
            .first()
            .filter(|_| self.report.address_space == AddressSpace::Runtime && self.report.kernels.len() == 1);
        let kernel_base = base.and_then(|kernel| dpc_core::table::parse_runtime_address(&kernel.base).ok());
        AlignOptions { kernel, device: None, image, address_space: Some(self.report.address_space), kernel_base }
    }
}

/// Two runs whose lines come from one decoder agree by construction.
fn shared_decoder(job: &Job, baseline: &Job) -> Option<Diagnostic> {
    let (ours, theirs) = (&job.result.provenance.as_ref()?.lines, &baseline.result.provenance.as_ref()?.lines);
    let message =
        format!("both runs took their lines from {}, so their agreement is no independent proof of them", ours.name);
    (ours.name == theirs.name).then(|| Diagnostic::info(Code::SharedLineDecoder, message))
}

impl Service {
    pub async fn align(&self, job: &Job, reference: &ContentId, options: &AlignOptions) -> Result<Aligned> {
        let (tables, loaded) =
            (&self.locations(job).await?.tables, self.load_reference(&job.project, reference).await?);
        self.compute(|| alignment::align(&loaded.reference, tables, &loaded.options(options))).await
    }

    pub async fn compare(&self, access: &Access, request: ComparisonRequest) -> Result<StoredComparison> {
        access.has(Rights::Write)?;
        if request.min_agreement.is_some_and(|least| !(0.0..=1.0).contains(&least)) {
            return Err(Error::invalid(Code::BadRequest, "`min_agreement` is a share from 0 to 1"));
        }
        let job = self.job(access, &request.job, Duration::ZERO).await?;
        let tables = &self.locations(&job).await?.tables;
        let options = CompareOptions { frame: request.frame.unwrap_or_default(), weight: request.weight };
        let report = match (&request.reference, &request.baseline_job) {
            (Some(reference), None) => {
                let kernel_base =
                    request.kernel_base.as_ref().map(Ip::value).transpose()?.map(dpc_core::RuntimeAddress);
                let (device, image, address_space) = (request.device, request.image, request.address_space);
                let placing = AlignOptions {
                    kernel: request.kernel.into_iter().collect(),
                    device,
                    image,
                    address_space,
                    kernel_base,
                };
                let aligned = self.align(&job, reference, &placing).await?;
                self.compute(|| comparison::with_reference(&aligned, tables, &options)).await?
            }
            (None, Some(baseline)) => {
                // The result is stored in the job's project, so it must hold nothing of another.
                let baseline = self.job(&access.clone().within(job.project.clone())?, baseline, Duration::ZERO).await?;
                let theirs = &self.locations(&baseline).await?.tables;
                let mut report = self.compute(|| comparison::with_run(tables, theirs, &options)).await?;
                report.diagnostics.extend(shared_decoder(&job, &baseline));
                report
            }
            _ => return Err(Error::invalid(Code::BadRequest, "give either `reference` or `baseline_job`")),
        };
        let passed = request.min_agreement.map(|least| report.summary.agreement.is_some_and(|found| found >= least));
        let stored = StoredComparison::new(&job.project, &job.id, request.reference, report);
        let mut stored = StoredComparison { baseline_job: request.baseline_job, passed, ..stored };
        self.store.add_comparison(&job.project, &self.compute(|| stored.split()).await?).await?;
        Ok(stored)
    }

    pub async fn comparison(&self, access: &Access, id: &ComparisonId) -> Result<StoredComparison> {
        let found = self.store.comparison(id).await?.as_deref().map(from_json).transpose()?;
        access.own(found, |found: &StoredComparison| &found.project, "comparison", id)
    }

    /// Newest first.
    pub async fn comparisons_of(&self, job: &JobId) -> Result<Vec<StoredComparison>> {
        self.store.comparisons_of(job).await?.iter().map(|report| from_json(report)).collect()
    }

    pub async fn entries(
        &self,
        of: &StoredComparison,
        kernel: Option<&str>,
        category: Option<Category>,
        paging: &Paging,
    ) -> Result<Page<ComparisonEntry>> {
        let known = of.report.kernels.iter().map(|kernel| kernel.kernel.as_str());
        let kernel = kernel.map(|wanted| kernel_by_name(wanted, known)).transpose()?;
        let (limit, mut items) = (paging.limit()?, Vec::new());
        let (mut from, mut skip) = paging.position((0, 0), |cursor| {
            cursor.split_once('.').and_then(|(chunk, index)| Some((chunk.parse().ok()?, index.parse().ok()?)))
        })?;
        while let Some((chunk, packed)) =
            self.store.entry_chunk(&of.id, from, kernel, category.map(Category::as_str)).await?
        {
            let entries: Vec<ComparisonEntry> = self.compute(|| unpack(&packed)).await?;
            let rest = entries.into_iter().enumerate().skip(std::mem::take(&mut skip));
            for (index, entry) in rest.filter(|(_, entry)| category.is_none_or(|wanted| entry.category == wanted)) {
                if items.len() == limit {
                    return Ok(Page { items, next: Some(format!("{chunk}.{index}")) });
                }
                items.push(entry);
            }
            from = chunk + 1;
        }
        Ok(Page { items, next: None })
    }
}
