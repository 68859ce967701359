//! Queued jobs in; finished jobs out. A worker process also takes back dead workers' jobs and applies retention.

mod attempt;
mod upkeep;

use std::sync::Arc;
use std::time::Duration;

use dpc_core::Result;
use tokio::task::JoinSet;

use crate::service::Services;
use crate::store::{Capability, WorkerHandle};

/// Another process on SQLite cannot say when it has queued a job.
const POLL: Duration = Duration::from_millis(500);

#[derive(Clone, Copy)]
pub struct WorkerOptions {
    /// Jobs that run at once.
    pub slots: usize,
    pub lease: Duration,
    pub max_attempts: u64,
    /// How long running jobs get to finish when the process is stopping.
    pub drain: Duration,
    pub retention: Option<Duration>,
}

struct Worker {
    services: Arc<Services>,
    id: WorkerHandle,
    options: WorkerOptions,
    /// Only the built-in backend until the tools have been probed.
    capabilities: std::sync::RwLock<Vec<Capability>>,
}

/// Takes back the jobs of the process that this one replaces, and starts working. The tasks end once the service stops.
pub async fn start(services: Arc<Services>, options: WorkerOptions) -> Result<JoinSet<()>> {
    let capabilities = vec![Capability::built_in()].into();
    let worker = Arc::new(Worker { id: services.context.store.new_worker()?, services, options, capabilities });
    worker.recover().await?;
    let mut tasks = JoinSet::new();
    for _ in 0..options.slots {
        tasks.spawn(worker.clone().work());
    }
    tokio::spawn(worker.clone().keep_house());
    tokio::spawn(worker.keep_watch());
    Ok(tasks)
}

impl Worker {
    async fn work(self: Arc<Self>) {
        let (store, stopping) = (&self.services.context.store, &self.services.context.stopping);
        let mut changes = store.job_changes();
        while !stopping.is_cancelled() {
            changes.mark_unchanged();
            let capabilities = self.capabilities.read().map(|capabilities| capabilities.clone()).unwrap_or_default();
            match store.claim(&self.id, &capabilities, self.options.lease).await {
                Ok(Some(claim)) => {
                    attempt::run(&self.services, Arc::new(claim), self.options).await;
                    continue;
                }
                Ok(None) => {}
                Err(error) => tracing::warn!(%error, "no job could be claimed"),
            }
            stopping.run_until_cancelled(tokio::time::timeout(POLL, changes.changed())).await;
        }
    }
}
