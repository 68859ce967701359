//! What the command line gives a symbolizer: modules from files, and the compiler on this machine.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use dpc_core::backend::CancelToken;
use dpc_core::module::disk::{self, DiskScratch};
use dpc_core::module::{Module, Scratch, UnpackLimits};
use dpc_core::symbolizer::{Compiler, DeviceCode, LoadedModule, TwinSource};
use dpc_core::{Error, Result};
use dpc_tools::Backends;

/// A file's bytes, or those of standard input for `-`.
pub fn read(path: &Path) -> Result<Bytes> {
    let scratch = DiskScratch::default();
    let bytes = if path == Path::new("-") {
        scratch.store(&mut std::io::stdin())
    } else {
        File::open(path).and_then(|file| disk::map(&file, &scratch))
    };
    bytes.map_err(|error| Error::from(error).about(path.display()))
}

pub fn read_module(path: &Path, limits: UnpackLimits) -> Result<Arc<LoadedModule>> {
    let module =
        Module::parse(read(path)?, &DiskScratch::default(), limits).map_err(|error| error.about(path.display()))?;
    Ok(LoadedModule::new(&path.display().to_string(), module))
}

pub struct LocalCompiler {
    pub backends: Arc<Backends>,
    pub limits: UnpackLimits,
}

impl Compiler for LocalCompiler {
    fn compile(&self, module: &LoadedModule, device: &str, cancel: &CancelToken) -> Result<DeviceCode> {
        let compiled = self.backends.compile(&module.module.spirv, device, cancel)?;
        let parsed = Module::parse(compiled.bytes, &DiskScratch::default(), self.limits)?;
        let module = LoadedModule::new(&format!("{} compiled for {device}", module.name), parsed);
        Ok(DeviceCode { module, compiler: Some(compiled.compiler) })
    }
}

/// The module of `--debug-file`. It is read beforehand, so a wrong path is an error even where no kernel needs it.
pub struct DebugFile(pub Arc<LoadedModule>);

impl TwinSource for DebugFile {
    fn open(&self, _name: &str) -> Result<Arc<LoadedModule>> {
        Ok(self.0.clone())
    }
}
