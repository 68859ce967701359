//! Finds the kernels that a user means by a name, a device or an image.

use std::borrow::Borrow;
use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use super::{KernelInfo, names};
use crate::module::Device;
use crate::{Code, Error, Result, first_few};

const MAX_LISTED: usize = 12;

/// Narrows a module's kernels. The default means all of them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct KernelSelector {
    /// Each is a mangled name, a demangled one, or a part that only one kernel has.
    pub kernels: Vec<String>,
    /// A device's name, such as `bmg`.
    pub device: Option<String>,
    /// A device image's position in the module.
    pub image: Option<u32>,
}

impl KernelSelector {
    /// The positions of the chosen kernels in `all`, in order. A name gives that kernel in every image that has it.
    pub fn select<K: Borrow<KernelInfo>>(&self, all: &[K]) -> Result<Vec<usize>> {
        let kernel = |index: usize| all[index].borrow();
        let mut chosen: Vec<usize> = (0..all.len()).collect();
        if let Some(wanted) = &self.device {
            chosen.retain(|&index| {
                Device::is_called(&kernel(index).device, kernel(index).device_version.as_deref(), wanted)
            });
            if chosen.is_empty() {
                let known = sorted_list(all.iter().map(|kernel| kernel.borrow().device.clone()));
                let message = format!("there is no code for `{wanted}`; there is for {known}");
                return Err(Error::unusable(Code::UnknownDevice, message));
            }
        }
        if let Some(wanted) = self.image {
            let known = sorted_list(chosen.iter().map(|&index| kernel(index).image.to_string()));
            chosen.retain(|&index| kernel(index).image == wanted);
            if chosen.is_empty() {
                let message = format!("there is no image {wanted}; choose one of {known}");
                return Err(Error::unusable(Code::UnknownImage, message));
            }
        }
        if !self.kernels.is_empty() {
            let mut named = FxHashSet::default();
            for wanted in &self.kernels {
                named.insert(kernel_by_name(wanted, chosen.iter().map(|&index| kernel(index).name.as_str()))?);
            }
            chosen.retain(|&index| named.contains(kernel(index).name.as_str()));
        }
        Ok(chosen)
    }
}

/// The exact name, else the one with that spelling, else the only one with that part.
pub fn kernel_by_name<'a>(wanted: &str, all: impl Iterator<Item = &'a str> + Clone) -> Result<&'a str> {
    if let Some(exact) = all.clone().find(|name| *name == wanted) {
        return Ok(exact);
    }
    let known = KnownNames::new(all);
    let wanted_key = names::spelling_key(wanted);
    let mut found = known.matching(|_, key| key == wanted_key);
    if found.is_empty() && !wanted_key.is_empty() {
        found = known.matching(|name, key| key.contains(&wanted_key) || name.contains(wanted));
    }
    match found[..] {
        [only] => Ok(only),
        [] => Err(known.unknown(wanted, &wanted_key)),
        _ => {
            let message = format!("`{wanted}` fits several kernels: {}", describe(&found));
            Err(Error::unusable(Code::AmbiguousKernel, message))
        }
    }
}

/// Distinct kernel names in order, each with its spelling key.
struct KnownNames<'a>(Vec<(&'a str, String)>);

impl<'a> KnownNames<'a> {
    fn new(all: impl Iterator<Item = &'a str>) -> Self {
        let distinct: BTreeSet<&str> = all.collect();
        Self(distinct.into_iter().map(|name| (name, names::spelling_key(name))).collect())
    }

    /// `test` gets a name and its key.
    fn matching(&self, test: impl Fn(&str, &str) -> bool) -> Vec<&'a str> {
        self.0.iter().filter(|(name, key)| test(name, key)).map(|(name, _)| *name).collect()
    }

    /// Suggests the names that fit in another letter case, or else lists all.
    fn unknown(&self, wanted: &str, wanted_key: &str) -> Error {
        let near = self.matching(|_, key| key.to_lowercase().contains(&wanted_key.to_lowercase()));
        let hint = if near.is_empty() {
            format!("the kernels are: {}", describe(&self.matching(|_, _| true)))
        } else {
            format!("did you mean: {}", describe(&near))
        };
        Error::unusable(Code::UnknownKernel, format!("no kernel is named `{wanted}`; {hint}"))
    }
}

fn describe(kernels: &[&str]) -> String {
    sorted_list(kernels.iter().map(|&name| match names::display_name(name) {
        shown if shown == name => shown,
        shown => format!("{shown} ({name})"),
    }))
}

/// The first few distinct items, for a message.
pub(super) fn sorted_list(items: impl Iterator<Item = String>) -> String {
    first_few(items.collect::<BTreeSet<_>>(), MAX_LISTED)
}
