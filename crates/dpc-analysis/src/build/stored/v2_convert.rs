//! Converts between the live digest and version 2 of its stored form.

use super::v1::DigestV1;
use super::v2::DigestV2;
use crate::build::digest::Digest;

impl From<&Digest> for DigestV2 {
    fn from(digest: &Digest) -> Self {
        let DigestV1 { resolver_version, kernels, files, warnings } = digest.into();
        let recovered = digest.kernels.iter().map(|kernel| kernel.figures.recovered).collect();
        Self { resolver_version, kernels, files, warnings, recovered }
    }
}

impl From<DigestV2> for Digest {
    fn from(stored: DigestV2) -> Self {
        let DigestV2 { resolver_version, kernels, files, warnings, recovered } = stored;
        let mut digest = Self::from(DigestV1 { resolver_version, kernels, files, warnings });
        for (kernel, count) in digest.kernels.iter_mut().zip(recovered.unwrap_or_default()) {
            kernel.figures.recovered = Some(count);
        }
        digest
    }
}
