//! Splits a kernel's instructions into basic blocks, and links the blocks into a control-flow graph.

use dpc_core::table::{Assembly, KernelTable};

use super::control_flow::InstructionFlow;
use super::{Block, ListingAnnotations, ListingHeading, ListingLine, sum_weights};

/// The kernel's blocks, in the order of their offsets. A table without assembly gives one block.
pub fn basic_blocks(table: &KernelTable, annotations: &ListingAnnotations) -> Vec<Block> {
    let flows: Vec<InstructionFlow> = table.assembly.iter().map(InstructionFlow::of).collect();
    let starts_block = find_block_starts(table, &flows);
    let headings: Vec<ListingHeading> =
        table.attributions.iter().map(|attribution| ListingHeading::of(table, attribution)).collect();

    let mut blocks: Vec<Block> = Vec::new();
    let mut previous_heading = None;
    for (index, row) in table.rows.iter().enumerate() {
        if index == 0 || starts_block[index] {
            blocks.push(empty_block(row.offset.0));
            previous_heading = None;
        }
        let Some(block) = blocks.last_mut() else { continue };

        let heading = &headings[row.attribution as usize];
        let assembly = table.assembly.get(index);
        let bytes = row.offset.0..row.offset.0.saturating_add(row.size.into());
        block.instructions.push(ListingLine {
            offset: row.offset.0,
            size: row.size,
            source: if previous_heading == Some(heading) { None } else { Some(heading.clone()) },
            assembly: assembly.map(|assembly| assembly.text.clone()),
            weight: annotations.weight_in(bytes.clone()),
            mismatch: annotations.first_mismatch_in(bytes).map(str::to_owned),
        });
        previous_heading = Some(heading);

        if let Some(assembly) = assembly
            && starts_block[index + 1]
        {
            block.successors = successors(table, index, assembly, flows[index]);
        }
    }

    for block in &mut blocks {
        block.weight = sum_weights(block.instructions.iter().filter_map(|line| line.weight));
    }
    link_predecessors(&mut blocks);
    blocks
}

fn empty_block(offset: u32) -> Block {
    Block { offset, predecessors: Vec::new(), successors: Vec::new(), weight: None, instructions: Vec::new() }
}

/// For each row, whether it is a jump's target or follows a jump. One more entry stands for the end of the kernel.
fn find_block_starts(table: &KernelTable, flows: &[InstructionFlow]) -> Vec<bool> {
    let mut starts_block = vec![false; table.rows.len() + 1];
    for (index, (assembly, &flow)) in table.assembly.iter().zip(flows).enumerate() {
        starts_block[index + 1] |= flow != InstructionFlow::Straight;
        for target in target_rows(table, assembly) {
            starts_block[target] = true;
        }
    }
    starts_block
}

/// The indexes of the rows that an instruction may jump to.
fn target_rows(table: &KernelTable, assembly: &Assembly) -> impl Iterator<Item = usize> {
    assembly.targets.iter().filter_map(|&target| table.row_at(target.into()))
}

/// The sorted offsets of the instructions that may run after the one in row `index`.
fn successors(table: &KernelTable, index: usize, assembly: &Assembly, flow: InstructionFlow) -> Vec<u32> {
    let mut offsets: Vec<u32> = target_rows(table, assembly).map(|target| table.rows[target].offset.0).collect();
    if flow != InstructionFlow::Leaves
        && let Some(next) = table.rows.get(index + 1)
    {
        offsets.push(next.offset.0);
    }
    offsets.sort_unstable();
    offsets.dedup();
    offsets
}

/// Adds each block to the predecessors of its successors.
fn link_predecessors(blocks: &mut [Block]) {
    for index in 0..blocks.len() {
        let offset = blocks[index].offset;
        for successor in blocks[index].successors.clone() {
            if let Ok(target) = blocks.binary_search_by_key(&successor, |block| block.offset) {
                blocks[target].predecessors.push(offset);
            }
        }
    }
}
