//! Version 2 of a stored digest: version 1 with more fields. Once released, nothing here may change.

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
    /// One for each kernel.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub code: Option<Vec<KernelCodeV2>>,
}

#[derive(Serialize, Deserialize)]
pub struct KernelCodeV2 {
    /// The bytes of spills, private memory and local memory, and the registers.
    pub resources: [Option<u64>; 4],
    pub module: Option<String>,
    pub simd_width: Option<u32>,
    pub scratch_accesses: Option<u64>,
    /// For each of the kernel's lines, its scratch accesses and the bits of its columns.
    pub lines: Vec<(u64, u32)>,
}
