//! Runs queued jobs. A worker process also takes back the jobs of dead workers, and applies retention.

mod attempt;
mod upkeep;

use std::sync::{Arc, RwLock};
use std::time::Duration;

use dpc_core::Result;
use tokio::task::JoinSet;

use crate::service::Services;
use crate::store::{Capability, Claim, Retention, WorkerHandle};

/// How often an idle worker looks for jobs. On SQLite, another process cannot signal that it has queued one.
const POLL_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Clone, Copy)]
pub struct WorkerOptions {
    /// How many jobs run at once.
    pub slots: usize,
    /// How long a job stays with a worker that has stopped renewing its lease.
    pub lease: Duration,
    pub max_attempts: u64,
    /// How long running jobs get to finish when the process is stopping.
    pub drain: Duration,
    /// `None` keeps everything for ever.
    pub retention: Option<Retention>,
}

struct Worker {
    services: Arc<Services>,
    handle: WorkerHandle,
    options: WorkerOptions,
    /// What it can run. This is only the built-in backend until the tools have been probed.
    capabilities: RwLock<Vec<Capability>>,
}

/// Takes back the jobs of the process that this one replaces, and starts working.
/// The returned tasks end once the service stops.
pub async fn start(services: Arc<Services>, options: WorkerOptions) -> Result<JoinSet<()>> {
    let handle = services.context.store.new_worker()?;
    let capabilities = RwLock::new(vec![Capability::built_in()]);
    let worker = Arc::new(Worker { services, handle, options, capabilities });
    worker.recover_jobs().await?;
    let mut tasks = JoinSet::new();
    for _ in 0..options.slots {
        tasks.spawn(worker.clone().job_loop());
    }
    tokio::spawn(worker.clone().clean_up_loop());
    tokio::spawn(worker.heartbeat_loop());
    Ok(tasks)
}

impl Worker {
    /// Runs one job after another until the service stops.
    async fn job_loop(self: Arc<Self>) {
        let context = &self.services.context;
        let mut changes = context.store.job_changes();
        while !context.stopping.is_cancelled() {
            changes.mark_unchanged();
            if let Some(claim) = self.claim_job().await {
                attempt::run(&self.services, Arc::new(claim), self.options).await;
            } else {
                let change_or_timeout = tokio::time::timeout(POLL_INTERVAL, changes.changed());
                context.stopping.run_until_cancelled(change_or_timeout).await;
            }
        }
    }

    /// Claims the oldest job that this worker can run. A failure is only logged, since the loop tries again.
    async fn claim_job(&self) -> Option<Claim> {
        let capabilities = self.capabilities.read().map(|capabilities| capabilities.clone()).unwrap_or_default();
        match self.services.context.store.claim(&self.handle, &capabilities, self.options.lease).await {
            Ok(claim) => claim,
            Err(error) => {
                tracing::warn!(%error, "no job could be claimed");
                None
            }
        }
    }
}
