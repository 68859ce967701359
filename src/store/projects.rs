//! Projects, which exist from the first thing stored in them, and their settings.

use dpc_core::Result;

use super::Store;
use super::sql::{Tx, bind_all, values};
use crate::access::{Access, AdminPermit, ReadPermit};
use crate::ids::Project;

pub async fn ensure(tx: &mut Tx, project: &Project) -> Result<()> {
    let sql = "INSERT INTO projects (name, settings, created_at) VALUES ($1, '{}', NOW_MS) ON CONFLICT DO NOTHING";
    tx.run(sql, values![project]).await.map(drop)
}

impl Store {
    /// The projects that `access` reaches, in order of name.
    pub async fn projects(&self, access: &Access, after: &str, limit: usize) -> Result<Vec<Project>> {
        let mut values = values![after, limit];
        let among = access
            .projects()
            .map(|names| format!("AND name IN ({})", bind_all(&mut values, names)))
            .unwrap_or_default();
        let sql = format!("SELECT name FROM projects WHERE name > $1 {among} ORDER BY name LIMIT $2");
        self.db.read(&sql, values).await?.iter().map(|row| row.parse("name")).collect()
    }

    /// As JSON; `None` if there is no such project.
    pub async fn settings(&self, permit: &ReadPermit) -> Result<Option<String>> {
        let project = permit.project();
        let row = self.db.one("SELECT settings FROM projects WHERE name = $1", values![project]).await?;
        row.map(|row| row.get("settings")).transpose()
    }

    pub async fn set_settings(&self, permit: &AdminPermit, settings: &str) -> Result<()> {
        let project = permit.project();
        let sql = "INSERT INTO projects (name, settings, created_at) VALUES ($1, $2, NOW_MS) \
            ON CONFLICT (name) DO UPDATE SET settings = excluded.settings";
        self.db.write(sql, values![project, settings]).await.map(drop)
    }
}
