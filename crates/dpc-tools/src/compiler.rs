//! Compiles SPIR-V with ocloc, as the driver would at run time.

use std::ffi::OsStr;
use std::io::Read;

use bytes::Bytes;
use dpc_core::backend::{CancelToken, Supplier};
use dpc_core::{Code, Error, Result};

use crate::runner::ToolRunner;
use crate::tool::Tool;

/// A family name such as `xe2` gives an archive, which gets no suffix.
const COMPILE: &str = r#"set -e; rm -f out out.*; cat > in.spv
ocloc compile -spirv_input -file in.spv -device "$1" -options "$2" -output out -output_no_suffix >&2
for file in out.bin out.ar out; do [ ! -f $file ] || exec cat $file; done"#;

/// Compiles each of `modules` to an image. Also returns the compiler's name and version.
pub fn compile(
    toolchain: &dyn ToolRunner,
    modules: &[Bytes],
    device: &str,
    cancel: &CancelToken,
) -> Result<(Vec<Bytes>, Supplier)> {
    let device = device_argument(device)?;
    let (mut session, compiler) = toolchain.open(Tool::Ocloc, cancel)?;
    let mut images = Vec::new();
    for spirv in modules {
        let options = if is_explicit_simd(spirv) { "-g -vc-codegen" } else { "-g" };
        let command = ["sh", "-c", COMPILE, "sh", &device, options].map(OsStr::new);
        let output = session.run("ocloc", &command, spirv)?;
        let mut image = Vec::new();
        output.reader().read_to_end(&mut image)?;
        images.push(image.into());
    }
    Ok((images, compiler))
}

/// The device's name as ocloc spells it. Anything that ocloc could take for a list or an option is refused.
fn device_argument(device: &str) -> Result<String> {
    let name = device.trim().to_ascii_lowercase().replace('_', "-");
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-".contains(&byte));
    if is_plain && name.len() <= 32 && name.starts_with(|first: char| first.is_ascii_alphanumeric()) {
        return Ok(name);
    }
    Err(Error::invalid(Code::BadDevice, "a device is one name or IP version as ocloc spells it, such as bmg or 20.1.0"))
}

/// Whether this is ESIMD code, which needs the vector compiler.
///
/// Such a module declares a capability for it. The capabilities follow the five-word header.
fn is_explicit_simd(spirv: &[u8]) -> bool {
    const CAPABILITY: [u8; 4] = (2u32 << 16 | 17).to_le_bytes();
    const VECTOR_COMPUTE: [u8; 4] = 5617u32.to_le_bytes();
    let instructions = spirv.get(20..).unwrap_or_default().chunks_exact(8);
    instructions.take_while(|words| words[..4] == CAPABILITY).any(|words| words[4..] == VECTOR_COMPUTE)
}
