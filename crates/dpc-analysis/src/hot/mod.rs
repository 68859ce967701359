//! Adds up a profile's samples or stalls by the user's source line and function, to show where the time goes.

mod render;
mod stacks;
mod totals;

use std::collections::BTreeMap;
use std::sync::Arc;

use dpc_core::table::{AddressSpace, KernelTable};
use dpc_core::{Code, Diagnostic, Error, Result};
use serde::{Deserialize, Serialize};
use totals::{FunctionTotal, ProfileTotals, WeightSum};
use utoipa::ToSchema;

use crate::alignment::{Aligned, LeftOut, Weighting};
use crate::weighted_share;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct HotLines {
    /// What the other fields do not cover.
    pub left_out: LeftOut,
    /// The measure, such as `Stall Count`.
    pub weight: String,
    /// The measure's parts, such as stall reasons, the largest first.
    pub reasons: Vec<String>,
    /// How the reference's addresses were read.
    pub address_space: AddressSpace,
    pub total: Cost,
    /// What no user line explains, with the addresses that are on no instruction.
    pub unattributed: Cost,
    /// What is known only to be in a function of the user's. `lines` has it at the line where that function is declared.
    pub on_declarations: Cost,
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
    /// That function as text and pages show it, where that differs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub function_label: Option<String>,
    /// The part of `weight` that is here only because the function is declared on this line. No statement here caused it.
    pub declaration_weight: f64,
    /// The part of `weight` whose instructions have `candidates`, so that it may be another line's.
    pub ambiguous_weight: f64,
    #[serde(flatten)]
    #[schema(inline)]
    pub cost: Cost,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct HotFunction {
    pub function: Option<String>,
    /// The function as text and pages show it, where that differs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub function_label: Option<String>,
    pub file: String,
    /// Where it is declared, which tells lambdas apart.
    pub line: Option<u32>,
    #[serde(flatten)]
    #[schema(inline)]
    pub cost: Cost,
}

/// Ranks the user's lines and functions by the reference's measure named `weight`, or else by its default measure.
///
/// Only the reference's addresses and weights are used. The lines come from `tables`.
pub fn hot_lines(aligned: &Aligned, tables: &[Arc<KernelTable>], weight: Option<&str>) -> Result<HotLines> {
    let Some(weighting) = Weighting::choose(aligned, weight)? else {
        let message = "the reference has no sample or stall counts; export a column such as `Stall Count`";
        return Err(Error::unusable(Code::ReferenceWithoutWeights, message));
    };
    let mut totals = ProfileTotals::default();
    for kernel in &aligned.kernels {
        totals.add_kernel(&tables[kernel.table], kernel, &weighting);
    }
    let scale = CostScale::new(&weighting, &totals.total);
    let left_out = LeftOut::of(aligned, Some(&weighting));
    Ok(HotLines {
        weight: weighting.name.into(),
        reasons: scale.reasons.iter().map(|reason| reason.name.to_owned()).collect(),
        address_space: aligned.address_space,
        total: scale.cost(&totals.total),
        unattributed: scale.cost(&totals.unattributed),
        on_declarations: scale.cost(&totals.on_declarations),
        lines: rank_lines(&totals, &scale),
        functions: rank_functions(&totals, &scale),
        diagnostics: left_out.diagnostic().into_iter().chain(aligned.diagnostics.iter().cloned()).collect(),
        left_out,
        stacks: totals.stacks,
    })
}

fn rank_lines(totals: &ProfileTotals<'_>, scale: &CostScale<'_>) -> Vec<HotLine> {
    let mut lines = Vec::with_capacity(totals.lines.len());
    for (key, total) in &totals.lines {
        lines.push(HotLine {
            file: key.file.into(),
            line: key.line,
            function: total.costliest_function().map(|function| function.name.clone()),
            function_label: total.costliest_function().and_then(|function| function.label.clone()),
            declaration_weight: total.declaration_weight,
            ambiguous_weight: total.ambiguous_weight,
            cost: scale.cost(&total.sum),
        });
    }
    lines.sort_by(|a, b| b.cost.weight.total_cmp(&a.cost.weight));
    lines
}

fn rank_functions(totals: &ProfileTotals<'_>, scale: &CostScale<'_>) -> Vec<HotFunction> {
    let mut functions = Vec::with_capacity(totals.functions.len());
    for (key, FunctionTotal { label, sum }) in &totals.functions {
        functions.push(HotFunction {
            function: key.name.map(Into::into),
            function_label: label.map(Into::into),
            file: key.file.into(),
            line: key.declared_line,
            cost: scale.cost(sum),
        });
    }
    functions.sort_by(|a, b| b.cost.weight.total_cmp(&a.cost.weight));
    functions
}

/// Turns a sum into a [`Cost`], which has a share of the total and names its reasons.
struct CostScale<'a> {
    total_weight: f64,
    /// The largest first.
    reasons: Vec<NamedReason<'a>>,
}

/// One part of the measure, such as a stall reason.
struct NamedReason<'a> {
    name: &'a str,
    /// Its index among the weighting's reasons.
    index: usize,
}

impl<'a> CostScale<'a> {
    fn new(weighting: &Weighting<'a>, total: &WeightSum) -> Self {
        let names = weighting.reasons.iter().filter_map(|column| column.reason.as_deref());
        let mut reasons: Vec<_> = names.enumerate().map(|(index, name)| NamedReason { name, index }).collect();
        reasons.sort_by(|a, b| total.of_reason(b.index).total_cmp(&total.of_reason(a.index)));
        Self { total_weight: total.weight, reasons }
    }

    fn cost(&self, sum: &WeightSum) -> Cost {
        Cost {
            weight: sum.weight,
            share: weighted_share(sum.weight, self.total_weight),
            by_reason: self.reasons.iter().map(|reason| (reason.name.into(), sum.of_reason(reason.index))).collect(),
        }
    }
}
