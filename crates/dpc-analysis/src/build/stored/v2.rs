//! Version 2 of a stored digest: version 1 with one more field. Once released, nothing here may change.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::v1::{KernelDigestV1, WarningSummaryV1};

#[derive(Serialize, Deserialize)]
pub struct DigestV2 {
    pub resolver_version: String,
    pub kernels: Vec<KernelDigestV1>,
    pub files: Vec<String>,
    pub warnings: BTreeMap<String, WarningSummaryV1>,
    /// For each kernel, its instructions that have recovered frames. Version 1 reads as a digest without this field.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recovered: Option<Vec<u64>>,
}
