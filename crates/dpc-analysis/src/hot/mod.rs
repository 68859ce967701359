//! A weighted reference and a run's tables in; the cost of each user line and function out.

mod render;
mod stacks;

use std::collections::BTreeMap;
use std::sync::Arc;

use dpc_core::table::{AddressSpace, KernelTable};
use dpc_core::{Code, Diagnostic, Error, Result};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::alignment::{Aligned, Weighting};
use super::weighted_share;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct HotLines {
    /// The measure, such as `Stall Count`.
    pub weight: String,
    /// The measure's parts, such as stall reasons, the largest first.
    pub reasons: Vec<String>,
    /// How the reference's addresses were read.
    pub address_space: AddressSpace,
    pub total: Cost,
    /// What no user line explains, with the addresses that are on no instruction.
    pub unattributed: Cost,
    /// The costliest first.
    pub lines: Vec<HotLine>,
    pub functions: Vec<HotFunction>,
    pub diagnostics: Vec<Diagnostic>,
    /// Frames from the kernel inwards, joined by semicolons.
    #[serde(skip)]
    stacks: BTreeMap<String, f64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Cost {
    pub weight: f64,
    /// Of the total; null if that is 0.
    pub share: Option<f64>,
    pub by_reason: BTreeMap<String, f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct HotLine {
    pub file: String,
    pub line: u32,
    /// The function that has most of the line's cost.
    pub function: Option<String>,
    #[serde(flatten)]
    #[schema(inline)]
    pub cost: Cost,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct HotFunction {
    pub function: Option<String>,
    pub file: String,
    /// Where it is declared, which tells lambdas apart.
    pub line: Option<u32>,
    #[serde(flatten)]
    #[schema(inline)]
    pub cost: Cost,
}

/// The weight, then each reason's.
#[derive(Clone, Default)]
struct Sums(Vec<f64>);

impl Sums {
    fn add(&mut self, values: impl IntoIterator<Item = f64>) {
        for (index, value) in values.into_iter().enumerate() {
            match self.0.get_mut(index) {
                Some(sum) => *sum += value,
                None => self.0.push(value),
            }
        }
    }

    fn get(&self, index: usize) -> f64 {
        self.0.get(index).copied().unwrap_or(0.0)
    }
}

fn weighting<'a>(aligned: &'a Aligned, weight: Option<&str>) -> Result<Weighting<'a>> {
    let message = "the reference has no sample or stall counts; export a column such as `Stall Count`";
    Weighting::choose(aligned, weight)?.ok_or_else(|| Error::unusable(Code::ReferenceWithoutWeights, message))
}

/// The reference's own lines play no part.
pub fn hot_lines(aligned: &Aligned, tables: &[Arc<KernelTable>], weight: Option<&str>) -> Result<HotLines> {
    let weighting = weighting(aligned, weight)?;
    let (mut total, mut unattributed, mut stacks) = (Sums::default(), Sums::default(), BTreeMap::new());
    let mut lines: BTreeMap<_, (Sums, BTreeMap<Option<&str>, f64>)> = BTreeMap::new();
    let mut functions: BTreeMap<_, Sums> = BTreeMap::new();
    for kernel in &aligned.kernels {
        let (table, name) = (&tables[kernel.table], tables[kernel.table].display_name());
        // The last is for addresses on no instruction.
        let mut by_place = vec![Sums::default(); table.attributions.len() + 1];
        for row in &kernel.rows {
            let attribution = kernel
                .instruction(table, row)
                .map_or(table.attributions.len(), |at| table.rows[at].attribution as usize);
            by_place[attribution]
                .add([weighting.of(row)].into_iter().chain(weighting.reasons.iter().map(|part| row.value(part))));
        }
        for (index, sums) in by_place.iter().enumerate().filter(|(_, sums)| sums.get(0) > 0.0) {
            let (attribution, values) = (table.attributions.get(index), || sums.0.iter().copied());
            total.add(values());
            *stacks.entry(stacks::of(table, &name, attribution)).or_default() += sums.get(0);
            let Some(site) = attribution.and_then(|attribution| attribution.user_position()) else {
                unattributed.add(values());
                continue;
            };
            let (file, function) = (table.file(site.file).path.as_str(), table.function_name(site.function));
            let (line, by_function) = lines.entry((file, site.line)).or_default();
            line.add(values());
            *by_function.entry(function).or_default() += sums.get(0);
            let declared = site.function.and_then(|function| table.functions[function.0 as usize].declared);
            let file = declared.map_or(file, |at| &table.file(at.file).path);
            functions.entry((file, declared.map(|at| at.line), function)).or_default().add(values());
        }
    }
    let mut reasons: Vec<(&String, usize)> =
        weighting.reasons.iter().filter_map(|part| part.reason.as_ref()).zip(1..).collect();
    reasons.sort_by(|a, b| total.get(b.1).total_cmp(&total.get(a.1)));
    let cost = |sums: &Sums| Cost {
        weight: sums.get(0),
        share: weighted_share(sums.get(0), total.get(0)),
        by_reason: reasons.iter().map(|&(name, index)| (name.clone(), sums.get(index))).collect(),
    };
    let lines = lines.into_iter().map(|((file, line), (sums, functions))| {
        let function = functions.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).and_then(|(name, _)| name);
        HotLine { file: file.into(), line, function: function.map(Into::into), cost: cost(&sums) }
    });
    let functions = functions.into_iter().map(|((file, line, name), sums)| HotFunction {
        function: name.map(Into::into),
        file: file.into(),
        line,
        cost: cost(&sums),
    });
    let (mut lines, mut functions): (Vec<_>, Vec<_>) = (lines.collect(), functions.collect());
    lines.sort_by(|a, b| b.cost.weight.total_cmp(&a.cost.weight));
    functions.sort_by(|a, b| b.cost.weight.total_cmp(&a.cost.weight));
    Ok(HotLines {
        weight: weighting.name.into(),
        reasons: reasons.iter().map(|(name, _)| (*name).clone()).collect(),
        address_space: aligned.address_space,
        total: cost(&total),
        unattributed: cost(&unattributed),
        lines,
        functions,
        diagnostics: aligned.diagnostics.clone(),
        stacks,
    })
}
