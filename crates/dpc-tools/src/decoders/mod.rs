//! The relinked ELF and every instruction's address in; the chains that another DWARF library finds out.
//!
//! Every file, line and column is the outside decoder's own. What it does not print is borrowed from gimli, and the
//! run's provenance lists it.

mod command;
mod libdw;
mod libdwarf;
mod llvm;

use std::sync::Arc;

use dpc_core::backend::{Backend, BackendInfo, BackendRun, CancelToken, Provenance, Supplier, gimli};
use dpc_core::module::{KernelId, Module};
use dpc_core::table::{Chains, DecodedKernel, FileLine, Frame, FrameId, Function, MAX_CHAIN, names};
use dpc_core::{Code, Error, Result};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::Deserialize;

pub use self::command::Command;
use crate::runner::{Session, ToolRunner};
use crate::tool::Tool;

/// The name of the relinked file in the tool's working folder.
const ELF: &str = "module.elf";
const RELINKED: &str =
    "is given a relinked ELF: unpacked, relocated, marked x86-64, and each kernel at its own address";
const UNIT_FACTS: &str = "the unit's producer, version and build folder";
const JOINED_TWICE: &str = "puts the build folder before a `host:/path` once more, which is undone";
const DECLARATIONS: &str = "where functions are declared";

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
struct ToolFrame {
    file: String,
    line: u32,
    #[serde(default)]
    column: u32,
    #[serde(default)]
    function: Option<String>,
    #[serde(default)]
    declared: Option<Declaration>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
struct Declaration {
    file: String,
    line: u32,
}

#[derive(Default)]
struct Answers {
    /// Each innermost first.
    chains: Vec<Vec<ToolFrame>>,
    /// For each address, an index into `chains`.
    chain_of: Vec<Option<u32>>,
}

/// One relinked file, which is in the session's folder, and what is asked of it.
struct Question<'a> {
    /// Ascending.
    addresses: Vec<u64>,
    /// Each kernel with its address.
    kernels: Vec<(&'a DecodedKernel, u64)>,
}

impl Question<'_> {
    /// One address a line, in hex.
    fn address_lines(&self) -> Vec<u8> {
        use std::fmt::Write;
        let mut lines = String::with_capacity(12 * self.addresses.len());
        for address in &self.addresses {
            let _ = writeln!(lines, "{address:#x}");
        }
        lines.into_bytes()
    }
}

/// What tells one library's backend from another's.
struct Library {
    name: &'static str,
    tool: Tool,
    description: &'static str,
    workarounds: &'static [&'static str],
    borrowed: &'static [&'static str],
    ask: fn(&mut dyn Session, &Question<'_>) -> Result<Answers>,
}

pub struct Decoder(&'static Library, Arc<dyn ToolRunner>);

pub fn libraries(toolchain: &Arc<dyn ToolRunner>) -> [Decoder; 3] {
    [&llvm::LIBRARY, &libdw::LIBRARY, &libdwarf::LIBRARY].map(|library| Decoder(library, toolchain.clone()))
}

impl Backend for Decoder {
    fn name(&self) -> &str {
        self.0.name
    }

    fn describe(&self) -> BackendInfo {
        BackendInfo::new(self.0.name, self.0.description, self.1.version(self.0.tool))
    }

    fn check(&self) -> Result<()> {
        self.1.check(self.0.tool)
    }

    fn decode(&self, module: &Module, kernels: &[KernelId], cancel: &CancelToken) -> Result<BackendRun> {
        let (mut session, tool) = self.1.open(self.0.tool, cancel)?;
        let decoded = decode(&mut *session, module, kernels, &mut { self.0.ask })?;
        let mut provenance = provenance(tool);
        provenance.workarounds.extend(self.0.workarounds.iter().map(|&text| text.into()));
        provenance.borrowed.extend(self.0.borrowed.iter().map(|&text| text.into()));
        Ok(session.close().into_run(decoded, provenance))
    }
}

fn provenance(lines: Supplier) -> Provenance {
    let mut provenance = Provenance::new(Supplier::built_in(), Supplier::built_in(), lines);
    (provenance.workarounds, provenance.borrowed) = (vec![RELINKED.into()], vec![UNIT_FACTS.into()]);
    provenance
}

/// Asks once for each file of DWARF: a zebin's kernels share one.
fn decode(
    session: &mut dyn Session,
    module: &Module,
    kernels: &[KernelId],
    ask: &mut dyn FnMut(&mut dyn Session, &Question<'_>) -> Result<Answers>,
) -> Result<Vec<DecodedKernel>> {
    let with_facts = |&id: &KernelId| {
        let mut decoded = DecodedKernel::new(module, id, module.kernel(id).instructions());
        gimli::read_lines(module.kernel(id), &mut decoded);
        decoded
    };
    let mut all: Vec<DecodedKernel> = kernels.par_iter().map(with_facts).collect();
    for group in all.chunk_by_mut(|a, b| Arc::ptr_eq(&module.kernel(a.id).debug, &module.kernel(b.id).debug)) {
        let kernel = |decoded: &DecodedKernel| module.kernel(decoded.id);
        if group.iter().map(kernel).all(|kernel| kernel.debug.units(kernel.slot).is_empty()) {
            continue;
        }
        let relinked = kernel(&group[0]).relink()?;
        session.put(ELF, &relinked.elf)?;
        let address = |decoded: &DecodedKernel| relinked.addresses[kernel(decoded).slot];
        let mut group: Vec<&mut DecodedKernel> = group.iter_mut().collect();
        group.sort_by_key(|decoded| address(decoded));
        let (mut question, mut starts) = (Question { addresses: Vec::new(), kernels: Vec::new() }, Vec::new());
        for decoded in &group {
            let base = address(decoded);
            starts.push(question.addresses.len());
            question.addresses.extend(decoded.instructions.iter().map(|found| base.wrapping_add(found.offset.into())));
            question.kernels.push((decoded, base));
        }
        if question.addresses.is_empty() {
            continue;
        }
        let answers = ask(session, &question)?;
        if answers.chains.iter().any(|chain| chain.len() > MAX_CHAIN) {
            return Err(Error::unusable(
                Code::ToolOutput,
                format!("the decoder gave a chain of more than {MAX_CHAIN} frames"),
            ));
        }
        group.into_par_iter().zip(starts).for_each(|(decoded, start)| adopt(decoded, &answers, start));
    }
    Ok(all)
}

/// Replaces gimli's chains with the tool's answers from `start` on.
fn adopt(decoded: &mut DecodedKernel, answers: &Answers, start: usize) {
    let ours = std::mem::take(&mut decoded.chains);
    let folder = decoded.unit.as_ref().map(|unit| unit.build_folder.clone()).unwrap_or_default();
    let mut made = FxHashMap::default();
    for (chain, answer) in decoded.chain_of.iter_mut().zip(answers.chain_of.iter().skip(start)) {
        let our_chain = *chain;
        let make =
            |answer: u32| intern(&answers.chains[answer as usize], &folder, &ours, our_chain, &mut decoded.chains);
        *chain = *made.entry((*answer, our_chain)).or_insert_with(|| answer.and_then(make));
    }
    if decoded.chain_of.iter().any(Option::is_some) {
        decoded.unit.get_or_insert_default();
    }
}

fn intern(
    theirs: &[ToolFrame],
    folder: &str,
    ours: &Chains,
    our_chain: Option<FrameId>,
    chains: &mut Chains,
) -> Option<FrameId> {
    theirs.first().filter(|innermost| !innermost.file.is_empty())?;
    // Counted from the outside, a frame is of the same function for as long as the call sites around it agree.
    let mut lenders: Vec<&Frame> = ours.chain(our_chain).collect();
    let mut parent = None;
    for frame in theirs.iter().rev().filter(|frame| !frame.file.is_empty()) {
        let lender = lenders.pop();
        if lender.is_some_and(|lender| lender.line != frame.line) {
            lenders.clear();
        }
        let lent = lender.and_then(|lender| lender.function).map(|id| ours.function_at(id));
        let function = frame.function.as_ref().filter(|name| !name.is_empty()).map(|name| {
            let own = frame.declared.as_ref().map(|at| (&*at.file, at.line));
            let declared = own.or_else(|| lent?.declared.map(|at| (ours.file_at(at.file), at.line)));
            let declared =
                declared.map(|(file, line)| FileLine { file: chains.file(joined_once(file, folder).into()), line });
            chains.function(Function { name: names::without_typeinfo(name).into(), declared })
        });
        let file = chains.file(joined_once(&frame.file, folder).into());
        parent = Some(chains.frame(Frame { file, line: frame.line, column: frame.column, function, parent }));
    }
    parent
}

/// `host:/app/host:/app/a.cpp` is what a tool makes of a folder that it takes for a relative one.
fn joined_once<'a>(file: &'a str, build_folder: &str) -> &'a str {
    let Some((host, path)) = file.split_once(':') else { return file };
    let rest = path.strip_prefix(build_folder).and_then(|rest| rest.strip_prefix('/'));
    rest.filter(|rest| rest.strip_prefix(host).is_some_and(|rest| rest.starts_with(":/"))).unwrap_or(file)
}

/// Parses each distinct answer once: a module has far fewer chains than instructions.
#[derive(Default)]
struct Memo {
    answers: Answers,
    known: FxHashMap<Vec<u8>, u32>,
}

impl Memo {
    fn push(&mut self, text: &[u8], parse: impl FnOnce(&[u8]) -> Option<Vec<ToolFrame>>) -> Option<()> {
        let index = match self.known.get(text) {
            Some(&index) => index,
            None => {
                self.answers.chains.push(parse(text)?);
                *self.known.entry(text.into()).or_insert(self.answers.chains.len() as u32 - 1)
            }
        };
        self.answers.chain_of.push(Some(index));
        Some(())
    }
}

fn hex(text: &[u8]) -> Option<u64> {
    u64::from_str_radix(str::from_utf8(text.strip_prefix(b"0x")?).ok()?, 16).ok()
}

fn expect_all(output: &crate::output::Output, answers: Answers, question: &Question<'_>) -> Result<Answers> {
    let (given, asked) = (answers.chain_of.len(), question.addresses.len());
    if given == asked {
        Ok(answers)
    } else {
        Err(output.garbled(format_args!("it answers {given} of {asked} addresses")))
    }
}
