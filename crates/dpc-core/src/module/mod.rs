//! Bytes in; device images and their kernels out.
//!
//! A [`Module`] is any file that a build produces. It holds [`Image`]s, each compiled for one device, and those hold
//! [`Kernel`]s. Nothing here opens a path: the caller supplies the bytes and the [`Scratch`] to unpack into.

mod addresses;
mod calls;
mod container;
mod debug;
mod device;
pub mod disk;
pub mod elf;
mod fixes;
mod hint;
mod instructions;
mod legacy;
mod pairing;
mod parts;
mod relink;
mod unpack;
mod ze_info;
mod zebin;

use std::sync::Arc;

use bytes::Bytes;
pub use calls::Calls;
pub use container::write_archive;
pub use debug::{ADDRESS_MASK, DebugObject, Reader};
pub use device::Device;
pub use instructions::Instruction;
pub use pairing::UnitAt;
pub use parts::{ZebinParts, ZebinSection, ZebinSymbol};
pub use relink::Relinked;
pub use unpack::{InMemory, Scratch, UnpackLimits};

use crate::{Code, Diagnostic, Error, Result, Setting, Severity};

/// The text section that holds the functions which several kernels call. It is listed as a kernel.
pub const SHARED_FUNCTIONS: &str = "Intel_Symbol_Table_Void_Program";

#[derive(Default)]
pub struct Module {
    pub images: Vec<Image>,
    /// Intermediate code that no image was compiled from yet.
    pub spirv: Vec<Bytes>,
    pub diagnostics: Vec<Diagnostic>,
    /// How many bytes were unpacked from compressed parts.
    pub unpacked: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ImageFormat {
    Zebin,
    Legacy,
}

pub struct Image {
    pub format: ImageFormat,
    pub device: Device,
    /// The image as a file of its own, out of its container.
    pub bytes: Bytes,
    pub kernels: Vec<Kernel>,
}

pub struct Kernel {
    pub name: String,
    pub code: Bytes,
    /// Where the code starts in the image's bytes.
    pub file_offset: u64,
    /// Set in an image that the driver returned at run time.
    pub load_address: Option<u64>,
    /// The DWARF that may describe this kernel. A zebin's kernels share one; a legacy kernel has its own.
    pub debug: Arc<DebugObject>,
    /// This kernel's position among those that `debug` describes.
    pub slot: usize,
    /// The kernels of this image that refer to a function in this one.
    pub callers: Vec<usize>,
    links: calls::Links,
    info: Arc<ze_info::ZeInfo>,
}

/// A kernel's position in its module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct KernelId {
    pub image: usize,
    pub index: usize,
}

impl Module {
    /// Finds every device image in `bytes`. DWARF is not decoded yet.
    pub fn parse(bytes: Bytes, space: &dyn Scratch, limits: UnpackLimits) -> Result<Self> {
        let mut module = container::read(bytes, space, limits)?;
        if module.images.is_empty() {
            module.diagnostics.push(Diagnostic::new(Severity::Warning, Code::SpirvOnly, spirv_only_message()));
        }
        Ok(module)
    }

    /// Fails for a module that has to be compiled first.
    pub fn require_code(&self) -> Result<()> {
        if self.images.is_empty() { Err(Error::unusable(Code::SpirvOnly, spirv_only_message())) } else { Ok(()) }
    }

    pub fn kernel_ids(&self) -> impl Iterator<Item = KernelId> + '_ {
        let ids =
            |(image, found): (usize, &Image)| (0..found.kernels.len()).map(move |index| KernelId { image, index });
        self.images.iter().enumerate().flat_map(ids)
    }

    pub fn kernel(&self, id: KernelId) -> &Kernel {
        &self.images[id.image].kernels[id.index]
    }

    /// `wanted`, and every kernel whose calls can lead into one of them, in module order.
    pub fn with_callers(&self, wanted: &[KernelId]) -> Vec<KernelId> {
        let mut found: std::collections::BTreeSet<KernelId> = wanted.iter().copied().collect();
        let mut pending = wanted.to_vec();
        while let Some(id) = pending.pop() {
            let callers = self.kernel(id).callers.iter().map(|&index| KernelId { index, ..id });
            pending.extend(callers.filter(|caller| found.insert(*caller)));
        }
        found.into_iter().collect()
    }

    /// The device images and SPIR-V alone, as an archive that reads back with the same image numbers.
    pub fn write_device_parts(&self, out: &mut dyn std::io::Write) -> std::io::Result<()> {
        container::write_archive(self.images.iter().map(|image| &image.bytes).chain(&self.spirv), out)
    }
}

impl Kernel {
    /// Every instruction, without the padding.
    pub fn instructions(&self) -> Vec<Instruction> {
        instructions::walk(&self.code).collect()
    }

    /// Equal for two kernels exactly when their code is, whatever the build's flags, hash and kernel order.
    pub fn fingerprint(&self) -> String {
        instructions::fingerprint(&self.code, self.links.patched())
    }

    /// From the image's own description, for a kernel whose DWARF does not have it.
    pub fn simd_width(&self) -> Option<u32> {
        self.info.simd_width(&self.name)
    }

    pub fn calls(&self, instructions: &[Instruction]) -> Calls {
        calls::find(&self.code, instructions, &self.links)
    }

    /// A plain ELF with this kernel and all others that share its DWARF.
    pub fn relink(&self) -> Result<Relinked> {
        relink::write(&self.debug)
    }
}

fn spirv_only_message() -> String {
    format!(
        "the module holds only SPIR-V, which the driver compiles at run time; name a device ({}) \
         to compile it with ocloc, or build ahead of time with -fsycl-targets=spir64_gen",
        Setting::Device
    )
}

fn malformed(what: impl std::fmt::Display) -> Error {
    Error::unusable(Code::MalformedModule, format!("the module is truncated or damaged: {what}"))
}

fn u32_at(bytes: &[u8], at: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?))
}
