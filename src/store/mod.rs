//! Reads and writes the database and the blob store. All SQL is here, and is shared by SQLite and Postgres.
//!
//! A method that touches a project's data takes a permit, and its SQL keeps to that permit's project.

mod blobs;
mod builds;
mod capability;
mod comparisons;
mod connect;
mod history;
mod jobs;
mod migrations;
mod modules;
mod projects;
mod queue;
mod references;
mod retention;
mod sql;
mod tokens;

use std::path::PathBuf;

pub use blobs::Blob;
pub use builds::{BuildKey, BuildOutcome, BuildRow, Labels, NewBuild, SubmittedBuild};
pub use capability::{BackendChoice, Capability};
pub use comparisons::{EntryChunk, NewComparison};
pub use connect::{Opening, StoreLocation};
pub use history::HistoryFilter;
pub use jobs::{JobKind, JobRow, JobStatus, NewJob, no_module};
pub use modules::{ModuleRow, Recompilation};
pub use queue::{Claim, JobOutput, WorkerHandle};
pub use references::CarriedReference;
pub use sql::{from_json, pack, to_json, unpack};
pub use tokens::NewToken;
use tokio::sync::watch;

pub struct Store {
    db: sql::Db,
    objects: blobs::Objects,
    data_dir: PathBuf,
    /// Ticks whenever a job is queued or ends, in this process or, on Postgres, in any.
    changes: watch::Sender<()>,
}

impl Store {
    /// For files that live no longer than their process.
    pub fn scratch_dir(&self) -> PathBuf {
        self.data_dir.join("tmp")
    }

    pub fn job_changes(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }
}
