//! From chains to answers.

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::call_sites::{self, Reach};
use super::chains::Interned;
use super::{
    Attribution, DecodedKernel, FEW_KERNELS, FileId, FileLine, Function, FunctionId, InstructionRow, KernelTable,
    SourcePosition, diagnostics,
};
use crate::Offset;
use crate::module::{Calls, KernelId};
use crate::source::{Candidate, Origin, SourceFile, SourceRules, Via, choose};

/// A table whose places know their chains alone, and what is needed to follow calls into it.
pub(super) struct Draft {
    pub id: KernelId,
    pub calls: Calls,
    pub table: KernelTable,
}

/// Makes a table of each kernel. For `via: call` to be sound, `kernels` must hold every caller of each of them.
pub fn attribute(kernels: Vec<DecodedKernel>, rules: &SourceRules, backend: &str) -> Vec<KernelTable> {
    // Kernels mostly share their files, and judging a path costs more than all else here.
    let mut judged: FxHashMap<String, FxHashMap<String, SourceFile>> = FxHashMap::default();
    let mut with_files = Vec::with_capacity(kernels.len());
    for mut decoded in kernels {
        let folder = decoded.unit.as_ref().map_or("", |unit| &unit.build_folder);
        let known = judged.entry(folder.to_owned()).or_default();
        let judge = |raw: String| known.entry(raw).or_insert_with_key(|raw| rules.classify(raw, folder)).clone();
        let files = std::mem::take(&mut decoded.chains.files).values.into_iter().map(judge).collect();
        with_files.push((decoded, files));
    }
    let draft = |(decoded, files)| draft(decoded, files, backend);
    let mut drafts: Vec<Draft> = if with_files.len() > FEW_KERNELS {
        with_files.into_par_iter().map(draft).collect()
    } else {
        with_files.into_iter().map(draft).collect()
    };
    for image in drafts.chunk_by_mut(|a, b| a.id.image == b.id.image) {
        let reaches = call_sites::follow(image);
        image.iter_mut().zip(reaches).for_each(|(draft, reach)| answer_by_calls(draft, &reach));
    }
    let finish = |Draft { mut table, .. }: Draft| {
        table.definition = definition(&table);
        diagnostics::complete(&mut table);
        table
    };
    drafts.into_iter().map(finish).collect()
}

fn draft(decoded: DecodedKernel, files: Vec<SourceFile>, backend: &str) -> Draft {
    let mut table = KernelTable {
        kernel: decoded.kernel,
        fingerprint: decoded.fingerprint,
        rows: Vec::with_capacity(decoded.instructions.len()),
        attributions: Vec::new(),
        frames: decoded.chains.frames.values,
        files,
        functions: decoded.chains.functions.values,
        unit: decoded.unit,
        simd_width: decoded.simd_width,
        definition: None,
        diagnostics: decoded.diagnostics,
        assembly: decoded.assembly,
        backend: backend.into(),
        debug_twin: None,
        recompiled: None,
    };
    let mut attribution_of = vec![None; table.frames.len() + 1];
    for (instruction, chain) in decoded.instructions.iter().zip(decoded.chain_of) {
        let attribution = *attribution_of[chain.map_or(0, |id| id.0 as usize + 1)].get_or_insert_with(|| {
            let attribution =
                answer_by_chain(&table, Attribution { chain, answer: None, via: Via::None, callers: Vec::new() });
            table.attributions.push(attribution);
            table.attributions.len() as u32 - 1
        });
        table.rows.push(InstructionRow { offset: Offset(instruction.offset), size: instruction.size, attribution });
    }
    Draft { id: decoded.id, calls: decoded.calls, table }
}

fn declaration(table: &KernelTable, function: Option<FunctionId>) -> Option<SourcePosition> {
    table.functions[function?.0 as usize].declared.map(|FileLine { file, line }| SourcePosition {
        file,
        line,
        column: 0,
        function,
    })
}

fn answer_by_chain(table: &KernelTable, attribution: Attribution) -> Attribution {
    let candidate = |frame: &super::Frame| Candidate {
        file: table.file(frame.file),
        line: frame.line,
        declared_in: declaration(table, frame.function).map(|site| table.file(site.file)),
    };
    let Some(choice) = choose(&table.chain(&attribution).map(candidate).collect::<Vec<_>>()) else {
        return attribution;
    };
    let answer = table.chain(&attribution).nth(choice.frame).and_then(|frame| match choice.via {
        Via::Function => declaration(table, frame.function),
        _ => Some(frame.position()),
    });
    Attribution { answer, via: choice.via, ..attribution }
}

/// Gives the instructions that no user frame explains the user sites that lead to their subroutine.
fn answer_by_calls(draft: &mut Draft, reaches: &[Reach]) {
    let table = &mut draft.table;
    if reaches.iter().all(|reach| reach.sites.is_empty()) {
        return;
    }
    let (before, mut attributions) = (std::mem::take(&mut table.attributions), Interned::default());
    let mut known: FxHashMap<(usize, u32), u32> = FxHashMap::default();
    for index in 0..table.rows.len() {
        let row = table.rows[index];
        let subroutine = draft.calls.starts.partition_point(|&start| start <= row.offset.0) - 1;
        table.rows[index].attribution = *known.entry((subroutine, row.attribution)).or_insert_with(|| {
            let (mut attribution, reach) = (before[row.attribution as usize].clone(), &reaches[subroutine]);
            if attribution.via == Via::None {
                attribution.callers = reach.sites.iter().map(|site| adopt(table, site)).collect();
                // Code with no row stays a miss, though its callers are listed.
                if attribution.callers.len() == 1 && !reach.from_launch && attribution.chain.is_some() {
                    (attribution.answer, attribution.via) = (attribution.callers.pop(), Via::Call);
                }
            }
            attributions.add(attribution)
        });
    }
    table.attributions = attributions.values;
}

/// A site that may be in another kernel, in this table's own numbering.
fn adopt(table: &mut KernelTable, site: &call_sites::UserSite) -> SourcePosition {
    fn position<T: PartialEq + Clone>(list: &mut Vec<T>, value: &T) -> u32 {
        list.iter().position(|known| known == value).unwrap_or_else(|| {
            list.push(value.clone());
            list.len() - 1
        }) as u32
    }
    let function = site.function.clone().map(|name| Function { name, declared: None });
    SourcePosition {
        file: FileId(position(&mut table.files, &site.file)),
        line: site.line,
        column: site.column,
        function: function.map(|function| FunctionId(position(&mut table.functions, &function))),
    }
}

/// The declaration of the outermost user function at the kernel's entry. A wrapper that the toolchain wrote has the
/// user's lambda inlined into it. Failing that, the first user line.
fn definition(table: &KernelTable) -> Option<SourcePosition> {
    if table.kernel.name == crate::module::SHARED_FUNCTIONS {
        return None;
    }
    let declared = |attribution: &Attribution| {
        let functions = table
            .chain(attribution)
            .enumerate()
            .filter_map(|(depth, frame)| Some((depth, declaration(table, frame.function)?)));
        let users = functions.filter(|(_, site)| table.file(site.file).origin == Origin::User);
        users.last().map(|(depth, site)| (table.chain(attribution).count() - depth, site))
    };
    let outermost = table.attributions.iter().filter_map(declared).min_by_key(|(from_outside, _)| *from_outside);
    outermost.map(|(_, site)| site).or_else(|| table.attributions.iter().find_map(Attribution::user_position))
}
