//! A kernel's instructions in basic blocks, headed by the source that they come from.

use std::collections::BTreeMap;

use dpc_core::source::{Origin, Via};
use dpc_core::table::{Assembly, Attribution, KernelTable};
use dpc_core::{Code, Diagnostic, Offset};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

const NO_ASSEMBLY: &str = "this backend gives no assembly, so there are no blocks; use the iga or ocloc backend";

/// What other reports know of a kernel, by kernel offset. An offset inside an instruction counts for that instruction.
#[derive(Clone, Debug, Default)]
pub struct ListingAnnotations {
    pub weights: BTreeMap<u32, f64>,
    /// How a comparison's other side differs.
    pub marks: BTreeMap<u32, String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Listing {
    pub kernel: String,
    pub display_name: String,
    pub image: u32,
    pub device: String,
    pub backend: String,
    /// Without assembly, the whole kernel is one block.
    pub has_assembly: bool,
    /// The sum of all instructions' weights, if any has one.
    pub weight: Option<f64>,
    pub blocks: Vec<Block>,
    /// The kernel's findings.
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = ListingBlock)]
pub struct Block {
    /// The kernel offset of its first instruction, which also identifies it.
    pub offset: u32,
    pub predecessors: Vec<u32>,
    /// A call has both its target and the instruction after it. Jumps through a register have no known target.
    pub successors: Vec<u32>,
    pub weight: Option<f64>,
    pub instructions: Vec<ListingLine>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = ListingLine)]
pub struct ListingLine {
    pub offset: u32,
    pub size: u8,
    /// Given at the start of a block, and wherever the answer or the chain changes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<ListingHeading>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub assembly: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub weight: Option<f64>,
    /// How a comparison's other side differs here.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mismatch: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = ListingHeading)]
pub struct ListingHeading {
    pub file: Option<String>,
    pub line: Option<u32>,
    pub function: Option<String>,
    pub via: Via,
    /// Innermost first.
    pub frames: Vec<Step>,
    /// What is wrong with the debug info from here on: `no_debug_info`, `no_line`, `no_user_line` or `line_zero`.
    pub finding: Option<String>,
    /// The line's text. Only the command line reads source files.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = ListingFrame)]
pub struct Step {
    pub file: String,
    pub line: u32,
    pub function: Option<String>,
    pub origin: Origin,
}

pub fn listing(table: &KernelTable, notes: &ListingAnnotations) -> Listing {
    let has_assembly = !table.assembly.is_empty();
    let flows: Vec<Flow> = table.assembly.iter().map(Flow::of).collect();
    let row_of = |target: &Offset| table.row_at((*target).into());
    let mut starts_block = vec![false; table.rows.len() + 1];
    for (index, (assembly, flow)) in table.assembly.iter().zip(&flows).enumerate() {
        starts_block[index + 1] |= *flow != Flow::Straight;
        assembly.targets.iter().filter_map(row_of).for_each(|target| starts_block[target] = true);
    }
    let headings: Vec<ListingHeading> =
        table.attributions.iter().map(|attribution| heading(table, attribution)).collect();
    let (mut blocks, mut shown): (Vec<Block>, _) = (Vec::new(), None);
    for (index, row) in table.rows.iter().enumerate() {
        if index == 0 || starts_block[index] {
            let (predecessors, successors, instructions) = Default::default();
            blocks.push(Block { offset: row.offset.0, predecessors, successors, weight: None, instructions });
            shown = None;
        }
        let Some(block) = blocks.last_mut() else { continue };
        let (heading, span) =
            (&headings[row.attribution as usize], row.offset.0..row.offset.0.saturating_add(row.size.into()));
        let assembly = table.assembly.get(index);
        block.instructions.push(ListingLine {
            offset: row.offset.0,
            size: row.size,
            source: (shown.replace(heading) != Some(heading)).then(|| heading.clone()),
            assembly: assembly.map(|assembly| assembly.text.clone()),
            weight: sum(notes.weights.range(span.clone()).map(|(_, &weight)| Some(weight))),
            mismatch: notes.marks.range(span).next().map(|(_, mark)| mark.clone()),
        });
        if let Some(assembly) = assembly.filter(|_| starts_block[index + 1]) {
            let next = (flows[index] != Flow::Leaves).then_some(index + 1);
            let rows = assembly.targets.iter().filter_map(row_of).chain(next).filter_map(|row| table.rows.get(row));
            block.successors = rows.map(|row| row.offset.0).collect();
            block.successors.sort_unstable();
            block.successors.dedup();
        }
    }
    for index in 0..blocks.len() {
        blocks[index].weight = sum(blocks[index].instructions.iter().map(|line| line.weight));
        let from = blocks[index].offset;
        for successor in blocks[index].successors.clone() {
            if let Ok(to) = blocks.binary_search_by_key(&successor, |block| block.offset) {
                blocks[to].predecessors.push(from);
            }
        }
    }
    let mut diagnostics = table.diagnostics.clone();
    diagnostics
        .extend((!has_assembly && !table.rows.is_empty()).then(|| Diagnostic::info(Code::NoAssembly, NO_ASSEMBLY)));
    Listing {
        kernel: table.kernel.name.clone(),
        display_name: table.display_name(),
        image: table.kernel.image,
        device: table.kernel.device.clone(),
        backend: table.backend.clone(),
        has_assembly,
        weight: sum(blocks.iter().map(|block| block.weight)),
        blocks,
        diagnostics,
    }
}

fn sum(weights: impl Iterator<Item = Option<f64>>) -> Option<f64> {
    weights.flatten().reduce(|sum, weight| sum + weight)
}

fn heading(table: &KernelTable, attribution: &Attribution) -> ListingHeading {
    let step = |frame: &dpc_core::table::Frame| Step {
        file: table.file(frame.file).path.clone(),
        line: frame.line,
        function: table.function_name(frame.function).map(str::to_owned),
        origin: table.file(frame.file).origin,
    };
    let frames: Vec<Step> = table.chain(attribution).map(step).collect();
    let finding = match attribution.answer {
        None => Some(table.status(attribution).as_str()),
        Some(_) if attribution.user_position().is_none() => Some("no_user_line"),
        Some(_) => frames.first().filter(|innermost| innermost.line == 0).map(|_| "line_zero"),
    };
    ListingHeading {
        file: attribution.answer.map(|site| table.file(site.file).path.clone()),
        line: attribution.answer.map(|site| site.line),
        function: attribution.answer.and_then(|site| table.function_name(site.function)).map(str::to_owned),
        via: attribution.via,
        frames,
        finding: finding.map(str::to_owned),
        text: None,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Flow {
    Straight,
    /// Ends its block, and may go on to the next instruction.
    Branches,
    /// Never goes on to the next instruction.
    Leaves,
}

impl Flow {
    fn of(assembly: &Assembly) -> Self {
        let code = assembly.text.split("//").next().unwrap_or_default();
        // `(W)` only overrides the channel mask. A condition names a flag register, as in `(W&~f0.0)`.
        let (guard, rest) = code.strip_prefix('(').and_then(|rest| rest.split_once(')')).unwrap_or(("", code));
        let opcode = rest.trim_start().split([' ', '.']).next().unwrap_or_default();
        let ends_thread = code.rsplit_once('{').is_some_and(|(_, options)| options.contains("EOT"));
        match opcode {
            _ if ends_thread => Self::Leaves,
            "jmpi" | "goto" | "ret" if !guard.contains('f') => Self::Leaves,
            "jmpi" | "ret" | "call" | "calla" => Self::Branches,
            _ if assembly.targets.is_empty() => Self::Straight,
            _ => Self::Branches,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_unconditional_jump_or_the_threads_end_does_not_fall_through() {
        let flow = |text: &str, targets: &[u32]| {
            Flow::of(&Assembly { text: text.into(), targets: targets.iter().copied().map(Offset).collect() })
        };
        assert_eq!(flow("(W) jmpi L944", &[944]), Flow::Leaves);
        assert_eq!(flow("(W&~f0.0) jmpi L680", &[680]), Flow::Branches);
        assert_eq!(flow("join (32|M0) L2240", &[2240]), Flow::Branches);
        assert_eq!(flow("calla (16|M0) r127.0 r127.0 {A@1}", &[]), Flow::Branches);
        assert_eq!(flow("ret (16|M0) r127.0 {A@1}", &[]), Flow::Leaves);
        assert_eq!(flow("(W) send.gtwy (1|M0) null r127 {EOT,F@1} // wr:1+0; end of thread", &[]), Flow::Leaves);
        assert_eq!(flow("(f0.0) sel (16|M0) r1.0<1>:f r2.0<1;1,0>:f 0.0:f", &[]), Flow::Straight);
    }
}
