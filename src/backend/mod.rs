//! A module and the kernels wanted in; each kernel's instructions and inline chains out.
//!
//! `gimli` works in this process. The others run outside tools through `toolchain`.

mod assembly;
mod compiler;
mod decoders;
mod gimli;
mod iga;
mod ocloc;
#[cfg_attr(fuzzing, path = "../../fuzz/src/replay.rs")]
mod toolchain;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use self::toolchain::ToolOptions;
use self::toolchain::{Tool, Toolchain, Usage};
use crate::diagnostic::Diagnostic;
use crate::error::{Error, Kind, Result};
use crate::module::{KernelId, Module};
use crate::table::Decoded;

pub const DEFAULT: &str = "gimli";

pub trait Backend: Send + Sync {
    fn name(&self) -> &str;

    /// What it is, and whether it can run here.
    fn describe(&self) -> BackendInfo;

    /// Fails with how to get it if it is missing. Unlike [`Self::describe`], this runs no tool.
    fn check(&self) -> Result<()> {
        Ok(())
    }

    /// Gives one [`Decoded`] for each of `kernels`, in their order. It never falls back to another backend.
    fn decode(&self, module: &Module, kernels: &[KernelId], cancel: &Cancel) -> Result<Run>;
}

pub struct Run {
    pub kernels: Vec<Decoded>,
    pub provenance: Provenance,
    pub diagnostics: Vec<Diagnostic>,
}

impl Run {
    fn with_tools(kernels: Vec<Decoded>, provenance: Provenance, usage: Usage) -> Self {
        let Usage { tool_seconds, sandbox_seconds, peak_bytes: tool_peak_bytes, messages } = usage;
        Self {
            kernels,
            provenance: Provenance { tool_seconds, sandbox_seconds, tool_peak_bytes, ..provenance },
            diagnostics: messages,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct BackendInfo {
    #[schema(example = "gimli")]
    pub name: String,
    pub description: String,
    pub available: bool,
    pub version: Option<String>,
    /// Why it is not available, and how to get it.
    pub reason: Option<String>,
}

impl BackendInfo {
    fn new(name: &str, description: &str, version: Result<String>) -> Self {
        let reason = version.as_ref().err().map(|error| error.message.clone());
        Self {
            name: name.into(),
            description: description.into(),
            available: reason.is_none(),
            version: version.ok(),
            reason,
        }
    }
}

/// What supplied each part of a run. Two runs with the same supplier of `lines` do not confirm each other's lines.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Provenance {
    pub kernels: Supplier,
    pub instructions: Supplier,
    pub lines: Supplier,
    /// Time inside outside tools.
    pub tool_seconds: f64,
    /// Time spent starting and removing their container or folder, and copying to and from it.
    pub sandbox_seconds: f64,
    /// The most memory that one tool held. Measuring it needs GNU time, which the container has.
    pub tool_peak_bytes: Option<u64>,
    /// What has to be done so that the tool can read the input.
    pub workarounds: Vec<String>,
    /// Facts that the tool does not print, which come from the default backend.
    pub borrowed: Vec<String>,
}

impl Provenance {
    pub fn new(kernels: Supplier, instructions: Supplier, lines: Supplier) -> Self {
        let (workarounds, borrowed) = Default::default();
        Self {
            kernels,
            instructions,
            lines,
            tool_seconds: 0.0,
            sandbox_seconds: 0.0,
            tool_peak_bytes: None,
            workarounds,
            borrowed,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Supplier {
    #[schema(example = "gimli")]
    pub name: String,
    pub version: String,
}

impl Supplier {
    /// This program's own container reader and instruction walk.
    pub fn built_in() -> Self {
        Self { name: env!("CARGO_PKG_NAME").into(), version: env!("CARGO_PKG_VERSION").into() }
    }
}

/// Asks running work to stop.
#[derive(Clone, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn check(&self) -> Result<()> {
        if self.0.load(Ordering::Relaxed) {
            return Err(Error::new(Kind::Conflict, "cancelled", "the work was cancelled"));
        }
        Ok(())
    }
}

/// The backends that this process knows, available or not.
pub struct Backends {
    all: Vec<Box<dyn Backend>>,
    toolchain: Arc<Toolchain>,
}

#[cfg(test)]
impl Default for Backends {
    fn default() -> Self {
        Self::new(&ToolOptions::default())
    }
}

impl Backends {
    /// Looks for no tool yet.
    pub fn new(options: &ToolOptions) -> Self {
        let toolchain = Arc::new(Toolchain::new(options));
        let mut all: Vec<Box<dyn Backend>> = vec![
            Box::new(gimli::Gimli),
            Box::new(ocloc::Ocloc(toolchain.clone())),
            Box::new(iga::Iga(toolchain.clone())),
        ];
        all.extend(decoders::libraries(&toolchain).map(|decoder| Box::new(decoder) as Box<dyn Backend>));
        all.push(Box::new(decoders::Command(toolchain.clone())));
        Self { all, toolchain }
    }

    /// The backend, if it can run here. The error says how to get it.
    pub fn require(&self, name: &str) -> Result<&dyn Backend> {
        let backend = self.get(name)?;
        backend
            .check()
            .map_err(|error| error.about(format_args!("the {} backend is not available", backend.name())))?;
        Ok(backend)
    }

    /// A backend that gives assembly, if one can run here.
    pub fn disassembler(&self) -> Result<&dyn Backend> {
        self.require("iga").or_else(|error| self.require("ocloc").map_err(|_| error))
    }

    /// Whether ocloc is there to compile SPIR-V.
    pub fn can_compile(&self) -> bool {
        self.toolchain.place(Tool::Ocloc).is_ok()
    }

    /// An image for each piece of SPIR-V, and the compiler that made them.
    pub fn compile(&self, spirv: &[Bytes], device: &str, cancel: &Cancel) -> Result<(Vec<Bytes>, Supplier)> {
        compiler::compile(&self.toolchain, spirv, device, cancel)
    }

    pub fn iter(&self) -> impl Iterator<Item = &dyn Backend> {
        self.all.iter().map(|backend| &**backend)
    }

    pub fn get(&self, name: &str) -> Result<&dyn Backend> {
        self.iter().find(|backend| backend.name().eq_ignore_ascii_case(name)).ok_or_else(|| {
            let known = self.iter().map(Backend::name).collect::<Vec<_>>().join(", ");
            Error::invalid("unknown_backend", format!("no backend is named `{name}`; choose one of {known}"))
        })
    }
}
