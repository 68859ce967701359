//! Runs processor-heavy work without stalling the async threads.

use std::sync::Arc;

use dpc_core::{Error, Result};
use rayon::{ThreadPool, ThreadPoolBuilder};
use tokio::sync::Semaphore;
use tokio::task::block_in_place;

/// Enough that requests win whenever they and a job want the same core.
const BACKGROUND_NICENESS: i32 = 15;
const SLOTS_PER_CORE: usize = 4;
/// Well below tokio's 512 blocking threads, since a slot's holder may wait for work that needs one of the others.
const MAX_SLOTS: usize = 128;

pub struct Cpu {
    /// Bounds the memory of requests that decode at once.
    slots: Semaphore,
    /// Threads with a lower priority than those that serve requests.
    pub background: Arc<ThreadPool>,
}

impl Cpu {
    /// `job_slots` is how many jobs this process runs at once.
    pub fn new(job_slots: usize) -> Result<Self> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        // A job that waits for an outside tool keeps its thread, so each further job gets one more.
        let background = ThreadPoolBuilder::new()
            .num_threads(cores + job_slots.saturating_sub(1))
            .start_handler(|_| _ = rustix::process::nice(BACKGROUND_NICENESS))
            .build()
            .map_err(Error::internal)?;
        Ok(Self { slots: Semaphore::new((SLOTS_PER_CORE * cores).min(MAX_SLOTS)), background: Arc::new(background) })
    }

    /// Runs a request's work once a slot is free. `work` must not ask for another slot.
    pub async fn for_request<T>(&self, work: impl FnOnce() -> T) -> T {
        let _slot = self.slots.acquire().await;
        block_in_place(work)
    }

    /// Runs work that may be long, at a lower priority than requests.
    pub fn in_background<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        block_in_place(|| self.background.install(work))
    }
}
