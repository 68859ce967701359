//! Finds and runs the peers: the other symbolizers that the executable is compared with.
//!
//! Each prints an address, and then two lines for each frame: its mangled function name and its source position.

use std::fs::File;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use crate::large::{Instruction, LargeModule};
use crate::measure::{medians_in_turns, output, time_command};

pub struct Peer {
    pub name: String,
    pub program: PathBuf,
    flags: &'static [&'static str],
}

/// Every program on `PATH` whose name starts with `prefix`, with its output for `--version`.
fn versions(prefix: &str) -> Vec<(PathBuf, String)> {
    let path = std::env::var_os("PATH").unwrap();
    let entries = std::env::split_paths(&path).flat_map(std::fs::read_dir).flatten().flatten();
    let named = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix));
    named.map(|entry| (entry.path(), output(Command::new(entry.path()).arg("--version")))).collect()
}

/// Finds the newest program whose name starts with `prefix` and whose `--version` output contains `marker`.
///
/// `marker` tells programs of the same name apart. `install_hint` is shown if there is none.
fn find(name: &str, prefix: &str, marker: &str, flags: &'static [&'static str], install_hint: &str) -> Peer {
    let is_version = |word: &&str| word.starts_with(|first: char| first.is_ascii_digit()) && word.contains('.');
    let with_version = |(program, text): (PathBuf, String)| {
        let version = text.split_whitespace().find(is_version).filter(|_| text.contains(marker))?;
        let parts: Vec<u32> = version.split('.').map_while(|part| part.parse().ok()).collect();
        Some((parts, version.to_owned(), program))
    };
    let newest = versions(prefix).into_iter().filter_map(with_version).max();
    let (_, version, program) = newest.unwrap_or_else(|| panic!("{name} is not on PATH; {install_hint}"));
    Peer { name: format!("{name} {version}"), program, flags }
}

pub static LLVM: LazyLock<Peer> = LazyLock::new(|| {
    find("llvm-symbolizer", "llvm-symbolizer", "LLVM", &["--output-style=GNU", "--no-demangle"], "install llvm")
});
pub static GNU: LazyLock<Peer> = LazyLock::new(|| find("GNU addr2line", "addr2line", "GNU", &[], "install binutils"));
pub static GIMLI: LazyLock<Peer> = LazyLock::new(|| {
    find("gimli's addr2line", "addr2line", "addr2line 0.", &[], "run `cargo install addr2line --features bin`")
});

pub fn all() -> [&'static Peer; 3] {
    [&GNU, &LLVM, &GIMLI]
}

impl Peer {
    fn command(&self, large: &LargeModule) -> Command {
        let mut command = Command::new(&self.program);
        command.args(self.flags).args(["-a", "-f", "-i", "-e"]).arg(&large.elf);
        command
    }

    pub fn all_chains(&self, large: &LargeModule) -> Command {
        let mut command = self.command(large);
        command.stdin(File::open(&large.addresses).unwrap());
        command
    }

    pub fn one_chain(&self, large: &LargeModule) -> Command {
        let mut command = self.command(large);
        command.arg(format!("{:#x}", large.sample().address));
        command
    }
}

/// Fails unless what `program` printed answers each address with as many frames as its expected chain has.
pub fn check(program: &str, printed: &str, expected: &[Instruction]) {
    let answers: Vec<&str> = printed.strip_prefix("0x").unwrap().split("\n0x").collect();
    assert_eq!(answers.len(), expected.len(), "{program} left addresses out");
    for (answer, instruction) in answers.into_iter().zip(expected) {
        let address = u64::from_str_radix(answer.lines().next().unwrap(), 16).unwrap();
        let has_all_frames = instruction.frames.is_empty() || answer.lines().count() / 2 == instruction.frames.len();
        assert!(address == instruction.address && has_all_frames, "{program} printed another chain: {answer}");
    }
}

/// Each peer's seconds to print all chains to `/dev/null`, fastest first. Several rows use it, so it is measured once.
pub fn ranking(large: &LargeModule) -> &[(&'static Peer, f64)] {
    large.ranking.get_or_init(|| {
        all().iter().for_each(|peer| check(&peer.name, &output(&mut peer.all_chains(large)), &large.instructions));
        let times = medians_in_turns(3, &all(), |peer| time_command(peer.all_chains(large), Stdio::null()));
        let mut ranking: Vec<_> = all().into_iter().zip(times).collect();
        ranking.sort_by(|a, b| a.1.total_cmp(&b.1));
        ranking
    })
}
