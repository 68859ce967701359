//! From chains to answers.

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::call_sites::{self, Reach};
use super::chains::Interned;
use super::{Decoded, FEW_KERNELS, FileId, Function, FunctionId, Place, Row, Site, Table, findings};
use crate::module::{Calls, KernelId};
use crate::source::{Candidate, Origin, Rules, SourceFile, Via, choose};

/// A table whose places know their chains alone, and what is needed to follow calls into it.
pub(super) struct Draft {
    pub id: KernelId,
    pub calls: Calls,
    pub table: Table,
}

/// Makes a table of each kernel. For `via: call` to be sound, `kernels` must hold every caller of each of them.
pub fn attribute(kernels: Vec<Decoded>, rules: &Rules, backend: &str) -> Vec<Table> {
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
        table.home = home(&table);
        findings::complete(&mut table);
        table
    };
    drafts.into_iter().map(finish).collect()
}

fn draft(decoded: Decoded, files: Vec<SourceFile>, backend: &str) -> Draft {
    let mut table = Table {
        kernel: decoded.kernel,
        fingerprint: decoded.fingerprint,
        rows: Vec::with_capacity(decoded.instructions.len()),
        places: Vec::new(),
        frames: decoded.chains.frames.values,
        files,
        functions: decoded.chains.functions.values,
        unit: decoded.unit,
        simd_width: decoded.simd_width,
        home: None,
        findings: decoded.findings,
        assembly: decoded.assembly,
        backend: backend.into(),
        debug_twin: None,
        recompiled: None,
    };
    let mut place_of = vec![None; table.frames.len() + 1];
    for (instruction, chain) in decoded.instructions.iter().zip(decoded.chain_of) {
        let place = *place_of[chain.map_or(0, |id| id.0 as usize + 1)].get_or_insert_with(|| {
            let place = answer_by_chain(&table, Place { chain, answer: None, via: Via::None, callers: Vec::new() });
            table.places.push(place);
            table.places.len() as u32 - 1
        });
        table.rows.push(Row { offset: instruction.offset, size: instruction.size, place });
    }
    Draft { id: decoded.id, calls: decoded.calls, table }
}

fn declaration(table: &Table, function: Option<FunctionId>) -> Option<Site> {
    table.functions[function?.0 as usize].declared.map(|(file, line)| Site { file, line, column: 0, function })
}

fn answer_by_chain(table: &Table, place: Place) -> Place {
    let candidate = |frame: &super::Frame| Candidate {
        file: table.file(frame.file),
        line: frame.line,
        declared_in: declaration(table, frame.function).map(|site| table.file(site.file)),
    };
    let Some(choice) = choose(&table.chain(&place).map(candidate).collect::<Vec<_>>()) else { return place };
    let answer = table.chain(&place).nth(choice.frame).and_then(|frame| match choice.via {
        Via::Function => declaration(table, frame.function),
        _ => Some(Site { file: frame.file, line: frame.line, column: frame.column, function: frame.function }),
    });
    Place { answer, via: choice.via, ..place }
}

/// Gives the instructions that no user frame explains the user sites that lead to their subroutine.
fn answer_by_calls(draft: &mut Draft, reaches: &[Reach]) {
    let table = &mut draft.table;
    if reaches.iter().all(|reach| reach.sites.is_empty()) {
        return;
    }
    let (before, mut places) = (std::mem::take(&mut table.places), Interned::default());
    let mut known: FxHashMap<(usize, u32), u32> = FxHashMap::default();
    for index in 0..table.rows.len() {
        let row = table.rows[index];
        let subroutine = draft.calls.starts.partition_point(|&start| start <= row.offset) - 1;
        table.rows[index].place = *known.entry((subroutine, row.place)).or_insert_with(|| {
            let (mut place, reach) = (before[row.place as usize].clone(), &reaches[subroutine]);
            if place.via == Via::None {
                place.callers = reach.sites.iter().map(|site| adopt(table, site)).collect();
                // Code with no row stays a miss, though its callers are listed.
                if place.callers.len() == 1 && !reach.from_launch && place.chain.is_some() {
                    (place.answer, place.via) = (place.callers.pop(), Via::Call);
                }
            }
            places.add(place)
        });
    }
    table.places = places.values;
}

/// A site that may be in another kernel, in this table's own numbering.
fn adopt(table: &mut Table, site: &call_sites::UserSite) -> Site {
    fn position<T: PartialEq + Clone>(list: &mut Vec<T>, value: &T) -> u32 {
        list.iter().position(|known| known == value).unwrap_or_else(|| {
            list.push(value.clone());
            list.len() - 1
        }) as u32
    }
    let function = site.function.clone().map(|name| Function { name, declared: None });
    Site {
        file: FileId(position(&mut table.files, &site.file)),
        line: site.line,
        column: site.column,
        function: function.map(|function| FunctionId(position(&mut table.functions, &function))),
    }
}

/// The declaration of the outermost user function at the kernel's entry. A wrapper that the toolchain wrote has the
/// user's lambda inlined into it. Failing that, the first user line.
fn home(table: &Table) -> Option<Site> {
    if table.kernel.name == crate::module::SHARED_FUNCTIONS {
        return None;
    }
    let declared = |place: &Place| {
        let functions = table
            .chain(place)
            .enumerate()
            .filter_map(|(depth, frame)| Some((depth, declaration(table, frame.function)?)));
        let users = functions.filter(|(_, site)| table.file(site.file).origin == Origin::User);
        users.last().map(|(depth, site)| (table.chain(place).count() - depth, site))
    };
    let outermost = table.places.iter().filter_map(declared).min_by_key(|(from_outside, _)| *from_outside);
    outermost.map(|(_, site)| site).or_else(|| table.places.iter().find_map(Place::user_site))
}
