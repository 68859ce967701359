//! The JSON in which [`Digest`] and [`KernelReference`] are stored in the database.
//!
//! Both are serialized through the frozen types in [`v1`], so the live types are free to gain and rename fields.
//!
//! A released version never changes. To store more, add a `v2` beside [`v1`], write that, and keep reading both.
//! Version 1 has no version field, so a later version must add one to be told apart.

#[cfg(test)]
mod tests;
mod v1;
mod v1_convert;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use v1::{DigestV1, KernelReferenceV1};

use super::digest::Digest;
use super::kernel_reference::KernelReference;

impl Serialize for Digest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        DigestV1::from(self).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Digest {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        DigestV1::deserialize(deserializer).map(Self::from)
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
