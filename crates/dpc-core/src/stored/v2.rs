//! Version 2 of a stored table: version 1, followed by what it lacks. Once released, nothing here may change.

use serde::{Deserialize, Serialize};

use super::v1::{PositionV1, TableV1};

#[derive(Serialize, Deserialize)]
pub struct TableV2<'a> {
    /// Its frames include those of the recovered chains.
    #[serde(borrow)]
    pub base: TableV1<'a>,
    pub recovered: Vec<RecoveredV2>,
    /// One for each function.
    #[serde(borrow)]
    pub function_labels: Vec<Option<&'a str>>,
    pub module: Option<&'a str>,
    pub former_fingerprint: Option<&'a str>,
}

/// What one attribution has besides its fields of version 1.
#[derive(Serialize, Deserialize)]
pub struct RecoveredV2 {
    pub attribution: u32,
    /// The innermost frame; `None` where the DWARF's chain only gained candidates.
    pub chain: Option<u32>,
    pub candidates: Vec<PositionV1>,
}
