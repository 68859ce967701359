//! The public form of an answer, which borrows from its table.

use serde::Serialize;

use super::{Attribution, InstructionRow, KernelTable, SourcePosition};
use crate::source::{Origin, Via};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Resolved,
    /// The kernel has DWARF, which gives this instruction no line.
    NoLine,
    NoDebugInfo,
    /// No instruction holds the address.
    OutOfRange,
}

impl Status {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Resolved => "resolved",
            Self::NoLine => "no_line",
            Self::NoDebugInfo => "no_debug_info",
            Self::OutOfRange => "out_of_range",
        }
    }
}

/// An address that was asked for, and what holds it.
#[derive(Clone, Copy)]
pub struct ResolvedAddress<'a> {
    /// `None` for a file offset or run-time address that is in no kernel.
    pub table: Option<&'a KernelTable>,
    pub ip: u64,
    pub row: Option<InstructionRow>,
    /// The instruction's size, or that of a run of them.
    pub size: u32,
}

impl<'a> ResolvedAddress<'a> {
    pub fn at(table: &'a KernelTable, ip: u64, offset: u64) -> Self {
        let row = table.row_at(offset).map(|index| table.rows[index]);
        Self { table: Some(table), ip, row, size: row.map_or(0, |row| row.size.into()) }
    }

    pub fn of_row(table: &'a KernelTable, row: InstructionRow) -> Self {
        Self { table: Some(table), ip: row.offset.into(), row: Some(row), size: row.size.into() }
    }

    /// Takes in `next` if it is the instruction after this one and has the same location.
    pub fn extend(&mut self, next: &Self) -> bool {
        let (Some(table), Some(other), Some(first), Some(row)) = (self.table, next.table, self.row, next.row) else {
            return false;
        };
        let follows = std::ptr::eq(table, other)
            && first.attribution == row.attribution
            && first.offset.0 + self.size == row.offset.0;
        self.size += if follows { next.size } else { 0 };
        follows
    }

    /// `backend` names the run for a hit that has no table.
    pub fn answer(&self, backend: &'a str, raw: bool) -> Answer<'a> {
        match (self.table, self.row) {
            (Some(table), Some(row)) => table.answer(table.attribution(row), raw),
            _ => Answer::miss(Status::OutOfRange, backend),
        }
    }
}

/// One address and its source position. A miss has every key too, with nulls.
#[derive(Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Location<'a> {
    #[cfg_attr(feature = "openapi", schema(example = "_ZTSN3app8ActivateIfEE", required))]
    pub kernel: Option<&'a str>,
    /// The device image's position in the module.
    #[cfg_attr(feature = "openapi", schema(required))]
    pub image: Option<u32>,
    #[cfg_attr(feature = "openapi", schema(example = "bmg", required))]
    pub device: Option<&'a str>,
    /// The address that was asked for, in hex.
    #[cfg_attr(feature = "openapi", schema(example = "0x9b0"))]
    pub ip: String,
    /// The kernel offset of the instruction that holds it.
    #[cfg_attr(feature = "openapi", schema(example = 2480, required))]
    pub offset: Option<u32>,
    #[cfg_attr(feature = "openapi", schema(example = 16, required))]
    pub size: Option<u32>,
    #[serde(flatten)]
    #[cfg_attr(feature = "openapi", schema(inline))]
    pub answer: Answer<'a>,
}

/// The part of a location that all instructions of one place share.
#[derive(Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Answer<'a> {
    pub status: Status,
    #[cfg_attr(feature = "openapi", schema(example = "/home/ci/app/include/numerics.hpp", required))]
    pub file: Option<&'a str>,
    #[cfg_attr(feature = "openapi", schema(example = 16, required))]
    pub line: Option<u32>,
    #[cfg_attr(feature = "openapi", schema(required))]
    pub column: Option<u32>,
    #[cfg_attr(feature = "openapi", schema(example = "activate", required))]
    pub function: Option<&'a str>,
    #[cfg_attr(feature = "openapi", schema(required))]
    pub origin: Option<Origin>,
    pub via: Via,
    #[cfg_attr(feature = "openapi", schema(example = "gimli"))]
    pub backend: &'a str,
    /// The whole inline chain, innermost first.
    pub frames: Vec<FrameView<'a>>,
    /// With `via: none`, the user sites whose calls lead here. Left out when there are none.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub callers: Vec<CallerView<'a>>,
    /// The `-g` build that the lines come from, if they are not the module's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub debug_twin: Option<&'a str>,
    /// The compiler's version, if the code was compiled from SPIR-V here. A driver may emit other code.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recompiled: Option<&'a str>,
}

#[derive(Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[cfg_attr(feature = "openapi", schema(as = Frame))]
pub struct FrameView<'a> {
    pub file: &'a str,
    /// 0 where the DWARF says so.
    pub line: u32,
    pub column: u32,
    #[cfg_attr(feature = "openapi", schema(required))]
    pub function: Option<&'a str>,
    pub origin: Origin,
    /// The path as the DWARF has it, with `raw=true`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub raw_file: Option<&'a str>,
}

#[derive(Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[cfg_attr(feature = "openapi", schema(as = Caller))]
pub struct CallerView<'a> {
    pub file: &'a str,
    pub line: u32,
    pub column: u32,
    #[cfg_attr(feature = "openapi", schema(required))]
    pub function: Option<&'a str>,
}

impl<'a> Answer<'a> {
    fn miss(status: Status, backend: &'a str) -> Self {
        Self {
            status,
            file: None,
            line: None,
            column: None,
            function: None,
            origin: None,
            via: Via::None,
            backend,
            frames: Vec::new(),
            callers: Vec::new(),
            debug_twin: None,
            recompiled: None,
        }
    }
}

impl KernelTable {
    pub fn status(&self, attribution: &Attribution) -> Status {
        match (attribution.answer, &self.unit) {
            (Some(_), _) => Status::Resolved,
            (None, Some(_)) => Status::NoLine,
            (None, None) => Status::NoDebugInfo,
        }
    }

    pub fn answer<'a>(&'a self, attribution: &Attribution, raw: bool) -> Answer<'a> {
        let frames = self.chain(attribution).map(|frame| {
            let file = self.file(frame.file);
            FrameView {
                file: &file.path,
                line: frame.line,
                column: frame.column,
                function: self.function_name(frame.function),
                origin: file.origin,
                raw_file: raw.then_some(&file.raw),
            }
        });
        let caller = |site: &SourcePosition| CallerView {
            file: &self.file(site.file).path,
            line: site.line,
            column: site.column,
            function: self.function_name(site.function),
        };
        let file = attribution.answer.map(|site| self.file(site.file));
        Answer {
            status: self.status(attribution),
            file: file.map(|file| file.path.as_str()),
            line: attribution.answer.map(|site| site.line),
            column: attribution.answer.map(|site| site.column),
            function: attribution.answer.and_then(|site| self.function_name(site.function)),
            origin: file.map(|file| file.origin),
            via: attribution.via,
            backend: &self.backend,
            frames: frames.collect(),
            callers: attribution.callers.iter().map(caller).collect(),
            debug_twin: self.debug_twin.as_deref(),
            recompiled: self.recompiled.as_deref(),
        }
    }
}
