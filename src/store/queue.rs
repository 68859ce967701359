//! The workers' side of the jobs table.
//!
//! A claim is a lease, which its worker renews. One that runs out goes back to the queue. Every later write names the
//! lease, so a worker that lost its job can change nothing.

use std::fs::File;
use std::time::Duration;

use dpc_core::Result;
use dpc_core::table::RESOLVER_VERSION;

use super::jobs::job_row;
use super::sql::{bind_all, values};
use super::{BuildOutcome, Capability, JobRow, Store, builds};
use crate::ids::{LeaseId, WorkerId};

const FORGET_WORKERS_MS: i64 = 24 * 3600 * 1000;

pub struct Claim {
    pub job: JobRow,
    lease: LeaseId,
}

/// All that a job leaves, which is committed with its status.
#[derive(Default)]
pub struct JobOutput {
    /// JSON.
    pub result: String,
    pub tables: Vec<Vec<u8>>,
    pub build: Option<BuildOutcome>,
}

/// A worker process. Its lock on a file in the data folder tells others on that host that it lives.
pub struct WorkerHandle {
    id: WorkerId,
    _lock: File,
}

/// What a worker offers, as JSON, and how long ago it said so.
pub struct WorkerRow {
    pub offers: String,
    pub silent_for: Duration,
}

pub struct QueueState {
    /// How many jobs are queued.
    pub depth: u64,
    /// How long the oldest of them has waited.
    pub oldest: Duration,
}

fn milliseconds(time: Duration) -> u64 {
    time.as_millis() as u64
}

impl Store {
    pub fn new_worker(&self) -> Result<WorkerHandle> {
        let id = WorkerId::generate();
        let folder = self.data_dir.join("workers");
        // Locked before it has its name, so that nobody takes it for a dead worker's.
        let file = tempfile::NamedTempFile::new_in(self.scratch_dir())?;
        file.as_file().lock()?;
        Ok(WorkerHandle { _lock: file.persist(folder.join(&*id)).map_err(|failed| failed.error)?, id })
    }

    pub async fn report_worker(&self, worker: &WorkerHandle, offers: &str) -> Result<()> {
        let sql = "INSERT INTO workers (id, offers, seen_at) VALUES ($1, $2, NOW_MS) \
            ON CONFLICT (id) DO UPDATE SET offers = excluded.offers, seen_at = excluded.seen_at";
        self.db.write(sql, values![&worker.id, offers]).await.map(drop)
    }

    /// Each distinct offer of the last day.
    pub async fn workers(&self) -> Result<Vec<WorkerRow>> {
        let sql =
            "SELECT offers, NOW_MS - MAX(seen_at) AS silent FROM workers WHERE seen_at > NOW_MS - $1 GROUP BY offers";
        let worker = |row: &super::sql::SqlRow| {
            Ok(WorkerRow { offers: row.get("offers")?, silent_for: Duration::from_millis(row.count("silent")?) })
        };
        self.db.read(sql, values![FORGET_WORKERS_MS]).await?.iter().map(worker).collect()
    }

    /// The oldest queued job that needs one of `capabilities`.
    pub async fn claim(
        &self,
        worker: &WorkerHandle,
        capabilities: &[Capability],
        lease_time: Duration,
    ) -> Result<Option<Claim>> {
        let mut values = values![];
        let next = format!(
            "SELECT id FROM jobs WHERE status = 'queued' AND needs IN ({}) ORDER BY id LIMIT 1",
            bind_all(&mut values, capabilities.iter().map(Capability::to_stored))
        );
        // Looking first keeps idle workers off SQLite's write lock.
        if self.db.one(&next, values.clone()).await?.is_none() {
            return Ok(None);
        }
        let lease = LeaseId::generate();
        let sql = format!(
            "UPDATE jobs SET status = 'running', attempts = attempts + 1, started_at = NOW_MS, worker = {}, lease = {}, \
             lease_until = NOW_MS + {} WHERE id = ({next} FOR_UPDATE SKIP_LOCKED) AND status = 'queued' RETURNING *",
            bind_all(&mut values, [&worker.id]),
            bind_all(&mut values, [&lease]),
            bind_all(&mut values, [milliseconds(lease_time)]),
        );
        self.db.write(&sql, values).await?.pop().map(|row| Ok(Claim { job: job_row(&row)?, lease })).transpose()
    }

    /// Whether the lease still holds. With a time it is renewed too.
    pub async fn holds(&self, claim: &Claim, renew: Option<Duration>) -> Result<bool> {
        let mut values = values![&claim.job.id, &claim.lease];
        let Some(time) = renew else {
            return Ok(self.db.one("SELECT id FROM jobs WHERE id = $1 AND lease = $2", values).await?.is_some());
        };
        values.push(milliseconds(time).into());
        let sql = "UPDATE jobs SET lease_until = NOW_MS + $3 WHERE id = $1 AND lease = $2 RETURNING id";
        Ok(!self.db.write(sql, values).await?.is_empty())
    }

    /// Ends a job with its output or its error, as JSON. False if the lease was lost, and then nothing is written.
    pub async fn finish(&self, claim: &Claim, outcome: Result<&JobOutput, &str>) -> Result<bool> {
        let (id, mut tx) = (&claim.job.id, self.db.begin().await?);
        let sql = "UPDATE jobs SET status = $3, result = $4, error = $5, resolver_version = $6, lease = NULL, \
            finished_at = NOW_MS WHERE id = $1 AND lease = $2 RETURNING id";
        let (status, result) = outcome.map_or(("failed", None), |output| ("succeeded", Some(output.result.as_str())));
        if tx.run(sql, values![id, &claim.lease, status, result, outcome.err(), RESOLVER_VERSION]).await?.is_empty() {
            return Ok(false);
        }
        if let Ok(output) = outcome {
            let rows = output.tables.iter().enumerate().map(|(ordinal, table)| values![id, ordinal, table.clone()]);
            tx.insert("job_tables (job, ordinal, encoded)", rows.collect(), "").await?;
            if let Some(build) = &output.build {
                builds::record(&mut tx, &claim.job.project, &id.build(), build).await?;
            }
        }
        tx.commit().await?;
        self.announce().await;
        Ok(true)
    }

    /// Hands a job back without counting the attempt, because the fault was not the job's.
    pub async fn release(&self, claim: &Claim) -> Result<()> {
        let sql =
            "UPDATE jobs SET status = 'queued', attempts = attempts - 1, lease = NULL WHERE id = $1 AND lease = $2";
        self.db.write(sql, values![&claim.job.id, &claim.lease]).await.map(drop)
    }

    /// Takes back the jobs of dead workers. One that has had `max_attempts` fails with `error`, which is JSON.
    pub async fn recover(&self, max_attempts: u64, error: &str) -> Result<()> {
        for entry in std::fs::read_dir(self.data_dir.join("workers"))?.flatten() {
            if File::open(entry.path()).is_ok_and(|file| file.try_lock().is_ok()) {
                let id = entry.file_name().to_string_lossy().into_owned();
                self.db
                    .write("UPDATE jobs SET lease_until = 0 WHERE status = 'running' AND worker = $1", values![&id])
                    .await?;
                let _ = std::fs::remove_file(entry.path());
            }
        }
        let expired = "status = 'running' AND lease_until < NOW_MS";
        if self.db.one(&format!("SELECT id FROM jobs WHERE {expired} LIMIT 1"), values![]).await?.is_none() {
            return Ok(());
        }
        let fail = format!(
            "UPDATE jobs SET status = 'failed', error = $2, lease = NULL, finished_at = NOW_MS WHERE {expired} AND attempts >= $1"
        );
        self.db.write(&fail, values![max_attempts, error]).await?;
        let retry = format!("UPDATE jobs SET status = 'queued', lease = NULL WHERE {expired} AND attempts < $1");
        self.db.write(&retry, values![max_attempts]).await?;
        self.announce().await;
        Ok(())
    }

    pub(super) async fn forget_workers(&self) -> Result<()> {
        self.db.write("DELETE FROM workers WHERE seen_at < NOW_MS - $1", values![FORGET_WORKERS_MS]).await.map(drop)
    }

    pub async fn queue_state(&self) -> Result<QueueState> {
        let sql = "SELECT COUNT(*) AS depth, NOW_MS - MIN(created_at) AS age FROM jobs WHERE status = 'queued'";
        let row = &self.db.read(sql, values![]).await?[0];
        Ok(QueueState { depth: row.count("depth")?, oldest: Duration::from_millis(row.count("age")?) })
    }
}
