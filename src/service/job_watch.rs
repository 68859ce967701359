//! Wakes the requests that wait for jobs. One query serves all of them, so a waiting request costs nothing.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::watch;

use crate::ids::JobId;
use crate::store::Store;

/// On SQLite, another process cannot announce that it has ended a job, so the jobs are looked at this often.
const POLL: Duration = Duration::from_millis(200);

#[derive(Default)]
pub struct JobWatch {
    /// Dropping a sender wakes the job's waiters.
    jobs: Mutex<HashMap<JobId, watch::Sender<()>>>,
    waiter_count: watch::Sender<usize>,
}

/// One request's interest in the end of a job.
pub(super) struct JobWaiter<'a> {
    watch: &'a JobWatch,
    ended: watch::Receiver<()>,
}

impl JobWaiter<'_> {
    pub async fn until_ended(mut self) {
        let _ = self.ended.changed().await;
    }
}

impl Drop for JobWaiter<'_> {
    fn drop(&mut self) {
        self.watch.waiter_count.send_modify(|count| *count -= 1);
    }
}

impl JobWatch {
    /// How many requests are waiting.
    pub fn waiter_count(&self) -> watch::Receiver<usize> {
        self.waiter_count.subscribe()
    }

    pub(super) fn waiter(&self, id: &JobId) -> JobWaiter<'_> {
        let ended = self.jobs().entry(id.clone()).or_default().subscribe();
        self.waiter_count.send_modify(|count| *count += 1);
        JobWaiter { watch: self, ended }
    }

    /// Runs for as long as the process does.
    pub(super) async fn run(&self, store: &Store) {
        let mut changes = store.job_changes();
        let mut waiter_count = self.waiter_count();
        while waiter_count.wait_for(|&count| count > 0).await.is_ok() {
            let _ = tokio::time::timeout(POLL, changes.changed()).await;
            self.jobs().retain(|_, waiters| !waiters.is_closed());
            let ids: Vec<JobId> = self.jobs().keys().cloned().collect();
            // While the database is away, the waiters go on waiting.
            for id in store.ended_jobs(&ids).await.unwrap_or_default() {
                self.jobs().remove(&id);
            }
        }
    }

    fn jobs(&self) -> MutexGuard<'_, HashMap<JobId, watch::Sender<()>>> {
        self.jobs.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
