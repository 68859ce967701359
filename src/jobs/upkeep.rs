//! A worker's periodic duties. Any number of workers may do them at once.

use std::sync::Arc;
use std::time::Duration;

use super::{Worker, attempt};
use crate::error::{Error, Result};
use crate::store::to_json;

const REPORT_EVERY: Duration = Duration::from_secs(5);
const CLEAN_UP_EVERY: Duration = Duration::from_secs(600);

impl Worker {
    pub(super) async fn recover(&self) -> Result<()> {
        let most = self.options.max_attempts;
        let message =
            format!("the worker died each of the {most} times that it ran this job; see the workers' logs and memory");
        self.service.store.recover(most, &attempt::failure(&Error::unusable("worker_lost", message))).await
    }

    /// Says what this worker offers, and takes back dead workers' jobs.
    pub(super) async fn keep_watch(self: Arc<Self>) {
        let offer = (self.options.slots > 0).then(|| self.service.own_offer());
        if let (Some(offer), Ok(mut meets)) = (&offer, self.meets.write()) {
            *meets = offer.meets();
        }
        loop {
            let round = async {
                if let Some(offer) = &offer {
                    self.service.store.report_worker(&self.id, &to_json(offer)?).await?;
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
            match self.service.store.clean_up(self.options.retention).await {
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
