//! Queued jobs in; finished jobs out. A worker process also takes back dead workers' jobs and applies retention.

mod attempt;
mod upkeep;

use std::sync::Arc;
use std::time::Duration;

use dpc_core::Result;
use tokio::task::JoinSet;

use crate::service::Service;
use crate::store::WorkerId;

/// Another process on SQLite cannot say when it has queued a job.
const POLL: Duration = Duration::from_millis(500);

#[derive(Clone, Copy)]
pub struct Options {
    /// Jobs that run at once.
    pub slots: usize,
    pub lease: Duration,
    pub max_attempts: u64,
    /// How long running jobs get to finish when the process is stopping.
    pub drain: Duration,
    pub retention: Option<Duration>,
}

struct Worker {
    service: Arc<Service>,
    id: WorkerId,
    options: Options,
    /// The needs that it meets. Only the built-in backend until the tools have been probed.
    meets: std::sync::RwLock<Vec<String>>,
}

/// Takes back the jobs of the process that this one replaces, and starts working. The tasks end once the service stops.
pub async fn start(service: Arc<Service>, options: Options) -> Result<JoinSet<()>> {
    let meets = vec![dpc_core::backend::DEFAULT.to_owned()].into();
    let worker = Arc::new(Worker { id: service.store.new_worker()?, service, options, meets });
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
        let (store, stopping) = (&self.service.store, &self.service.stopping);
        let mut changes = store.job_changes();
        while !stopping.is_cancelled() {
            changes.mark_unchanged();
            let meets = self.meets.read().map(|meets| meets.clone()).unwrap_or_default();
            match store.claim(&self.id, &meets, self.options.lease).await {
                Ok(Some(claim)) => {
                    attempt::run(&self.service, Arc::new(claim), self.options).await;
                    continue;
                }
                Ok(None) => {}
                Err(error) => tracing::warn!(%error, "no job could be claimed"),
            }
            stopping.run_until_cancelled(tokio::time::timeout(POLL, changes.changed())).await;
        }
    }
}
