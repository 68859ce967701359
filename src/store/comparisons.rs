//! Stored comparisons. Their entries are kept in compressed chunks, which are read one at a time.

use dpc_core::Result;

use super::Store;
use super::sql::{Tx, values};
use crate::access::{Access, ReadPermit, WritePermit};
use crate::ids::{ComparisonId, JobId, Project};

pub struct NewComparison {
    pub id: ComparisonId,
    pub job: JobId,
    /// JSON.
    pub report: String,
    pub chunks: Vec<EntryChunk>,
}

pub struct EntryChunk {
    pub kernel: String,
    /// The names of the categories in it, each with a space on both sides.
    pub categories: String,
    pub packed: Vec<u8>,
}

pub async fn insert(tx: &mut Tx, project: &Project, new: &NewComparison) -> Result<()> {
    let sql = "INSERT INTO comparisons (id, project, job, report, created_at) VALUES ($1, $2, $3, $4, NOW_MS)";
    tx.run(sql, values![&new.id, project, &new.job, &new.report]).await?;
    let row = |(ordinal, chunk): (usize, &EntryChunk)| {
        values![&new.id, ordinal, &chunk.kernel, &chunk.categories, chunk.packed.clone()]
    };
    let rows = new.chunks.iter().enumerate().map(row).collect();
    tx.insert("comparison_entries (comparison, ordinal, kernel, categories, entries)", rows, "").await
}

impl Store {
    pub async fn add_comparison(&self, permit: &WritePermit, new: &NewComparison) -> Result<()> {
        let project = permit.project();
        let mut tx = self.db.begin().await?;
        insert(&mut tx, project, new).await?;
        tx.commit().await
    }

    /// Its report. Another project's comparison is as good as absent.
    pub async fn comparison(&self, access: &Access, id: &ComparisonId) -> Result<Option<String>> {
        match self.db.one("SELECT project, report FROM comparisons WHERE id = $1", values![id]).await? {
            Some(row) if access.reaches(&row.parse("project")?) => row.get("report").map(Some),
            _ => Ok(None),
        }
    }

    /// The reports of a job's latest comparisons.
    pub async fn comparisons_of(&self, permit: &ReadPermit, job: &JobId) -> Result<Vec<String>> {
        let sql = "SELECT report FROM comparisons WHERE job = $1 AND project = $2 ORDER BY id DESC LIMIT 50";
        self.db.read(sql, values![job, permit.project()]).await?.iter().map(|row| row.get("report")).collect()
    }

    /// The first chunk from an ordinal on that has this kernel and category, with its ordinal.
    pub async fn entry_chunk(
        &self,
        permit: &ReadPermit,
        id: &ComparisonId,
        from: usize,
        kernel: Option<&str>,
        category: Option<&str>,
    ) -> Result<Option<(usize, Vec<u8>)>> {
        let sql = "SELECT ordinal, entries FROM comparison_entries WHERE comparison = $1 AND ordinal >= $2 \
            AND kernel = COALESCE($3, kernel) AND categories LIKE $4 \
            AND EXISTS (SELECT 1 FROM comparisons WHERE id = $1 AND project = $5) ORDER BY ordinal LIMIT 1";
        let pattern = category.map_or_else(|| "%".into(), |name| format!("% {name} %"));
        let row = self.db.one(sql, values![id, from, kernel, pattern, permit.project()]).await?;
        row.map(|row| Ok((row.count("ordinal")? as usize, row.get("entries")?))).transpose()
    }
}
