//! Finds out who a request is from.

use std::sync::Arc;
use std::time::Instant;

use dpc_core::{Code, Error, ErrorKind, Result};

use super::cache::STALE_FOR;
use super::context::Context;
use crate::access::Access;

#[derive(Clone)]
pub struct Authentication {
    context: Arc<Context>,
}

impl Authentication {
    pub(super) fn new(context: &Arc<Context>) -> Self {
        Self { context: context.clone() }
    }

    /// A server that `may_be_open` needs no token until the first one is made.
    pub async fn authenticate(&self, secret: Option<String>, may_be_open: bool) -> Result<Access> {
        if let Some(access) = self.context.cache.access.get(&secret) {
            return Ok(access);
        }
        let started = Instant::now();
        let access = self.ask_store(secret.as_deref(), may_be_open).await?;
        // A slow answer is already old, and keeping it would stretch the time that a revoked token works.
        if started.elapsed() < STALE_FOR {
            self.context.cache.access.insert(secret, access.clone());
        }
        Ok(access)
    }

    async fn ask_store(&self, secret: Option<&str>, may_be_open: bool) -> Result<Access> {
        let store = &self.context.store;
        if may_be_open && !store.has_tokens().await? {
            return Ok(Access::unrestricted());
        }
        let secret = secret.ok_or_else(|| unauthorized("send a token as `Authorization: Bearer TOKEN`"))?;
        let token = store.token(secret).await?.ok_or_else(|| unauthorized("the token is unknown or revoked"))?;
        Ok(Access::of_token(token.id, token.rights, token.projects))
    }
}

fn unauthorized(message: &str) -> Error {
    Error::new(ErrorKind::Unauthorized, Code::Unauthorized, message)
}
