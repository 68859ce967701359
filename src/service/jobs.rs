//! Queues jobs, waits for them, and reads their locations.

use std::sync::Arc;
use std::time::Duration;

use dpc_core::backend::BackendSet;
use dpc_core::{Error, Resolution, Result};
use tokio::time::Instant;

use super::context::Context;
use super::job_spec::JobSpec;
use super::job_view::{Job, locations_freed};
use super::page::{Page, Paging};
use super::references::References;
use super::stored;
use super::symbolizers::{CompilerNeed, Symbolizers};
use super::workers::Workers;
use crate::access::{Access, ReadPermit, WritePermit};
use crate::ids::JobId;
use crate::store::{BackendChoice, Capability, JobKind, JobRow, JobStatus, NewJob};

/// On SQLite, another process cannot announce that it has ended a job, so a waiter looks this often.
const POLL: Duration = Duration::from_millis(200);

#[derive(Clone)]
pub struct Jobs {
    context: Arc<Context>,
    symbolizers: Symbolizers,
    references: References,
    workers: Workers,
}

impl Jobs {
    pub(super) fn new(
        context: &Arc<Context>,
        symbolizers: &Symbolizers,
        references: &References,
        workers: &Workers,
    ) -> Self {
        Self {
            context: context.clone(),
            symbolizers: symbolizers.clone(),
            references: references.clone(),
            workers: workers.clone(),
        }
    }

    pub async fn add(&self, permit: &WritePermit, kind: JobKind, spec: &JobSpec) -> Result<Job> {
        for id in &spec.references {
            self.references.get(permit, id).await?;
        }
        let job = self.prepare(permit, kind, spec).await?;
        // Asked first, so that nothing can fail once the job is stored.
        let can_start = self.workers.is_offered(&job.needs).await?;
        let row = self.context.store.add_job(permit, &job, self.context.limits.queued_jobs).await?;
        Job::of(ReadPermit::clone(permit), row, can_start)
    }

    /// Checks all that can be checked without running the job, and gives what is to be stored.
    pub(super) async fn prepare(&self, permit: &ReadPermit, kind: JobKind, spec: &JobSpec) -> Result<NewJob> {
        let backend = self.context.backends.get(spec.request.backend_name())?.name();
        let mut needs = Capability { backend: BackendChoice::Named(backend.into()), compiler: false };
        for id in &spec.modules {
            needs.compiler |= match self.symbolizers.check(permit, id, &spec.request).await? {
                CompilerNeed::None => false,
                CompilerNeed::ForSomeKernels => {
                    self.workers.is_offered(&Capability { compiler: true, ..needs.clone() }).await?
                }
                CompilerNeed::Required => true,
            };
        }
        // A scorecard goes to a worker that has outside tools, if there is one.
        let any_tool = Capability { backend: BackendChoice::AnyTool, compiler: false };
        if kind == JobKind::Scorecard && self.workers.is_offered(&any_tool).await? {
            needs.backend = BackendChoice::AnyTool;
        }
        self.workers.require(&needs).await?;

        let mut modules = spec.modules.clone();
        if let Some(twin) = &spec.request.debug_twin {
            modules.push(twin.parse()?);
        }
        Ok(NewJob {
            id: JobId::generate(),
            kind,
            backend: if kind == JobKind::Scorecard { "all" } else { backend }.into(),
            needs,
            request: stored::encode_spec(spec)?,
            modules,
        })
    }

    pub async fn get(&self, access: &Access, id: &JobId) -> Result<Job> {
        self.wait_for(access, id, Duration::ZERO).await
    }

    /// Holds the answer for up to `patience`, until the job has ended.
    pub async fn wait_for(&self, access: &Access, id: &JobId, patience: Duration) -> Result<Job> {
        let deadline = Instant::now() + patience;
        let mut changes = self.context.store.job_changes();
        loop {
            let row = self.context.store.job(access, id).await?;
            let row = row.ok_or_else(|| Error::not_found(format!("there is no job {id}")))?;
            let time_left = deadline.saturating_duration_since(Instant::now());
            if row.status.has_ended() || time_left.is_zero() || self.context.stopping.is_cancelled() {
                return self.view(access.read(&row.project)?, row).await;
            }
            let _ = tokio::time::timeout(time_left.min(POLL), changes.changed()).await;
        }
    }

    /// Newest first.
    pub async fn list(&self, permit: &ReadPermit, status: Option<JobStatus>, paging: &Paging) -> Result<Page<Job>> {
        let limit = paging.limit()?;
        let mut items = Vec::new();
        for row in self.context.store.jobs(permit, status, paging.before(), limit + 1).await? {
            items.push(self.view(permit.clone(), row).await?);
        }
        Ok(Page::cut(items, limit, |last| last.id.to_string()))
    }

    pub async fn cancel(&self, access: &Access, id: &JobId) -> Result<Job> {
        let job = self.get(access, id).await?;
        self.context.store.cancel_job(&access.write(&job.project)?, id).await?;
        self.get(access, id).await
    }

    /// A job's stored locations.
    pub async fn locations(&self, job: &Job) -> Result<Arc<Resolution>> {
        job.require_locations()?;
        if let Some(cached) = self.context.cache.jobs.get(&job.id) {
            return Ok(cached);
        }
        let records = self.context.store.job_tables(&job.permit, &job.id).await?;
        let restore = || {
            let tables = dpc_core::stored::decode(&records)?;
            Resolution::restore(tables, &job.backend, &job.result.diagnostics, &job.spec.request)
        };
        let resolution = Arc::new(self.context.cpu.for_request(restore).await?);
        // Retention may have come between reading the job and reading its tables.
        let is_whole = resolution.count() as u64 == job.result.locations;
        if !is_whole {
            return Err(locations_freed());
        }
        self.context.cache.jobs.insert(job.id.clone(), resolution.clone());
        Ok(resolution)
    }

    async fn view(&self, permit: ReadPermit, row: JobRow) -> Result<Job> {
        let can_start = row.status != JobStatus::Queued || self.workers.is_offered(&row.needs).await?;
        Job::of(permit, row, can_start)
    }
}
