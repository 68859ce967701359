//! Sums a profile's weights by user line, by function and by call stack.

use std::collections::BTreeMap;

use dpc_core::names::short_name;
use dpc_core::table::{Attribution, Function, KernelTable, SourcePosition};

use super::stacks::folded_stack;
use crate::alignment::{AlignedKernel, Weighting};

/// The sums over all kernels that have been added.
#[derive(Default)]
pub struct ProfileTotals<'a> {
    pub total: WeightSum,
    /// The weight that has no user line.
    pub unattributed: WeightSum,
    /// The weight whose answer is only a function's declaration.
    pub on_declarations: WeightSum,
    pub lines: BTreeMap<HotLineKey<'a>, LineTotal<'a>>,
    pub functions: BTreeMap<HotFunctionKey<'a>, FunctionTotal<'a>>,
    /// By folded stack.
    pub stacks: BTreeMap<String, f64>,
}

/// Lines of equal cost are reported in the order of this key.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct HotLineKey<'a> {
    pub file: &'a str,
    pub line: u32,
}

/// Functions of equal cost are reported in the order of this key.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct HotFunctionKey<'a> {
    /// The file of its declaration, or else of the line that has the weight.
    pub file: &'a str,
    pub declared_line: Option<u32>,
    pub name: Option<&'a str>,
}

/// The weight of one source line, which may be part of several functions.
#[derive(Default)]
pub struct LineTotal<'a> {
    pub sum: WeightSum,
    pub declaration_weight: f64,
    pub ambiguous_weight: f64,
    weight_by_function: BTreeMap<Option<&'a str>, (Option<&'a Function>, f64)>,
}

#[derive(Default)]
pub struct FunctionTotal<'a> {
    pub label: Option<&'a str>,
    pub sum: WeightSum,
}

/// A sum of weights, and the sum of each of their reasons.
#[derive(Clone, Default)]
pub struct WeightSum {
    pub weight: f64,
    /// In the order of the weighting's reasons. It is empty until something is added.
    by_reason: Vec<f64>,
}

impl<'a> ProfileTotals<'a> {
    pub fn add_kernel(&mut self, table: &'a KernelTable, kernel: &AlignedKernel, weighting: &Weighting<'_>) {
        let kernel_name = short_name(&table.kernel.name);
        for (index, sum) in sum_by_attribution(table, kernel, weighting).iter().enumerate() {
            if sum.weight > 0.0 {
                self.add_attribution(table, &kernel_name, table.attributions.get(index), sum);
            }
        }
    }

    /// `attribution` is `None` for the addresses that are on no instruction.
    fn add_attribution(
        &mut self,
        table: &'a KernelTable,
        kernel_name: &str,
        attribution: Option<&Attribution>,
        sum: &WeightSum,
    ) {
        self.total.add_sum(sum);
        *self.stacks.entry(folded_stack(table, kernel_name, attribution)).or_default() += sum.weight;
        match attribution.zip(attribution.and_then(Attribution::user_position)) {
            Some((attribution, position)) => self.add_user_position(table, attribution, position, sum),
            None => self.unattributed.add_sum(sum),
        }
    }

    fn add_user_position(
        &mut self,
        table: &'a KernelTable,
        attribution: &Attribution,
        position: SourcePosition,
        sum: &WeightSum,
    ) {
        let file = table.file(position.file).path.as_str();
        let function_name = table.function_name(position.function);

        let line = self.lines.entry(HotLineKey { file, line: position.line }).or_default();
        line.sum.add_sum(sum);
        if !attribution.candidates.is_empty() {
            line.ambiguous_weight += sum.weight;
        }
        if attribution.is_declaration() {
            line.declaration_weight += sum.weight;
            self.on_declarations.add_sum(sum);
        }
        line.weight_by_function.entry(function_name).or_insert((table.function(position.function), 0.0)).1 +=
            sum.weight;

        let declared = table.declaration(position.function);
        let function = HotFunctionKey {
            file: declared.map_or(file, |declared| &table.file(declared.file).path),
            declared_line: declared.map(|declared| declared.line),
            name: function_name,
        };
        let total = self.functions.entry(function).or_default();
        total.label = total.label.or(table.function_label(position.function));
        total.sum.add_sum(sum);
    }
}

/// One sum for each of the table's attributions, then one more for the addresses that are on no instruction.
fn sum_by_attribution(table: &KernelTable, kernel: &AlignedKernel, weighting: &Weighting<'_>) -> Vec<WeightSum> {
    let no_instruction = table.attributions.len();
    let mut sums = vec![WeightSum::default(); no_instruction + 1];
    for row in &kernel.rows {
        let index = match kernel.instruction(table, row) {
            Some(instruction) => table.rows[instruction].attribution as usize,
            None => no_instruction,
        };
        sums[index].add(weighting.of(row), weighting.reasons.iter().map(|column| row.value(column)));
    }
    sums
}

impl<'a> LineTotal<'a> {
    pub fn costliest_function(&self) -> Option<&'a Function> {
        let (function, _) = self.weight_by_function.values().max_by(|(_, a), (_, b)| a.total_cmp(b))?;
        *function
    }
}

impl WeightSum {
    pub fn of_reason(&self, index: usize) -> f64 {
        self.by_reason.get(index).copied().unwrap_or(0.0)
    }

    fn add(&mut self, weight: f64, by_reason: impl Iterator<Item = f64>) {
        self.weight += weight;
        for (index, value) in by_reason.enumerate() {
            match self.by_reason.get_mut(index) {
                Some(sum) => *sum += value,
                None => self.by_reason.push(value),
            }
        }
    }

    fn add_sum(&mut self, other: &Self) {
        self.add(other.weight, other.by_reason.iter().copied());
    }
}
