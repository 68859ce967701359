//! A module and the kernels wanted in; each kernel's instructions and inline chains out.

mod gimli;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::diagnostic::Diagnostic;
use crate::error::{Error, Kind, Result};
use crate::module::{KernelId, Module};
use crate::table::Decoded;

pub const DEFAULT: &str = "gimli";

pub trait Backend: Send + Sync {
    fn name(&self) -> &str;

    /// What it is, and whether it can run here.
    fn describe(&self) -> BackendInfo;

    /// Gives one [`Decoded`] for each of `kernels`, in their order. It never falls back to another backend.
    fn decode(&self, module: &Module, kernels: &[KernelId], cancel: &Cancel) -> Result<Run>;
}

pub struct Run {
    pub kernels: Vec<Decoded>,
    pub provenance: Provenance,
    pub diagnostics: Vec<Diagnostic>,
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

/// What supplied each part of a run. Two runs with the same supplier of `lines` do not confirm each other's lines.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Provenance {
    pub kernels: Supplier,
    pub instructions: Supplier,
    pub lines: Supplier,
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
}

impl Default for Backends {
    fn default() -> Self {
        Self { all: vec![Box::new(gimli::Gimli)] }
    }
}

impl Backends {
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
