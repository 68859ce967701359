//! Groups a comparison's differences, so that a report can show each cause and source line once.

use rustc_hash::FxHashMap;

use super::{Category, ComparisonEntry, DifferenceGroup, Explanation, ExplanationTotal, Side};

const MAX_GROUPS_PER_EXPLANATION: usize = 100;

/// What the entries of one group have in common.
#[derive(PartialEq, Eq, Hash)]
struct DifferenceKey<'a> {
    explanation: Explanation,
    category: Category,
    backend: &'a Option<Side>,
    reference: &'a Option<Side>,
}

/// Groups the entries that are not matches. The groups are sorted by explanation, and then largest first.
pub fn group_differences(entries: &[ComparisonEntry]) -> Vec<DifferenceGroup> {
    let mut groups = Vec::new();
    let mut index_by_key = FxHashMap::default();
    for entry in entries {
        let Some(explanation) = entry.explanation else { continue };
        let key = DifferenceKey {
            explanation,
            category: entry.category,
            backend: &entry.backend,
            reference: &entry.reference,
        };
        let index = *index_by_key.entry(key).or_insert_with(|| {
            groups.push(empty_group(entry, explanation));
            groups.len() - 1
        });
        let group = &mut groups[index];
        group.addresses += 1;
        if let Some(weight) = entry.weight {
            group.weight = Some(weight + group.weight.unwrap_or(0.0));
        }
    }
    groups.sort_by(|a, b| {
        let heaviest_first = b.weight.unwrap_or(0.0).total_cmp(&a.weight.unwrap_or(0.0));
        let most_addresses_first = b.addresses.cmp(&a.addresses);
        a.explanation.cmp(&b.explanation).then(heaviest_first).then(most_addresses_first)
    });
    groups
}

/// Starts the group of `first`, with nothing counted yet.
fn empty_group(first: &ComparisonEntry, explanation: Explanation) -> DifferenceGroup {
    DifferenceGroup {
        explanation,
        category: first.category,
        backend: first.backend.clone(),
        reference: first.reference.clone(),
        addresses: 0,
        weight: None,
        kernel: first.kernel.to_string(),
        image: first.image,
        offset: first.offset,
    }
}

/// Counts the addresses and groups of each explanation.
pub fn totals_by_explanation(sorted_groups: &[DifferenceGroup]) -> Vec<ExplanationTotal> {
    let total = |groups: &[DifferenceGroup]| ExplanationTotal {
        explanation: groups[0].explanation,
        addresses: groups.iter().map(|group| group.addresses).sum(),
        groups: groups.len() as u64,
    };
    split_by_explanation(sorted_groups).map(total).collect()
}

/// Keeps the largest groups of each explanation.
pub fn largest_by_explanation(sorted_groups: &[DifferenceGroup]) -> Vec<DifferenceGroup> {
    let largest = split_by_explanation(sorted_groups).flat_map(|groups| groups.iter().take(MAX_GROUPS_PER_EXPLANATION));
    largest.cloned().collect()
}

fn split_by_explanation(sorted_groups: &[DifferenceGroup]) -> impl Iterator<Item = &[DifferenceGroup]> {
    sorted_groups.chunk_by(|a, b| a.explanation == b.explanation)
}
