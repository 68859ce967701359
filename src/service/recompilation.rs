//! The compiler that the server gives its symbolizers.

use std::sync::Arc;

use dpc_core::Result;
use dpc_core::backend::CancelToken;
use dpc_core::symbolizer::{Compiler, DeviceCode, LoadedModule};

use super::context::Context;
use super::modules::Modules;
use crate::access::{Access, ReadPermit};
use crate::ids::ContentId;
use crate::store::{Blob, Recompilation};

pub(super) struct ServerCompiler {
    pub context: Arc<Context>,
    pub modules: Modules,
    pub permit: ReadPermit,
    /// Set for a stored module, which is compiled once for each device. Nothing is kept of any other.
    pub stored_as: Option<ContentId>,
}

struct CompiledUpload {
    blob: Blob,
    compiler: String,
}

impl Compiler for ServerCompiler {
    fn compile(&self, module: &LoadedModule, device: &str, cancel: &CancelToken) -> Result<DeviceCode> {
        let Some(id) = &self.stored_as else {
            let CompiledUpload { blob, compiler } = self.run_compiler(module, device, cancel)?;
            let module = self.context.wait_for(self.modules.parse_upload(&blob))?;
            return Ok(DeviceCode { module, compiler: Some(compiler) });
        };
        let compiled = match self.context.wait_for(self.context.store.recompilation(&self.permit, id, device))? {
            Some(earlier) => earlier,
            None => {
                let upload = self.run_compiler(module, device, cancel)?;
                self.context.wait_for(self.store(id, device, upload))?
            }
        };
        let module = self.modules.load_blocking(&self.permit, &compiled.module)?;
        Ok(DeviceCode { module, compiler: Some(compiled.compiler) })
    }
}

impl ServerCompiler {
    fn run_compiler(&self, module: &LoadedModule, device: &str, cancel: &CancelToken) -> Result<CompiledUpload> {
        self.context.cpu.in_background(|| {
            let compiled = self.context.backends.compile(&module.module.spirv, device, cancel)?;
            Ok(CompiledUpload { blob: self.context.blob_of(&compiled.bytes)?, compiler: compiled.compiler })
        })
    }

    async fn store(&self, original: &ContentId, device: &str, upload: CompiledUpload) -> Result<Recompilation> {
        // The server keeps the result for its own sake, so the caller needs no right to write.
        let permit = Access::unrestricted().write(self.permit.project())?;
        let module = self.modules.add(&permit, upload.blob).await?.summary.id;
        let compiled = Recompilation { module, compiler: upload.compiler };
        self.context.store.add_recompilation(&permit, original, device, &compiled).await?;
        Ok(compiled)
    }
}
