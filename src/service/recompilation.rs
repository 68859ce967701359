//! Compiles a module's SPIR-V for a symbolizer, and keeps the result where the module is stored.
//!
//! This is async, and is done before the symbolizer runs. As a callback of the symbolizer it would park a thread for
//! each request that waits for the store, and a burst of requests would leave no thread to run the store's queries.

use std::sync::Arc;

use dpc_core::Result;
use dpc_core::backend::CancelToken;
use dpc_core::symbolizer::{DeviceCode, LoadedModule};

use super::context::Context;
use super::modules::Modules;
use crate::access::{Access, ReadPermit};
use crate::ids::ContentId;
use crate::store::{Blob, Recompilation};

/// One module's SPIR-V, and the device that it is wanted for.
pub(super) struct CompileTask<'a> {
    pub context: &'a Arc<Context>,
    pub modules: &'a Modules,
    pub module: &'a LoadedModule,
    pub device: &'a str,
    pub cancel: &'a CancelToken,
}

struct CompiledUpload {
    blob: Blob,
    compiler: String,
}

impl CompileTask<'_> {
    /// A stored module is compiled once for each device.
    pub async fn for_stored(&self, permit: &ReadPermit, id: &ContentId) -> Result<DeviceCode> {
        let compiled = match self.context.store.recompilation(permit, id, self.device).await? {
            Some(earlier) => earlier,
            None => self.compile_and_store(permit, id).await?,
        };
        let module = self.modules.load(permit, &compiled.module).await?.module;
        Ok(DeviceCode { module, compiler: Some(compiled.compiler) })
    }

    /// Nothing is kept of a module that is not stored.
    pub async fn for_upload(&self) -> Result<DeviceCode> {
        let CompiledUpload { blob, compiler } = self.run_compiler()?;
        Ok(DeviceCode { module: self.modules.parse_upload(&blob).await?, compiler: Some(compiler) })
    }

    async fn compile_and_store(&self, reader: &ReadPermit, original: &ContentId) -> Result<Recompilation> {
        let CompiledUpload { blob, compiler } = self.run_compiler()?;
        // The server keeps the result for its own sake, so the caller needs no right to write.
        let permit = Access::unrestricted().write(reader.project())?;
        let compiled = Recompilation { module: self.modules.add(&permit, blob).await?.summary.id, compiler };
        self.context.store.add_recompilation(&permit, original, self.device, &compiled).await?;
        Ok(compiled)
    }

    fn run_compiler(&self) -> Result<CompiledUpload> {
        self.context.cpu.in_background(|| {
            let compiled = self.context.backends.compile(&self.module.module.spirv, self.device, self.cancel)?;
            Ok(CompiledUpload { blob: self.context.blob_of(&compiled.bytes)?, compiler: compiled.compiler })
        })
    }
}
