//! Gives a just-in-time build the code that it would run on a device.

use bytes::Bytes;
use dpc_core::backend::CancelToken;
use dpc_core::module::{Device, Module};
use dpc_core::{Code, Error, Result};
use dpc_tools::Backends;

pub struct Recompiled {
    /// A module of its own, with an image for each piece of SPIR-V.
    pub bytes: Bytes,
    /// Its name and version. The user's driver may have another, and emit other code.
    pub compiler: String,
}

/// Whether only compiling can give `module` code for `device`.
pub fn is_needed(module: &Module, device: &str) -> bool {
    let mut devices = module.images.iter().map(|image| &image.device);
    !module.spirv.is_empty() && !devices.any(|found| Device::is_called(&found.name, found.version.as_deref(), device))
}

pub fn recompile(module: &Module, device: &str, backends: &Backends, cancel: &CancelToken) -> Result<Recompiled> {
    if module.spirv.is_empty() {
        return Err(Error::unusable(
            Code::NoSpirv,
            "the module holds no SPIR-V to compile; choose a device that it has code for",
        ));
    }
    let (mut images, compiler) = backends
        .compile(&module.spirv, device, cancel)
        .map_err(|error| error.about("compiling the module's SPIR-V"))?;
    if images.len() > 1 {
        let mut archive = Vec::new();
        dpc_core::module::write_archive(images.iter(), &mut archive)?;
        images = vec![archive.into()];
    }
    Ok(Recompiled { bytes: images.swap_remove(0), compiler: format!("{} {}", compiler.name, compiler.version) })
}
