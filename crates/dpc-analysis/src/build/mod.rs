//! A build's tables in, and its [`Digest`] out; two digests in, and a [`Judgement`] out.
//!
//! Addresses change with every compile, so a digest has none: builds meet by kernel, device and source line.

mod carried;
mod check;
mod digest;
mod figure_gates;
mod gates;
mod judgement;
mod line_shift;
mod pairing;
mod render;
mod settings;
#[cfg(test)]
mod tests;

pub use carried::KernelReference;
pub use check::{BuildCheck, BuildReference, CheckedBuild, ReferencePart, resolve_build};
pub use digest::{Digest, Figures, KernelDigest, Metrics};
pub use gates::judge;
pub use judgement::{Changes, Gate, GateStatus, Judgement, Verdict};
pub use render::{ReportHeading, junit, markdown, text};
pub use settings::GateSettings;
