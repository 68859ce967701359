//! A program that the operator names, which reads a JSON request and prints a JSON reply. See docs/backends.md.

use std::ffi::OsStr;
use std::sync::Arc;

use dpc_core::backend::{Backend, BackendInfo, BackendRun, CancelToken, Supplier};
use dpc_core::module::{KernelId, Module};
use dpc_core::{Code, Diagnostic, Error, Result};
use serde::{Deserialize, Serialize};

use super::{Answers, ELF, Question, ToolFrame};
use crate::runner::ToolRunner;

const PROTOCOL: u32 = 1;
/// Messages do not give the program's path, since a server's clients read them.
const LABEL: &str = "the backend command";

pub struct Command(pub Arc<dyn ToolRunner>);

#[derive(Serialize)]
struct Request<'a> {
    protocol: u32,
    elf: &'a str,
    kernels: Vec<KernelRequest<'a>>,
}

#[derive(Serialize)]
struct KernelRequest<'a> {
    name: &'a str,
    device: &'a str,
    /// In hex, since not every language's JSON keeps 64 bits.
    address: String,
    offsets: Vec<u32>,
}

#[derive(Deserialize)]
struct Reply {
    decoder: Supplier,
    chains: Vec<Vec<ToolFrame>>,
    /// For each kernel and each of its offsets, an index into `chains`.
    kernels: Vec<Vec<Option<u32>>>,
}

impl Backend for Command {
    fn name(&self) -> &str {
        "command"
    }

    fn describe(&self) -> BackendInfo {
        let version = self.0.command_path().map(|_| format!("protocol {PROTOCOL}"));
        BackendInfo::new(self.name(), "lines and chains from a program that the operator configures", version)
    }

    fn check(&self) -> Result<()> {
        self.0.command_path().map(drop)
    }

    fn decode(&self, module: &Module, kernels: &[KernelId], cancel: &CancelToken) -> Result<BackendRun> {
        let program = self.0.command_path()?;
        let mut session = self.0.open_local(cancel)?;
        let mut decoder = None;
        let decoded = super::decode(&mut *session, module, kernels, &mut |session, question| {
            let output = session.run(LABEL, &[program.as_os_str()].map(OsStr::new), &request(question)?)?;
            let reply: Reply = serde_json::from_reader(output.reader()).map_err(|error| output.garbled(error))?;
            let asked = question.kernels.iter().map(|(decoded, _)| decoded.instructions.len());
            if !reply.kernels.iter().map(Vec::len).eq(asked) {
                return Err(output.garbled("`kernels` needs a list for each kernel, with an item for each offset"));
            }
            let chain_of = reply.kernels.concat();
            if let Some(index) = chain_of.iter().flatten().find(|&&index| index as usize >= reply.chains.len()) {
                return Err(output.garbled(format_args!("`chains` has no item {index}")));
            }
            decoder = Some(reply.decoder);
            Ok(Answers { chains: reply.chains, chain_of })
        })?;
        let unasked =
            decoder.is_none().then(|| Diagnostic::info(Code::ToolMessage, format!("{LABEL} had no DWARF to read")));
        let mut provenance =
            super::provenance(decoder.unwrap_or(Supplier { name: "command".into(), version: "unknown".into() }));
        provenance.borrowed.push(format!("{}, unless the reply says", super::DECLARATIONS));
        let mut run = session.close().into_run(decoded, provenance);
        run.diagnostics.extend(unasked);
        Ok(run)
    }
}

fn request(question: &Question<'_>) -> Result<Vec<u8>> {
    let kernels = question.kernels.iter().map(|(decoded, address)| KernelRequest {
        name: &decoded.kernel.name,
        device: &decoded.kernel.device,
        address: format!("{address:#x}"),
        offsets: decoded.instructions.iter().map(|instruction| instruction.offset).collect(),
    });
    serde_json::to_vec(&Request { protocol: PROTOCOL, elf: ELF, kernels: kernels.collect() }).map_err(Error::internal)
}
