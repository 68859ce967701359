//! Runs processor-heavy work without stalling the async threads.

use std::sync::Arc;

use dpc_core::{Error, Result};
use rayon::{ThreadPool, ThreadPoolBuilder};
use tokio::sync::Semaphore;
use tokio::task::block_in_place;

/// Enough that quick requests win whenever they and a long one want the same core.
const LONG_REQUEST_NICENESS: i32 = 15;
/// Jobs come last.
const JOB_NICENESS: i32 = 19;
const SLOTS_PER_CORE: usize = 4;
/// Well below tokio's 512 blocking threads, since a slot's holder may wait for work that needs one of the others.
const MAX_SLOTS: usize = 128;

pub struct Cpu {
    /// Bounds the threads of requests that compute at once.
    slots: Semaphore,
    /// The threads of jobs.
    pub background: Arc<ThreadPool>,
}

impl Cpu {
    /// `job_slots` is how many jobs this process runs at once.
    pub fn new(job_slots: usize) -> Result<Self> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let with_niceness =
            |niceness| ThreadPoolBuilder::new().start_handler(move |_| _ = rustix::process::nice(niceness));
        // Long requests decode in the global pool. Where it has been started already, it only keeps its priority.
        let _ = with_niceness(LONG_REQUEST_NICENESS).build_global();
        // A job that waits for an outside tool keeps its thread, so each further job gets one more.
        let background = with_niceness(JOB_NICENESS).num_threads(cores + job_slots.saturating_sub(1));
        Ok(Self {
            slots: Semaphore::new((SLOTS_PER_CORE * cores).min(MAX_SLOTS)),
            background: Arc::new(background.build().map_err(Error::internal)?),
        })
    }

    /// Runs a request's work once a slot is free. `work` must not ask for another slot.
    pub async fn for_request<T>(&self, work: impl FnOnce() -> T) -> T {
        let _slot = self.slots.acquire().await;
        block_in_place(work)
    }

    /// The same at a lower priority. A thread cannot get its priority back, so the work has one of its own.
    pub async fn for_long_request<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        let span = tracing::Span::current();
        let lowered = || {
            let _ = rustix::process::nice(LONG_REQUEST_NICENESS);
            span.in_scope(work)
        };
        let done = self.for_request(|| std::thread::scope(|scope| scope.spawn(lowered).join())).await;
        done.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }

    /// Runs a job's work, at the lowest priority.
    pub fn in_background<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        block_in_place(|| self.background.install(work))
    }
}
