//! Stores projects and their settings. A project exists from the first thing that is stored in it.

use dpc_core::Result;

use super::Store;
use super::sql::{Tx, bind_all, values};
use crate::access::{Access, AdminPermit, ReadPermit};
use crate::ids::Project;

pub async fn create_if_missing(tx: &mut Tx, project: &Project) -> Result<()> {
    let sql = "INSERT INTO projects (name, settings, created_at) VALUES ($1, '{}', NOW_MS) ON CONFLICT DO NOTHING";
    tx.run(sql, values![project]).await.map(drop)
}

impl Store {
    /// Lists the projects that `access` reaches, in order of name.
    pub async fn projects(&self, access: &Access, after: &str, limit: usize) -> Result<Vec<Project>> {
        let mut values = values![after, limit];
        let access_condition = match access.projects() {
            Some(names) => format!("AND name IN ({})", bind_all(&mut values, names)),
            None => String::new(),
        };
        let sql = format!("SELECT name FROM projects WHERE name > $1 {access_condition} ORDER BY name LIMIT $2");
        self.db.read(&sql, values).await?.iter().map(|row| row.parse("name")).collect()
    }

    /// Returns the project's settings as JSON, or `None` if there is no such project.
    pub async fn settings(&self, permit: &ReadPermit) -> Result<Option<String>> {
        let project = permit.project();
        let row = self.db.read_one("SELECT settings FROM projects WHERE name = $1", values![project]).await?;
        row.map(|row| row.get("settings")).transpose()
    }

    pub async fn set_settings(&self, permit: &AdminPermit, settings: &str) -> Result<()> {
        let project = permit.project();
        let sql = "INSERT INTO projects (name, settings, created_at) VALUES ($1, $2, NOW_MS) \
            ON CONFLICT (name) DO UPDATE SET settings = excluded.settings";
        self.db.write(sql, values![project, settings]).await.map(drop)
    }
}
