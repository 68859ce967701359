//! Taking builds in, and reading them back.

use std::time::Duration;

use dpc_core::backend::CancelToken;
use dpc_core::resolver::{Query, Resolution};
use dpc_core::source::SourceRules;
use dpc_core::table::kernel_by_name;
use dpc_core::{Code, Error, Result};

use super::Service;
use super::access::Access;
pub use super::build_view::{Build, BuildSummary, Rendering};
use super::jobs::{Asking, Order};
use super::lookup::Lookup;
use super::page::{Page, Paging};
use crate::store::{
    Blob, BuildId, BuildKey, ContentId, HistoryFilter, JobKind, JobStatus, Labels, NewBuild, Project, to_json, unpack,
};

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

impl Submission {
    pub(super) fn check(&self) -> Result<()> {
        let labels = self.labels.iter().flat_map(|(name, value)| [name, value]);
        let mut texts = [&self.commit].into_iter().chain(&self.branch).chain(labels);
        if self.labels.len() > MAX_LABELS || texts.any(|text| text.len() > MAX_TEXT || text.contains(char::is_control))
        {
            let message = format!(
                "a commit, a branch and up to {MAX_LABELS} labels are each one line of at most {MAX_TEXT} bytes"
            );
            return Err(Error::invalid(Code::BadRequest, message));
        }
        if self.modules.is_empty() {
            return Err(Error::invalid(
                Code::BadRequest,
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
        // Modules are read again as they are stored, since keeping them would hold all unpacked at once.
        let kernel = std::mem::take(&mut submission.asking.kernels).pop();
        let mut references = Vec::new();
        for blob in submission.references {
            references.push((self.read_reference(project, &blob, kernel.clone()).await?.view, blob));
        }
        let lookup = submission.asking.clone().lookup()?;
        self.backends.get(lookup.backend())?;
        for blob in &submission.modules {
            let loaded = self.read_module(blob).await?;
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
        let content: std::collections::BTreeSet<_> = order.modules.iter().chain(&order.references).collect();
        let asked = (commit, branch, labels, content, &order.asking, &order.baseline, &settings);
        let request_key = ContentId::of_parts([&*to_json(&asked)?]);
        let job = self.new_job(project, JobKind::Build, &order).await?;
        self.store.add_build(&NewBuild { job, commit, branch, labels, request_key }, self.limits.queue).await
    }

    /// Holds the answer for up to `wait`, until the build has been checked.
    pub async fn build(&self, access: &Access, id: &BuildId, wait: Duration) -> Result<Build> {
        access.own(self.store.build(id).await?, |row| &row.project, "build", id)?;
        let job = self.job(access, &id.job(), wait).await?;
        let row = access.own(self.store.build(id).await?, |row| &row.project, "build", id)?;
        let comparisons = self.comparisons_of(&job.id).await?;
        let remarks = comparisons.iter().flat_map(|comparison| &comparison.report.diagnostics).cloned();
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
            comparisons: comparisons.iter().map(|comparison| comparison.id.clone()).collect(),
            diagnostics: job.result.diagnostics.into_iter().chain(remarks).collect(),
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
        if pinned == Some(true) && self.job(access, &id.job(), Duration::ZERO).await?.freed_at.is_some() {
            return Err(super::jobs::freed());
        }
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
        let mut rows = self.store.history(project, filter, paging.before(), limit + 1).await?;
        // A name that no build has may be a part of a recent kernel's.
        if let Some(part) = filter.kernel.as_deref().filter(|_| rows.is_empty()) {
            let names = self.store.recent_kernels(project).await?;
            let kernel = match self.compute(|| kernel_by_name(part, names.iter().map(String::as_str))).await {
                Err(error) if error.code == Code::UnknownKernel => return Ok(Page { items: Vec::new(), next: None }),
                found => Some(found?.to_owned()),
            };
            rows = self
                .store
                .history(project, &HistoryFilter { kernel, ..filter.clone() }, paging.before(), limit + 1)
                .await?;
        }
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
        if lookup.rules != SourceRules::default() || lookup.backend.is_some() || lookup.debug_module.is_some() {
            let message =
                "a build answers from its stored locations; resolve its module to use other rules or another backend";
            return Err(Error::invalid(Code::BadRequest, message));
        }
        let what = key.commit.map_or_else(|| "that fits".into(), |commit| format!("of commit `{commit}`"));
        let row = self.store.latest_build(project, key).await?;
        let row = row.ok_or_else(|| Error::not_found(format!("project `{project}` has no build {what}")))?;
        let stored = self.locations(&self.job(access, &row.id.job(), Duration::ZERO).await?).await?;
        let mut resolution = self.narrow(&stored, &lookup.query).await?;
        self.add_twins(project, &mut resolution, lookup, Some(&row.commit), &CancelToken::default()).await?;
        Ok(resolution)
    }

    pub async fn narrow(&self, stored: &Resolution, query: &Query) -> Result<Resolution> {
        let kernels: Vec<_> = stored.tables.iter().map(|table| &table.kernel).collect();
        let chosen = self.compute(|| query.selector.select(&kernels)).await?;
        self.check_size(query, chosen.len())?;
        Ok(stored.part(query.plan_within(&kernels, chosen)?))
    }
}
