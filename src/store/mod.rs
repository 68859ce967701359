//! Records in and out of the database and the blob store. All SQL is here, and is shared by SQLite and Postgres.

mod blobs;
mod builds;
mod comparisons;
mod connect;
mod history;
mod ids;
mod jobs;
mod modules;
mod projects;
mod queue;
mod references;
mod retention;
mod sql;
mod tokens;

use std::path::PathBuf;

pub use blobs::Blob;
pub use builds::{BuildKey, BuildOutcome, BuildRow, Labels, NewBuild};
pub use comparisons::{EntryChunk, NewComparison};
pub use connect::{Opening, StoreLocation};
pub use history::HistoryFilter;
pub use ids::{BuildId, ComparisonId, ContentId, JobId, Project, Time};
pub use jobs::{JobKind, JobRow, JobStatus, NewJob, no_module};
pub use modules::ModuleRow;
pub use queue::{Claim, JobOutput, WorkerId};
pub use references::CarriedReference;
pub use sql::{from_json, pack, to_json, unpack};
pub use tokens::Rights;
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
