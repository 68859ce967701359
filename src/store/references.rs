//! Uploaded reference files, and the references that builds pass on to later ones.

use super::sql::{Tx, bind_all, values};
use super::{Blob, BuildId, ContentId, Project, Store, projects};
use crate::error::Result;

/// One kernel's reference, for builds in which it has the same code.
pub struct CarriedReference {
    pub identity: String,
    pub fingerprint: String,
    pub packed: Vec<u8>,
}

/// A good build's reference replaces the earlier ones for the same kernel and code.
pub async fn carry(tx: &mut Tx, project: &Project, build: &BuildId, references: &[CarriedReference]) -> Result<()> {
    for CarriedReference { identity, fingerprint, packed } in references {
        let sql = "DELETE FROM kernel_references WHERE project = $1 AND identity = $2 \
            AND (build = $3 OR EXISTS (SELECT 1 FROM builds WHERE id = $3 AND is_good = 1))";
        tx.run(sql, values![project, identity, build]).await?;
        let sql = "INSERT INTO kernel_references (project, identity, build, fingerprint, rows_json, added_at) \
            VALUES ($1, $2, $3, $4, $5, NOW_MS)";
        tx.run(sql, values![project, identity, build, fingerprint, packed.clone()]).await?;
    }
    Ok(())
}

impl Store {
    pub async fn add_reference(&self, project: &Project, id: &ContentId, blob: Blob, description: &str) -> Result<()> {
        let hold = self.put_blob(blob).await?;
        let mut tx = self.db.begin().await?;
        projects::ensure(&mut tx, project).await?;
        let sql = "INSERT INTO reference_files (project, id, blob, description, created_at) VALUES ($1, $2, $3, $4, NOW_MS) \
            ON CONFLICT DO NOTHING";
        tx.run(sql, values![project, id, &hold.blob, description]).await?;
        hold.release(&mut tx).await?;
        tx.commit().await
    }

    /// Its blob and its description.
    pub async fn reference(&self, project: &Project, id: &ContentId) -> Result<Option<(ContentId, String)>> {
        let sql = "SELECT blob, description FROM reference_files WHERE project = $1 AND id = $2";
        let row = self.db.one(sql, values![project, id]).await?;
        row.map(|row| Ok((row.parse("blob")?, row.get("description")?))).transpose()
    }

    /// The latest for each kernel with one of these fingerprints, from `build` itself or from a good build. One that
    /// came with a failed build may be why it failed, and must not fail others too.
    pub async fn carried_references(
        &self,
        project: &Project,
        build: &BuildId,
        fingerprints: &[&str],
    ) -> Result<Vec<Vec<u8>>> {
        let mut found = std::collections::BTreeMap::new();
        for some in fingerprints.chunks(200) {
            let mut values = values![project, build];
            let sql = format!(
                "SELECT r.identity, r.rows_json FROM kernel_references r JOIN builds b ON b.id = r.build \
                 WHERE r.project = $1 AND r.fingerprint IN ({}) AND (b.is_good = 1 OR b.id = $2) ORDER BY r.added_at",
                bind_all(&mut values, some.iter().copied())
            );
            for row in self.db.read(&sql, values).await? {
                found.insert(row.get::<String>("identity")?, row.get("rows_json")?);
            }
        }
        Ok(found.into_values().collect())
    }
}
