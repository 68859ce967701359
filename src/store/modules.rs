//! The links between projects and module bytes.

use std::collections::BTreeSet;
use std::fs::File;

use dpc_core::Result;
use dpc_core::table::RESOLVER_VERSION;

use super::sql::{SqlRow, bind_all, values};
use super::{Blob, Store, projects};
use crate::access::{AdminPermit, ReadPermit, WritePermit};
use crate::ids::{ContentId, Time};

pub struct ModuleRow {
    pub id: ContentId,
    pub size: u64,
    pub kernel_count: u64,
    pub created_at: Time,
}

/// A module that was compiled from another one's SPIR-V.
pub struct Recompilation {
    pub module: ContentId,
    /// Its name and version.
    pub compiler: String,
}

fn module_row(row: &SqlRow) -> Result<ModuleRow> {
    Ok(ModuleRow {
        id: row.parse("id")?,
        size: row.count("size")?,
        kernel_count: row.count("kernel_count")?,
        created_at: Time(row.get("created_at")?),
    })
}

impl Store {
    /// `identities` are those of its kernels that have debug info. Repeating this only marks the module as used.
    pub async fn add_module(
        &self,
        permit: &WritePermit,
        blob: Blob,
        kernels: usize,
        description: &str,
        identities: &[String],
    ) -> Result<ModuleRow> {
        let project = permit.project();
        let (id, size) = (blob.id.clone(), blob.size);
        let hold = self.put_blob(blob).await?;
        let mut tx = self.db.begin().await?;
        projects::ensure(&mut tx, project).await?;
        let sql = "INSERT INTO modules (project, id, size, kernel_count, description, resolver_version, created_at, used_at) \
            VALUES ($1, $2, $3, $4, $5, $6, NOW_MS, NOW_MS) \
            ON CONFLICT (project, id) DO UPDATE SET used_at = excluded.used_at, description = excluded.description, \
            resolver_version = excluded.resolver_version \
            RETURNING id, size, kernel_count, created_at";
        let stored =
            module_row(&tx.run(sql, values![project, &id, size, kernels, description, RESOLVER_VERSION]).await?[0])?;
        let rows = identities.iter().map(|identity| values![project, &id, identity, stored.created_at]).collect();
        tx.insert("module_kernels (project, module, identity, created_at)", rows, "ON CONFLICT DO NOTHING").await?;
        hold.release(&mut tx).await?;
        tx.commit().await?;
        Ok(stored)
    }

    pub async fn has_module(&self, permit: &ReadPermit, id: &ContentId) -> Result<bool> {
        let project = permit.project();
        Ok(self
            .db
            .one("SELECT size FROM modules WHERE project = $1 AND id = $2", values![project, id])
            .await?
            .is_some())
    }

    /// The module's bytes.
    pub async fn open_module(&self, permit: &ReadPermit, id: &ContentId) -> Result<File> {
        if !self.has_module(permit, id).await? {
            return Err(super::no_module(permit.project(), id));
        }
        self.open_blob(id).await
    }

    /// With its description.
    pub async fn module(&self, permit: &ReadPermit, id: &ContentId) -> Result<Option<(ModuleRow, String)>> {
        let project = permit.project();
        let row = self.db.one("SELECT * FROM modules WHERE project = $1 AND id = $2", values![project, id]).await?;
        row.map(|row| Ok((module_row(&row)?, row.get("description")?))).transpose()
    }

    /// Newest first, from before a time and id.
    pub async fn modules(&self, permit: &ReadPermit, before: (i64, &str), limit: usize) -> Result<Vec<ModuleRow>> {
        let project = permit.project();
        let sql = "SELECT id, size, kernel_count, created_at FROM modules WHERE project = $1 AND (created_at, id) < ($2, $3) \
            ORDER BY created_at DESC, id DESC LIMIT $4";
        self.db.read(sql, values![project, before.0, before.1, limit]).await?.iter().map(module_row).collect()
    }

    /// Whether it was there. The bytes go with their last link.
    pub async fn remove_module(&self, permit: &AdminPermit, id: &ContentId) -> Result<bool> {
        let project = permit.project();
        let sql = "DELETE FROM modules WHERE project = $1 AND id = $2 RETURNING id";
        if self.db.write(sql, values![project, id]).await?.is_empty() {
            return Ok(false);
        }
        // The link is gone either way, and housekeeping collects the bytes later.
        if let Err(error) = self.collect_blob(id).await {
            tracing::warn!(%error, "a module's bytes were not removed yet");
        }
        Ok(true)
    }

    /// Modules in which these kernels have debug info, the best first: those of `commit`'s builds, then the latest.
    pub async fn twins(
        &self,
        permit: &ReadPermit,
        identities: &[String],
        commit: Option<&str>,
    ) -> Result<Vec<ContentId>> {
        let project = permit.project();
        let mut found = BTreeSet::new();
        for some in identities.chunks(200) {
            let mut values = values![project, commit];
            let wanted: Vec<String> =
                some.iter().map(|identity| format!("({})", bind_all(&mut values, [identity]))).collect();
            let sql = format!(
                "WITH wanted (identity) AS (VALUES {}) \
                 SELECT 1 AS rank, k.created_at, k.module FROM builds b CROSS JOIN job_modules j CROSS JOIN module_kernels k \
                 WHERE b.project = $1 AND b.commit_id = $2 AND j.job = b.id AND k.project = $1 AND k.module = j.module \
                 AND k.identity IN (SELECT identity FROM wanted) \
                 UNION SELECT CAST(0 AS BIGINT), created_at, id FROM modules WHERE project = $1 AND id IN (SELECT \
                 (SELECT module FROM module_kernels k WHERE k.project = $1 AND k.identity = wanted.identity \
                 ORDER BY k.created_at DESC, k.module DESC LIMIT 1) FROM wanted)",
                wanted.join(", ")
            );
            for row in self.db.read(&sql, values).await? {
                found.insert((row.count("rank")?, row.get::<i64>("created_at")?, row.parse::<ContentId>("module")?));
            }
        }
        let mut seen = BTreeSet::new();
        Ok(found.into_iter().rev().map(|(.., module)| module).filter(|module| seen.insert(module.clone())).collect())
    }

    /// What the module's SPIR-V was compiled to for a device, if it has been.
    pub async fn recompilation(
        &self,
        permit: &ReadPermit,
        module: &ContentId,
        device: &str,
    ) -> Result<Option<Recompilation>> {
        let project = permit.project();
        let sql = "SELECT compiled, compiler FROM recompilations WHERE project = $1 AND module = $2 AND device = $3";
        let row = self.db.one(sql, values![project, module, device.to_lowercase()]).await?;
        row.map(|row| Ok(Recompilation { module: row.parse("compiled")?, compiler: row.get("compiler")? })).transpose()
    }

    pub async fn add_recompilation(
        &self,
        permit: &WritePermit,
        module: &ContentId,
        device: &str,
        compiled: &Recompilation,
    ) -> Result<()> {
        let project = permit.project();
        let sql = "INSERT INTO recompilations (project, module, device, compiled, compiler) \
            SELECT project, id, $3, $4, $5 FROM modules WHERE project = $1 AND id = $2 ON CONFLICT DO NOTHING";
        self.db
            .write(sql, values![project, module, device.to_lowercase(), &compiled.module, &compiled.compiler])
            .await
            .map(drop)
    }
}
