//! Frees old locations, comparisons and modules. Builds keep their figures and verdicts for ever.

use std::time::Duration;

use super::Store;
use super::sql::{bind_all, values};
use crate::error::Result;

/// For a row `jobs`: its build is pinned, or the latest good one of its branch, which is a baseline.
const IS_KEPT: &str = "EXISTS (SELECT 1 FROM builds b WHERE b.id = jobs.id AND (b.pinned = 1 OR (b.is_good = 1 AND NOT EXISTS \
    (SELECT 1 FROM builds n WHERE n.project = b.project AND n.branch = b.branch AND n.is_good = 1 AND n.id > b.id \
    AND n.labels = b.labels))))";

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
            while let count @ 1.. = self.free_jobs(age).await? {
                freed.jobs += count;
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

    async fn free_jobs(&self, age: u64) -> Result<usize> {
        let mut tx = self.db.begin().await?;
        let sql = format!(
            "UPDATE jobs SET freed_at = NOW_MS WHERE freed_at IS NULL AND id IN (SELECT id FROM jobs WHERE freed_at IS NULL \
             AND finished_at < NOW_MS - $1 AND NOT {IS_KEPT} LIMIT 100) RETURNING id"
        );
        let ids: Vec<String> =
            tx.run(&sql, values![age]).await?.iter().map(|row| row.get("id")).collect::<Result<_>>()?;
        for table in ["job_tables", "comparisons"].into_iter().filter(|_| !ids.is_empty()) {
            let mut values = values![];
            let sql = format!("DELETE FROM {table} WHERE job IN ({})", bind_all(&mut values, &ids));
            tx.run(&sql, values).await?;
        }
        tx.commit().await?;
        Ok(ids.len())
    }
}
