//! Gathers what the build check needs from the store, runs it, and gives what is to be stored.

use std::collections::BTreeSet;
use std::sync::Arc;

use dpc_analysis::alignment::AlignOptions;
use dpc_analysis::build::{BuildCheck, BuildReference, CheckedBuild, ReferencePart, resolve_build};
use dpc_core::source::SourceRules;
use dpc_core::{Code, Error, Resolution, ResolveRequest, Result, Symbolizer};

use super::build_view::BuildReport;
use super::comparisons::StoredComparison;
use super::context::Context;
use super::modules::kernel_identity;
use super::references::LoadedReference;
use super::settings::{ProjectSettings, Settings};
use crate::access::ReadPermit;
use crate::ids::{BuildId, ContentId};
use crate::store::{BuildKey, BuildOutcome, BuildRow, CarriedReference, Labels, pack, unpack};

/// A build that is to be checked, stored or not.
pub(super) struct BuildCandidate<'a> {
    /// Only builds with a lower id can be its baseline.
    pub id: &'a BuildId,
    pub branch: &'a str,
    pub labels: &'a Labels,
    pub baseline: BaselineChoice<'a>,
    pub kernels: ResolvedBuild,
    pub references: &'a [LoadedReference],
    /// How the references lie over the kernels. What it leaves out is worked out.
    pub align_options: &'a AlignOptions,
}

#[derive(Clone, Copy)]
pub(super) enum BaselineChoice<'a> {
    /// The latest good build of this branch or commit, or else of the default branch.
    Latest(Option<&'a str>),
    /// The one that an earlier check of this build used.
    Same(Option<&'a BuildId>),
}

#[derive(Clone)]
pub(super) struct ResolvedBuild {
    pub resolution: Arc<Resolution>,
    pub rules: Arc<SourceRules>,
}

impl ResolvedBuild {
    pub fn of(modules: &[Symbolizer], names: &[String], request: &ResolveRequest) -> Result<Self> {
        let first = modules.first().ok_or_else(|| Error::internal("the build has no module"))?;
        let resolution = tokio::task::block_in_place(|| resolve_build(modules, names, request))?;
        Ok(Self { resolution: Arc::new(resolution), rules: first.rules_for(request) })
    }
}

pub(super) struct CheckResult {
    pub checked: CheckedBuild,
    pub baseline: Option<BuildRow>,
    /// The reference of each of the comparisons.
    reference_ids: Vec<ContentId>,
}

impl CheckResult {
    pub fn report(&self) -> BuildReport {
        let baseline_commit = self.baseline.as_ref().map(|baseline| baseline.commit.clone());
        BuildReport { judgement: self.checked.judgement.clone(), baseline_commit }
    }

    /// What is stored of build `id`, with `report` as its verdict. This compresses, so it is work for the processor.
    pub fn into_outcome(self, permit: &ReadPermit, id: &BuildId, report: &BuildReport) -> Result<BuildOutcome> {
        let CheckedBuild { digest, comparisons, passed_on, .. } = self.checked;
        let mut stored_comparisons = Vec::new();
        for (comparison, reference) in comparisons.into_iter().zip(self.reference_ids) {
            let mut stored = StoredComparison::new(permit.project(), &id.job(), comparison);
            stored.reference = Some(reference);
            stored_comparisons.push(stored.take_stored_form()?);
        }
        Ok(BuildOutcome {
            verdict: report.judgement.verdict,
            metrics: digest.metrics(),
            baseline: self.baseline.map(|baseline| baseline.id),
            report: pack(report)?,
            digest: pack(&digest)?,
            kernels: digest.kernels,
            comparisons: stored_comparisons,
            carried: passed_on.iter().map(carried_reference).collect::<Result<_>>()?,
        })
    }
}

fn carried_reference(ReferencePart { role, reference }: &ReferencePart) -> Result<CarriedReference> {
    Ok(CarriedReference {
        identity: kernel_identity(&reference.kernel, &reference.fingerprint),
        fingerprint: reference.fingerprint.clone(),
        role,
        packed: pack(reference)?,
    })
}

#[derive(Clone)]
pub struct BuildChecker {
    context: Arc<Context>,
    settings: ProjectSettings,
}

impl BuildChecker {
    pub(super) fn new(context: &Arc<Context>, settings: &ProjectSettings) -> Self {
        Self { context: context.clone(), settings: settings.clone() }
    }

    pub(super) async fn check(&self, permit: &ReadPermit, candidate: &BuildCandidate<'_>) -> Result<CheckResult> {
        let store = &self.context.store;
        let settings = self.settings.get(permit).await?;
        let baseline = match candidate.baseline {
            BaselineChoice::Latest(named) => {
                self.baseline(permit, &settings, named, candidate.labels, Some(candidate.id)).await?
            }
            BaselineChoice::Same(Some(id)) => store.build(&permit.access(), id).await?,
            BaselineChoice::Same(None) => None,
        };
        let baseline_details = match &baseline {
            Some(baseline) => store.build_details(permit, &baseline.id).await?,
            None => None,
        };

        // A build inherits the references of its own branch, the default one, and its baseline's.
        let mut branches = vec![candidate.branch, &settings.default_branch];
        branches.extend(baseline.as_ref().map(|baseline| baseline.branch.as_str()));
        let ResolvedBuild { resolution, rules } = &candidate.kernels;
        let fingerprints: BTreeSet<&str> = resolution.tables.iter().flat_map(|table| table.fingerprints()).collect();
        let inherited =
            store.carried_references(permit, candidate.id, &branches, &Vec::from_iter(fingerprints)).await?;

        let references = candidate.references.iter().map(|loaded| BuildReference {
            reference: &loaded.reference,
            options: loaded.align_options(candidate.align_options),
        });
        let checked = self.context.cpu.in_background(|| {
            let check = BuildCheck {
                build: resolution,
                rules,
                references: references.collect(),
                inherited: inherited.iter().map(|packed| unpack(packed)).collect::<Result<_>>()?,
                baseline: baseline_details.map(|details| unpack(&details.digest)).transpose()?,
                gates: &settings.gates,
            };
            check.run()
        })?;
        let reference_ids = candidate.references.iter().map(|loaded| loaded.view.id.clone()).collect();
        Ok(CheckResult { checked, baseline, reference_ids })
    }

    /// The latest good build of the branch or commit that is `named`, or else of the default branch.
    ///
    /// The default branch may have none yet. Any other name that has none is an error.
    pub(super) async fn baseline(
        &self,
        permit: &ReadPermit,
        settings: &Settings,
        named: Option<&str>,
        labels: &Labels,
        before: Option<&BuildId>,
    ) -> Result<Option<BuildRow>> {
        let name = named.unwrap_or(&settings.default_branch);
        let of_branch = BuildKey {
            good: true,
            branch: Some(name),
            commit: None,
            labels: settings.baseline_filter(labels),
            before: before.map(|id| &**id),
        };
        let found = self.context.store.latest_build(permit, &of_branch).await?;
        if found.is_some() || name == settings.default_branch {
            return Ok(found);
        }
        let of_commit = BuildKey { branch: None, commit: Some(name), ..of_branch };
        let found = self.context.store.latest_build(permit, &of_commit).await?;
        if found.is_none() {
            let message =
                format!("no branch or commit `{name}` has a build that passed or was accepted; name another baseline");
            return Err(Error::unusable(Code::UnknownBaseline, message));
        }
        Ok(found)
    }
}
