//! Pairs each kernel of a build with the same kernel in the baseline, even if it was renamed, moved or recompiled.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::digest::{Digest, KernelDigest, LineCount};
use super::judgement::{Changes, KernelChange};

/// A baseline, and how its kernels pair with those of the build that is being judged.
pub struct PairedBaseline<'a> {
    pub digest: &'a Digest,
    pub pairing: KernelPairing<'a>,
}

pub struct KernelPairing<'a> {
    pub pairs: Vec<KernelPair<'a>>,
    /// The kernels that only the build has.
    pub added: Vec<&'a KernelDigest>,
    /// The kernels that only the baseline has.
    pub removed: Vec<&'a KernelDigest>,
}

/// The same kernel in the baseline (`old`) and in the build (`new`).
#[derive(Clone, Copy)]
pub struct KernelPair<'a> {
    pub old: &'a KernelDigest,
    pub new: &'a KernelDigest,
}

impl<'a> KernelPairing<'a> {
    /// Applies each rule in turn to the kernels that are still unpaired.
    pub fn of(old: &'a Digest, new: &'a Digest) -> Self {
        // The old kernel that each new kernel is paired with.
        let mut partners: Vec<Option<&KernelDigest>> = vec![None; new.kernels.len()];
        // An old kernel is taken out of this list when it is paired.
        let mut unpaired: Vec<Option<&KernelDigest>> = old.kernels.iter().map(Some).collect();
        for rule in RULES {
            // Filled backwards, so that `pop` pairs kernels that have the same key in their order.
            let mut candidates: FxHashMap<_, Vec<usize>> = FxHashMap::default();
            for (index, kernel) in unpaired.iter().enumerate().rev() {
                if let Some(kernel) = *kernel
                    && let Some(key) = rule(old, kernel)
                {
                    candidates.entry((&kernel.device, key)).or_default().push(index);
                }
            }
            for (kernel, partner) in new.kernels.iter().zip(&mut partners) {
                if partner.is_none()
                    && let Some(key) = rule(new, kernel)
                    && let Some(index) = candidates.get_mut(&(&kernel.device, key)).and_then(Vec::pop)
                {
                    *partner = unpaired[index].take();
                }
            }
        }

        let mut pairs = Vec::new();
        let mut added = Vec::new();
        for (kernel, partner) in new.kernels.iter().zip(partners) {
            match partner {
                Some(partner) => pairs.push(KernelPair { old: partner, new: kernel }),
                None => added.push(kernel),
            }
        }
        Self { pairs, added, removed: unpaired.into_iter().flatten().collect() }
    }

    /// Lists the kernels that were added, removed, moved or renamed.
    pub fn changes(&self, old: &Digest, new: &Digest) -> Changes {
        let describe_all = |digest: &Digest, kernels: &[&KernelDigest]| {
            let kernels = kernels.iter().filter(|kernel| !kernel.is_shared_section());
            kernels.map(|kernel| describe_change(digest, kernel, None)).collect()
        };
        let mut changes = Changes {
            added: describe_all(new, &self.added),
            removed: describe_all(old, &self.removed),
            ..Changes::default()
        };
        for pair in &self.pairs {
            if pair.old.name != pair.new.name {
                changes.renamed.push(describe_change(new, pair.new, Some(pair.old.display_name.clone())));
            }
            // Folders are not compared, because one build may know its project root and the other not.
            if let Some((from, to)) = pair.old.definition.zip(pair.new.definition)
                && (from.number != to.number || old.file_name(from) != new.file_name(to))
            {
                changes.moved.push(describe_change(new, pair.new, Some(old.format_line(from))));
            }
        }
        changes
    }
}

fn describe_change(digest: &Digest, kernel: &KernelDigest, was: Option<String>) -> KernelChange {
    KernelChange {
        kernel: kernel.name.clone(),
        display_name: kernel.display_name.clone(),
        device: kernel.device.clone(),
        position: kernel.definition.map(|line| digest.format_line(line)),
        was,
    }
}

/// Gives a kernel a key, or `None` if the rule does not apply. Kernels of one device pair if their keys are equal.
type PairingRule = fn(&Digest, &KernelDigest) -> Option<String>;

/// The most trusted rule is first.
///
/// A name that holds a lambda's number is trusted least, because a new lambda takes the name of the one below it.
const RULES: [PairingRule; 7] =
    [by_code_and_name, by_code_and_definition, by_code, by_unnumbered_name, by_line_pattern, by_definition, by_name];

fn by_code_and_name(_: &Digest, kernel: &KernelDigest) -> Option<String> {
    Some(format!("{} {}", kernel.fingerprint, kernel.name))
}

fn by_code_and_definition(digest: &Digest, kernel: &KernelDigest) -> Option<String> {
    Some(format!("{} {}", kernel.fingerprint, by_definition(digest, kernel)?))
}

fn by_code(_: &Digest, kernel: &KernelDigest) -> Option<String> {
    if kernel.is_shared_section() { None } else { Some(kernel.fingerprint.clone()) }
}

fn by_unnumbered_name(_: &Digest, kernel: &KernelDigest) -> Option<String> {
    if has_numbered_name(kernel) { None } else { Some(kernel.name.clone()) }
}

/// The key is the set of the kernel's source lines.
///
/// Lines in the kernel's own file count from its definition, so that moving the kernel within the file keeps the key.
fn by_line_pattern(digest: &Digest, kernel: &KernelDigest) -> Option<String> {
    let definition = kernel.definition?;
    let mut distances = Vec::new();
    let mut in_other_files = BTreeSet::new();
    for &LineCount { line, .. } in &kernel.lines {
        if line.file != definition.file {
            in_other_files.insert((digest.file_name(line), line.number));
        } else if let Some(distance) = line.number.checked_sub(definition.number) {
            distances.push(distance);
        }
    }
    // One line is too little to recognise a kernel by.
    if distances.len() + in_other_files.len() <= 1 {
        return None;
    }
    Some(format!("{} {distances:?} {in_other_files:?} {}", digest.file_name(definition), name_without_numbers(kernel)))
}

fn by_definition(digest: &Digest, kernel: &KernelDigest) -> Option<String> {
    let definition = kernel.definition?;
    Some(format!("{}:{} {}", digest.file_name(definition), definition.number, name_without_numbers(kernel)))
}

fn by_name(_: &Digest, kernel: &KernelDigest) -> Option<String> {
    Some(kernel.name.clone())
}

/// Whether the name holds a lambda or an unnamed type, which the compiler numbers in source order.
fn has_numbered_name(kernel: &KernelDigest) -> bool {
    let is_still_mangled = kernel.display_name.starts_with("_Z");
    let markers = if is_still_mangled { ["Ul", "Ut", "$_"] } else { ["{lambda(", "{unnamed type#", "$_"] };
    markers.iter().any(|marker| kernel.display_name.contains(marker))
}

/// The display name without its lambdas' numbers.
///
/// A kernel, its wrapper and a template's instances are all defined on one line, and this tells them apart.
fn name_without_numbers(kernel: &KernelDigest) -> String {
    let mut name = String::with_capacity(kernel.display_name.len());
    for character in kernel.display_name.chars() {
        let is_lambda_number = character.is_ascii_digit() && (name.ends_with('#') || name.ends_with("$_"));
        if !is_lambda_number {
            name.push(character);
        }
    }
    name
}
