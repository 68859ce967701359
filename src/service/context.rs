//! What all use cases share.

use std::sync::Arc;

use dpc_core::Result;
use dpc_core::module::UnpackLimits;
use dpc_core::module::disk::DiskScratch;
use dpc_core::source::SourceRules;
use dpc_core::symbolizer::Environment;
use dpc_tools::Backends;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use super::cache::Cache;
use super::cpu::Cpu;
use crate::store::{Blob, Store};

#[derive(Clone, Copy)]
pub struct ServiceLimits {
    pub unpacking: UnpackLimits,
    pub upload_bytes: u64,
    pub reference_bytes: u64,
    /// In one request.
    pub addresses: usize,
    pub queued_jobs: u64,
    pub cache_bytes: u64,
}

pub struct Context {
    pub store: Store,
    pub backends: Arc<Backends>,
    pub limits: ServiceLimits,
    pub cpu: Cpu,
    /// Set when the process is asked to stop, which ends all waiting.
    pub stopping: CancellationToken,
    pub(super) cache: Arc<Cache>,
    pub(super) scratch: DiskScratch,
    runtime: Handle,
}

impl Context {
    /// `job_slots` is how many jobs this process runs at once.
    pub fn new(store: Store, backends: Backends, limits: ServiceLimits, job_slots: usize) -> Result<Self> {
        Ok(Self {
            scratch: DiskScratch { folder: store.scratch_dir() },
            store,
            backends: Arc::new(backends),
            limits,
            cpu: Cpu::new(job_slots)?,
            stopping: CancellationToken::new(),
            cache: Arc::new(Cache::new(limits.cache_bytes)),
            runtime: Handle::current(),
        })
    }

    /// What every symbolizer of the server starts from: no cache and no twins.
    pub(super) fn environment(&self, rules: Arc<SourceRules>) -> Environment {
        Environment { rules, max_lookups: self.limits.addresses, ..Environment::with_backends(self.backends.clone()) }
    }

    /// Lets the symbolizer's callbacks, which are not async, use the store.
    /// It parks a thread, so call it only while holding a slot or running a job, whose numbers are bounded.
    pub(super) fn wait_for<T>(&self, future: impl Future<Output = T>) -> T {
        self.runtime.block_on(future)
    }

    /// Bytes that are at hand, as if they had been uploaded.
    pub fn blob_of(&self, bytes: &[u8]) -> Result<Blob> {
        let mut upload = self.store.upload()?;
        upload.append(bytes)?;
        upload.finish()
    }
}
