//! Converts between the live digest and version 2 of its stored form.

use dpc_core::Resources;

use super::v1::DigestV1;
use super::v2::{DigestV2, KernelCodeV2};
use crate::build::digest::{Digest, KernelCode, KernelDigest, LineCode};

impl From<&Digest> for DigestV2 {
    fn from(digest: &Digest) -> Self {
        let DigestV1 { resolver_version, kernels, files, warnings } = digest.into();
        let recovered = digest.kernels.iter().map(|kernel| kernel.figures.recovered).collect();
        let code = digest.kernels.iter().map(stored_code).collect();
        Self { resolver_version, kernels, files, warnings, recovered, code }
    }
}

fn stored_code(kernel: &KernelDigest) -> Option<KernelCodeV2> {
    let Resources { spill_bytes, private_bytes, slm_bytes, grf_count } = kernel.figures.resources;
    let KernelCode { module, simd_width, scratch_accesses, lines } = kernel.code.clone()?;
    let lines = lines.into_iter().map(|line| (line.scratch_accesses, line.columns)).collect();
    let resources = [spill_bytes, private_bytes, slm_bytes, grf_count];
    Some(KernelCodeV2 { resources, module, simd_width, scratch_accesses, lines })
}

fn add_code(kernel: &mut KernelDigest, stored: KernelCodeV2) {
    let KernelCodeV2 { resources, module, simd_width, scratch_accesses, lines } = stored;
    let [spill_bytes, private_bytes, slm_bytes, grf_count] = resources;
    kernel.figures.resources = Resources { spill_bytes, private_bytes, slm_bytes, grf_count };
    let lines = lines.into_iter().map(|(scratch_accesses, columns)| LineCode { scratch_accesses, columns }).collect();
    kernel.code = Some(KernelCode { module, simd_width, scratch_accesses, lines });
}

impl From<DigestV2> for Digest {
    fn from(stored: DigestV2) -> Self {
        let DigestV2 { resolver_version, kernels, files, warnings, recovered, code } = stored;
        let mut digest = Self::from(DigestV1 { resolver_version, kernels, files, warnings });
        for (kernel, count) in digest.kernels.iter_mut().zip(recovered.unwrap_or_default()) {
            kernel.figures.recovered = Some(count);
        }
        for (kernel, code) in digest.kernels.iter_mut().zip(code.unwrap_or_default()) {
            add_code(kernel, code);
        }
        digest
    }
}
