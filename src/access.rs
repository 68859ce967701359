//! Decides who may do what. Every check of rights is in this file.
//!
//! The store takes a permit wherever it would take a project's name, and only an [`Access`] can issue one. What is
//! found by its id alone is looked up with the `Access` itself. So code that forgets the check does not compile.

use std::ops::Deref;
use std::sync::Arc;

use dpc_core::{Code, Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};

use crate::ids::{Project, TokenId};

/// Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rights {
    Read,
    Write,
    Admin,
}

impl Rights {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Admin => "admin",
        }
    }
}

/// What one caller may do.
#[derive(Clone)]
pub struct Access {
    rights: Rights,
    /// Empty for all projects.
    projects: Arc<[Project]>,
    /// `None` where no token was needed.
    token: Option<Arc<TokenId>>,
}

/// Proof that the caller may read one project.
#[derive(Clone)]
pub struct ReadPermit(Project);

/// Proof that the caller may upload to one project, and run jobs in it.
#[derive(Clone)]
pub struct WritePermit(ReadPermit);

/// Proof that the caller may delete from one project, accept its builds and change its settings.
pub struct AdminPermit(WritePermit);

impl Access {
    /// `projects` is empty for a token that is for all of them.
    pub fn of_token(id: TokenId, rights: Rights, projects: Vec<Project>) -> Self {
        Self { rights, projects: projects.into(), token: Some(id.into()) }
    }

    /// For everybody on an open server, and for what the server does on its own behalf.
    pub fn unrestricted() -> Self {
        Self { rights: Rights::Admin, projects: Arc::default(), token: None }
    }

    pub fn token(&self) -> Option<&Arc<TokenId>> {
        self.token.as_ref()
    }

    /// `None` for all.
    pub fn projects(&self) -> Option<&[Project]> {
        if self.projects.is_empty() { None } else { Some(&self.projects) }
    }

    pub fn reaches(&self, project: &Project) -> bool {
        self.projects.is_empty() || self.projects.contains(project)
    }

    /// The same rights, for one project alone.
    pub fn limited_to(&self, project: &Project) -> Result<Self> {
        self.check(project, Rights::Read)?;
        Ok(Self { rights: self.rights, projects: [project.clone()].into(), token: self.token.clone() })
    }

    /// For showing or hiding a form. It permits nothing.
    pub fn has(&self, rights: Rights) -> bool {
        self.rights >= rights
    }

    /// For refusing a request before its body is read. It permits nothing.
    pub fn require(&self, rights: Rights) -> Result<()> {
        if !self.has(rights) {
            return Err(forbidden(format!("this needs a token with {} rights", rights.as_str())));
        }
        Ok(())
    }

    pub fn read(&self, project: &Project) -> Result<ReadPermit> {
        self.check(project, Rights::Read)?;
        Ok(ReadPermit(project.clone()))
    }

    pub fn write(&self, project: &Project) -> Result<WritePermit> {
        self.check(project, Rights::Write)?;
        self.read(project).map(WritePermit)
    }

    pub fn admin(&self, project: &Project) -> Result<AdminPermit> {
        self.check(project, Rights::Admin)?;
        self.write(project).map(AdminPermit)
    }

    fn check(&self, project: &Project, rights: Rights) -> Result<()> {
        if !self.reaches(project) {
            return Err(forbidden(format!(
                "the token is not for project `{project}`; name one of its own with `project`"
            )));
        }
        self.require(rights)
    }
}

fn forbidden(message: String) -> Error {
    Error::new(ErrorKind::Forbidden, Code::Forbidden, message)
}

impl ReadPermit {
    pub fn project(&self) -> &Project {
        &self.0
    }

    /// For finding this project's jobs and builds by their ids.
    pub fn access(&self) -> Access {
        Access { rights: Rights::Read, projects: [self.0.clone()].into(), token: None }
    }
}

impl Deref for WritePermit {
    type Target = ReadPermit;

    fn deref(&self) -> &ReadPermit {
        &self.0
    }
}

impl Deref for AdminPermit {
    type Target = WritePermit;

    fn deref(&self) -> &WritePermit {
        &self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn project(name: &str) -> Project {
        name.parse().unwrap()
    }

    #[test]
    fn a_token_gets_permits_up_to_its_rights() {
        for (rights, expected) in [
            (Rights::Read, [true, false, false]),
            (Rights::Write, [true, true, false]),
            (Rights::Admin, [true, true, true]),
        ] {
            let access = Access::of_token(TokenId::generate(), rights, Vec::new());
            let any = project("any");
            let issued = [access.read(&any).is_ok(), access.write(&any).is_ok(), access.admin(&any).is_ok()];
            assert_eq!(issued, expected, "{rights:?}");
        }
    }

    #[test]
    fn a_token_gets_no_permit_for_another_project() {
        let access = Access::of_token(TokenId::generate(), Rights::Admin, vec![project("own")]);
        assert!(access.admin(&project("own")).is_ok());
        assert!(access.read(&project("other")).is_err());
        assert!(access.limited_to(&project("other")).is_err());
    }

    #[test]
    fn a_permit_cannot_be_turned_into_a_wider_one() {
        let access = Access::unrestricted().read(&project("own")).unwrap().access();
        assert!(access.write(&project("own")).is_err());
        assert!(access.read(&project("other")).is_err());
    }
}
