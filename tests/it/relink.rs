//! Three symbolizers read the ELF file from `relink`, and find our chains in it.

use std::fs::File;
use std::process::Command;

use serde_json::Value;

use crate::generated_dwarf::Scope;
use crate::generated_zebin::{Kernel, Symbols, Zebin, saved};
use crate::program::{finish, locations, module, place, run};

/// Each prints an address, and then a line with a position for each frame.
const LLVM: &[&str] = &["llvm-symbolizer", "--output-style=GNU", "--addresses", "--functions=none", "--inlines"];
const GNU: &[&str] = &["addr2line", "--addresses", "--inlines"];
const ELFUTILS: &[&str] = &["eu-addr2line", "--addresses", "--inlines"];

/// `name.cpp:12` for each frame at each address.
fn ask(tool: &[&str], elf: &str, addresses: &[u64]) -> Vec<Vec<String>> {
    let list = saved(addresses.iter().map(|address| format!("{address:#x}\n")).collect::<String>().as_bytes());
    let ran = finish(Command::new(tool[0]).args(&tool[1..]).args(["-e", elf]).stdin(File::open(&list).unwrap()));
    assert_eq!(ran.stderr, "", "{}", tool[0]);
    let mut chains: Vec<Vec<String>> = Vec::new();
    for line in ran.ok().lines() {
        if line.starts_with("0x") {
            chains.push(Vec::new());
        } else {
            let name_and_line: Vec<&str> = line.rsplit('/').next().unwrap().split([':', ' ']).take(2).collect();
            chains.last_mut().unwrap().push(name_and_line.join(":").replace(":?", ":0"));
        }
    }
    chains
}

/// Compares the first `depth` frames of each instruction that has a line.
fn assert_resolved(tool: &[&str], path: &str, selection: &[&str], mut depth: usize) {
    let elf = saved(&[]);
    let elf = elf.path().to_str().unwrap();
    let listed = run(&[&["relink", "--dwarf-file", path, "--output", elf], selection].concat()).ok();
    let address = |location: &Value| {
        let line = listed.lines().find(|line| line.split_whitespace().nth(1) == location["kernel"].as_str()).unwrap();
        let base = line.split(' ').next().unwrap().trim_start_matches("0x");
        u64::from_str_radix(base, 16).unwrap() + location["offset"].as_u64().unwrap()
    };
    let mut ours = locations(path, &[&["--all-ips"], selection].concat());
    ours.retain(|location| location["frames"][0]["line"].as_u64() > Some(0));
    if tool == GNU && path.contains("dwarf5") {
        // binutils 2.40 finds no inlined code in the compiler's DWARF 5. It also starts a sequence in file 0 and not 1,
        // so each kernel's first file is left out.
        depth = 1;
        let after_first_file = |kernel: &[Value]| {
            let file = |location: &Value| location["frames"][0]["file"].clone();
            kernel.iter().skip_while(|location| file(location) == file(&kernel[0])).cloned().collect::<Vec<_>>()
        };
        ours = ours.chunk_by(|a, b| a["kernel"] == b["kernel"]).flat_map(after_first_file).collect();
    }
    let theirs = ask(tool, elf, &ours.iter().map(address).collect::<Vec<_>>());
    assert!(!ours.is_empty() && theirs.len() == ours.len());
    for (location, mut chain) in ours.iter().zip(theirs) {
        chain.truncate(depth);
        let expected: Vec<String> = location["frames"].as_array().unwrap().iter().take(depth).map(place).collect();
        assert_eq!(chain, expected, "{} on {path}: {} {}", tool[0], location["kernel"], location["ip"]);
    }
}

fn assert_corpus_resolved(tool: &[&str], depth: usize) {
    for name in [
        "gemm-bmg.so",
        "gemm-dwarf5-relative.so",
        "gemm-bmg-zlib.zebin",
        "gemm-bmg-zstd.zebin",
        "gemm-bmg-zdebug.zebin",
        "gemm-bmg-loaded.zebin",
        "twins-bmg.zebin",
    ] {
        assert_resolved(tool, &module(name), &[], depth);
    }
    assert_resolved(tool, &module("basic-skl-legacy.bin"), &["--kernel", "saxpy"], depth);
    assert_resolved(tool, &module("basic-dg2-legacy.dbg"), &["--kernel", "saxpy"], depth);
}

/// Without names, only reading a unit tells its addresses from its offsets into other sections.
fn assert_nameless_resolved(tool: &[&str]) {
    let kernel = |name: &str, line: u64| {
        let inlined = Scope { name: "f".into(), ranges: vec![0..16, 32..48], call: (1, line), ..Scope::default() };
        Kernel::new(name, &[line + 1, line + 2, line + 3]).with(|unit| {
            (unit.relocates_ranges, unit.functions[0].inlined) = (true, vec![inlined]);
        })
    };
    for (version, is_64) in [(4, true), (5, true), (4, false), (5, false)] {
        let kernels = Zebin::new([kernel("a", 10), kernel("b", 20)]);
        let file = saved(&Zebin { version, is_64, symbols: Symbols::Nameless, ..kernels }.bytes());
        assert_resolved(tool, file.path().to_str().unwrap(), &[], usize::MAX);
    }
}

#[test]
#[ignore = "needs llvm-symbolizer"]
fn llvm_symbolizer_resolves_the_relinked_file() {
    assert_corpus_resolved(LLVM, usize::MAX);
    assert_nameless_resolved(LLVM);
}

#[test]
#[ignore = "needs GNU addr2line"]
fn gnu_addr2line_resolves_the_relinked_file() {
    assert_corpus_resolved(GNU, usize::MAX);
    assert_nameless_resolved(GNU);
}

#[test]
#[ignore = "needs eu-addr2line"]
fn eu_addr2line_resolves_the_relinked_file() {
    // Its outer frames differ where a row runs past an inlined range.
    assert_corpus_resolved(ELFUTILS, 1);
    assert_nameless_resolved(ELFUTILS);
}
