//! Frees old locations, comparisons and modules. Builds keep their figures and verdicts for ever.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use dpc_core::Result;

use super::sql::{bind_all, from_json, values};
use super::{Labels, Store};

/// Jobs in one transaction.
const BATCH: usize = 100;

#[derive(Debug, Default)]
pub struct Freed {
    pub jobs: usize,
    pub modules: usize,
}

impl Store {
    /// Frees what was last used longer ago than `keep`, if that is given, and whatever dead processes left.
    pub async fn clean_up(&self, keep: Option<Duration>) -> Result<Freed> {
        let mut freed = Freed::default();
        if let Some(age) = keep.map(|keep| keep.as_millis() as u64) {
            // Found without the write lock. A build only ever stops being a baseline, and a pin is checked under it.
            let sql = "SELECT id FROM jobs WHERE freed_at IS NULL AND finished_at < NOW_MS - $1";
            let mut old: Vec<String> =
                self.db.read(sql, values![age]).await?.iter().map(|row| row.get("id")).collect::<Result<_>>()?;
            let baselines = self.baselines().await?;
            old.retain(|id| !baselines.contains(id));
            for ids in old.chunks(BATCH) {
                freed.jobs += self.free_jobs(ids, age).await?;
            }
            // An upload or a new job sets `used_at` under the row's lock, and this condition is checked under it too.
            let sql = "DELETE FROM modules WHERE used_at < NOW_MS - $1 AND NOT EXISTS (SELECT 1 FROM job_modules m \
                JOIN jobs ON jobs.id = m.job WHERE m.module = modules.id AND jobs.project = modules.project \
                AND jobs.freed_at IS NULL) RETURNING id";
            freed.modules = self.db.write(sql, values![age]).await?.len();
        }
        self.collect_blobs().await?;
        self.forget_workers().await?;
        self.clear_scratch();
        Ok(freed)
    }

    /// The latest good build of each branch and place in its project's build matrix.
    async fn baselines(&self) -> Result<HashSet<String>> {
        #[derive(serde::Deserialize)]
        struct Matrix {
            #[serde(default)]
            baseline_labels: Vec<String>,
        }
        let mut matrices = HashMap::<String, Matrix>::new();
        for row in self.db.read("SELECT name, settings FROM projects", values![]).await? {
            matrices.insert(row.get("name")?, from_json(&row.get::<String>("settings")?)?);
        }
        let sql = "SELECT b.id, b.project, b.branch, b.labels FROM jobs JOIN builds b ON b.id = jobs.id \
            WHERE jobs.freed_at IS NULL AND b.is_good = 1 ORDER BY b.id";
        let mut latest = HashMap::new();
        for row in self.db.read(sql, values![]).await? {
            let (project, mut labels): (String, Labels) =
                (row.get("project")?, from_json(&row.get::<String>("labels")?)?);
            labels.retain(|name, _| matrices.get(&project).is_none_or(|matrix| matrix.baseline_labels.contains(name)));
            latest.insert((project, row.get::<String>("branch")?, labels), row.get("id")?);
        }
        Ok(latest.into_values().collect())
    }

    async fn free_jobs(&self, ids: &[String], age: u64) -> Result<usize> {
        let (mut tx, mut values) = (self.db.begin().await?, values![age]);
        let sql = format!(
            "UPDATE jobs SET freed_at = NOW_MS WHERE freed_at IS NULL AND finished_at < NOW_MS - $1 AND id IN ({}) \
             AND NOT EXISTS (SELECT 1 FROM builds WHERE builds.id = jobs.id AND pinned = 1) RETURNING id",
            bind_all(&mut values, ids)
        );
        let ids: Vec<String> = tx.run(&sql, values).await?.iter().map(|row| row.get("id")).collect::<Result<_>>()?;
        // Without its key, the same request makes a new build, which has locations again.
        let statements = [
            "DELETE FROM job_tables WHERE job",
            "DELETE FROM comparisons WHERE job",
            "UPDATE builds SET request_key = NULL WHERE id",
        ];
        for start in statements.into_iter().filter(|_| !ids.is_empty()) {
            let mut values = values![];
            let sql = format!("{start} IN ({})", bind_all(&mut values, &ids));
            tx.run(&sql, values).await?;
        }
        tx.commit().await?;
        Ok(ids.len())
    }
}
