//! A worker's periodic duties. Any number of workers may do them at once.

use std::sync::Arc;
use std::time::{Duration, Instant};

use dpc_core::{Code, Error, Result};

use super::{Worker, attempt};
use crate::store::to_json;

const REPORT_EVERY: Duration = Duration::from_secs(5);
/// A tool may be installed, or its image built, while the worker runs.
const PROBE_EVERY: Duration = Duration::from_secs(15);
const CLEAN_UP_EVERY: Duration = Duration::from_secs(600);

impl Worker {
    pub(super) async fn recover(&self) -> Result<()> {
        let most = self.options.max_attempts;
        let message =
            format!("the worker died each of the {most} times that it ran this job; see the workers' logs and memory");
        self.services.context.store.recover(most, &attempt::failure(&Error::unusable(Code::WorkerLost, message))).await
    }

    /// Says what this worker offers, and takes back dead workers' jobs.
    pub(super) async fn keep_watch(self: Arc<Self>) {
        let (mut offer, mut probed) = (None, None::<Instant>);
        loop {
            if self.options.slots > 0 && probed.is_none_or(|at| at.elapsed() > PROBE_EVERY) {
                let own = offer.insert(self.services.workers.own_offer());
                if let Ok(mut capabilities) = self.capabilities.write() {
                    *capabilities = own.capabilities();
                }
                probed = Some(Instant::now());
            }
            let round = async {
                if let Some(offer) = &offer {
                    self.services.context.store.report_worker(&self.id, &to_json(offer)?).await?;
                }
                self.recover().await
            };
            if let Err(error) = round.await {
                tracing::warn!(%error, "the worker could not report");
            }
            tokio::time::sleep(REPORT_EVERY.min(self.options.lease / 2)).await;
        }
    }

    pub(super) async fn keep_house(self: Arc<Self>) {
        loop {
            match self.services.context.store.clean_up(self.options.retention).await {
                Ok(freed) if freed.jobs + freed.modules > 0 => {
                    tracing::info!(freed.jobs, freed.modules, "retention freed old data")
                }
                Ok(_) => {}
                Err(error) => tracing::warn!(%error, "cleaning up failed"),
            }
            tokio::time::sleep(CLEAN_UP_EVERY).await;
        }
    }
}
