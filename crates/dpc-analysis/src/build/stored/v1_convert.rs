//! Converts between the live types and version 1 of their stored form.

use super::v1::{
    CarriedPositionV1, CarriedRowV1, DigestLineV1, DigestV1, FiguresV1, KernelDigestV1, KernelReferenceV1, LineCountV1,
    WarningSummaryV1,
};
use crate::build::digest::{Digest, DigestLine, KernelDigest, LineCount, WarningSummary};
use crate::build::figures::Figures;
use crate::build::kernel_reference::{CarriedPosition, CarriedRow, KernelReference};

impl From<&Digest> for DigestV1 {
    fn from(digest: &Digest) -> Self {
        Self {
            resolver_version: digest.resolver_version.clone(),
            kernels: digest.kernels.iter().map(Into::into).collect(),
            files: digest.files.clone(),
            warnings: digest.warnings.iter().map(|(code, warning)| (code.clone(), warning.into())).collect(),
        }
    }
}

impl From<DigestV1> for Digest {
    fn from(digest: DigestV1) -> Self {
        Self {
            resolver_version: digest.resolver_version,
            kernels: digest.kernels.into_iter().map(Into::into).collect(),
            files: digest.files,
            warnings: digest.warnings.into_iter().map(|(code, warning)| (code, warning.into())).collect(),
        }
    }
}

impl From<&KernelDigest> for KernelDigestV1 {
    fn from(kernel: &KernelDigest) -> Self {
        Self {
            name: kernel.name.clone(),
            display_name: kernel.display_name.clone(),
            device: kernel.device.clone(),
            fingerprint: kernel.fingerprint.clone(),
            figures: kernel.figures.into(),
            home: kernel.definition.map(Into::into),
            lines: kernel.lines.iter().copied().map(Into::into).collect(),
            disagreements: kernel.disagreements.iter().copied().map(Into::into).collect(),
        }
    }
}

impl From<KernelDigestV1> for KernelDigest {
    fn from(kernel: KernelDigestV1) -> Self {
        Self {
            name: kernel.name,
            display_name: kernel.display_name,
            device: kernel.device,
            fingerprint: kernel.fingerprint,
            figures: kernel.figures.into(),
            definition: kernel.home.map(Into::into),
            lines: kernel.lines.into_iter().map(Into::into).collect(),
            disagreements: kernel.disagreements.into_iter().map(Into::into).collect(),
            code: None,
        }
    }
}

impl From<Figures> for FiguresV1 {
    fn from(figures: Figures) -> Self {
        Self {
            instructions: figures.instructions,
            with_line: figures.with_line,
            with_user_line: figures.with_user_line,
            user_lines: figures.user_lines,
            reference_with_line: figures.reference_with_line,
            matched: figures.matched,
            weight: figures.weight,
            matched_weight: figures.matched_weight,
        }
    }
}

impl From<FiguresV1> for Figures {
    fn from(figures: FiguresV1) -> Self {
        Self {
            instructions: figures.instructions,
            with_line: figures.with_line,
            with_user_line: figures.with_user_line,
            user_lines: figures.user_lines,
            reference_with_line: figures.reference_with_line,
            matched: figures.matched,
            weight: figures.weight,
            matched_weight: figures.matched_weight,
            recovered: None,
            resources: Default::default(),
        }
    }
}

impl From<DigestLine> for DigestLineV1 {
    fn from(line: DigestLine) -> Self {
        Self(line.file, line.number)
    }
}

impl From<DigestLineV1> for DigestLine {
    fn from(DigestLineV1(file, number): DigestLineV1) -> Self {
        Self { file, number }
    }
}

impl From<LineCount> for LineCountV1 {
    fn from(count: LineCount) -> Self {
        Self(count.line.into(), count.instructions)
    }
}

impl From<LineCountV1> for LineCount {
    fn from(LineCountV1(line, instructions): LineCountV1) -> Self {
        Self { line: line.into(), instructions }
    }
}

impl From<&WarningSummary> for WarningSummaryV1 {
    fn from(warning: &WarningSummary) -> Self {
        Self { message: warning.message.clone(), count: warning.count, kernels: warning.kernels.clone() }
    }
}

impl From<WarningSummaryV1> for WarningSummary {
    fn from(warning: WarningSummaryV1) -> Self {
        Self { message: warning.message, count: warning.count, kernels: warning.kernels }
    }
}

impl From<&KernelReference> for KernelReferenceV1 {
    fn from(reference: &KernelReference) -> Self {
        Self {
            fingerprint: reference.fingerprint.clone(),
            kernel: reference.kernel.clone(),
            device: reference.device.clone(),
            files: reference.files.clone(),
            has_whole_paths: reference.has_whole_paths,
            rows: reference.rows.iter().copied().map(Into::into).collect(),
        }
    }
}

impl From<KernelReferenceV1> for KernelReference {
    fn from(reference: KernelReferenceV1) -> Self {
        Self {
            fingerprint: reference.fingerprint,
            kernel: reference.kernel,
            device: reference.device,
            files: reference.files,
            has_whole_paths: reference.has_whole_paths,
            rows: reference.rows.into_iter().map(Into::into).collect(),
        }
    }
}

impl From<CarriedRow> for CarriedRowV1 {
    fn from(row: CarriedRow) -> Self {
        Self(row.offset, row.reference.into(), row.profiled.into(), row.weight)
    }
}

impl From<CarriedRowV1> for CarriedRow {
    fn from(CarriedRowV1(offset, reference, profiled, weight): CarriedRowV1) -> Self {
        Self { offset, reference: reference.into(), profiled: profiled.into(), weight }
    }
}

impl From<CarriedPosition> for CarriedPositionV1 {
    fn from(position: CarriedPosition) -> Self {
        Self(position.file, position.line)
    }
}

impl From<CarriedPositionV1> for CarriedPosition {
    fn from(CarriedPositionV1(file, line): CarriedPositionV1) -> Self {
        Self { file, line }
    }
}
