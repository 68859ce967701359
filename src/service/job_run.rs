//! What a worker does with a job.

use dpc_core::backend::{CancelToken, Provenance};
use dpc_core::resolver::Resolution;
use dpc_core::{Error, Result};

use super::jobs::{JobResult, Order};
use super::lookup::Lookup;
use super::{Service, scorecard};
use crate::store::{ContentId, JobKind, JobOutput, JobRow, Project, from_json, to_json};

impl Service {
    pub async fn run_job(&self, job: &JobRow, cancel: &CancelToken) -> Result<JobOutput> {
        let (order, project): (Order, _) = (from_json(&job.request)?, &job.project);
        let lookup = order.asking.clone().lookup()?;
        let module = order.modules.first().ok_or_else(|| Error::internal("the job names no module"))?;
        match job.kind {
            JobKind::Resolve => {
                let (resolution, provenance) = self.run_lookup(project, module, &lookup, cancel).await?;
                self.output(&resolution, Some(provenance))
            }
            JobKind::Build => self.run_build(job, &order, &lookup, cancel).await,
            JobKind::Scorecard => {
                let code = self.stored_code(project, module, &lookup, cancel).await?;
                let reference = match order.references.first() {
                    Some(id) => Some(self.load_reference(project, id).await?.bytes),
                    None => None,
                };
                let score = || {
                    scorecard::score(
                        &code.loaded.module,
                        &lookup.query.selector,
                        &code.rules,
                        reference.as_deref(),
                        &self.backends,
                        cancel,
                    )
                };
                let result = JobResult { scorecard: Some(self.in_background(score)?), ..JobResult::default() };
                Ok(JobOutput { result: to_json(&result)?, ..JobOutput::default() })
            }
        }
    }

    async fn run_lookup(
        &self,
        project: &Project,
        module: &ContentId,
        lookup: &Lookup,
        cancel: &CancelToken,
    ) -> Result<(Resolution, Provenance)> {
        let code = self.stored_code(project, module, lookup, cancel).await?;
        let plan = self.plan(&code, &lookup.query)?;
        let (mut resolution, provenance) =
            self.in_background(|| self.tables(&code, &plan.kernels, lookup.backend(), cancel))?;
        resolution.located = plan.located;
        // A job's result must not depend on what else happens to be in the project, so it uses only a named twin.
        if lookup.debug_module.is_some() {
            self.add_twins(project, &mut resolution, lookup, None, cancel).await?;
        }
        Ok((resolution, provenance))
    }

    pub(super) fn output(&self, resolution: &Resolution, provenance: Option<Provenance>) -> Result<JobOutput> {
        let tables = self.in_background(|| dpc_core::stored::encode(&resolution.tables))?;
        let result = JobResult {
            locations: resolution.count() as u64,
            provenance,
            diagnostics: resolution.diagnostics(),
            scorecard: None,
        };
        Ok(JobOutput { result: to_json(&result)?, tables, build: None })
    }
}
