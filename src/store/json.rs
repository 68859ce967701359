//! Encodes the values that are stored as JSON, plain or compressed.

use dpc_core::{Error, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

const ZSTD_LEVEL: i32 = 3;

pub fn to_json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(Error::internal)
}

pub fn from_json<T: DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(Error::internal)
}

/// Encodes a value as zstd-compressed JSON.
pub fn pack(value: &impl Serialize) -> Result<Vec<u8>> {
    let mut compressor = zstd::bulk::Compressor::new(ZSTD_LEVEL)?;
    compressor.include_checksum(true)?;
    let mut packed = compressor.compress(to_json(value)?.as_bytes())?;
    packed.shrink_to_fit();
    Ok(packed)
}

/// Roughly the bytes of heap that [`unpack`] takes: the text, and the value.
pub fn memory_to_unpack(bytes: &[u8]) -> u64 {
    zstd::zstd_safe::get_frame_content_size(bytes).ok().flatten().unwrap_or(0).saturating_mul(3)
}

/// Decodes what [`pack`] made.
pub fn unpack<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    serde_json::from_slice(&zstd::decode_all(bytes)?).map_err(Error::internal)
}
