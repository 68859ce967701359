//! The use cases, which the command line, the API and the pages share.
//!
//! `resolver`, `recompile` and `scorecard` work on a module that is at hand. [`Service`] adds the store and a cache.

pub mod access;
pub mod build_check;
mod build_view;
pub mod builds;
mod cache;
pub mod comparisons;
mod examples;
pub mod inspection;
pub mod job_run;
pub mod jobs;
pub mod lookup;
pub mod modules;
pub mod offers;
pub mod page;
pub mod projects;
pub mod recompile;
pub mod references;
pub mod scorecard;

pub use cache::STALE_FOR;
use dpc_core::module::{self, disk};
use dpc_core::{Code, Error, ErrorKind, Result};
use dpc_tools::Backends;
use tokio::sync::Semaphore;
use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;

use crate::store::Store;

/// Enough that requests win whenever they and a job want the same core.
const JOB_NICENESS: i32 = 15;

#[derive(Clone, Copy)]
pub struct ServiceLimits {
    pub module: module::UnpackLimits,
    pub upload: u64,
    pub reference: u64,
    pub addresses: usize,
    pub queue: u64,
    pub cache: u64,
}

pub struct Service {
    pub store: Store,
    pub backends: Backends,
    pub limits: ServiceLimits,
    /// Set when the process is asked to stop, which ends all waiting.
    pub stopping: CancellationToken,
    cache: cache::Cache,
    scratch: disk::DiskScratch,
    /// Bounds the memory of requests that decode at once.
    slots: Semaphore,
    job_threads: rayon::ThreadPool,
}

impl Service {
    pub fn new(store: Store, backends: Backends, limits: ServiceLimits, workers: usize) -> Result<Self> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        // A job that waits for an outside tool keeps its thread, so there is one for each besides those for the cores.
        let job_threads = rayon::ThreadPoolBuilder::new().num_threads(cores + workers.saturating_sub(1));
        let job_threads = job_threads.start_handler(|_| _ = rustix::process::nice(JOB_NICENESS));
        Ok(Self {
            scratch: disk::DiskScratch { folder: store.scratch_dir() },
            store,
            backends,
            limits,
            stopping: CancellationToken::new(),
            cache: cache::Cache::new(limits.cache),
            slots: Semaphore::new(4 * cores),
            job_threads: job_threads.build().map_err(Error::internal)?,
        })
    }

    /// Whether this process should be sent requests.
    pub async fn check_ready(&self) -> Result<()> {
        if self.stopping.is_cancelled() {
            return Err(Error::new(ErrorKind::Unavailable, Code::Stopping, "the server is stopping"));
        }
        self.store.ping().await
    }

    /// Runs CPU work for a request, off the async threads.
    pub async fn compute<T>(&self, work: impl FnOnce() -> T) -> T {
        let _slot = self.slots.acquire().await;
        block_in_place(work)
    }

    /// Runs CPU work that may be long, at a lower priority than requests.
    fn in_background<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        block_in_place(|| self.job_threads.install(work))
    }
}
