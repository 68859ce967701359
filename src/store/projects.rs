//! Projects, which exist from the first thing stored in them, and their settings.

use dpc_core::Result;

use super::sql::{Tx, bind_all, values};
use super::{Project, Store};

pub async fn ensure(tx: &mut Tx, project: &Project) -> Result<()> {
    let sql = "INSERT INTO projects (name, settings, created_at) VALUES ($1, '{}', NOW_MS) ON CONFLICT DO NOTHING";
    tx.run(sql, values![project]).await.map(drop)
}

impl Store {
    /// In order of name.
    pub async fn projects(&self, among: Option<&[Project]>, after: &str, limit: usize) -> Result<Vec<Project>> {
        let mut values = values![after, limit];
        let among = among.map(|names| format!("AND name IN ({})", bind_all(&mut values, names))).unwrap_or_default();
        let sql = format!("SELECT name FROM projects WHERE name > $1 {among} ORDER BY name LIMIT $2");
        self.db.read(&sql, values).await?.iter().map(|row| row.parse("name")).collect()
    }

    /// As JSON; `None` if there is no such project.
    pub async fn settings(&self, project: &Project) -> Result<Option<String>> {
        let row = self.db.one("SELECT settings FROM projects WHERE name = $1", values![project]).await?;
        row.map(|row| row.get("settings")).transpose()
    }

    pub async fn set_settings(&self, project: &Project, settings: &str) -> Result<()> {
        let sql = "INSERT INTO projects (name, settings, created_at) VALUES ($1, $2, NOW_MS) \
            ON CONFLICT (name) DO UPDATE SET settings = excluded.settings";
        self.db.write(sql, values![project, settings]).await.map(drop)
    }
}
