//! What a backend reports of one kernel, before any project's rules apply.

use serde::{Deserialize, Serialize};

use super::{Chains, FrameId, KernelInfo};
use crate::Diagnostic;
use crate::module::{Calls, Instruction, KernelId, Module};

#[derive(Clone)]
pub struct Decoded {
    pub id: KernelId,
    pub kernel: KernelInfo,
    pub fingerprint: String,
    /// As the DWARF has it.
    pub simd_width: Option<u32>,
    /// Sorted by offset.
    pub instructions: Vec<Instruction>,
    pub calls: Calls,
    /// Each instruction's innermost frame in `chains`; `None` where the line table has no row.
    pub chain_of: Vec<Option<FrameId>>,
    pub chains: Chains,
    /// `None` for a kernel without DWARF.
    pub unit: Option<UnitFacts>,
    pub findings: Vec<Diagnostic>,
    /// One for each instruction, or none at all.
    pub assembly: Vec<Assembly>,
}

/// What a kernel's compile unit says of itself. Its fields, in this order, are part of the stored format.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct UnitFacts {
    pub producer: Option<String>,
    pub dwarf_version: Option<u16>,
    /// `comp_dir`, normalised; empty where it is missing or `.`.
    pub build_folder: String,
}

/// One disassembled instruction. Its fields, in this order, are part of the stored format.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Assembly {
    pub text: String,
    /// The kernel offsets that it can branch to.
    pub targets: Vec<u32>,
}

impl KernelInfo {
    pub fn of(module: &Module, id: KernelId) -> Self {
        let (device, kernel) = (&module.images[id.image].device, module.kernel(id));
        Self {
            name: kernel.name.clone(),
            image: id.image as u32,
            device: device.name.clone(),
            device_version: device.version.clone(),
            size: kernel.code.len() as u64,
            file_offset: kernel.file_offset,
            load_address: kernel.load_address,
        }
    }
}

impl Decoded {
    /// A kernel with these instructions and no lines yet.
    pub fn new(module: &Module, id: KernelId, instructions: Vec<Instruction>) -> Self {
        let kernel = module.kernel(id);
        Self {
            id,
            kernel: KernelInfo::of(module, id),
            fingerprint: kernel.fingerprint(),
            simd_width: None,
            calls: kernel.calls(&instructions),
            chain_of: vec![None; instructions.len()],
            instructions,
            chains: Chains::default(),
            unit: None,
            findings: Vec::new(),
            assembly: Vec::new(),
        }
    }
}
