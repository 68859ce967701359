//! Runs a worker's periodic duties. Any number of workers may do them at once.

use std::sync::Arc;
use std::time::{Duration, Instant};

use dpc_core::{Code, Error, Result};

use super::{Worker, attempt};
use crate::service::Offer;
use crate::store::to_json;

const REPORT_EVERY: Duration = Duration::from_secs(5);
/// A tool may be installed, or its image built, while the worker runs.
const PROBE_EVERY: Duration = Duration::from_secs(15);
const CLEAN_UP_EVERY: Duration = Duration::from_secs(600);

impl Worker {
    /// Takes back the jobs of dead workers.
    pub(super) async fn recover_jobs(&self) -> Result<()> {
        let max_attempts = self.options.max_attempts;
        let message = format!(
            "the worker died each of the {max_attempts} times that it ran this job; see the workers' logs and memory"
        );
        let failure = attempt::failure_json(&Error::unusable(Code::WorkerLost, message));
        self.services.context.store.recover_jobs(max_attempts, &failure).await
    }

    /// Keeps reporting what this worker can run, and taking back the jobs of dead workers.
    pub(super) async fn heartbeat_loop(self: Arc<Self>) {
        let runs_jobs = self.options.slots > 0;
        let mut offer = None;
        let mut probed_at: Option<Instant> = None;
        loop {
            if runs_jobs && probed_at.is_none_or(|time| time.elapsed() > PROBE_EVERY) {
                offer = Some(self.probe_tools());
                probed_at = Some(Instant::now());
            }
            if let Err(error) = self.heartbeat(offer.as_ref()).await {
                tracing::warn!(%error, "the worker could not report");
            }
            tokio::time::sleep(REPORT_EVERY.min(self.options.lease / 2)).await;
        }
    }

    /// Finds out what this worker can run, and updates its capabilities to match.
    fn probe_tools(&self) -> Offer {
        let offer = self.services.workers.own_offer();
        if let Ok(mut capabilities) = self.capabilities.write() {
            *capabilities = offer.capabilities();
        }
        offer
    }

    async fn heartbeat(&self, offer: Option<&Offer>) -> Result<()> {
        if let Some(offer) = offer {
            self.services.context.store.report_worker(&self.handle, &to_json(offer)?).await?;
        }
        self.recover_jobs().await
    }

    /// Keeps applying retention, and removing what dead processes left.
    pub(super) async fn clean_up_loop(self: Arc<Self>) {
        loop {
            match self.services.context.store.clean_up(self.options.retention).await {
                Ok(freed) if freed.jobs + freed.modules + freed.references > 0 => {
                    tracing::info!(freed.jobs, freed.modules, freed.references, "retention freed old data")
                }
                Ok(_) => {}
                Err(error) => tracing::warn!(%error, "cleaning up failed"),
            }
            tokio::time::sleep(CLEAN_UP_EVERY).await;
        }
    }
}
