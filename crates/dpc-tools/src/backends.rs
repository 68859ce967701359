//! The list of backends.

use std::sync::Arc;

use bytes::Bytes;
use dpc_core::backend::{Backend, CancelToken, Supplier, gimli};
use dpc_core::{Code, Error, Result};

use crate::runner::ToolRunner;
use crate::tool::Tool;
use crate::toolchain::{ToolOptions, Toolchain};
use crate::{compiler, decoders, iga, ocloc};

/// The backends that this process knows, available or not.
pub struct Backends {
    all: Vec<Box<dyn Backend>>,
    toolchain: Arc<dyn ToolRunner>,
}

impl Backends {
    /// Looks for no tool yet.
    pub fn new(options: &ToolOptions) -> Self {
        Self::with_runner(Arc::new(Toolchain::new(options)))
    }

    pub fn with_runner(toolchain: Arc<dyn ToolRunner>) -> Self {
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
        self.toolchain.check(Tool::Ocloc).is_ok()
    }

    /// An image for each piece of SPIR-V, and the compiler that made them.
    pub fn compile(&self, spirv: &[Bytes], device: &str, cancel: &CancelToken) -> Result<(Vec<Bytes>, Supplier)> {
        compiler::compile(&*self.toolchain, spirv, device, cancel)
    }

    pub fn iter(&self) -> impl Iterator<Item = &dyn Backend> {
        self.all.iter().map(|backend| &**backend)
    }

    pub fn get(&self, name: &str) -> Result<&dyn Backend> {
        self.iter().find(|backend| backend.name().eq_ignore_ascii_case(name)).ok_or_else(|| {
            let known = self.iter().map(Backend::name).collect::<Vec<_>>().join(", ");
            Error::invalid(Code::UnknownBackend, format!("no backend is named `{name}`; choose one of {known}"))
        })
    }
}
