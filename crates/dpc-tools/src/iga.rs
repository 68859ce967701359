//! Instructions, assembly and branch targets from Intel's disassembler. It reads no DWARF, so the lines are gimli's.

use std::ffi::OsStr;
use std::sync::Arc;

use dpc_core::backend::{Backend, BackendInfo, BackendRun, CancelToken, Provenance, Supplier, gimli};
use dpc_core::module::{KernelId, Module};
use dpc_core::table::DecodedKernel;
use dpc_core::{Code, Error, Result};
use rayon::prelude::*;

use super::assembly::{Disassembly, disagreement, label};
use crate::runner::{Session, ToolRunner};
use crate::tool::Tool;

pub struct Iga(pub Arc<dyn ToolRunner>);

impl Backend for Iga {
    fn name(&self) -> &str {
        "iga"
    }

    fn describe(&self) -> BackendInfo {
        BackendInfo::new(
            self.name(),
            "instructions and assembly from Intel's iga64; lines from gimli",
            self.0.version(Tool::Iga),
        )
    }

    fn check(&self) -> Result<()> {
        self.0.check(Tool::Iga)
    }

    fn decode(&self, module: &Module, kernels: &[KernelId], cancel: &CancelToken) -> Result<BackendRun> {
        let (mut session, tool) = self.0.open(Tool::Iga, cancel)?;
        let mut listings = Vec::new();
        let platform = |id: &KernelId| module.images[id.image].device.iga_platform;
        for group in kernels.chunk_by(|a, b| platform(a) == platform(b)) {
            listings.extend(disassemble(&mut *session, module, group)?);
        }
        let usage = session.close();
        let decode = |(&id, listing): (&KernelId, Disassembly)| {
            cancel.check()?;
            let differs = disagreement(&tool, module.kernel(id), &listing.instructions);
            let mut decoded = DecodedKernel::new(module, id, listing.instructions);
            decoded.assembly = listing.assembly;
            gimli::read_lines(module.kernel(id), &mut decoded);
            decoded.diagnostics.extend(differs);
            Ok(decoded)
        };
        let decoded = kernels.par_iter().zip(listings).map(decode).collect::<Result<_>>()?;
        let mut provenance = Provenance::new(Supplier::built_in(), tool, gimli::supplier());
        provenance.workarounds = vec!["is given bare code, since it reads no container".into()];
        Ok(usage.into_run(decoded, provenance))
    }
}

/// Runs iga64 once, on the code of all `kernels` back to back.
fn disassemble(session: &mut dyn Session, module: &Module, kernels: &[KernelId]) -> Result<Vec<Disassembly>> {
    let device = &module.images[kernels[0].image].device;
    let platform = device.iga_platform.ok_or_else(|| {
        let message = format!("no iga64 platform is known for the device `{}`; use another backend", device.name);
        Error::unusable(Code::UnsupportedInput, message)
    })?;
    let (mut code, mut spans) = (Vec::new(), Vec::new());
    for kernel in kernels.iter().map(|&id| module.kernel(id)) {
        let start = code.len();
        code.extend_from_slice(&kernel.code);
        spans.push(start as u64..code.len() as u64);
        // Padding is read 16 bytes at a time, and must not run into the next kernel.
        let end = kernel.instructions().last().map_or(0, |last| last.offset as usize + usize::from(last.size));
        code.resize(start + end + (kernel.code.len() - end).next_multiple_of(16), 0);
    }
    let mut listings: Vec<Disassembly> = kernels.iter().map(|_| Disassembly::default()).collect();
    if code.is_empty() {
        return Ok(listings);
    }
    let script = r#"cat > code && exec iga64 -d -Xprint-pc "-p=$1" code"#;
    let output = session.run("iga64", &["sh", "-c", script, "sh", platform].map(OsStr::new), &code);
    let output = output.map_err(|error| error.about(format_args!("disassembling for {}", device.name)))?;
    let mut end = 0;
    output.lines(|line| {
        let Some(rest) = line.strip_prefix(b"/* [") else {
            let line = line.trim_ascii();
            return (line.is_empty() || line.starts_with(b"//") || line.strip_suffix(b":").and_then(label).is_some())
                .then_some(());
        };
        let (address, rest) = rest.split_at(memchr::memchr(b']', rest)?);
        let address = u64::from_str_radix(str::from_utf8(address).ok()?, 16).ok()?;
        let index = spans.partition_point(|span| span.start <= address).checked_sub(1)?;
        let (base, text) = (spans[index].start, &rest[memchr::memchr(b'/', rest)? + 1..]);
        end = address.checked_add(listings[index].push(u32::try_from(address - base).ok()?, text, base)?.into())?;
        (address < spans[index].end).then_some(())
    })?;
    if end != code.len() as u64 {
        return Err(output.garbled(format_args!("it covers {end} of {} bytes of code", code.len())));
    }
    Ok(listings)
}
