//! Queueing jobs, waiting for them, and reading their locations.

use std::sync::Arc;
use std::time::Duration;

use dpc_analysis::scorecard::Scorecard;
use dpc_core::backend::Provenance;
use dpc_core::resolver::{Query, Resolution};
use dpc_core::source::{OriginRule, PathMap, SourceRules};
use dpc_core::table::{self, AddressSpace, KernelSelector, LocatedAddress};
use dpc_core::{Code, Diagnostic, Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Service;
use super::access::Access;
use super::lookup::{Lookup, ModuleCode, compile_for};
use super::offers::in_words;
use super::page::{Page, Paging};
use super::projects::check_rules;
use crate::store::{ContentId, JobId, JobKind, JobRow, JobStatus, NewJob, Project, Time, from_json, to_json};

/// Another process on SQLite cannot say when it has ended a job.
const POLL: Duration = Duration::from_millis(200);

/// A number, or a string in `0x` hex or decimal.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(untagged)]
pub enum Ip {
    Number(u64),
    #[schema(example = "0x9b0")]
    Text(String),
}

impl Ip {
    pub fn value(&self) -> Result<u64> {
        match self {
            Self::Number(value) => Ok(*value),
            Self::Text(text) => table::parse_address(text),
        }
    }
}

/// What to resolve, and how. Every field may be left out.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Asking {
    /// `gimli` unless given.
    pub backend: Option<String>,
    /// Names in any spelling; all kernels if empty. It may be called `kernel`, and be one name.
    #[serde(alias = "kernel", deserialize_with = "one_or_many")]
    pub kernels: Vec<String>,
    /// Every instruction if left out. It may be called `ip`.
    #[serde(alias = "ip")]
    pub ips: Option<Vec<Ip>>,
    /// Only code for this device. A module that holds only SPIR-V is compiled for it.
    pub device: Option<String>,
    pub image: Option<u32>,
    /// `kernel` unless given, or `runtime` with a `kernel_base`.
    pub address_space: Option<AddressSpace>,
    pub kernel_base: Option<Ip>,
    pub project_roots: Vec<String>,
    pub excludes: Vec<String>,
    pub origin_rules: Vec<OriginRule>,
    pub path_maps: Vec<PathMap>,
    /// A `-g` build of the same code, for kernels that have no debug info.
    pub debug_module: Option<ContentId>,
}

fn one_or_many<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "a kernel's name, or a list of them")]
    enum Names {
        One(String),
        Many(Option<Vec<String>>),
    }
    Ok(match Names::deserialize(from)? {
        Names::One(name) => vec![name],
        Names::Many(names) => names.unwrap_or_default(),
    })
}

impl Asking {
    /// With what `other` adds to its lists, and gives for what it leaves out.
    pub fn with(self, other: Self) -> Self {
        Self {
            backend: self.backend.or(other.backend),
            kernels: [self.kernels, other.kernels].concat(),
            ips: self.ips.into_iter().chain(other.ips).reduce(|own, more| [own, more].concat()),
            device: self.device.or(other.device),
            image: self.image.or(other.image),
            address_space: self.address_space.or(other.address_space),
            kernel_base: self.kernel_base.or(other.kernel_base),
            project_roots: [self.project_roots, other.project_roots].concat(),
            excludes: [self.excludes, other.excludes].concat(),
            origin_rules: [self.origin_rules, other.origin_rules].concat(),
            path_maps: [self.path_maps, other.path_maps].concat(),
            debug_module: self.debug_module.or(other.debug_module),
        }
    }

    pub fn lookup(self) -> Result<Lookup> {
        let Self { project_roots, excludes, origin_rules, path_maps, .. } = self;
        let kernel_base = self.kernel_base.as_ref().map(Ip::value).transpose()?.map(dpc_core::RuntimeAddress);
        let query = Query {
            selector: KernelSelector { kernels: self.kernels, device: self.device, image: self.image },
            ips: self.ips.map(|ips| ips.iter().map(Ip::value).collect()).transpose()?,
            address_space: AddressSpace::implied(self.address_space, kernel_base),
            kernel_base,
        };
        let rules = SourceRules { project_roots, excludes, origin_rules, path_maps };
        check_rules(&rules)?;
        Ok(Lookup {
            query,
            backend: self.backend.map(|name| name.to_lowercase()),
            rules,
            debug_module: self.debug_module,
        })
    }
}

/// What a job of any kind is stored with.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Order {
    pub modules: Vec<ContentId>,
    pub references: Vec<ContentId>,
    pub asking: Asking,
    /// For a build: a branch or a commit.
    pub baseline: Option<String>,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct JobResult {
    /// How many locations are stored.
    pub locations: u64,
    pub provenance: Option<Provenance>,
    pub diagnostics: Vec<Diagnostic>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scorecard: Option<Scorecard>,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct Failure {
    pub code: String,
    pub message: String,
}

#[derive(Serialize, ToSchema)]
pub struct Job {
    pub id: JobId,
    pub project: Project,
    pub kind: JobKind,
    pub status: JobStatus,
    /// The first of `modules`. Only a build can have several.
    pub module: Option<ContentId>,
    pub modules: Vec<ContentId>,
    pub backend: String,
    pub attempts: u64,
    /// Why a queued job cannot start.
    pub waiting_for: Option<String>,
    pub error: Option<Failure>,
    #[serde(flatten)]
    #[schema(inline)]
    pub result: JobResult,
    /// Names the code that made the result.
    pub resolver_version: Option<String>,
    pub created_at: Time,
    pub started_at: Option<Time>,
    pub finished_at: Option<Time>,
    /// When retention removed its locations.
    pub freed_at: Option<Time>,
    #[serde(skip)]
    pub order: Order,
}

impl Job {
    /// `is_offered` says whether a living worker can run it, if it is queued.
    fn of(row: JobRow, is_offered: bool) -> Result<Self> {
        let order: Order = from_json(&row.request)?;
        Ok(Self {
            id: row.id,
            project: row.project,
            kind: row.kind,
            status: row.status,
            module: order.modules.first().cloned(),
            modules: order.modules.clone(),
            backend: row.backend,
            attempts: row.attempts,
            waiting_for: (!is_offered)
                .then(|| format!("no running worker has {}; start one that does", in_words(&row.needs))),
            error: row.error.as_deref().map(from_json).transpose()?,
            result: row.result.as_deref().map(from_json).transpose()?.unwrap_or_default(),
            resolver_version: row.resolver_version,
            created_at: row.created_at,
            started_at: row.started_at,
            finished_at: row.finished_at,
            freed_at: row.freed_at,
            order,
        })
    }
}

pub(super) fn freed() -> Error {
    Error::new(ErrorKind::Conflict, Code::LocationsFreed, "retention has removed this job's locations; send it again")
}

impl Service {
    /// Checks all that can be checked without running it.
    pub(super) async fn new_job(&self, project: &Project, kind: JobKind, order: &Order) -> Result<NewJob> {
        let lookup = order.asking.clone().lookup()?;
        let (backend, mut compiles) = (self.backends.get(lookup.backend())?.name(), false);
        for id in &order.modules {
            let rules = self.rules_for(project, id).await?;
            let code = ModuleCode { loaded: self.load(id).await?, rules, recompiled: None, is_stored: true };
            match compile_for(&code, &lookup) {
                Some(device) => compiles |= self.store.recompilation(project, id, device).await?.is_none(),
                None => drop(self.plan(&code, &lookup.query)?),
            }
        }
        self.check_size(&lookup.query, 1)?;
        let wants_tools = kind == JobKind::Scorecard && self.is_offered(super::offers::ANY_TOOL).await?;
        Ok(NewJob {
            id: JobId::generate(),
            project: project.clone(),
            kind,
            backend: if kind == JobKind::Scorecard { "all" } else { backend }.into(),
            needs: self.require_worker(if wants_tools { super::offers::ANY_TOOL } else { backend }, compiles).await?,
            request: to_json(order)?,
            modules: order.modules.iter().chain(&lookup.debug_module).cloned().collect(),
        })
    }

    pub async fn add_job(&self, project: &Project, kind: JobKind, order: &Order) -> Result<Job> {
        for id in &order.references {
            self.reference(project, id).await?;
        }
        let job = self.new_job(project, kind, order).await?;
        let is_offered = self.is_offered(&job.needs).await?;
        Job::of(self.store.add_job(&job, self.limits.queue).await?, is_offered)
    }

    pub async fn cancel_job(&self, access: &Access, id: &JobId) -> Result<Job> {
        self.job(access, id, Duration::ZERO).await?;
        access.has(crate::store::Rights::Write)?;
        self.store.cancel_job(id).await?;
        self.job(access, id, Duration::ZERO).await
    }

    async fn job_view(&self, row: JobRow) -> Result<Job> {
        let is_offered = row.status != JobStatus::Queued || self.is_offered(&row.needs).await?;
        Job::of(row, is_offered)
    }

    /// Holds the answer for up to `wait`, until the job has ended.
    pub async fn job(&self, access: &Access, id: &JobId, wait: Duration) -> Result<Job> {
        let (deadline, mut changes) = (tokio::time::Instant::now() + wait, self.store.job_changes());
        loop {
            let found = self.store.job(id).await?;
            let row = access.own(found, |row| &row.project, "job", id)?;
            let left = deadline.saturating_duration_since(tokio::time::Instant::now());
            if row.status.has_ended() || left.is_zero() || self.stopping.is_cancelled() {
                return self.job_view(row).await;
            }
            let _ = tokio::time::timeout(left.min(POLL), changes.changed()).await;
        }
    }

    pub async fn jobs(&self, project: &Project, status: Option<JobStatus>, paging: &Paging) -> Result<Page<Job>> {
        let (limit, mut items) = (paging.limit()?, Vec::new());
        for row in self.store.jobs(project, status, paging.before(), limit + 1).await? {
            items.push(self.job_view(row).await?);
        }
        Ok(Page::cut(items, limit, |last| last.id.to_string()))
    }

    /// A job's stored locations.
    pub async fn locations(&self, job: &Job) -> Result<Arc<Resolution>> {
        if job.status != JobStatus::Succeeded || job.kind == JobKind::Scorecard {
            let why = job.error.as_ref().map(|error| format!(": {}", error.message)).unwrap_or_default();
            let message =
                format!("the {} job has no locations; its status is {}{why}", job.kind.as_str(), job.status.as_str());
            return Err(Error::new(ErrorKind::Conflict, Code::NoLocations, message));
        }
        if job.freed_at.is_some() {
            return Err(freed());
        }
        if let Some(known) = self.cache.jobs.get(&job.id) {
            return Ok(known);
        }
        let encoded = self.store.job_tables(&job.id).await?;
        let read = || {
            let tables: Vec<_> = dpc_core::stored::decode(&encoded)?.into_iter().map(Arc::new).collect();
            let query = job.order.asking.clone().lookup()?.query;
            let kernels: Vec<_> = tables.iter().map(|table| &table.kernel).collect();
            let located = match &query.ips {
                Some(ips) if tables.is_empty() => {
                    Some(ips.iter().map(|&ip| LocatedAddress { ip, found: None }).collect())
                }
                _ => query.plan_within(&kernels, (0..kernels.len()).collect())?.located,
            };
            let remarks = job.result.diagnostics.iter().filter(|found| found.kernel.is_none()).cloned().collect();
            Ok::<_, Error>(Arc::new(Resolution {
                tables,
                located,
                backend: job.backend.clone(),
                module_diagnostics: remarks,
            }))
        };
        let resolution = self.compute(read).await?;
        // Retention may have come between reading the job and reading its tables.
        if resolution.count() as u64 != job.result.locations {
            return Err(freed());
        }
        self.cache.jobs.insert(job.id.clone(), resolution.clone());
        Ok(resolution)
    }
}
