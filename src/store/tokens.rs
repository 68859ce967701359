//! Access tokens. A secret is 244 random bits, so its plain SHA-256 is safe to store.

use dpc_core::Result;

use super::Store;
use super::sql::{SqlRow, from_json, to_json, values};
use crate::access::Rights;
use crate::ids::{ContentId, Project, Time, TokenId};

#[derive(Clone, Debug)]
pub struct Token {
    pub id: TokenId,
    pub name: String,
    pub rights: Rights,
    /// Empty for all projects.
    pub projects: Vec<Project>,
    pub created_at: Time,
    pub revoked_at: Option<Time>,
}

pub struct NewToken {
    pub id: TokenId,
    /// Only its hash is stored, so it cannot be shown again.
    pub secret: String,
}

fn token(row: &SqlRow) -> Result<Token> {
    Ok(Token {
        id: row.parse("id")?,
        name: row.get("name")?,
        rights: row.variant("rights")?,
        projects: from_json(&row.get::<String>("projects")?)?,
        created_at: Time(row.get("created_at")?),
        revoked_at: row.time("revoked_at")?,
    })
}

fn random() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}

impl Store {
    pub async fn add_token(&self, name: &str, rights: Rights, projects: &[Project]) -> Result<NewToken> {
        let id = TokenId::generate();
        let secret = format!("dpc_{}{}", random(), random());
        let sql =
            "INSERT INTO tokens (id, name, hash, rights, projects, created_at) VALUES ($1, $2, $3, $4, $5, NOW_MS)";
        self.db
            .write(sql, values![&id, name, &ContentId::of_parts([&*secret]), rights.as_str(), to_json(&projects)?])
            .await?;
        Ok(NewToken { id, secret })
    }

    pub async fn tokens(&self) -> Result<Vec<Token>> {
        self.db.read("SELECT * FROM tokens ORDER BY created_at", values![]).await?.iter().map(token).collect()
    }

    /// Revoked ones count: revoking the last token must not open the server.
    pub async fn has_tokens(&self) -> Result<bool> {
        Ok(self.db.one("SELECT id FROM tokens LIMIT 1", values![]).await?.is_some())
    }

    pub async fn token(&self, secret: &str) -> Result<Option<Token>> {
        let sql = "SELECT * FROM tokens WHERE hash = $1 AND revoked_at IS NULL";
        self.db.one(sql, values![&ContentId::of_parts([secret])]).await?.as_ref().map(token).transpose()
    }

    /// By id or name. Gives how many there were.
    pub async fn revoke_tokens(&self, which: &str) -> Result<usize> {
        let sql = "UPDATE tokens SET revoked_at = COALESCE(revoked_at, NOW_MS) WHERE id = $1 OR name = $1 RETURNING id";
        Ok(self.db.write(sql, values![which]).await?.len())
    }
}
