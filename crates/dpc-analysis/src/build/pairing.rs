//! Which kernel of the baseline each kernel of a build is.

use std::collections::BTreeSet;

use dpc_core::source::path::file_name;
use rustc_hash::FxHashMap;

use super::digest::{Digest, KernelDigest};
use super::judgement::{Change, Changes};

pub struct Pairing<'a> {
    /// The baseline's kernel, then the build's.
    pub pairs: Vec<(&'a KernelDigest, &'a KernelDigest)>,
    pub added: Vec<&'a KernelDigest>,
    pub removed: Vec<&'a KernelDigest>,
}

/// Kernels pair where a rule gives them the same key. `None` means that the rule says nothing of a kernel.
type Rule = fn(&Digest, &KernelDigest) -> Option<String>;

/// From the most trusted. A lambda's number is last, since a new lambda takes the name of the one below it.
const RULES: [Rule; 7] = [
    |_, kernel| Some(format!("{} {}", kernel.fingerprint, kernel.name)),
    |digest, kernel| Some(format!("{} {}", kernel.fingerprint, position(digest, kernel)?)),
    |_, kernel| (!kernel.is_shared_section()).then(|| kernel.fingerprint.clone()),
    |_, kernel| (!is_numbered(kernel)).then(|| kernel.name.clone()),
    outline,
    position,
    |_, kernel| Some(kernel.name.clone()),
];

fn is_numbered(kernel: &KernelDigest) -> bool {
    let is_still_mangled = kernel.display_name.starts_with("_Z");
    let marks: &[&str] = if is_still_mangled { &["Ul", "Ut", "$_"] } else { &["{lambda(", "{unnamed type#", "$_"] };
    marks.iter().any(|mark| kernel.display_name.contains(mark))
}

/// The name without its lambdas' numbers. It tells apart a kernel, its wrapper and a template's instances, which all
/// stand on one line.
fn stem(kernel: &KernelDigest) -> String {
    let mut stem = String::with_capacity(kernel.display_name.len());
    for character in kernel.display_name.chars() {
        if !(character.is_ascii_digit() && (stem.ends_with('#') || stem.ends_with("$_"))) {
            stem.push(character);
        }
    }
    stem
}

fn position(digest: &Digest, kernel: &KernelDigest) -> Option<String> {
    let home = kernel.home?;
    Some(format!("{}:{} {}", file_name(digest.file(home)), home.1, stem(kernel)))
}

/// The kernel's lines as distances from its first, which moving it down a file leaves alone.
fn outline(digest: &Digest, kernel: &KernelDigest) -> Option<String> {
    let home = kernel.home?;
    let own = kernel.lines.iter().filter_map(|((file, line), _)| line.checked_sub(home.1).filter(|_| *file == home.0));
    let own: Vec<u32> = own.collect();
    let others = kernel.lines.iter().filter(|((file, _), _)| *file != home.0);
    let others: BTreeSet<_> = others.map(|(line, _)| (file_name(digest.file(*line)), line.1)).collect();
    (own.len() + others.len() > 1)
        .then(|| format!("{} {own:?} {others:?} {}", file_name(digest.file(home)), stem(kernel)))
}

impl<'a> Pairing<'a> {
    pub fn of(old: &'a Digest, new: &'a Digest) -> Self {
        let mut partners: Vec<Option<&KernelDigest>> = vec![None; new.kernels.len()];
        let mut free: Vec<Option<&KernelDigest>> = old.kernels.iter().map(Some).collect();
        for rule in RULES {
            let mut by_key: FxHashMap<_, Vec<usize>> = FxHashMap::default();
            for (index, kernel) in free.iter().enumerate().rev().filter_map(|(index, kernel)| Some((index, (*kernel)?)))
            {
                rule(old, kernel)
                    .into_iter()
                    .for_each(|key| by_key.entry((&kernel.device, key)).or_default().push(index));
            }
            for (kernel, partner) in new.kernels.iter().zip(&mut partners).filter(|(_, partner)| partner.is_none()) {
                let index = rule(new, kernel).and_then(|key| by_key.get_mut(&(&kernel.device, key))?.pop());
                *partner = index.and_then(|index| free[index].take());
            }
        }
        let all = || partners.iter().zip(&new.kernels);
        Self {
            pairs: all().filter_map(|(old, new)| Some(((*old)?, new))).collect(),
            added: all().filter(|(old, _)| old.is_none()).map(|(_, new)| new).collect(),
            removed: free.into_iter().flatten().collect(),
        }
    }

    pub fn changes(&self, old: &Digest, new: &Digest) -> Changes {
        let change = |digest: &Digest, kernel: &KernelDigest| Change {
            kernel: kernel.name.clone(),
            display_name: kernel.display_name.clone(),
            device: kernel.device.clone(),
            position: kernel.home.map(|home| digest.show(home)),
            was: None,
        };
        let alone = |digest, kernels: &[&KernelDigest]| {
            kernels.iter().filter(|kernel| !kernel.is_shared_section()).map(|kernel| change(digest, kernel)).collect()
        };
        let (added, removed) = (alone(new, &self.added), alone(old, &self.removed));
        let mut changes = Changes { added, removed, ..Changes::default() };
        for (before, after) in &self.pairs {
            if before.name != after.name {
                changes.renamed.push(Change { was: Some(before.display_name.clone()), ..change(new, after) });
            }
            // One build may know its project root and the other not, so folders say nothing here.
            if let Some((from, to)) = before.home.zip(after.home)
                && (from.1, file_name(old.file(from))) != (to.1, file_name(new.file(to)))
            {
                changes.moved.push(Change { was: Some(old.show(from)), ..change(new, after) });
            }
        }
        changes
    }
}
