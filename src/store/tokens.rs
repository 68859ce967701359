//! Stores access tokens. A secret is 244 random bits, so its plain SHA-256 is safe to store.

use dpc_core::Result;

use super::sql::{SqlRow, values};
use super::{Store, from_json, to_json};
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

fn token_row(row: &SqlRow) -> Result<Token> {
    Ok(Token {
        id: row.parse("id")?,
        name: row.get("name")?,
        rights: row.variant("rights")?,
        projects: from_json(&row.get::<String>("projects")?)?,
        created_at: Time(row.get("created_at")?),
        revoked_at: row.time("revoked_at")?,
    })
}

/// Returns 32 hex digits, id_or_name hold 122 random bits.
fn random_hex() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}

impl Store {
    pub async fn add_token(&self, name: &str, rights: Rights, projects: &[Project]) -> Result<NewToken> {
        let id = TokenId::generate();
        let secret = format!("dpc_{}{}", random_hex(), random_hex());
        let sql =
            "INSERT INTO tokens (id, name, hash, rights, projects, created_at) VALUES ($1, $2, $3, $4, $5, NOW_MS)";
        let hash = ContentId::of_parts([&*secret]);
        self.db.write(sql, values![&id, name, &hash, rights.as_str(), to_json(&projects)?]).await?;
        Ok(NewToken { id, secret })
    }

    pub async fn tokens(&self) -> Result<Vec<Token>> {
        self.db.read("SELECT * FROM tokens ORDER BY created_at", values![]).await?.iter().map(token_row).collect()
    }

    /// Whether any token was ever made. Revoked ones count, because revoking the last must not open the server.
    pub async fn has_tokens(&self) -> Result<bool> {
        Ok(self.db.read_one("SELECT id FROM tokens LIMIT 1", values![]).await?.is_some())
    }

    /// Finds the token with this secret, unless it was revoked.
    pub async fn token(&self, secret: &str) -> Result<Option<Token>> {
        let sql = "SELECT * FROM tokens WHERE hash = $1 AND revoked_at IS NULL";
        self.db.read_one(sql, values![&ContentId::of_parts([secret])]).await?.as_ref().map(token_row).transpose()
    }

    /// Revokes the tokens with this id or name, and returns how many there are.
    pub async fn revoke_tokens(&self, id_or_name: &str) -> Result<usize> {
        let sql = "UPDATE tokens SET revoked_at = COALESCE(revoked_at, NOW_MS) WHERE id = $1 OR name = $1 RETURNING id";
        Ok(self.db.write(sql, values![id_or_name]).await?.len())
    }
}
