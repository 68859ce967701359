//! Step 1: gives a just-in-time build the code that it would run on the requested device.

use std::sync::Arc;

use super::{Environment, LoadedModule, ResolveRequest};
use crate::backend::CancelToken;
use crate::module::Device;
use crate::{Code, Diagnostic, Result};

/// Compiles SPIR-V as the driver would.
pub trait Compiler: Send + Sync {
    /// A module with one image for each piece of `module`'s SPIR-V.
    fn compile(&self, module: &LoadedModule, device: &str, cancel: &CancelToken) -> Result<DeviceCode>;
}

/// A module whose kernels are ready to be decoded.
#[derive(Clone)]
pub struct DeviceCode {
    pub module: Arc<LoadedModule>,
    /// The compiler's name and version, if the module was compiled here from the user's SPIR-V.
    pub compiler: Option<String>,
}

impl DeviceCode {
    /// What goes beside every result for recompiled code.
    pub fn recompiled_notice(&self) -> Option<Diagnostic> {
        let compiler = self.compiler.as_ref()?;
        let message = format!("the code was compiled from SPIR-V by {compiler}; your driver may emit other code");
        Some(Diagnostic::info(Code::Recompiled, message))
    }
}

/// The request's device, if only compiling can give `code` an image for it.
pub(super) fn target_device<'a>(code: &DeviceCode, request: &'a ResolveRequest) -> Option<&'a str> {
    let wanted = request.selector.device.as_deref()?;
    let module = &code.module.module;
    let mut devices = module.images.iter().map(|image| &image.device);
    let has_image = devices.any(|device| Device::is_called(&device.name, device.version.as_deref(), wanted));
    let can_compile = !module.spirv.is_empty() && code.compiler.is_none();
    (can_compile && !has_image).then_some(wanted)
}

/// `code` itself, unless it has to be compiled and there is a compiler.
pub(super) fn for_request(
    code: &DeviceCode,
    request: &ResolveRequest,
    environment: &Environment,
) -> Result<DeviceCode> {
    match (target_device(code, request), &environment.compiler) {
        (Some(device), Some(compiler)) => compiler.compile(&code.module, device, &environment.cancel),
        _ => Ok(code.clone()),
    }
}
