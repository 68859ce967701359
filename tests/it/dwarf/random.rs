//! Draws each instruction's chain at random, writes DWARF that says so, and expects the chains back.

use std::ops::Range;

use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;
use serde::Deserialize;
use serde_json::Value;

use crate::support::generate::dwarf::{CallSite, LineRow, Scope, Sequence, SourceFile, Unit};
use crate::support::generate::fixed_seed;
use crate::support::generate::zebin::{ADD, COMPACTED_ADD, Kernel, SymbolStyle, Zebin};
use crate::support::json::JsonExt;
use crate::support::program::all_locations;

const FILES: [SourceFile; 4] = [
    SourceFile::new("", "main.cl"),
    SourceFile::new("lib", "a.h"),
    SourceFile::new("/usr/include", "b.h"),
    SourceFile::new("", "c.h"),
];
const SYSTEM_PATH: &str = "/usr/include/b.h";
/// The full path of each of [`FILES`].
const PATHS: [&str; 4] = ["/app/main.cl", "/app/lib/a.h", SYSTEM_PATH, "/app/c.h"];

/// The part of a location that is compared.
#[derive(Clone, Debug, Deserialize, PartialEq)]
struct Chain {
    kernel: String,
    offset: u64,
    frames: Vec<ChainFrame>,
}

#[derive(Clone, Debug, Deserialize, PartialEq)]
struct ChainFrame {
    file: String,
    line: u64,
    column: u64,
    function: String,
}

#[derive(Clone, Copy, Debug)]
struct SourcePosition {
    file: usize,
    line: u64,
    column: u64,
}

/// Consecutive instructions that have the same chain.
#[derive(Clone, Debug)]
struct InstructionRun {
    /// For each instruction, whether it is compacted.
    compacted: Vec<bool>,
    /// `None` for a gap between two sequences of the line table.
    position: Option<SourcePosition>,
    starts_sequence: bool,
    /// The function's number, and then the number of the call that is taken at each level of inlining.
    scope_path: Vec<usize>,
}

#[derive(Clone, Debug)]
struct KernelPlan {
    runs: Vec<InstructionRun>,
    has_dwarf: bool,
    reverses_sequences: bool,
    relocates_ranges: bool,
}

#[derive(Clone, Debug)]
struct GeneratedModule {
    zebin: Zebin,
    /// One for each instruction.
    chains: Vec<Chain>,
}

prop_compose! {
    fn positions()(
        file in 0..FILES.len(),
        line in prop_oneof![0..4u64, 1..70_000u64],
        column in 0..200u64,
    ) -> SourcePosition {
        SourcePosition { file, line, column }
    }
}

prop_compose! {
    fn instruction_runs()(
        compacted in vec(any::<bool>(), 1..4),
        position in option::weighted(0.85, positions()),
        starts_sequence in prop::bool::weighted(0.2),
        scope_path in vec(0..2usize, 1..6),
    ) -> InstructionRun {
        InstructionRun { compacted, position, starts_sequence, scope_path }
    }
}

prop_compose! {
    fn kernel_plans()(
        runs in vec(instruction_runs(), 1..14),
        has_dwarf in prop::bool::weighted(0.85),
        reverses_sequences in any::<bool>(),
        relocates_ranges in any::<bool>(),
    ) -> KernelPlan {
        KernelPlan { runs, has_dwarf, reverses_sequences, relocates_ranges }
    }
}

const SYMBOL_STYLES: &[SymbolStyle] =
    &[SymbolStyle::Named, SymbolStyle::Nameless, SymbolStyle::Dangling, SymbolStyle::Functions];

prop_compose! {
    fn modules()(
        plans in vec(kernel_plans(), 1..7),
        dwarf_version in 4..=5u16,
        is_64 in any::<bool>(),
        has_addends in any::<bool>(),
        symbols in select(SYMBOL_STYLES),
    ) -> GeneratedModule {
        let mut kernels = Vec::new();
        let mut chains = Vec::new();
        for (index, plan) in plans.iter().enumerate() {
            kernels.push(plan.build(&format!("k{index}"), &mut chains));
        }
        GeneratedModule { zebin: Zebin { kernels, dwarf_version, is_64, has_addends, symbols }, chains }
    }
}

impl KernelPlan {
    /// Builds the kernel, and appends each instruction's expected chain to `chains`.
    fn build(&self, name: &str, chains: &mut Vec<Chain>) -> Kernel {
        let mut code = Vec::new();
        let mut unit = Unit {
            comp_dir: "/app".into(),
            files: FILES.into(),
            relocates_ranges: self.relocates_ranges,
            ..Unit::default()
        };
        for run in &self.runs {
            let start = code.len() as u64;
            let frames = self.expected_frames(name, run);
            for &is_compacted in &run.compacted {
                chains.push(Chain { kernel: name.into(), offset: code.len() as u64, frames: frames.clone() });
                code.extend(if is_compacted { &COMPACTED_ADD[..] } else { &ADD });
            }
            let range = start..code.len() as u64;
            add_line_row(&mut unit.sequences, run, &range);
            self.add_scopes(&mut unit.functions, name, &run.scope_path, &range);
        }
        if self.reverses_sequences {
            unit.sequences.reverse();
        }
        // The compiler pads each kernel with zeros, which are not instructions.
        code.resize(code.len() + 32, 0);
        Kernel { name: name.into(), code, unit: self.has_dwarf.then_some(unit), ..Kernel::default() }
    }

    /// The first instruction's function has the kernel's name, as it has from a compiler.
    fn function_name(&self, kernel: &str, scope_path: &[usize]) -> String {
        if scope_path == &self.runs[0].scope_path[..1] {
            return kernel.into();
        }
        let digits: String = scope_path.iter().map(usize::to_string).collect();
        format!("{kernel}_{digits}")
    }

    fn expected_frames(&self, kernel: &str, run: &InstructionRun) -> Vec<ChainFrame> {
        let Some(position) = run.position.filter(|_| self.has_dwarf) else { return Vec::new() };
        let path = &run.scope_path;
        let mut frames = vec![ChainFrame {
            file: PATHS[position.file].into(),
            line: position.line,
            column: position.column,
            function: self.function_name(kernel, path),
        }];
        for depth in (1..path.len()).rev() {
            let call = call_site(&path[..=depth]);
            let function = self.function_name(kernel, &path[..depth]);
            frames.push(ChainFrame { file: PATHS[call.file].into(), line: call.line, column: 0, function });
        }
        frames
    }

    /// Adds `range` to every scope along `scope_path`.
    fn add_scopes(&self, functions: &mut Vec<Scope>, kernel: &str, scope_path: &[usize], range: &Range<u64>) {
        let mut siblings = functions;
        for depth in 1..=scope_path.len() {
            let path = &scope_path[..depth];
            let scope = find_or_add_scope(siblings, self.function_name(kernel, path));
            scope.call = call_site(path);
            match scope.ranges.last_mut() {
                Some(last) if last.end == range.start => last.end = range.end,
                _ => scope.ranges.push(range.clone()),
            }
            siblings = &mut scope.inlined;
        }
    }
}

/// Gives each scope a call line of its own, by reading its path as a binary number.
fn call_site(scope_path: &[usize]) -> CallSite {
    let number = scope_path.iter().fold(1, |number, digit| 2 * number + digit);
    CallSite { file: number % FILES.len(), line: number as u64 }
}

fn find_or_add_scope(scopes: &mut Vec<Scope>, name: String) -> &mut Scope {
    let index = scopes.iter().position(|scope| scope.name == name).unwrap_or(scopes.len());
    if index == scopes.len() {
        scopes.push(Scope { name, ..Scope::default() });
    }
    &mut scopes[index]
}

fn add_line_row(sequences: &mut Vec<Sequence>, run: &InstructionRun, range: &Range<u64>) {
    let Some(SourcePosition { file, line, column }) = run.position else { return };
    let row = LineRow { offset: range.start, file, line, column };
    match sequences.last_mut() {
        Some(sequence) if sequence.end == range.start && !run.starts_sequence => {
            sequence.rows.push(row);
            sequence.end = range.end;
        }
        _ => sequences.push(Sequence { rows: vec![row], end: range.end }),
    }
}

proptest! {
    #![proptest_config(fixed_seed(200))]

    #[test]
    fn generated_dwarf_gives_the_chains_that_were_drawn(module in modules()) {
        let found = all_locations(&module.zebin.bytes());
        let chains: Vec<Chain> = found.iter().map(|location| Chain::deserialize(location).unwrap()).collect();
        prop_assert_eq!(chains, module.chains);

        let is_user_frame = |frame: &&Value| frame["line"] != 0 && frame["file"] != SYSTEM_PATH;
        for location in &found {
            match location["frames"].items().iter().find(is_user_frame) {
                Some(frame) => {
                    prop_assert_eq!(&location["file"], &frame["file"]);
                    prop_assert_eq!(&location["line"], &frame["line"]);
                }
                None => prop_assert_eq!(&location["via"], "none"),
            }
        }
    }
}
