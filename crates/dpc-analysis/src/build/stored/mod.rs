//! The JSON in which [`Digest`] and [`KernelReference`] are stored in the database.
//!
//! Both are serialized through frozen types, so the live types are free to gain and rename fields.
//!
//! A released version never changes. To store more, add the next beside the others, write that, and keep reading all.
//! There is no version field: a version is known by the fields that it adds.

#[cfg(test)]
mod tests;
mod v1;
mod v1_convert;
mod v2;
mod v2_convert;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use v1::KernelReferenceV1;
use v2::DigestV2;

use super::digest::Digest;
use super::kernel_reference::KernelReference;

impl Serialize for Digest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        DigestV2::from(self).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Digest {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        DigestV2::deserialize(deserializer).map(Self::from)
    }
}

impl Serialize for KernelReference {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        KernelReferenceV1::from(self).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for KernelReference {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        KernelReferenceV1::deserialize(deserializer).map(Self::from)
    }
}
