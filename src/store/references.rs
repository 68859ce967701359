//! Uploaded reference files, and the references that builds pass on to later ones.

use super::sql::{Tx, bind_all, values};
use super::{Blob, ContentId, Project, Store, projects};
use crate::error::Result;

/// One kernel's reference, for builds in which it has the same code.
pub struct CarriedReference {
    pub identity: String,
    pub fingerprint: String,
    pub packed: Vec<u8>,
}

/// A newer reference for the same kernel and code replaces the older.
pub async fn carry(tx: &mut Tx, project: &Project, references: &[CarriedReference]) -> Result<()> {
    let distinct: std::collections::BTreeMap<_, _> =
        references.iter().map(|carried| (&carried.identity, carried)).collect();
    let rows = distinct
        .into_iter()
        .map(|(identity, carried)| values![project, identity, &carried.fingerprint, carried.packed.clone()])
        .collect();
    let conflict = "ON CONFLICT (project, identity) DO UPDATE SET rows_json = excluded.rows_json";
    tx.insert("kernel_references (project, identity, fingerprint, rows_json)", rows, conflict).await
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

    pub async fn carried_references(&self, project: &Project, fingerprints: &[&str]) -> Result<Vec<Vec<u8>>> {
        let mut found = Vec::new();
        for some in fingerprints.chunks(200) {
            let mut values = values![project];
            let wanted = bind_all(&mut values, some.iter().copied());
            let sql =
                format!("SELECT rows_json FROM kernel_references WHERE project = $1 AND fingerprint IN ({wanted})");
            for row in self.db.read(&sql, values).await? {
                found.push(row.get("rows_json")?);
            }
        }
        Ok(found)
    }
}
