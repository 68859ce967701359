//! Who may do what.

use std::sync::Arc;

use dpc_core::{Code, Error, ErrorKind, Result};

use super::Service;
use crate::store::{Project, Rights};

#[derive(Clone)]
pub struct Access {
    rights: Rights,
    /// Empty for all projects.
    projects: Arc<[Project]>,
    /// The token's id; `None` on a server that is open.
    pub token: Option<Arc<str>>,
}

impl Access {
    /// For what the server does on its own behalf.
    pub(super) fn reader_of(project: Project) -> Self {
        Self { rights: Rights::Read, projects: [project].into(), token: None }
    }

    pub fn reaches(&self, project: &Project) -> bool {
        self.projects.is_empty() || self.projects.contains(project)
    }

    /// `None` for all.
    pub fn projects(&self) -> Option<&[Project]> {
        (!self.projects.is_empty()).then_some(&self.projects)
    }

    pub fn has(&self, rights: Rights) -> Result<()> {
        if self.rights < rights {
            return Err(Error::new(
                ErrorKind::Forbidden,
                Code::Forbidden,
                format!("this needs a token with {} rights", rights.as_str()),
            ));
        }
        Ok(())
    }

    pub fn check(&self, project: &Project, rights: Rights) -> Result<()> {
        if !self.reaches(project) {
            let message = format!("the token is not for project `{project}`; name one of its own with `project`");
            return Err(Error::new(ErrorKind::Forbidden, Code::Forbidden, message));
        }
        self.has(rights)
    }

    /// Something that was found by its id. Another project's is as good as absent.
    pub fn own<T>(&self, found: Option<T>, project: impl FnOnce(&T) -> &Project, what: &str, id: &str) -> Result<T> {
        found
            .filter(|found| self.reaches(project(found)))
            .ok_or_else(|| Error::not_found(format!("there is no {what} {id}")))
    }

    /// The same, for one project alone.
    pub fn within(self, project: Project) -> Result<Self> {
        self.check(&project, Rights::Read)?;
        Ok(Self { projects: [project].into(), ..self })
    }
}

impl Service {
    /// A server that `may_be_open` needs no token until the first one is made.
    pub async fn authenticate(&self, secret: Option<String>, may_be_open: bool) -> Result<Access> {
        if let Some(access) = self.cache.access.get(&secret) {
            return Ok(access);
        }
        let (started, unauthorized) = (std::time::Instant::now(), |message: &str| {
            Error::new(ErrorKind::Unauthorized, Code::Unauthorized, message)
        });
        let access = if may_be_open && !self.store.has_tokens().await? {
            Access { rights: Rights::Admin, projects: [].into(), token: None }
        } else {
            let secret =
                secret.as_deref().ok_or_else(|| unauthorized("send a token as `Authorization: Bearer TOKEN`"))?;
            let token =
                self.store.token(secret).await?.ok_or_else(|| unauthorized("the token is unknown or revoked"))?;
            Access { rights: token.rights, projects: token.projects.into(), token: Some(token.id.into()) }
        };
        // A slow answer is already old, and keeping it would stretch the time that a revoked token works.
        if started.elapsed() < super::STALE_FOR {
            self.cache.access.insert(secret, access.clone());
        }
        Ok(access)
    }
}
