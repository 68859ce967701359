//! Takes a build in from CI: to store and queue it, or to check it as a dry run.

use std::collections::BTreeSet;
use std::sync::Arc;

use dpc_analysis::alignment::AlignOptions;
use dpc_core::backend::{BackendSet, CancelToken};
use dpc_core::{Code, Error, ResolveRequest, Result};

use super::build_checker::{BaselineChoice, BuildCandidate, BuildChecker, ResolvedBuild};
use super::build_view::Build;
use super::context::Context;
use super::job_spec::JobSpec;
use super::jobs::Jobs;
use super::modules::Modules;
use super::references::References;
use super::settings::{ProjectSettings, check_rules};
use super::sources::Sources;
use super::stored;
use super::symbolizers::{Purpose, Symbolizers};
use crate::access::{ReadPermit, WritePermit};
use crate::ids::JobId;
use crate::store::{Blob, JobKind, JobStatus, Labels, NewBuild, SubmittedBuild};

const MAX_TEXT: usize = 500;
const MAX_LABELS: usize = 32;

/// What CI sends.
pub struct Submission {
    pub commit: String,
    /// The project's default branch unless given.
    pub branch: Option<String>,
    pub labels: Labels,
    /// A branch or a commit.
    pub baseline: Option<String>,
    /// It names no kernel: a build covers all.
    pub request: ResolveRequest,
    pub modules: Vec<Blob>,
    pub references: Vec<Blob>,
    /// Tar archives of source files, or single files.
    pub sources: Vec<Blob>,
    /// The kernel that the references are for, where they name none.
    pub reference_kernel: Option<String>,
}

impl Submission {
    /// Checks it, and keeps one copy of a module that was sent twice.
    fn validated(mut self) -> Result<Self> {
        self.check()?;
        let mut seen = BTreeSet::new();
        self.modules.retain(|blob| seen.insert(blob.id.clone()));
        Ok(self)
    }

    fn check(&self) -> Result<()> {
        if self.request.skips_recovery {
            let message =
                "a build is always checked with recovered frames, so that its figures compare with the others'";
            return Err(Error::invalid(Code::BadRequest, format!("`recover=false` is for lookups; {message}")));
        }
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
            let message = "send at least one module, as the body or as a part named `module`";
            return Err(Error::invalid(Code::BadRequest, message));
        }
        check_rules(&self.request.rules)
    }
}

/// Answers name a kernel's module only where there are several.
fn module_names(modules: &[Blob]) -> Vec<String> {
    let name = |blob: &Blob| match &blob.file_name {
        Some(name) => name.chars().filter(|character| !character.is_control()).take(MAX_TEXT).collect(),
        None => blob.id.to_string(),
    };
    if modules.len() > 1 { modules.iter().map(name).collect() } else { Vec::new() }
}

#[derive(Clone)]
pub struct Submissions {
    context: Arc<Context>,
    settings: ProjectSettings,
    modules: Modules,
    references: References,
    sources: Sources,
    symbolizers: Symbolizers,
    jobs: Jobs,
    checker: BuildChecker,
}

impl Submissions {
    pub(super) fn new(
        context: &Arc<Context>,
        settings: &ProjectSettings,
        modules: &Modules,
        references: &References,
        symbolizers: &Symbolizers,
        jobs: &Jobs,
        checker: &BuildChecker,
    ) -> Self {
        Self {
            context: context.clone(),
            settings: settings.clone(),
            modules: modules.clone(),
            references: references.clone(),
            sources: Sources::new(context),
            symbolizers: symbolizers.clone(),
            jobs: jobs.clone(),
            checker: checker.clone(),
        }
    }

    /// Stores the build's files, and queues the job that checks it.
    pub async fn submit(&self, permit: &WritePermit, submission: Submission) -> Result<SubmittedBuild> {
        let Submission { commit, branch, labels, baseline, request, modules, references, sources, reference_kernel } =
            submission.validated()?;
        let settings = self.settings.get(permit).await?;

        // Everything is read before anything is stored, so that one bad file leaves none of the others behind.
        self.checker.baseline(permit, &settings, baseline.as_deref(), &labels, None).await?;
        let mut reference_views = Vec::new();
        for blob in &references {
            reference_views.push(self.references.parse_upload(permit, blob, reference_kernel.clone()).await?.view);
        }
        let sources = self.sources.parse_uploads(&sources).await?;
        self.context.backends.get(request.backend_name())?;
        for blob in &modules {
            // It is parsed again as it is stored. Keeping it would hold every module unpacked at once.
            let parsed = self.modules.parse_upload(blob).await?;
            if request.selector.device.is_none() {
                parsed.module.require_code()?;
            }
        }

        let mut spec = JobSpec { request, baseline, module_names: module_names(&modules), ..JobSpec::default() };
        for blob in modules {
            spec.modules.push(self.modules.add(permit, blob).await?.summary.id);
        }
        for (view, blob) in reference_views.into_iter().zip(references) {
            self.references.store(permit, &view, blob).await?;
            spec.references.push(view.id);
        }
        let branch = branch.as_ref().unwrap_or(&settings.default_branch);
        let build = NewBuild {
            job: self.jobs.prepare(permit, JobKind::Build, &spec).await?,
            commit: &commit,
            branch,
            labels: &labels,
            request_key: stored::request_key(&commit, branch, &labels, &spec, &settings)?,
        };
        let submitted = self.context.store.add_build(permit, &build, self.context.limits.queued_jobs).await?;
        // They change no verdict, so they are no part of the key, and a repeated request can add them.
        self.sources.add(permit, &submitted.id.job(), &sources).await?;
        Ok(submitted)
    }

    /// Checks the build in this process, and stores nothing.
    pub async fn dry_run(&self, permit: &ReadPermit, submission: Submission) -> Result<Build> {
        let submission = submission.validated()?;
        self.sources.parse_uploads(&submission.sources).await?;
        let never_cancelled = CancelToken::default();
        let mut modules = Vec::new();
        for blob in &submission.modules {
            modules.push(
                self.symbolizers
                    .for_upload(permit, blob, &submission.request, Purpose::Build(&never_cancelled))
                    .await?,
            );
        }
        let mut references = Vec::new();
        for blob in &submission.references {
            references.push(self.references.parse_upload(permit, blob, submission.reference_kernel.clone()).await?);
        }
        let branch = match submission.branch {
            Some(branch) => branch,
            None => self.settings.get(permit).await?.default_branch,
        };
        let kernels = ResolvedBuild::of(&modules, &module_names(&submission.modules), &submission.request)?;
        let resolution = kernels.resolution.clone();
        let candidate = BuildCandidate {
            id: &JobId::generate().build(),
            branch: &branch,
            labels: &submission.labels,
            baseline: BaselineChoice::Latest(submission.baseline.as_deref()),
            kernels,
            references: &references,
            align_options: &AlignOptions::default(),
        };
        let result = self.checker.check(permit, &candidate).await?;

        let of_references = result.checked.comparisons.iter().flat_map(|comparison| &comparison.diagnostics);
        let backend = resolution.backend.clone();
        let build = Build {
            status: JobStatus::Succeeded,
            baseline: result.baseline.as_ref().map(|baseline| baseline.id.clone()),
            modules: submission.modules.iter().map(|blob| blob.id.clone()).collect(),
            diagnostics: resolution.diagnostics().into_iter().chain(of_references.cloned()).collect(),
            ..Build::unchecked(permit.project().clone(), submission.commit, branch, submission.labels, backend)
        };
        Ok(build.with_report(result.report(), result.checked.digest.metrics()))
    }
}
