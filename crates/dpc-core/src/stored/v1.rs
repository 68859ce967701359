//! Version 1 of a stored table. It is released, so nothing here may change.
//!
//! Postcard writes no names: the order of the fields and of the variants is the format.

use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct TableV1<'a> {
    #[serde(borrow)]
    pub kernel: KernelV1<'a>,
    pub fingerprint: &'a str,
    pub backend: &'a str,
    pub debug_twin: Option<&'a str>,
    pub recompiled: Option<&'a str>,
    pub unit: Option<UnitV1<'a>>,
    pub simd_width: Option<u32>,
    pub definition: Option<PositionV1>,
    pub diagnostics: Vec<DiagnosticV1<'a>>,
    pub files: Vec<FileV1<'a>>,
    pub functions: Vec<FunctionV1<'a>>,
    pub frames: Vec<FrameV1>,
    pub attributions: Vec<AttributionV1>,
    /// The instructions, in order.
    pub runs: Vec<RunV1>,
    /// One bit for each instruction, lowest first: set for 8 bytes, clear for 16.
    pub compacted: Vec<u8>,
    pub gaps: Vec<GapV1>,
    pub assembly: Vec<AssemblyV1<'a>>,
}

#[derive(Serialize, Deserialize)]
pub struct KernelV1<'a> {
    pub name: &'a str,
    pub image: u32,
    pub device: &'a str,
    pub device_version: Option<&'a str>,
    pub size: u64,
    pub file_offset: u64,
    pub load_address: Option<u64>,
}

#[derive(Serialize, Deserialize)]
pub struct UnitV1<'a> {
    pub producer: Option<&'a str>,
    pub dwarf_version: Option<u16>,
    pub build_folder: &'a str,
}

#[derive(Serialize, Deserialize)]
pub struct PositionV1 {
    pub file: u32,
    pub line: u32,
    pub column: u32,
    pub function: Option<u32>,
}

/// It is about the table's own kernel.
#[derive(Serialize, Deserialize)]
pub struct DiagnosticV1<'a> {
    pub code: &'a str,
    pub severity: SeverityV1,
    pub message: &'a str,
}

#[derive(Serialize, Deserialize)]
pub enum SeverityV1 {
    Info,
    Warning,
    Error,
}

#[derive(Serialize, Deserialize)]
pub struct FileV1<'a> {
    pub path: &'a str,
    pub raw: &'a str,
    pub origin: OriginV1,
    pub in_project: bool,
}

#[derive(Serialize, Deserialize)]
pub enum OriginV1 {
    User,
    System,
    Generated,
}

#[derive(Serialize, Deserialize)]
pub struct FunctionV1<'a> {
    pub name: &'a str,
    pub declared: Option<DeclarationV1>,
}

#[derive(Serialize, Deserialize)]
pub struct DeclarationV1 {
    pub file: u32,
    pub line: u32,
}

#[derive(Serialize, Deserialize)]
pub struct FrameV1 {
    pub position: PositionV1,
    pub parent: Option<u32>,
}

#[derive(Serialize, Deserialize)]
pub struct AttributionV1 {
    pub chain: Option<u32>,
    pub answer: Option<PositionV1>,
    pub via: ViaV1,
    pub callers: Vec<PositionV1>,
}

#[derive(Serialize, Deserialize)]
pub enum ViaV1 {
    Direct,
    Inline,
    Function,
    Call,
    None,
}

/// Consecutive instructions that have one attribution.
#[derive(Serialize, Deserialize)]
pub struct RunV1 {
    pub attribution: u32,
    pub instructions: u32,
}

/// An instruction that does not start where the one before it ends.
#[derive(Serialize, Deserialize)]
pub struct GapV1 {
    pub index: u32,
    pub offset: u32,
}

#[derive(Serialize, Deserialize)]
pub struct AssemblyV1<'a> {
    pub text: &'a str,
    pub targets: Vec<u32>,
}
