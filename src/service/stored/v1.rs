//! The parts of version 1 of a job's stored specification, which later versions keep.
//! It is released, so nothing here may change.

use serde::{Deserialize, Serialize};

/// A build's request key hashes this JSON, so the order of the fields matters too.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RequestV1 {
    pub backend: Option<String>,
    pub kernels: Vec<String>,
    pub ips: Option<Vec<AddressV1>>,
    pub device: Option<String>,
    pub image: Option<u32>,
    pub address_space: Option<AddressSpaceV1>,
    pub kernel_base: Option<AddressV1>,
    pub project_roots: Vec<String>,
    pub excludes: Vec<String>,
    pub origin_rules: Vec<OriginRuleV1>,
    pub path_maps: Vec<PathMapV1>,
    pub debug_module: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub enum AddressV1 {
    Number(u64),
    /// As the user typed it.
    Text(String),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AddressSpaceV1 {
    Kernel,
    File,
    Runtime,
}

#[derive(Serialize, Deserialize)]
pub struct OriginRuleV1 {
    pub pattern: String,
    pub origin: RuleOriginV1,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RuleOriginV1 {
    User,
    System,
    Generated,
}

#[derive(Serialize, Deserialize)]
pub struct PathMapV1 {
    pub from: String,
    pub to: String,
}
