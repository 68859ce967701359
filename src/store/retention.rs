//! Frees old locations, comparisons, sources and modules. Builds keep their figures and verdicts for ever.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use dpc_core::Result;

use super::sql::{SqlRow, bind_all, values};
use super::{Labels, Store, from_json};

const JOBS_PER_TRANSACTION: usize = 100;

/// How much one clean-up freed.
#[derive(Debug, Default)]
pub struct FreedCounts {
    pub jobs: usize,
    pub modules: usize,
}

/// The one project setting that retention needs.
#[derive(serde::Deserialize)]
struct BaselineLabelSetting {
    /// The labels that tell the entries of the project's build matrix apart.
    #[serde(default)]
    baseline_labels: Vec<String>,
}

/// Builds that are equal in all of this share a baseline.
#[derive(PartialEq, Eq, Hash)]
struct BaselineGroup {
    project: String,
    branch: String,
    labels: Labels,
}

fn id_column(rows: &[SqlRow]) -> Result<Vec<String>> {
    rows.iter().map(|row| row.get("id")).collect()
}

impl Store {
    /// Removes whatever dead processes left. With a `retention`, also frees what has been unused for that long.
    pub async fn clean_up(&self, retention: Option<Duration>) -> Result<FreedCounts> {
        let mut freed = FreedCounts::default();
        if let Some(retention) = retention {
            let age_ms = retention.as_millis() as u64;
            freed.jobs = self.free_old_jobs(age_ms).await?;
            freed.modules = self.delete_unused_modules(age_ms).await?;
            self.delete_unused_sources(age_ms).await?;
        }
        self.delete_unused_blobs().await?;
        self.forget_silent_workers().await?;
        self.clear_scratch();
        Ok(freed)
    }

    /// Frees the jobs that ended more than `age_ms` ago, except baselines and pinned builds. Returns how many.
    async fn free_old_jobs(&self, age_ms: u64) -> Result<usize> {
        // The candidates are found without the write lock.
        // That is safe because a build only ever stops being a baseline, and `free_jobs` checks pins under the lock.
        let sql = "SELECT id FROM jobs WHERE freed_at IS NULL AND finished_at < NOW_MS - $1";
        let mut candidates = id_column(&self.db.read(sql, values![age_ms]).await?)?;
        let baselines = self.baselines().await?;
        candidates.retain(|id| !baselines.contains(id));
        let mut freed = 0;
        for batch in candidates.chunks(JOBS_PER_TRANSACTION) {
            freed += self.free_jobs(batch, age_ms).await?;
        }
        Ok(freed)
    }

    /// Deletes the modules that were last used more than `age_ms` ago and whose jobs are all freed. Returns how many.
    async fn delete_unused_modules(&self, age_ms: u64) -> Result<usize> {
        // An upload or a new job sets `used_at` under the row's lock, and this condition is checked under it too.
        let sql = "DELETE FROM modules WHERE used_at < NOW_MS - $1 AND NOT EXISTS (SELECT 1 FROM job_modules m \
            JOIN jobs ON jobs.id = m.job WHERE m.module = modules.id AND jobs.project = modules.project \
            AND jobs.freed_at IS NULL) RETURNING id";
        Ok(self.db.write(sql, values![age_ms]).await?.len())
    }

    /// Returns the id of the latest good build in each [`BaselineGroup`].
    async fn baselines(&self) -> Result<HashSet<String>> {
        let mut settings = HashMap::<String, BaselineLabelSetting>::new();
        for row in self.db.read("SELECT name, settings FROM projects", values![]).await? {
            settings.insert(row.get("name")?, from_json(&row.get::<String>("settings")?)?);
        }
        let sql = "SELECT b.id, b.project, b.branch, b.labels FROM jobs JOIN builds b ON b.id = jobs.id \
            WHERE jobs.freed_at IS NULL AND b.is_good = 1 ORDER BY b.id";
        let mut latest = HashMap::new();
        for row in self.db.read(sql, values![]).await? {
            let project: String = row.get("project")?;
            let mut labels: Labels = from_json(&row.get::<String>("labels")?)?;
            if let Some(setting) = settings.get(&project) {
                labels.retain(|name, _| setting.baseline_labels.contains(name));
            }
            latest.insert(BaselineGroup { project, branch: row.get("branch")?, labels }, row.get("id")?);
        }
        Ok(latest.into_values().collect())
    }

    /// Frees those of `ids` that are still old enough and not pinned, in one transaction. Returns how many.
    async fn free_jobs(&self, ids: &[String], age_ms: u64) -> Result<usize> {
        let mut tx = self.db.begin().await?;
        let mut values = values![age_ms];
        let sql = format!(
            "UPDATE jobs SET freed_at = NOW_MS WHERE freed_at IS NULL AND finished_at < NOW_MS - $1 AND id IN ({}) \
             AND NOT EXISTS (SELECT 1 FROM builds WHERE builds.id = jobs.id AND pinned = 1) RETURNING id",
            bind_all(&mut values, ids)
        );
        let freed = id_column(&tx.run(&sql, values).await?)?;
        if !freed.is_empty() {
            let mut values = values![];
            let freed_ids = bind_all(&mut values, &freed);
            tx.run(&format!("DELETE FROM job_tables WHERE job IN ({freed_ids})"), values.clone()).await?;
            tx.run(&format!("DELETE FROM comparisons WHERE job IN ({freed_ids})"), values.clone()).await?;
            tx.run(&format!("DELETE FROM job_sources WHERE job IN ({freed_ids})"), values.clone()).await?;
            // Without its key, the same request makes a new build, which has locations again.
            tx.run(&format!("UPDATE builds SET request_key = NULL WHERE id IN ({freed_ids})"), values).await?;
        }
        tx.commit().await?;
        Ok(freed.len())
    }
}
