//! Taking builds in, and reading them back.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Service;
use super::access::Access;
use super::build_check::BuildReport;
use super::jobs::{Asking, Failure, Order};
use super::lookup::Lookup;
use super::page::{Page, Paging};
use super::resolver::{Query, Resolution};
use crate::backend::Cancel;
use crate::diagnostic::Diagnostic;
use crate::error::{Error, Kind, Result};
use crate::report::build::{self, Changes, Gate, Heading, Judgement, Metrics, Verdict};
use crate::source::Rules;
use crate::store::{Blob, BuildId, BuildKey, BuildRow, ComparisonId, ContentId, HistoryFilter, JobKind, JobStatus};
use crate::store::{Labels, NewBuild, Project, Time, unpack};

const MAX_TEXT: usize = 500;
const MAX_LABELS: usize = 32;

/// What CI sends.
pub struct Submission {
    pub project: Project,
    pub commit: String,
    /// The project's default branch unless given.
    pub branch: Option<String>,
    pub labels: Labels,
    /// A branch or a commit.
    pub baseline: Option<String>,
    /// Its kernels are those that the references are for. A build always covers all.
    pub asking: Asking,
    pub modules: Vec<Blob>,
    pub references: Vec<Blob>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Build {
    /// Null for a dry run. It is also the id of the job that holds the build's locations.
    #[schema(required)]
    pub id: Option<BuildId>,
    pub project: Project,
    pub commit: String,
    pub branch: String,
    #[schema(value_type = std::collections::BTreeMap<String, String>)]
    pub labels: Labels,
    pub backend: String,
    pub created_at: Time,
    /// Of the check. The fields below are filled in once it has succeeded.
    pub status: JobStatus,
    pub error: Option<Failure>,
    pub waiting_for: Option<String>,
    #[schema(required)]
    pub verdict: Option<Verdict>,
    pub gates: Vec<Gate>,
    pub metrics: Option<Metrics>,
    /// The build that it was compared with.
    #[schema(required)]
    pub baseline: Option<BuildId>,
    pub baseline_commit: Option<String>,
    pub changes: Option<Changes>,
    /// Someone allowed it to become the baseline although it failed.
    pub accepted: bool,
    /// Retention keeps its modules and locations.
    pub pinned: bool,
    pub modules: Vec<ContentId>,
    /// One for each reference, newest first.
    pub comparisons: Vec<ComparisonId>,
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rendering {
    Text,
    Markdown,
    Junit,
}

impl Build {
    pub(super) fn unchecked(project: Project, commit: String, branch: String, labels: Labels, backend: String) -> Self {
        Self {
            id: None,
            project,
            commit,
            branch,
            labels,
            backend,
            created_at: Time::now(),
            status: JobStatus::Queued,
            error: None,
            waiting_for: None,
            verdict: None,
            gates: Vec::new(),
            metrics: None,
            baseline: None,
            baseline_commit: None,
            changes: None,
            accepted: false,
            pinned: false,
            modules: Vec::new(),
            comparisons: Vec::new(),
            diagnostics: Vec::new(),
        }
    }

    pub(super) fn with_report(self, report: BuildReport, metrics: Metrics) -> Self {
        let Judgement { verdict, gates, changes } = report.judgement;
        Self {
            verdict: Some(verdict),
            gates,
            changes: Some(changes),
            metrics: Some(metrics),
            baseline_commit: report.baseline_commit,
            ..self
        }
    }

    fn no_verdict(&self) -> Error {
        let why = self.error.as_ref().map(|error| &error.message).or(self.waiting_for.as_ref());
        let why = why.cloned().unwrap_or_else(|| format!("its check is {}", self.status.as_str()));
        Error::new(Kind::Conflict, "no_verdict", format!("the build has no verdict: {why}"))
    }

    pub fn require_verdict(&self) -> Result<Verdict> {
        self.verdict.ok_or_else(|| self.no_verdict())
    }

    pub fn render(&self, rendering: Rendering) -> Result<String> {
        let (Some(verdict), Some(metrics), Some(changes)) = (self.verdict, &self.metrics, self.changes.clone()) else {
            return Err(self.no_verdict());
        };
        let given = |text: &str| (!text.is_empty()).then(|| text.to_owned());
        let baseline =
            self.baseline_commit.as_deref().and_then(given).or(self.baseline.as_ref().map(BuildId::to_string));
        let heading = Heading {
            project: self.project.to_string(),
            commit: given(&self.commit),
            branch: given(&self.branch),
            baseline,
        };
        let render = match rendering {
            Rendering::Text => build::text,
            Rendering::Markdown => build::markdown,
            Rendering::Junit => build::junit,
        };
        Ok(render(&heading, &Judgement { verdict, gates: self.gates.clone(), changes }, metrics))
    }
}

/// A checked build as history shows it.
#[derive(Serialize, ToSchema)]
pub struct BuildSummary {
    pub id: BuildId,
    pub commit: String,
    pub branch: String,
    #[schema(value_type = std::collections::BTreeMap<String, String>)]
    pub labels: Labels,
    pub backend: String,
    pub created_at: Time,
    pub verdict: Verdict,
    pub accepted: bool,
    pub metrics: Metrics,
}

impl BuildSummary {
    pub(super) fn of(row: BuildRow) -> Option<Self> {
        let BuildRow { id, commit, branch, labels, backend, created_at, accepted, .. } = row;
        row.outcome.map(|(verdict, metrics)| Self {
            id,
            commit,
            branch,
            labels,
            backend,
            created_at,
            verdict,
            accepted,
            metrics,
        })
    }
}

impl Submission {
    pub(super) fn check(&self) -> Result<()> {
        let labels = self.labels.iter().flat_map(|(name, value)| [name, value]);
        let mut texts = [&self.commit].into_iter().chain(&self.branch).chain(labels);
        if self.labels.len() > MAX_LABELS || texts.any(|text| text.len() > MAX_TEXT || text.contains(char::is_control))
        {
            let message = format!(
                "a commit, a branch and up to {MAX_LABELS} labels are each one line of at most {MAX_TEXT} bytes"
            );
            return Err(Error::invalid("bad_request", message));
        }
        if self.modules.is_empty() {
            return Err(Error::invalid(
                "bad_request",
                "send at least one module, as the body or as a part named `module`",
            ));
        }
        Ok(())
    }
}

impl Service {
    /// Gives the build's id, and whether this request made it.
    pub async fn submit(&self, mut submission: Submission) -> Result<(BuildId, bool)> {
        submission.check()?;
        let (project, settings) = (&submission.project, self.settings(&submission.project).await?);
        self.baseline(project, &settings, submission.baseline.as_deref(), &submission.labels, None).await?;
        // Everything is read before anything is stored, so that one bad file leaves none of the others behind.
        let kernel = std::mem::take(&mut submission.asking.kernels).pop();
        let mut references = Vec::new();
        for blob in submission.references {
            references.push((self.read_reference(project, &blob, kernel.clone()).await?.view, blob));
        }
        let lookup = submission.asking.clone().lookup()?;
        self.backends.get(lookup.backend())?;
        for blob in &submission.modules {
            let loaded = self.compute(|| self.parse(&blob.id, blob.file())).await?;
            if lookup.query.selector.device.is_none() {
                loaded.module.require_code()?;
            }
        }
        let mut order = Order { asking: submission.asking, baseline: submission.baseline, ..Order::default() };
        for blob in submission.modules {
            let id = self.add_module(project, blob).await?.summary.id;
            order.modules.extend((!order.modules.contains(&id)).then_some(id));
        }
        for (view, blob) in references {
            self.keep_reference(&view, blob).await?;
            order.references.push(view.id);
        }
        let (commit, labels) = (&submission.commit, &submission.labels);
        let branch = submission.branch.as_ref().unwrap_or(&settings.default_branch);
        let content: std::collections::BTreeSet<&str> =
            order.modules.iter().chain(&order.references).map(|id| &**id).collect();
        let fixed = [commit, branch, lookup.backend(), lookup.query.selector.device.as_deref().unwrap_or("")];
        let parts = fixed.into_iter().chain(labels.iter().flat_map(|(name, value)| [&**name, value])).chain(content);
        let request_key = ContentId::of_parts(parts);
        let job = self.new_job(project, JobKind::Build, &order).await?;
        self.store.add_build(&NewBuild { job, commit, branch, labels, request_key }, self.limits.queue).await
    }

    /// Holds the answer for up to `wait`, until the build has been checked.
    pub async fn build(&self, access: &Access, id: &BuildId, wait: Duration) -> Result<Build> {
        access.own(self.store.build(id).await?, |row| &row.project, "build", id)?;
        let job = self.job(access, &id.job(), wait).await?;
        let row = access.own(self.store.build(id).await?, |row| &row.project, "build", id)?;
        let build = Build {
            id: Some(row.id),
            created_at: row.created_at,
            status: job.status,
            error: job.error,
            waiting_for: job.waiting_for,
            baseline: row.baseline,
            accepted: row.accepted,
            pinned: row.pinned,
            modules: job.modules,
            comparisons: self.comparisons_of(&job.id).await?.into_iter().map(|comparison| comparison.id).collect(),
            diagnostics: job.result.diagnostics,
            ..Build::unchecked(row.project, row.commit, row.branch, row.labels, row.backend)
        };
        match row.outcome.filter(|_| job.status == JobStatus::Succeeded).zip(self.store.build_details(id).await?) {
            Some(((_, metrics), (report, _))) => Ok(build.with_report(unpack(&report)?, metrics)),
            None => Ok(build),
        }
    }

    /// `None` leaves a mark as it is.
    pub async fn mark_build(
        &self,
        access: &Access,
        id: &BuildId,
        accepted: Option<bool>,
        pinned: Option<bool>,
    ) -> Result<Build> {
        let row = access.own(self.store.build(id).await?, |row| &row.project, "build", id)?;
        access.has(crate::store::Rights::Admin)?;
        self.store.mark_build(id, accepted.unwrap_or(row.accepted), pinned.unwrap_or(row.pinned)).await?;
        self.build(access, id, Duration::ZERO).await
    }

    pub async fn history(
        &self,
        project: &Project,
        filter: &HistoryFilter,
        paging: &Paging,
    ) -> Result<Page<BuildSummary>> {
        self.require_project(project).await?;
        let limit = paging.limit()?;
        let rows = self.store.history(project, filter, paging.before(), limit + 1).await?;
        Ok(Page::cut(rows.into_iter().filter_map(BuildSummary::of).collect(), limit, |last| last.id.to_string()))
    }

    /// Looks addresses up in the stored locations of the latest build that fits `key`.
    pub async fn resolve_build(
        &self,
        access: &Access,
        project: &Project,
        key: &BuildKey<'_>,
        lookup: &Lookup,
    ) -> Result<Resolution> {
        if lookup.rules != Rules::default() || lookup.backend.is_some() || lookup.debug_module.is_some() {
            let message =
                "a build answers from its stored locations; resolve its module to use other rules or another backend";
            return Err(Error::invalid("bad_request", message));
        }
        let what = key.commit.map_or_else(|| "that fits".into(), |commit| format!("of commit `{commit}`"));
        let row = self.store.latest_build(project, key).await?;
        let row = row.ok_or_else(|| Error::not_found(format!("project `{project}` has no build {what}")))?;
        let stored = self.locations(&self.job(access, &row.id.job(), Duration::ZERO).await?).await?;
        let mut resolution = self.narrow(&stored, &lookup.query).await?;
        self.add_twins(project, &mut resolution, lookup, &Cancel::default()).await?;
        Ok(resolution)
    }

    pub async fn narrow(&self, stored: &Resolution, query: &Query) -> Result<Resolution> {
        let kernels: Vec<_> = stored.tables.iter().map(|table| &table.kernel).collect();
        let chosen = self.compute(|| query.selector.select(&kernels)).await?;
        self.check_size(query, chosen.len())?;
        Ok(stored.part(query.plan_within(&kernels, chosen)?))
    }
}
