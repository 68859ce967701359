//! Three other symbolizers read the ELF file that `relink` writes, and find the product's chains in it.

use std::fs::File;
use std::process::Command;

use serde_json::Value;

use crate::support::corpus::module;
use crate::support::files::TempFile;
use crate::support::generate::dwarf::{CallSite, Scope};
use crate::support::generate::zebin::{Kernel, SYSTEM_HEADER, SymbolStyle, Zebin};
use crate::support::json::{JsonExt, file_and_line, parse_hex};
use crate::support::program::{locations, run, run_command};

const ALL_FRAMES: usize = usize::MAX;

/// With its flags, each prints an address, and then one line with a source position for each frame.
#[derive(PartialEq)]
struct Symbolizer {
    program: &'static str,
    flags: &'static [&'static str],
}

const LLVM: Symbolizer = Symbolizer {
    program: "llvm-symbolizer",
    flags: &["--output-style=GNU", "--addresses", "--functions=none", "--inlines"],
};
const GNU: Symbolizer = Symbolizer { program: "addr2line", flags: &["--addresses", "--inlines"] };
const ELFUTILS: Symbolizer = Symbolizer { program: "eu-addr2line", flags: &["--addresses", "--inlines"] };

impl Symbolizer {
    /// The chain at each address, with each frame as `name.cpp:12`.
    fn chains(&self, elf: &str, addresses: &[u64]) -> Vec<Vec<String>> {
        let list = TempFile::new(addresses.iter().map(|address| format!("{address:#x}\n")).collect::<String>());
        let stdin = File::open(list.path()).unwrap();
        let output = run_command(Command::new(self.program).args(self.flags).args(["-e", elf]).stdin(stdin));
        assert_eq!(output.stderr, "", "{}", self.program);

        let mut chains: Vec<Vec<String>> = Vec::new();
        for line in output.ok().lines() {
            if line.starts_with("0x") {
                chains.push(Vec::new());
            } else {
                chains.last_mut().unwrap().push(parse_frame(line));
            }
        }
        chains
    }

    /// Compares the innermost `depth` frames of each instruction that has a line.
    fn assert_agrees(&self, path: &str, selection: &[&str], mut depth: usize) {
        let elf = TempFile::new([]);
        let kernel_addresses =
            run(&[&["relink", "--dwarf-file", path, "--output", elf.path()], selection].concat()).ok();
        let mut ours = locations(path, &[&["--all-ips"], selection].concat());
        ours.retain(|location| location["frames"][0]["line"].as_u64().unwrap_or(0) > 0);
        if *self == GNU && path.contains("dwarf5") {
            // binutils 2.40 finds no inlined code in the compiler's DWARF 5. It also starts a sequence in file 0
            // instead of file 1, so it is wrong until the first change of file.
            depth = 1;
            ours = ours.chunk_by(|a, b| a["kernel"] == b["kernel"]).flat_map(from_first_change_of_file).collect();
        }
        assert!(!ours.is_empty(), "no instruction of {path} has a line");

        let addresses: Vec<u64> = ours.iter().map(|location| relinked_address(&kernel_addresses, location)).collect();
        let theirs = self.chains(elf.path(), &addresses);
        assert_eq!(theirs.len(), ours.len(), "{} on {path}", self.program);
        for (location, mut chain) in ours.iter().zip(theirs) {
            chain.truncate(depth);
            let expected: Vec<String> = location["frames"].items().iter().take(depth).map(file_and_line).collect();
            assert_eq!(chain, expected, "{} on {path}: {} {}", self.program, location["kernel"], location["ip"]);
        }
    }

    fn assert_agrees_on_corpus(&self, depth: usize) {
        for name in [
            "gemm-bmg.so",
            "gemm-dwarf5-relative.so",
            "gemm-bmg-zlib.zebin",
            "gemm-bmg-zstd.zebin",
            "gemm-bmg-zdebug.zebin",
            "gemm-bmg-loaded.zebin",
            "twins-bmg.zebin",
        ] {
            self.assert_agrees(&module(name), &[], depth);
        }
        for name in ["basic-skl-legacy.bin", "basic-dg2-legacy.dbg"] {
            self.assert_agrees(&module(name), &["--kernel", "saxpy"], depth);
        }
    }

    /// With nameless symbols, `relink` must read each unit to tell code addresses from offsets into other sections.
    fn assert_agrees_with_nameless_symbols(&self) {
        let kernel = |name: &str, line: u64| {
            let call = CallSite { file: SYSTEM_HEADER, line };
            let inlined = Scope { name: "f".into(), ranges: vec![0..16, 32..48], call, ..Scope::default() };
            Kernel::new(name, &[line + 1, line + 2, line + 3]).edit_unit(|unit| {
                unit.relocates_ranges = true;
                unit.functions[0].inlined = vec![inlined];
            })
        };
        for (dwarf_version, is_64) in [(4, true), (5, true), (4, false), (5, false)] {
            let usual = Zebin::new([kernel("a", 10), kernel("b", 20)]);
            let file = TempFile::new(Zebin { dwarf_version, is_64, symbols: SymbolStyle::Nameless, ..usual }.bytes());
            self.assert_agrees(file.path(), &[], ALL_FRAMES);
        }
    }
}

/// Turns `/app/name.cpp:12:5 (discriminator 1)` into `name.cpp:12`. An unknown line becomes 0.
fn parse_frame(line: &str) -> String {
    let without_folder = line.rsplit('/').next().unwrap();
    let name_and_line: Vec<&str> = without_folder.split([':', ' ']).take(2).collect();
    name_and_line.join(":").replace(":?", ":0")
}

/// `kernel_addresses` is what `relink` prints: a line for each kernel, which starts with its address and its name.
fn relinked_address(kernel_addresses: &str, location: &Value) -> u64 {
    for line in kernel_addresses.lines() {
        if let [address, name, ..] = line.split_whitespace().collect::<Vec<_>>()[..]
            && location["kernel"] == name
        {
            return parse_hex(address) + location["offset"].integer();
        }
    }
    panic!("{} is not in {kernel_addresses}", location["kernel"]);
}

fn from_first_change_of_file(kernel: &[Value]) -> Vec<Value> {
    let first_file = &kernel[0]["frames"][0]["file"];
    kernel.iter().skip_while(|location| location["frames"][0]["file"] == *first_file).cloned().collect()
}

#[test]
#[ignore = "needs llvm-symbolizer"]
fn llvm_symbolizer_resolves_the_relinked_file() {
    LLVM.assert_agrees_on_corpus(ALL_FRAMES);
    LLVM.assert_agrees_with_nameless_symbols();
}

#[test]
#[ignore = "needs GNU addr2line"]
fn gnu_addr2line_resolves_the_relinked_file() {
    GNU.assert_agrees_on_corpus(ALL_FRAMES);
    GNU.assert_agrees_with_nameless_symbols();
}

#[test]
#[ignore = "needs eu-addr2line"]
fn eu_addr2line_resolves_the_relinked_file() {
    // Its outer frames differ where a row runs past an inlined range.
    ELFUTILS.assert_agrees_on_corpus(1);
    ELFUTILS.assert_agrees_with_nameless_symbols();
}
