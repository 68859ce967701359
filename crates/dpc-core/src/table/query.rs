//! Which kernels and addresses a request means.

use serde::{Deserialize, Serialize};

use super::{KernelInfo, names};
use crate::module::{ADDRESS_MASK, Device};
use crate::{Code, Error, Result, first_few};

const MAX_LISTED: usize = 12;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum AddressSpace {
    /// Distance from the kernel's first instruction.
    #[default]
    Kernel,
    /// Offset in the device image's file.
    File,
    /// Address on the GPU, in a loaded image or with a kernel base.
    Runtime,
}

/// An address, and what it is relative to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Address {
    Kernel(u64),
    File(u64),
    Runtime { address: u64, kernel_base: Option<u64> },
}

impl AddressSpace {
    /// Unless one is named, a kernel's base implies run-time addresses.
    pub fn implied(named: Option<Self>, kernel_base: Option<u64>) -> Self {
        named.or(kernel_base.map(|_| Self::Runtime)).unwrap_or_default()
    }

    pub fn address(self, value: u64, kernel_base: Option<u64>) -> Address {
        match self {
            Self::Kernel => Address::Kernel(value),
            Self::File => Address::File(value),
            Self::Runtime => Address::Runtime { address: value, kernel_base },
        }
    }
}

impl Address {
    /// The kernel offset that this address would be in `kernel`, which may be past its end.
    pub fn offset_in(self, kernel: &KernelInfo) -> Option<u64> {
        match self {
            Self::Kernel(offset) => Some(offset),
            Self::File(offset) => offset.checked_sub(kernel.file_offset),
            Self::Runtime { address, kernel_base } => {
                (address & ADDRESS_MASK).checked_sub(kernel_base.or(kernel.load_address)? & ADDRESS_MASK)
            }
        }
    }
}

/// Narrows a module's kernels. An empty one means all of them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Selector {
    pub kernels: Vec<String>,
    pub device: Option<String>,
    pub image: Option<u32>,
}

impl Selector {
    /// The positions of the chosen kernels, in order. A name gives that kernel in every image that has it.
    pub fn select<K: std::borrow::Borrow<KernelInfo>>(&self, all: &[K]) -> Result<Vec<usize>> {
        let mut fit: Vec<(usize, &KernelInfo)> = all.iter().map(K::borrow).enumerate().collect();
        if let Some(wanted) = &self.device {
            fit.retain(|(_, kernel)| Device::is_called(&kernel.device, kernel.device_version.as_deref(), wanted));
            if fit.is_empty() {
                let known = list(all.iter().map(|kernel| kernel.borrow().device.clone()));
                return Err(Error::unusable(
                    Code::UnknownDevice,
                    format!("there is no code for `{wanted}`; there is for {known}"),
                ));
            }
        }
        if let Some(wanted) = self.image {
            let known = list(fit.iter().map(|(_, kernel)| kernel.image.to_string()));
            fit.retain(|(_, kernel)| kernel.image == wanted);
            if fit.is_empty() {
                return Err(Error::unusable(
                    Code::UnknownImage,
                    format!("there is no image {wanted}; choose one of {known}"),
                ));
            }
        }
        if !self.kernels.is_empty() {
            let mut named = rustc_hash::FxHashSet::default();
            for wanted in &self.kernels {
                named.insert(kernel_by_name(wanted, fit.iter().map(|(_, kernel)| kernel.name.as_str()))?);
            }
            fit.retain(|(_, kernel)| named.contains(kernel.name.as_str()));
        }
        Ok(fit.into_iter().map(|(index, _)| index).collect())
    }
}

/// The exact name, else the one with that spelling, else the only one with that part.
pub fn kernel_by_name<'a>(wanted: &str, all: impl Iterator<Item = &'a str> + Clone) -> Result<&'a str> {
    if let Some(exact) = all.clone().find(|name| *name == wanted) {
        return Ok(exact);
    }
    let distinct: std::collections::BTreeSet<&str> = all.collect();
    let keys: Vec<(&str, String)> = distinct.into_iter().map(|name| (name, names::spelling_key(name))).collect();
    let key = names::spelling_key(wanted);
    let matching = |test: &dyn Fn(&str, &str) -> bool| -> Vec<&'a str> {
        keys.iter().filter(|(name, key)| test(name, key)).map(|(name, _)| *name).collect()
    };
    let mut found = matching(&|_, known| known == key);
    if found.is_empty() && !key.is_empty() {
        found = matching(&|name, known| known.contains(&key) || name.contains(wanted));
    }
    let describe = |found: Vec<&str>| {
        list(found.into_iter().map(|name| match names::display_name(name) {
            shown if shown == name => shown,
            shown => format!("{shown} ({name})"),
        }))
    };
    match found[..] {
        [only] => Ok(only),
        [] => {
            let near = matching(&|_, known| known.to_lowercase().contains(&key.to_lowercase()));
            let hint = if near.is_empty() { "the kernels are" } else { "did you mean" };
            let candidates = describe(if near.is_empty() { matching(&|_, _| true) } else { near });
            Err(Error::unusable(Code::UnknownKernel, format!("no kernel is named `{wanted}`; {hint}: {candidates}")))
        }
        _ => {
            Err(Error::unusable(Code::AmbiguousKernel, format!("`{wanted}` fits several kernels: {}", describe(found))))
        }
    }
}

fn list(items: impl Iterator<Item = String>) -> String {
    first_few(items.collect::<std::collections::BTreeSet<_>>(), MAX_LISTED)
}

/// An address that was asked for, in one kernel or in none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Located {
    pub ip: u64,
    /// The kernel's position in the list that was searched, and the offset in it.
    pub found: Option<(usize, u64)>,
}

/// A kernel offset is looked up in each of the `chosen` kernels. Other addresses find the one that holds them.
pub fn locate<K: std::borrow::Borrow<KernelInfo>>(
    all: &[K],
    chosen: &[usize],
    ips: &[u64],
    space: AddressSpace,
    kernel_base: Option<u64>,
) -> Result<Vec<Located>> {
    let kernel = |index: usize| all[index].borrow();
    let is_one_kernel = chosen.iter().all(|&index| kernel(index).name == kernel(chosen[0]).name);
    let offset = |ip: u64, index: usize| space.address(ip, kernel_base).offset_in(kernel(index));
    if kernel_base.is_some() && (space != AddressSpace::Runtime || !is_one_kernel) {
        return Err(Error::invalid(
            Code::BadKernelBase,
            "a kernel base needs the runtime address space and one kernel's name",
        ));
    }
    if space == AddressSpace::Kernel || kernel_base.is_some() {
        let in_kernel = |&index: &usize| {
            ips.iter().map(move |&ip| Located { ip, found: Some((index, offset(ip, index).unwrap_or(u64::MAX))) })
        };
        return Ok(chosen.iter().flat_map(in_kernel).collect());
    }
    let start = |index: usize| match space {
        AddressSpace::File => Some(kernel(index).file_offset),
        _ => kernel(index).load_address.map(|address| address & ADDRESS_MASK),
    };
    let mut sorted: Vec<(u32, u64, usize)> =
        chosen.iter().filter_map(|&i| Some((kernel(i).image, start(i)?, i))).collect();
    if sorted.is_empty() {
        let message =
            "the module was not taken at run time, so it has no load addresses; give a kernel and its base address";
        return Err(Error::unusable(Code::NoLoadAddress, message));
    }
    sorted.sort_unstable();
    let images: Vec<_> = sorted.chunk_by(|a, b| a.0 == b.0).collect();
    let find = |&ip: &u64| {
        let value = if space == AddressSpace::File { ip } else { ip & ADDRESS_MASK };
        let nearest = images.iter().filter_map(|image| image[..image.partition_point(|entry| entry.1 <= value)].last());
        let holders = nearest.map(|&(_, start, index)| (index, value - start));
        match holders.filter(|&(index, offset)| offset < kernel(index).size).collect::<Vec<_>>()[..] {
            [] => Ok(Located { ip, found: None }),
            [only] => Ok(Located { ip, found: Some(only) }),
            ref several => {
                let known =
                    list(several.iter().map(|&(i, _)| format!("image {} ({})", kernel(i).image, kernel(i).device)));
                Err(Error::unusable(Code::AmbiguousImage, format!("{ip:#x} fits {known}; choose an image or a device")))
            }
        }
    };
    ips.iter().map(find).collect()
}
