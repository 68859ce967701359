//! Resolving a build, measuring it against its references, and judging it against its baseline.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use dpc_analysis::alignment::{self, AlignOptions};
use dpc_analysis::build::{Digest, Judgement, KernelReference, judge};
use dpc_analysis::comparison::{self, CompareOptions};
use dpc_core::backend::{CancelToken, Provenance};
use dpc_core::resolver::Resolution;
use dpc_core::source::SourceRules;
use dpc_core::table::KernelTable;
use dpc_core::{Code, Diagnostic, Error, Result};
use serde::{Deserialize, Serialize};

use super::Service;
use super::access::Access;
use super::builds::{Build, Submission};
use super::comparisons::StoredComparison;
use super::jobs::Order;
use super::lookup::{Lookup, ModuleCode};
use super::modules::identity;
use super::projects::Settings;
use super::references::LoadedReference;
use crate::store::{
    Blob, BuildId, BuildKey, BuildOutcome, BuildRow, CarriedReference, JobId, JobOutput, JobRow, JobStatus, Labels,
    NewComparison, Project, Rights, pack, unpack,
};

/// What is stored of a verdict.
#[derive(Serialize, Deserialize)]
pub struct BuildReport {
    pub judgement: Judgement,
    pub baseline_commit: Option<String>,
}

/// A build's figures, and what its own references leave to be stored.
struct Measured {
    digest: Digest,
    comparisons: Vec<NewComparison>,
    carried: Vec<CarriedReference>,
    /// What was wrong with those references.
    remarks: Vec<Diagnostic>,
}

impl Measured {
    fn outcome(self, report: &BuildReport, baseline: Option<BuildId>) -> Result<BuildOutcome> {
        Ok(BuildOutcome {
            verdict: report.judgement.verdict,
            metrics: self.digest.metrics(),
            baseline,
            report: pack(report)?,
            digest: pack(&self.digest)?,
            kernels: self.digest.kernels,
            comparisons: self.comparisons,
            carried: self.carried,
        })
    }
}

/// Those whose references a build takes: its own, the default one, and its baseline's.
fn branches<'a>(own: &'a str, settings: &'a Settings, baseline: Option<&'a BuildRow>) -> Vec<&'a str> {
    [own, &settings.default_branch].into_iter().chain(baseline.map(|row| &*row.branch)).collect()
}

impl Service {
    /// The latest good build of the default branch, or of the branch or commit that is `named`.
    pub(super) async fn baseline(
        &self,
        project: &Project,
        settings: &Settings,
        named: Option<&str>,
        labels: &Labels,
        before: Option<&str>,
    ) -> Result<Option<BuildRow>> {
        let key = BuildKey {
            good: true,
            branch: named.or(Some(&settings.default_branch)),
            commit: None,
            labels: settings.matrix(labels),
            before,
        };
        let found = self.store.latest_build(project, &key).await?;
        let Some(name) = named.filter(|name| found.is_none() && *name != settings.default_branch) else {
            return Ok(found);
        };
        let message =
            format!("no branch or commit `{name}` has a build that passed or was accepted; name another baseline");
        let found = self.store.latest_build(project, &BuildKey { branch: None, commit: named, ..key }).await?;
        found.map(Some).ok_or_else(|| Error::unusable(Code::UnknownBaseline, message))
    }

    /// All kernels of all modules, with their own lines only. Images are numbered on from one module to the next.
    fn resolve_all(
        &self,
        modules: &[ModuleCode],
        lookup: &Lookup,
        cancel: &CancelToken,
    ) -> Result<(Resolution, Option<Provenance>)> {
        let mut all = Resolution {
            tables: Vec::new(),
            located: None,
            backend: lookup.backend().into(),
            module_diagnostics: Vec::new(),
        };
        let (mut first_image, mut provenance) = (0, None);
        for code in modules {
            let plan = self.plan(code, &lookup.query)?;
            let (resolution, source) =
                self.in_background(|| self.tables(code, &plan.kernels, lookup.backend(), cancel))?;
            for mut table in resolution.tables {
                if first_image > 0 {
                    Arc::make_mut(&mut table).kernel.image += first_image;
                }
                all.tables.push(table);
            }
            all.module_diagnostics.extend(resolution.module_diagnostics);
            first_image += code.loaded.module.images.len() as u32;
            provenance = Some(source);
        }
        Ok((all, provenance))
    }

    /// A kernel with no reference of its own takes the latest for the same code on `branches`.
    async fn measure_build(
        &self,
        project: &Project,
        job: &JobId,
        branches: &[&str],
        build: &Resolution,
        rules: &SourceRules,
        references: &[(LoadedReference, AlignOptions)],
    ) -> Result<Measured> {
        let tables: &[Arc<KernelTable>] = &build.tables;
        let fingerprints: BTreeSet<&str> = tables.iter().map(|table| table.fingerprint.as_str()).collect();
        let earlier =
            self.store.carried_references(project, &job.build(), branches, &Vec::from_iter(fingerprints)).await?;
        self.in_background(|| {
            let mut all: Vec<KernelReference> = earlier.iter().map(|packed| unpack(packed)).collect::<Result<_>>()?;
            let (mut comparisons, mut carried, mut remarks) = (Vec::new(), Vec::new(), Vec::new());
            for (loaded, options) in references {
                let aligned = alignment::align(&loaded.reference, tables, &loaded.options(options))?;
                let report = comparison::with_reference(&aligned, tables, &CompareOptions::default())?;
                remarks.extend_from_slice(&report.diagnostics);
                comparisons.push(StoredComparison::new(project, job, Some(loaded.view.id.clone()), report).split()?);
                for (role, part) in
                    KernelReference::from_aligned(&aligned, tables).iter().flat_map(KernelReference::roles)
                {
                    let (identity, fingerprint) = (identity(&part.kernel, &part.fingerprint), part.fingerprint.clone());
                    carried.push(CarriedReference { identity, fingerprint, role, packed: pack(&part)? });
                    all.push(part);
                }
            }
            Ok(Measured {
                digest: Digest::of(tables, &build.module_diagnostics, rules, &all),
                comparisons,
                carried,
                remarks,
            })
        })
    }

    async fn judge_build(
        &self,
        digest: &Digest,
        baseline: Option<&BuildRow>,
        settings: &Settings,
    ) -> Result<BuildReport> {
        let details = match baseline {
            Some(row) => self.store.build_details(&row.id).await?,
            None => None,
        };
        self.in_background(|| {
            let old: Option<Digest> = details.map(|(_, digest)| unpack(&digest)).transpose()?;
            Ok(BuildReport {
                judgement: judge(digest, old.as_ref(), &settings.gates),
                baseline_commit: baseline.map(|row| row.commit.clone()),
            })
        })
    }

    pub(super) async fn run_build(
        &self,
        job: &JobRow,
        order: &Order,
        lookup: &Lookup,
        cancel: &CancelToken,
    ) -> Result<JobOutput> {
        let (project, mut modules, mut references) = (&job.project, Vec::new(), Vec::new());
        let row = self.store.build(&job.id.build()).await?.ok_or_else(|| Error::internal("the job has no build"))?;
        for id in &order.modules {
            modules.push(self.stored_code(project, id, lookup, cancel).await?);
        }
        for id in &order.references {
            references.push((self.load_reference(project, id).await?, AlignOptions::default()));
        }
        let (settings, (resolution, provenance)) =
            (self.settings(project).await?, self.resolve_all(&modules, lookup, cancel)?);
        let baseline = self.baseline(project, &settings, order.baseline.as_deref(), &row.labels, Some(&row.id)).await?;
        let branches = &branches(&row.branch, &settings, baseline.as_ref());
        let measured =
            self.measure_build(project, &job.id, branches, &resolution, &modules[0].rules, &references).await?;
        let report = self.judge_build(&measured.digest, baseline.as_ref(), &settings).await?;
        Ok(JobOutput {
            build: Some(measured.outcome(&report, baseline.map(|row| row.id))?),
            ..self.output(&resolution, provenance)?
        })
    }

    /// Checks a build in this process, and stores nothing.
    pub async fn dry_run(&self, mut submission: Submission) -> Result<Build> {
        submission.check()?;
        let (project, kernel) = (&submission.project, std::mem::take(&mut submission.asking.kernels).pop());
        let (lookup, settings) = (submission.asking.lookup()?, self.settings(project).await?);
        let (mut modules, mut references) = (Vec::new(), Vec::new());
        for blob in &submission.modules {
            modules.push(self.posted_code(project, blob, &lookup).await?);
        }
        for blob in &submission.references {
            references.push((self.read_reference(project, blob, kernel.clone()).await?, AlignOptions::default()));
        }
        let (resolution, _) = self.resolve_all(&modules, &lookup, &CancelToken::default())?;
        let branch = submission.branch.unwrap_or(settings.default_branch.clone());
        let baseline =
            self.baseline(project, &settings, submission.baseline.as_deref(), &submission.labels, None).await?;
        let (id, branches) = (JobId::generate(), &branches(&branch, &settings, baseline.as_ref()));
        let Measured { digest, remarks, .. } =
            self.measure_build(project, &id, branches, &resolution, &modules[0].rules, &references).await?;
        let report = self.judge_build(&digest, baseline.as_ref(), &settings).await?;
        let mut build =
            Build::unchecked(project.clone(), submission.commit, branch, submission.labels, resolution.backend.clone());
        (build.status, build.baseline) = (JobStatus::Succeeded, baseline.map(|row| row.id));
        (build.modules, build.diagnostics) = (
            submission.modules.iter().map(|blob| blob.id.clone()).collect(),
            [resolution.diagnostics(), remarks].concat(),
        );
        Ok(build.with_report(report, digest.metrics()))
    }

    /// The build's figures change with it. Its verdict and gates stay as CI was told them.
    pub async fn add_build_reference(
        &self,
        access: &Access,
        id: &BuildId,
        blob: Blob,
        options: AlignOptions,
    ) -> Result<Build> {
        let row = access.own(self.store.build(id).await?, |row| &row.project, "build", id)?;
        access.has(Rights::Write)?;
        let job = self.job(access, &id.job(), Duration::ZERO).await?;
        let resolution = self.locations(&job).await?;
        let references = [(self.read_reference(&row.project, &blob, options.kernel.first().cloned()).await?, options)];
        let settings = self.settings(&row.project).await?;
        let rules = job.order.asking.clone().lookup()?.rules.then(&settings.rules());
        let baseline = match &row.baseline {
            Some(baseline) => self.store.build(baseline).await?,
            None => None,
        };
        let branches = &branches(&row.branch, &settings, baseline.as_ref());
        let mut blob = Some(blob);
        // Two references may be added at once, and each must count.
        loop {
            let (report, digest) =
                self.store.build_details(id).await?.ok_or_else(|| Error::internal("the build has no report"))?;
            let measured =
                self.measure_build(&row.project, &job.id, branches, &resolution, &rules, &references).await?;
            if let Some(blob) = blob.take() {
                self.keep_reference(&references[0].0.view, blob).await?;
            }
            if self
                .store
                .revise_build(&row, digest, &measured.outcome(&unpack(&report)?, row.baseline.clone())?)
                .await?
            {
                return self.build(access, id, Duration::ZERO).await;
            }
        }
    }
}
