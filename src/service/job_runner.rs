//! What a worker does with a job.

use std::sync::Arc;

use dpc_analysis::alignment::AlignOptions;
use dpc_analysis::scorecard;
use dpc_core::backend::CancelToken;
use dpc_core::{Error, Resolution, Result};
use tokio::task::block_in_place;

use super::baselines::{Baseline, BaselineSearch};
use super::build_checker::{BuildCandidate, BuildChecker, ResolvedBuild};
use super::context::Context;
use super::job_spec::JobSpec;
use super::job_view::JobResult;
use super::references::{LoadedReference, References};
use super::settings::{ProjectSettings, Settings};
use super::stored;
use super::symbolizers::{Purpose, Symbolizers};
use crate::access::{Access, ReadPermit};
use crate::ids::{BuildId, ContentId, JobId};
use crate::store::{BuildRow, JobKind, JobOutput, JobRow, to_json};

#[derive(Clone)]
pub struct JobRunner {
    context: Arc<Context>,
    settings: ProjectSettings,
    references: References,
    symbolizers: Symbolizers,
    checker: BuildChecker,
}

impl JobRunner {
    pub(super) fn new(
        context: &Arc<Context>,
        settings: &ProjectSettings,
        references: &References,
        symbolizers: &Symbolizers,
        checker: &BuildChecker,
    ) -> Self {
        Self {
            context: context.clone(),
            settings: settings.clone(),
            references: references.clone(),
            symbolizers: symbolizers.clone(),
            checker: checker.clone(),
        }
    }

    /// Gives what is to be stored. The worker commits that, if it still has the job.
    pub async fn run(&self, job: &JobRow, cancel: &CancelToken) -> Result<JobOutput> {
        // The rights of whoever sent the job were checked when it was queued.
        let permit = Access::unrestricted().read(&job.project)?;
        let spec = stored::decode_spec(&job.request)?;
        match job.kind {
            JobKind::Resolve => self.resolve(&permit, &spec, cancel).await,
            JobKind::Build => self.check_build(&permit, &job.id.build(), &spec, cancel).await,
            JobKind::Scorecard => self.score(&permit, &spec, cancel).await,
        }
    }

    async fn resolve(&self, permit: &ReadPermit, spec: &JobSpec, cancel: &CancelToken) -> Result<JobOutput> {
        let symbolizer =
            self.symbolizers.for_stored(permit, only_module(spec)?, &spec.request, Purpose::Job(cancel)).await?;
        self.locations_output(&block_in_place(|| symbolizer.resolve(&spec.request))?)
    }

    async fn score(&self, permit: &ReadPermit, spec: &JobSpec, cancel: &CancelToken) -> Result<JobOutput> {
        let symbolizer =
            self.symbolizers.for_stored(permit, only_module(spec)?, &spec.request, Purpose::Scorecard(cancel)).await?;
        let references = self.load_references(permit, spec).await?;
        let reference = references.first().map(|loaded| &loaded.reference);
        let scorecard = self.context.cpu.in_background(|| scorecard::score(&symbolizer, &spec.request, reference))?;
        let result = JobResult { scorecard: Some(scorecard), ..JobResult::default() };
        Ok(JobOutput { result: to_json(&result)?, ..JobOutput::default() })
    }

    async fn check_build(
        &self,
        permit: &ReadPermit,
        id: &BuildId,
        spec: &JobSpec,
        cancel: &CancelToken,
    ) -> Result<JobOutput> {
        let (row, settings) = (self.build_row(permit, id).await?, self.settings.get(permit).await?);
        let baseline = self.baseline(permit, &row, &settings, spec, false).await?.good();
        let mut modules = Vec::new();
        for module in &spec.modules {
            modules.push(self.symbolizers.for_stored(permit, module, &spec.request, Purpose::Build(cancel)).await?);
        }
        let references = self.load_references(permit, spec).await?;
        let candidate = BuildCandidate {
            id: Some(id),
            own: row.own(),
            branch: &row.branch,
            settings: &settings,
            options: &spec.check,
            baseline,
            kernels: ResolvedBuild::of(&modules, &spec.module_names, &spec.request)?,
            references: &references,
            align_options: &AlignOptions::default(),
        };
        let result = self.checker.check(permit, &candidate).await?;
        let report = result.report();
        let outcome = self.context.cpu.in_background(|| result.into_outcome(permit, id, &report))?;
        Ok(JobOutput { build: Some(outcome), ..self.locations_output(&candidate.kernels.resolution)? })
    }

    /// The unfinished build that would be this job's baseline, if there is one.
    pub async fn must_wait_for(&self, job: &JobRow) -> Result<Option<JobId>> {
        if job.kind != JobKind::Build {
            return Ok(None);
        }
        let permit = Access::unrestricted().read(&job.project)?;
        let (row, settings) = (self.build_row(&permit, &job.id.build()).await?, self.settings.get(&permit).await?);
        let baseline = self.baseline(&permit, &row, &settings, &stored::decode_spec(&job.request)?, true).await?;
        Ok(if let Baseline::Unfinished(id) = baseline { Some(id.job()) } else { None })
    }

    async fn build_row(&self, permit: &ReadPermit, id: &BuildId) -> Result<BuildRow> {
        self.context.store.build(&permit.access(), id).await?.ok_or_else(|| Error::internal("the job has no build"))
    }

    async fn baseline(
        &self,
        permit: &ReadPermit,
        row: &BuildRow,
        settings: &Settings,
        spec: &JobSpec,
        waits: bool,
    ) -> Result<Baseline> {
        let (store, options, labels) = (&self.context.store, &spec.check, &row.labels);
        BaselineSearch { store, permit, settings, options, labels, before: Some(&row.id), own: row.own(), waits }
            .find()
            .await
    }

    async fn load_references(&self, permit: &ReadPermit, spec: &JobSpec) -> Result<Vec<LoadedReference>> {
        let mut references = Vec::new();
        for id in &spec.references {
            references.push(self.references.load(permit, id).await?);
        }
        Ok(references)
    }

    fn locations_output(&self, resolution: &Resolution) -> Result<JobOutput> {
        let tables = self.context.cpu.in_background(|| dpc_core::stored::encode(&resolution.tables))?;
        let result = JobResult {
            locations: resolution.count() as u64,
            provenance: resolution.provenance.clone(),
            diagnostics: resolution.diagnostics(),
            scorecard: None,
        };
        Ok(JobOutput { result: to_json(&result)?, tables, build: None })
    }
}

fn only_module(spec: &JobSpec) -> Result<&ContentId> {
    spec.modules.first().ok_or_else(|| Error::internal("the job names no module"))
}
