//! Records which workers are alive, and what they can run.

use std::fs::File;
use std::time::Duration;

use dpc_core::Result;

use super::Store;
use super::scratch::is_unlocked;
use super::sql::{SqlRow, values};
use crate::ids::WorkerId;

/// A worker that has not reported for this long is forgotten.
const FORGET_WORKERS_MS: i64 = 24 * 3600 * 1000;

/// A worker process. Its lock on a file in the data folder tells others on that host that it is alive.
pub struct WorkerHandle {
    pub(super) id: WorkerId,
    _lock: File,
}

pub struct WorkerRow {
    /// What the worker can run, as JSON.
    pub offers: String,
    /// The time since a worker last reported this offer.
    pub silent_for: Duration,
}

fn worker_row(row: &SqlRow) -> Result<WorkerRow> {
    Ok(WorkerRow { offers: row.get("offers")?, silent_for: Duration::from_millis(row.count("silent")?) })
}

impl Store {
    pub fn new_worker(&self) -> Result<WorkerHandle> {
        let id = WorkerId::generate();
        // The file is locked before it is moved into place, so that nobody takes it for a dead worker's.
        let file = tempfile::NamedTempFile::new_in(self.scratch_dir())?;
        file.as_file().lock()?;
        let lock = file.persist(self.data_dir.join("workers").join(&*id)).map_err(|failed| failed.error)?;
        Ok(WorkerHandle { id, _lock: lock })
    }

    /// Records that a worker is alive. `offers` is what it can run, as JSON.
    pub async fn report_worker(&self, worker: &WorkerHandle, offers: &str) -> Result<()> {
        let sql = "INSERT INTO workers (id, offers, seen_at) VALUES ($1, $2, NOW_MS) \
            ON CONFLICT (id) DO UPDATE SET offers = excluded.offers, seen_at = excluded.seen_at";
        self.db.write(sql, values![&worker.id, offers]).await.map(drop)
    }

    /// Lists each distinct offer of the last day.
    pub async fn workers(&self) -> Result<Vec<WorkerRow>> {
        let sql =
            "SELECT offers, NOW_MS - MAX(seen_at) AS silent FROM workers WHERE seen_at > NOW_MS - $1 GROUP BY offers";
        self.db.read(sql, values![FORGET_WORKERS_MS]).await?.iter().map(worker_row).collect()
    }

    /// Ends the leases of this host's dead workers, so that their jobs need not wait for the leases to run out.
    pub(super) async fn expire_leases_of_dead_workers(&self) -> Result<()> {
        for lock_file in std::fs::read_dir(self.data_dir.join("workers"))?.flatten() {
            if is_unlocked(&lock_file.path()) {
                let worker_id = lock_file.file_name().to_string_lossy().into_owned();
                let sql = "UPDATE jobs SET lease_until = 0 WHERE status = 'running' AND worker = $1";
                self.db.write(sql, values![&worker_id]).await?;
                let _ = std::fs::remove_file(lock_file.path());
            }
        }
        Ok(())
    }

    pub(super) async fn forget_silent_workers(&self) -> Result<()> {
        self.db.write("DELETE FROM workers WHERE seen_at < NOW_MS - $1", values![FORGET_WORKERS_MS]).await.map(drop)
    }
}
