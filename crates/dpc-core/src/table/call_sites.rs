//! Which of the user's lines lead to each subroutine, through any depth of calls and across kernels.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::attribute::Draft;
use crate::source::{SourceFile, Via};

/// A list longer than this explains nothing, and is cut.
const MAX_CALLERS: usize = 256;

#[derive(Clone)]
pub struct UserSite {
    pub file: SourceFile,
    pub line: u32,
    pub column: u32,
    pub function: Option<String>,
}

/// How one subroutine is reached.
#[derive(Default)]
pub struct Reach {
    /// Distinct by file and line, and sorted.
    pub sites: Vec<UserSite>,
    /// Some path from a kernel's entry passes no user line.
    pub from_launch: bool,
}

/// What is known to lead to a node of the call graph.
#[derive(Clone, Default)]
struct Node {
    /// By file and line: the column, or 0 if the calls differ in it, and the function.
    sites: BTreeMap<(usize, u32), (u32, Option<String>)>,
    from_launch: bool,
}

impl Node {
    /// Whether anything changed.
    fn absorb(&mut self, other: &Self) -> bool {
        let mut changed = other.from_launch && !self.from_launch;
        self.from_launch |= other.from_launch;
        for (key, (column, function)) in &other.sites {
            let has_room = self.sites.len() < MAX_CALLERS;
            match self.sites.get_mut(key) {
                Some((known, _)) if known != column && *known != 0 => *known = 0,
                None if has_room => drop(self.sites.insert(*key, (*column, function.clone()))),
                _ => continue,
            }
            changed = true;
        }
        changed
    }
}

/// For each kernel of one image, a [`Reach`] for each of its subroutines; none where nothing calls anything.
pub fn follow(image: &[Draft]) -> Vec<Vec<Reach>> {
    if image.iter().all(|draft| draft.calls.calls.is_empty()) {
        return image.iter().map(|_| Vec::new()).collect();
    }
    // One node for each subroutine, and a last one that stands for any call through a pointer.
    let (mut first_node, mut pointer) = (FxHashMap::default(), 0);
    for draft in image {
        first_node.insert(draft.id.index, (pointer, draft));
        pointer += draft.calls.starts.len();
    }
    let node_at = |(kernel, offset): (usize, u32)| {
        let (first, draft) = first_node.get(&kernel)?;
        Some(first + draft.calls.starts.partition_point(|&start| start <= offset) - 1)
    };
    let (mut nodes, mut is_called) = (vec![Node::default(); pointer + 1], vec![false; pointer + 1]);
    let (mut passes_to, mut files) = (vec![Vec::new(); pointer + 1], Vec::<&SourceFile>::new());
    for Draft { id, calls, table } in image {
        for callee in calls.escaped.iter().filter_map(|&entry| node_at(entry)) {
            passes_to[pointer].push(callee);
            is_called[callee] = true;
        }
        for call in &calls.calls {
            let callee = call.target.map_or(Some(pointer), node_at);
            let (Some(caller), Some(callee)) = (node_at((id.index, call.offset)), callee) else { continue };
            is_called[callee] = true;
            let attribution = table.row_at(call.offset.into()).map(|row| table.attribution(table.rows[row]));
            let Some(site) = attribution
                .filter(|attribution| matches!(attribution.via, Via::Direct | Via::Inline))
                .and_then(|p| p.answer)
            else {
                passes_to[caller].push(callee);
                continue;
            };
            let file = table.file(site.file);
            let number = files.iter().position(|known| known.path == file.path).unwrap_or(files.len());
            files.extend((number == files.len()).then_some(file));
            let detail = (site.column, table.function_name(site.function).map(str::to_owned));
            nodes[callee].absorb(&Node { sites: [((number, site.line), detail)].into(), from_launch: false });
        }
    }
    // An escaped function may also be called from a kernel that was not decoded, so no site is its only one.
    is_called[pointer] = false;
    nodes.iter_mut().zip(is_called).for_each(|(node, is_called)| node.from_launch = !is_called);

    // Nodes only grow, and within a bound, so this ends whatever the recursion.
    let mut pending: std::collections::BTreeSet<usize> = (0..nodes.len()).collect();
    while let Some(from) = pending.pop_first() {
        let source = nodes[from].clone();
        pending.extend(passes_to[from].iter().filter(|&&to| nodes[to].absorb(&source)));
    }

    let mut reaches = nodes.into_iter().map(|node| {
        let site = |((file, line), (column, function)): ((usize, u32), _)| UserSite {
            file: files[file].clone(),
            line,
            column,
            function,
        };
        let mut sites: Vec<UserSite> = node.sites.into_iter().map(site).collect();
        sites.sort_by(|a, b| (&a.file.path, a.line).cmp(&(&b.file.path, b.line)));
        Reach { sites, from_launch: node.from_launch }
    });
    image.iter().map(|draft| reaches.by_ref().take(draft.calls.starts.len()).collect()).collect()
}
