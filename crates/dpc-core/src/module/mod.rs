//! Finds the device images in a file, and the kernels in each image.
//!
//! A [`Module`] is any file that a build produces. It holds [`Image`]s, each compiled for one device, and those hold
//! [`Kernel`]s. Nothing here opens a path: the caller supplies the bytes and the [`Scratch`] to unpack into.

mod address_owners;
mod archive;
mod calls;
mod container;
mod debug;
mod device;
mod device_choice;
mod device_names;
pub mod disk;
pub mod elf;
mod file_set;
pub mod folder;
mod hint;
mod instructions;
mod legacy;
mod pairing;
mod relink;
mod relocations;
mod spirv;
mod sycl_descriptors;
mod tarball;
mod unit_spans;
mod unpack;
mod vector_units;
mod ze_info;
mod zebin;
mod zebin_parts;
mod zebin_writer;

use std::collections::BTreeSet;
use std::sync::Arc;

use bytes::Bytes;
pub use calls::{Calls, FunctionEntry};
pub(crate) use container::read_part;
pub use debug::{ADDRESS_MASK, DebugObject, DwarfReader};
pub use device::Device;
pub use device_choice::{DeviceChoice, DeviceFit};
pub use instructions::{Instruction, MathFunction};
pub use pairing::UnitLocation;
pub use relink::Relinked;
pub use spirv::SpirvModule;
pub use tarball::{TarMember, is_tar, members as tar_members, write_member};
pub use unpack::{InMemory, Scratch, UnpackLimits};
pub(crate) use vector_units::SIMD_WIDTH;
pub use zebin_parts::{ZebinParts, ZebinSection, ZebinSymbol};

use crate::source::{Origin, path};
use crate::spirv_debug::EmbeddedSpirv;
use crate::table::{FileId, KernelTable, Md5, Resources};
use crate::{Code, Diagnostic, Error, FileOffset, Result, RuntimeAddress, Setting};

/// The text section that holds the functions which several kernels call. It is listed as a kernel.
pub const SHARED_FUNCTIONS: &str = "Intel_Symbol_Table_Void_Program";

/// The device code that a file or a folder holds.
#[derive(Default)]
pub struct Module {
    pub images: Vec<Image>,
    /// Intermediate code, which the driver compiles at run time.
    pub spirv: Vec<SpirvModule>,
    pub diagnostics: Vec<Diagnostic>,
    /// How many bytes were unpacked from compressed parts.
    pub unpacked: u64,
}

/// The formats in which Intel's compilers write device code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ImageFormat {
    Zebin,
    Legacy,
    /// One kernel's `.elf` file from the compiler's dump.
    Dump,
}

/// The kernels that were compiled together for one device.
#[derive(Clone)]
pub struct Image {
    /// What answers call it. That is its position, unless only some of a module's SPIR-V was compiled.
    pub number: u32,
    /// The file that holds it, where the input is a folder or has several files.
    pub file: Option<Arc<str>>,
    /// The compiler's name and version, if it was compiled here from the user's SPIR-V.
    pub compiler: Option<String>,
    pub format: ImageFormat,
    pub device: Device,
    /// The image as a file of its own, out of its container.
    pub bytes: Bytes,
    pub kernels: Vec<Kernel>,
    /// What the image was compiled from.
    pub(crate) spirv: Arc<EmbeddedSpirv>,
    /// The options that the GPU compiler was given.
    build_options: Bytes,
    /// Where it lies in the module's file.
    pub(crate) part: Option<ImagePart>,
}

/// The least of a file that has to be read to get one image.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(crate) struct ImagePart {
    /// The image itself, or the outermost compressed stream around it.
    pub bytes: std::ops::Range<usize>,
    /// The image's position among those in `bytes`.
    pub ordinal: usize,
}

impl Image {
    fn new(format: ImageFormat, device: Device, bytes: Bytes, kernels: Vec<Kernel>) -> Self {
        Self {
            number: 0,
            file: None,
            compiler: None,
            format,
            device,
            bytes,
            kernels,
            spirv: Arc::default(),
            build_options: Bytes::new(),
            part: None,
        }
    }

    /// Says why the image has no DWARF at all, if its source was compiled with `-g`.
    pub(crate) fn lost_debug_info(&self) -> Option<Diagnostic> {
        let has_dwarf = self.kernels.first()?.debug.section(gimli::SectionId::DebugLine).is_some();
        if has_dwarf || self.spirv.index().is_err() {
            return None;
        }
        let mut options = self.build_options.split(|byte| matches!(byte, b' ' | 0));
        let message = if options.any(|option| option == b"-g") {
            "the kernel was built with debug info, but the GPU compiler dropped its DWARF, as it does for an ESIMD \
             kernel that calls into another source file; define what it calls in a header"
        } else {
            "the source was compiled with debug info, but the GPU compiler was not asked for any; link with -g too"
        };
        Some(Diagnostic::warning(Code::NoDebugInfo, message))
    }

    /// The checksums that the compiler recorded of the user's files in `table`.
    pub(crate) fn checksums(&self, table: &KernelTable) -> Vec<(FileId, Md5)> {
        let build_folder = table.unit.as_ref().map_or("", |unit| &unit.build_folder);
        let whole_path = |raw: &str| path::normalize(&path::join(build_folder, raw));
        let mut found = Vec::new();
        for (id, file) in (0..).zip(&table.files).filter(|(_, file)| file.origin == Origin::User) {
            let mut same_name =
                self.spirv.checksums().iter().filter(|(raw, _)| path::file_name(raw) == path::file_name(&file.raw));
            let recorded = same_name.find(|(raw, _)| whole_path(raw) == whole_path(&file.raw));
            found.extend(recorded.map(|&(_, md5)| (FileId(id), md5)));
        }
        found
    }

    /// The maths function that one of a kernel's instructions computes, on a device whose encoding is known.
    pub(crate) fn math_function(&self, kernel: usize, instruction: Instruction) -> Option<MathFunction> {
        let function = MathFunction::of(instruction.bytes(&self.kernels[kernel].code))?;
        matches!(self.device.iga_platform?, "12p1" | "12p71" | "12p72" | "xe2" | "xe3").then_some(function)
    }
}

/// One kernel's machine code, with the debug information that may describe it.
#[derive(Clone)]
pub struct Kernel {
    pub name: String,
    pub code: Bytes,
    /// Where the code starts in the image's bytes.
    pub file_offset: FileOffset,
    /// Set in an image that the driver returned at run time.
    pub load_address: Option<RuntimeAddress>,
    /// The DWARF that may describe this kernel. A zebin's kernels share one; a legacy kernel has its own.
    pub debug: Arc<DebugObject>,
    /// This kernel's position among those that `debug` describes. The methods of [`DebugObject`] take it.
    pub slot: usize,
    /// The kernels of this image that refer to a function in this one.
    pub callers: Vec<usize>,
    links: calls::CodeLinks,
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
    pub fn parse(bytes: Bytes, scratch: &dyn Scratch, limits: UnpackLimits) -> Result<Self> {
        Ok(container::read(&bytes, scratch, limits)?.completed())
    }

    /// Numbers the images, and warns of SPIR-V that none of them was compiled from.
    fn completed(mut self) -> Self {
        for (image, number) in self.images.iter_mut().zip(0..) {
            image.number = number;
        }
        if self.images.is_empty() {
            self.diagnostics.push(Diagnostic::warning(Code::SpirvOnly, spirv_only_message()));
        } else if let Some(description) = self.describe_spirv(&self.uncompiled_spirv(|_| true)) {
            let message = format!("left out, since there is only SPIR-V for it: {description}; {}", spirv_advice());
            self.diagnostics.push(Diagnostic::warning(Code::SpirvNotCompiled, message));
        }
        self
    }

    /// Roughly the bytes of heap that it holds once its kernels have been decoded, without what was unpacked.
    pub fn weight(&self) -> usize {
        const FOR_EACH_IMAGE: usize = 4096;
        const FOR_EACH_KERNEL: usize = 768;
        let kernels = self.images.iter().flat_map(|image| &image.kernels);
        let of_kernels: usize = kernels.map(|kernel| FOR_EACH_KERNEL + 4 * kernel.name.len()).sum();
        let of_images: usize = self.images.iter().map(|image| FOR_EACH_IMAGE + image.spirv.size() / 4).sum();
        of_kernels + of_images
    }

    /// Fails for a module that has to be compiled first.
    pub fn require_code(&self) -> Result<()> {
        if self.images.is_empty() { Err(Error::unusable(Code::SpirvOnly, spirv_only_message())) } else { Ok(()) }
    }

    /// Every kernel, in module order.
    pub fn kernel_ids(&self) -> impl Iterator<Item = KernelId> + '_ {
        let kernel_counts = self.images.iter().map(|image| image.kernels.len());
        kernel_counts.enumerate().flat_map(|(image, count)| (0..count).map(move |index| KernelId { image, index }))
    }

    pub fn kernel(&self, id: KernelId) -> &Kernel {
        &self.images[id.image].kernels[id.index]
    }

    /// Returns `wanted` and every kernel whose calls can lead into one of them, in module order.
    pub fn with_callers(&self, wanted: &[KernelId]) -> Vec<KernelId> {
        let mut found: BTreeSet<KernelId> = wanted.iter().copied().collect();
        let mut pending = wanted.to_vec();
        while let Some(id) = pending.pop() {
            for &index in &self.kernel(id).callers {
                let caller = KernelId { image: id.image, index };
                if found.insert(caller) {
                    pending.push(caller);
                }
            }
        }
        found.into_iter().collect()
    }

    /// The path of each source file that the intermediate code names.
    pub fn spirv_source_paths(&self) -> BTreeSet<String> {
        let mut paths = BTreeSet::new();
        for spirv in &self.spirv {
            let debug_info = EmbeddedSpirv::new(spirv.bytes.clone());
            paths.extend(debug_info.index().into_iter().flat_map(|index| index.source_paths()));
        }
        paths
    }

    /// Writes only the device images and the SPIR-V, as an archive that reads back with the same answers.
    pub fn write_device_parts(&self, out: &mut dyn std::io::Write) -> std::io::Result<()> {
        let mut files = self.images.iter().map(|image| &image.file).chain(self.spirv.iter().map(|spirv| &spirv.file));
        if files.any(Option::is_some) {
            tarball::write(self, out)
        } else {
            archive::write(&self.images, &self.spirv, out)
        }
    }
}

impl Kernel {
    /// Every instruction, without the padding.
    pub fn instructions(&self) -> Vec<Instruction> {
        instructions::walk(&self.code).collect()
    }

    /// Equal for two kernels exactly when their code is, whatever the build's flags, hash and kernel order.
    pub fn fingerprint(&self) -> String {
        instructions::fingerprint(&self.code, self.links.relocated_ranges(), instructions::SENDS)
    }

    /// What release 1 stored for this code, where that is not [`Self::fingerprint`].
    pub fn former_fingerprint(&self, instructions: &[Instruction]) -> Option<String> {
        instructions::has_former_fingerprint(&self.code, instructions)
            .then(|| instructions::fingerprint(&self.code, self.links.relocated_ranges(), instructions::FORMER_SENDS))
    }

    /// The SIMD width that the image's `.ze_info` states. It serves for a kernel whose DWARF states none.
    pub fn simd_width(&self) -> Option<u32> {
        self.info.simd_width(&self.name)
    }

    pub fn resources(&self) -> Resources {
        self.info.resources(&self.name)
    }

    /// Finds the kernel's subroutines and the calls that they make.
    pub fn calls(&self, instructions: &[Instruction]) -> Calls {
        calls::find(&self.code, instructions, &self.links)
    }

    /// What [`Relinked::addresses`] will be.
    pub fn relinked_addresses(&self) -> Vec<u64> {
        relink::choose_addresses(&self.debug)
    }

    /// Writes a plain ELF file with this kernel and all others that share its DWARF.
    pub fn relink(&self) -> Result<Relinked> {
        relink::write(&self.debug)
    }
}

fn spirv_only_message() -> String {
    format!("the module holds only SPIR-V, which the driver compiles at run time; {}", spirv_advice())
}

fn spirv_advice() -> String {
    format!(
        "for the exact code, run the program with NEO_CACHE_PERSISTENT=1 NEO_CACHE_DIR=FOLDER and send that folder; \
         or name a device ({}) to compile it with ocloc, or build ahead of time with -fsycl-targets=spir64_gen",
        Setting::Device
    )
}

fn malformed(what: impl std::fmt::Display) -> Error {
    Error::unusable(Code::MalformedModule, format!("the module is truncated or damaged: {what}"))
}

/// Reads a little-endian `u32`, if all of it is within `bytes`.
fn u32_at(bytes: &[u8], at: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?))
}
