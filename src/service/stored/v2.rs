//! Version 2 of a job's stored specification: version 1 with more fields. Once released, nothing here may change.

use serde::{Deserialize, Serialize};

use super::v1::RequestV1;

/// Version 1 reads as one whose new fields have their defaults.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct JobSpecV2 {
    pub modules: Vec<String>,
    pub references: Vec<String>,
    #[serde(rename = "asking")]
    pub request: RequestV1,
    pub baseline: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub skips_recovery: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub module_names: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ip_kernels: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compile_options: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ancestors: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_branch: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub gates: Vec<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub requires_baseline: bool,
}
