//! What a job is asked to do.

use dpc_core::ResolveRequest;

use crate::ids::ContentId;

/// The same for every kind of job.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct JobSpec {
    /// Only a build has more than one.
    pub modules: Vec<ContentId>,
    /// What the sender called each module. It may be empty.
    pub module_names: Vec<String>,
    pub references: Vec<ContentId>,
    pub request: ResolveRequest,
    /// For a build: a branch or a commit.
    pub baseline: Option<String>,
}
