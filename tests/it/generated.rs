//! Draws each instruction's chain at random, writes DWARF that says so, and expects the chains back.

use std::ops::Range;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use proptest::{collection::vec, option, sample::select};
use serde_json::{Value, json};

use crate::generated_dwarf::{Scope, Sequence, Unit};
use crate::generated_zebin::{ADD, Kernel, Symbols, Zebin, resolve};

const FILES: [(&str, &str); 4] = [("", "main.cl"), ("lib", "a.h"), ("/usr/include", "b.h"), ("", "c.h")];
const PATHS: [&str; 4] = ["/app/main.cl", "/app/lib/a.h", "/usr/include/b.h", "/app/c.h"];

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 400, ..Config::default() }
}

/// Instructions in a row that have one chain.
#[derive(Clone, Debug)]
struct Stretch {
    /// For each instruction, whether it is compacted.
    compacted: Vec<bool>,
    /// File, line and column; `None` for a gap between sequences.
    row: Option<(usize, u64, u64)>,
    starts_sequence: bool,
    /// The function, and then which of its calls is taken at each level of inlining.
    path: Vec<usize>,
}

#[derive(Clone, Debug)]
pub struct Drawn {
    pub zebin: Zebin,
    /// For each instruction: kernel, offset, and each frame's file, line, column and function.
    pub expected: Vec<Value>,
}

fn stretch() -> impl Strategy<Value = Stretch> {
    let row = option::weighted(0.85, (0..FILES.len(), prop_oneof![0..4u64, 1..70_000u64], 0..200u64));
    (vec(any::<bool>(), 1..4), row, prop::bool::weighted(0.2), vec(0..2usize, 1..6))
        .prop_map(|(compacted, row, starts_sequence, path)| Stretch { compacted, row, starts_sequence, path })
}

pub fn zebins() -> impl Strategy<Value = Drawn> {
    let kernel = (vec(stretch(), 1..14), prop::bool::weighted(0.85), any::<[bool; 2]>());
    let symbols = select(&[Symbols::Named, Symbols::Nameless, Symbols::Dangling, Symbols::Functions][..]);
    (vec(kernel, 1..7), 4..=5u16, any::<[bool; 2]>(), symbols).prop_map(|(drawn, version, form, symbols)| {
        let (mut kernels, mut expected) = (Vec::new(), Vec::new());
        for (index, (stretches, has_dwarf, [is_reversed, relocates_ranges])) in drawn.iter().enumerate() {
            let mut kernel = kernel_of(&format!("k{index}"), stretches, *has_dwarf, &mut expected);
            if let Some(unit) = &mut kernel.unit {
                unit.relocates_ranges = *relocates_ranges;
                is_reversed.then(|| unit.sequences.reverse());
            }
            kernels.push(kernel);
        }
        Drawn { zebin: Zebin { kernels, version, is_64: form[0], has_addends: form[1], symbols }, expected }
    })
}

/// The first instruction's function has the kernel's name, as it has from a compiler.
fn name_of(kernel: &str, path: &[usize], entry: usize) -> String {
    if path == [entry] {
        kernel.into()
    } else {
        path.iter().fold(format!("{kernel}_"), |name, at| format!("{name}{at}"))
    }
}

fn call_of(path: &[usize]) -> (usize, u64) {
    let number = path.iter().fold(1, |number, at| 2 * number + at);
    (number % FILES.len(), number as u64)
}

fn kernel_of(name: &str, stretches: &[Stretch], has_dwarf: bool, expected: &mut Vec<Value>) -> Kernel {
    let mut unit = Unit { comp_dir: "/app".into(), files: FILES.into(), ..Unit::default() };
    let (mut code, entry) = (Vec::new(), stretches[0].path[0]);
    let function = |path: &[usize]| name_of(name, path, entry);
    for Stretch { compacted, row, starts_sequence, path } in stretches {
        let mut frames = Vec::new();
        if let (Some((file, line, column)), true) = (row, has_dwarf) {
            frames.push(json!([PATHS[*file], line, column, function(path)]));
            for depth in (1..path.len()).rev() {
                let (file, line) = call_of(&path[..=depth]);
                frames.push(json!([PATHS[file], line, 0, function(&path[..depth])]));
            }
        }
        let start = code.len() as u64;
        for &is_compacted in compacted {
            expected.push(json!([name, code.len(), frames]));
            code.extend(if is_compacted { &[0x40, 0, 0, 0x20, 0, 0, 0, 0][..] } else { &ADD });
        }
        let end = code.len() as u64;
        if let &Some((file, line, column)) = row {
            if *starts_sequence || unit.sequences.last().is_none_or(|last| last.end != start) {
                unit.sequences.push(Sequence { rows: Vec::new(), end });
            }
            let sequence = unit.sequences.last_mut().unwrap();
            sequence.rows.push((start, file, line, column));
            sequence.end = end;
        }
        let mut level = &mut unit.functions;
        for depth in 1..=path.len() {
            let scope = cover(level, function(&path[..depth]), start..end);
            scope.call = call_of(&path[..depth]);
            level = &mut scope.inlined;
        }
    }
    code.resize(code.len() + 32, 0);
    Kernel { name: name.into(), code, unit: has_dwarf.then_some(unit), ..Kernel::default() }
}

/// Adds `range` to the scope with this name, which is made if it is new.
fn cover(scopes: &mut Vec<Scope>, name: String, range: Range<u64>) -> &mut Scope {
    let index = scopes.iter().position(|scope| scope.name == name).unwrap_or(scopes.len());
    scopes.extend((index == scopes.len()).then(|| Scope { name, ..Scope::default() }));
    match scopes[index].ranges.last_mut() {
        Some(last) if last.end == range.start => last.end = range.end,
        _ => scopes[index].ranges.push(range),
    }
    &mut scopes[index]
}

/// A location in the form of [`Drawn::expected`].
pub fn chain(location: &Value) -> Value {
    let frame = |frame: &Value| json!([frame["file"], frame["line"], frame["column"], frame["function"]]);
    let frames: Vec<Value> = location["frames"].as_array().unwrap().iter().map(frame).collect();
    json!([location["kernel"], location["offset"], frames])
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn generated_dwarf_gives_the_chains_that_were_drawn(drawn in zebins()) {
        let found = resolve(&drawn.zebin.bytes());
        prop_assert_eq!(found.iter().map(chain).collect::<Vec<_>>(), drawn.expected);
        for location in &found {
            let is_users = |frame: &&Value| frame["line"] != 0 && frame["file"] != PATHS[2];
            match location["frames"].as_array().unwrap().iter().find(is_users) {
                Some(frame) => prop_assert_eq!((&location["file"], &location["line"]), (&frame["file"], &frame["line"])),
                None => prop_assert_eq!(&location["via"], "none"),
            }
        }
    }
}
