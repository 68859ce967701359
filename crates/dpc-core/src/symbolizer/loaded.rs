//! A parsed module, with the list of kernels that requests choose from.

use std::sync::Arc;

use crate::module::{KernelId, Module};
use crate::table::KernelInfo;

pub struct LoadedModule {
    /// What answers call it, such as its path. Modules that share a cache must have different names.
    pub name: Arc<str>,
    pub module: Module,
    /// The kernels of all images, in order.
    pub kernels: Vec<KernelInfo>,
    /// One for each of `kernels`.
    pub(super) ids: Vec<KernelId>,
}

impl LoadedModule {
    pub fn new(name: &str, module: Module) -> Arc<Self> {
        let ids: Vec<KernelId> = module.kernel_ids().collect();
        let kernels = ids.iter().map(|&id| KernelInfo::of(&module, id)).collect();
        Arc::new(Self { name: name.into(), module, kernels, ids })
    }
}
