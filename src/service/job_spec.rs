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
    /// For a build.
    pub check: CheckOptions,
}

/// What a build is compared with, and how.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CheckOptions {
    /// A branch or a commit, in place of the usual choice.
    pub baseline: Option<String>,
    /// The commit's ancestors, the nearest first.
    pub ancestors: Vec<String>,
    /// The branch that a pull request would be merged into.
    pub target_branch: Option<String>,
    /// Gates to turn on.
    pub gates: Vec<String>,
    pub requires_baseline: bool,
}
