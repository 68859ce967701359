//! The in-process backend: our own container reader and instruction walk, with gimli decoding the DWARF.
//!
//! Only the units of the kernels asked for are read. Rows and inline ranges are each painted once over the sorted
//! instructions, and a chain is built once for each distinct pair of the two.

mod canvas;
mod files;
mod functions;
mod rows;
mod scopes;

use gimli::Reader as _;
use rayon::prelude::*;

use self::canvas::Canvas;
use self::files::Files;
use super::{Backend, BackendInfo, BackendRun, CancelToken, Provenance, Supplier};
use crate::module::{Kernel, KernelId, Module, Reader, UnitAt};
use crate::source::path;
use crate::table::{Chains, DecodedKernel, FEW_KERNELS, Frame, UnitInfo};
use crate::{Code, Diagnostic, Result, Setting, Severity};

/// A test keeps this equal to the version in `Cargo.lock`.
const GIMLI_VERSION: &str = "0.34";
/// Intel's attribute for the SIMD width.
const SIMD_WIDTH: gimli::DwAt = gimli::DwAt(0x2400);
/// Longer names are cut. They can overlap in `.debug_str`, so without a limit a small file could fill memory.
const MAX_TEXT: usize = 1 << 14;

type Dwarf<'a> = gimli::Dwarf<Reader<'a>>;
type Unit<'a> = gimli::Unit<Reader<'a>>;

pub struct Gimli;

pub fn supplier() -> Supplier {
    Supplier { name: "gimli".into(), version: GIMLI_VERSION.into() }
}

impl Backend for Gimli {
    fn name(&self) -> &str {
        super::DEFAULT
    }

    fn describe(&self) -> BackendInfo {
        BackendInfo {
            name: self.name().into(),
            description: "in-process, and needs no toolchain".into(),
            available: true,
            version: Some(GIMLI_VERSION.into()),
            reason: None,
        }
    }

    fn decode(&self, module: &Module, kernels: &[KernelId], cancel: &CancelToken) -> Result<BackendRun> {
        let decode = |&id: &KernelId| {
            cancel.check()?;
            let kernel = module.kernel(id);
            let mut decoded = DecodedKernel::new(module, id, kernel.instructions());
            read_lines(kernel, &mut decoded);
            Ok(decoded)
        };
        let kernels: Result<_> = if kernels.len() > FEW_KERNELS {
            kernels.par_iter().map(decode).collect()
        } else {
            kernels.iter().map(decode).collect()
        };
        let provenance = Provenance::new(Supplier::built_in(), Supplier::built_in(), supplier());
        Ok(BackendRun { kernels: kernels?, provenance, diagnostics: Vec::new() })
    }
}

/// Why a unit cannot be read.
struct Broken(String);

impl From<gimli::Error> for Broken {
    fn from(error: gimli::Error) -> Self {
        Self(error.to_string())
    }
}

/// Gives `decoded`'s instructions their chains. A broken unit leaves the kernel without lines, and a finding.
pub fn read_lines(kernel: &Kernel, decoded: &mut DecodedKernel) {
    let (dwarf, units) = (kernel.debug.dwarf(kernel.slot), kernel.debug.units(kernel.slot));
    let read = units.iter().try_for_each(|&at| read_unit(kernel, &dwarf, at, decoded));
    let lost = units.is_empty().then(|| kernel.debug.lost_units()).flatten().map(str::to_owned);
    if let Some(cause) = read.err().map(|broken| broken.0).or(lost) {
        decoded.chain_of.fill(None);
        (decoded.chains, decoded.unit) = (Chains::default(), None);
        let message = format!("the kernel's DWARF cannot be read ({cause}); rebuild the module or copy it again");
        decoded.diagnostics = vec![Diagnostic::new(Severity::Error, Code::BrokenUnit, message)];
    }
}

fn read_unit(kernel: &Kernel, dwarf: &Dwarf<'_>, at: UnitAt, decoded: &mut DecodedKernel) -> Result<(), Broken> {
    let (unit, program) = match at {
        UnitAt::Info(at) => {
            let mut unit = dwarf.unit(dwarf.unit_header(gimli::DebugInfoOffset(at))?)?;
            let program = unit.line_program.take();
            (Some(unit), program)
        }
        UnitAt::Lines(at) => {
            let at = gimli::DebugLineOffset(at);
            (None, Some(dwarf.debug_line.program(at, kernel.debug.address_size(), None, None)?))
        }
    };
    let comp_dir = unit.as_ref().and_then(|unit| unit.comp_dir.as_ref()).map(text).unwrap_or_default();
    let folder = path::compilation_folder(&comp_dir);
    if folder != comp_dir {
        let message = format!(
            "comp_dir `{comp_dir}` was read as `{folder}`; use {} if the sources are elsewhere",
            Setting::PathMap
        );
        decoded.diagnostics.push(Diagnostic::info(Code::CompDirNormalized, message));
    }
    let mut facts = UnitInfo { build_folder: path::normalize(folder), ..UnitInfo::default() };
    facts.dwarf_version = program.as_ref().map(|program| program.header().version());
    if let Some(unit) = &unit {
        let root = unit.entry(unit.header.root_offset())?;
        let producer = root.attr_value(gimli::DW_AT_producer).and_then(|value| dwarf.attr_string(unit, value).ok());
        (facts.producer, facts.dwarf_version) = (producer.as_ref().map(text), Some(unit.header.version()));
        let width = root.attr(SIMD_WIDTH).and_then(|width| width.udata_value()?.try_into().ok());
        decoded.simd_width = decoded.simd_width.or(width);
    }
    decoded.unit.get_or_insert(facts);
    let Some(program) = program else { return Ok(()) };

    let canvas = Canvas::new(kernel, &decoded.instructions);
    let mut program = program.rows();
    let rows = rows::paint(&mut program, &canvas)?;
    let mut files = Files::new(dwarf, unit.as_ref(), program.header(), &comp_dir);
    let mut scopes = match &unit {
        Some(unit) => scopes::paint(dwarf, unit, &canvas)?,
        None => scopes::Scopes::none(&canvas),
    };
    let mut functions = functions::Functions::new(dwarf, unit.as_ref());
    let (chains, mut last, mut has_unnamed_file) = (&mut decoded.chains, None, false);
    for (index, chain) in decoded.chain_of.iter_mut().enumerate().filter(|(_, chain)| chain.is_none()) {
        let Some(row) = rows.at(index) else { continue };
        let key = (row, scopes.at(index));
        if last.is_none_or(|(last, _)| last != key) {
            let file = files.id(row.file, chains);
            has_unnamed_file |= file.is_none();
            let frame = file.map(|file| {
                let (function, parent) = scopes.context(key.1, &mut functions, &mut files, chains);
                chains.frame(Frame { file, line: row.line, column: row.column, function, parent })
            });
            last = Some((key, frame));
        }
        *chain = last.and_then(|(_, frame)| frame);
    }

    let mut warn = |found: bool, code: Code, message: &str| {
        decoded.diagnostics.extend(found.then(|| Diagnostic::warning(code, message)));
    };
    warn(
        has_unnamed_file,
        Code::UnnamedSource,
        "some rows name no file, so their code has no line; give the source a name",
    );
    warn(
        rows.off_instruction,
        Code::RowOffInstruction,
        "some rows start inside an instruction, so lines near them may be off by one instruction; try a newer compiler",
    );
    warn(
        scopes.outside_parent,
        Code::RangeOutsideParent,
        "some inlined code lies outside the function that it was inlined into; the inlined ranges were trusted, \
         and a newer compiler writes them correctly",
    );
    Ok(())
}

fn text(bytes: &Reader<'_>) -> String {
    bytes.to_slice().map(|all| String::from_utf8_lossy(&all[..all.len().min(MAX_TEXT)]).into()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_reported_version_is_the_one_that_is_linked() {
        let entry = format!("name = \"gimli\"\nversion = \"{}.", super::GIMLI_VERSION);
        assert!(include_str!("../../../../../Cargo.lock").contains(&entry));
    }
}
