//! The large module, in the forms that we and the peers start from, with its expected answers.

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::Deserialize;
use tempfile::TempDir;

use crate::measure::{ours, output};

pub struct Large {
    /// In the build folder, since the system's temporary one may not be on a disk.
    pub folder: TempDir,
    pub zebin: PathBuf,
    /// The relinked copy that the peers read.
    pub elf: PathBuf,
    /// Every instruction's address in that copy, one on each line.
    pub addresses: PathBuf,
    pub instructions: Vec<Instruction>,
    /// The size of the expected answers as text.
    pub expected_bytes: usize,
}

#[derive(Deserialize)]
pub struct Instruction {
    pub kernel: String,
    pub offset: u64,
    pub frames: Vec<Frame>,
    #[serde(skip)]
    pub address: u64,
}

#[derive(Deserialize, PartialEq)]
pub struct Frame {
    pub file: String,
    pub line: u32,
}

pub fn testdata(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("testdata").join(path)
}

pub fn parse_ndjson(text: &str) -> Vec<Instruction> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Flushed, so that writing it back does not fall into a measurement.
pub fn write(path: &Path, contents: impl AsRef<[u8]>) {
    fs::write(path, contents).and_then(|()| File::open(path)?.sync_all()).unwrap();
}

impl Large {
    pub fn prepare() -> Self {
        let folder = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let [zebin, elf, addresses] = ["large.zebin", "large.elf", "addresses"].map(|name| folder.path().join(name));
        let unpack = |path: &str| zstd::decode_all(File::open(testdata(path)).unwrap()).unwrap();
        write(&zebin, unpack("modules/large-bmg.zebin.zst"));
        let listed = output(ours().args(["relink", "--dwarf-file"]).arg(&zebin).arg("--output").arg(&elf));
        let base = |line| {
            let (address, kernel) = str::trim(line).strip_prefix("0x")?.split_once(' ')?;
            Some((kernel.trim(), u64::from_str_radix(address, 16).ok()?))
        };
        let bases: HashMap<&str, u64> = listed.lines().filter_map(base).collect();
        let expected = String::from_utf8(unpack("expected/large-bmg.zebin.zst.jsonl.zst")).unwrap();
        let mut instructions = parse_ndjson(&expected);
        instructions.iter_mut().for_each(|found| found.address = bases[&*found.kernel] + found.offset);
        write(&addresses, instructions.iter().map(|found| format!("{:#x}\n", found.address)).collect::<String>());
        Self { folder, zebin, elf, addresses, instructions, expected_bytes: expected.len() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// The instruction for single lookups: the one with the longest chain in the kernel in the middle.
    pub fn sample(&self) -> &Instruction {
        let kernel = &self.instructions[self.instructions.len() / 2].kernel;
        self.instructions.iter().filter(|found| found.kernel == *kernel).max_by_key(|found| found.frames.len()).unwrap()
    }
}

pub fn all_chains(module: &Path) -> Command {
    let mut command = ours();
    command.arg("--dwarf-file").arg(module).args(["--all-ips", "--format", "ndjson"]);
    command
}
