//! Images inside containers: nested at random, cut short, and just over each limit.

use std::io::Write;

use proptest::collection::vec;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::generated::seeded;
use crate::generated_elf::{Elf, Section, fields};
use crate::generated_zebin::{Kernel, Zebin, findings, resolve, run_on};
use crate::program::module;

/// A zebin with one instruction, which is at `line`.
fn image(line: u64) -> Vec<u8> {
    Zebin::new([Kernel::new("k", &[line])]).bytes()
}

fn lines(bytes: &[u8]) -> Vec<Value> {
    resolve(bytes).iter().map(|location| location["line"].clone()).collect()
}

fn archive(members: &[Vec<u8>]) -> Vec<u8> {
    let mut bytes = b"!<arch>\n".to_vec();
    for (index, member) in members.iter().enumerate() {
        writeln!(bytes, "{:<48}{:<10}`", format!("64.{index}/"), member.len()).unwrap();
        bytes.extend(member);
        bytes.resize(bytes.len().next_multiple_of(2), b'\n');
    }
    bytes
}

/// Level 0 stores the bytes as they are, where a search could find them a second time.
fn gzip(bytes: &[u8], level: u32) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::new(level));
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn zstd(bytes: &[u8]) -> Vec<u8> {
    zstd::encode_all(bytes, 1).unwrap()
}

fn host(section: &str, bytes: &[u8]) -> Vec<u8> {
    let constants = Section::new(".rodata", b"\x7fELF\0!<arch>\n\0CTNI\0\x1f\x8b\x08\0\x28\xb5\x2f\xfd\0not a module");
    Elf::host(vec![constants, Section::new(section, bytes)]).bytes()
}

/// No reader knows this format, so its contents are found by their magic.
fn windows(bytes: &[u8]) -> Vec<u8> {
    [b"MZ", &[0; 126][..], b"PE\0\0.tgtimg", bytes, &[0; 33]].concat()
}

/// An offload binary that holds an ELF file, which holds the image.
fn openmp(bytes: &[u8]) -> Vec<u8> {
    let inner = Elf { machine: 3, ..Elf::host(vec![Section::new("__openmp_offload_spirv_0", bytes)]) };
    host(".llvm.offloading", &[b"\x10\xff\x10\xad\x01", &[0; 27][..], &inner.bytes()].concat())
}

#[derive(Clone, Debug)]
enum Nest {
    Image,
    Archive(Vec<Nest>),
    Gzip(Box<Nest>, u32),
    Zstd(Box<Nest>),
    /// Its parts lie back to back in one section.
    Host(Vec<Nest>),
    Windows(Box<Nest>),
    OpenMp(Box<Nest>),
}

impl Nest {
    /// The images get the lines from 1 on, and `count` says how many there are.
    fn bytes(&self, count: &mut u64) -> Vec<u8> {
        let mut all = |parts: &[Nest]| parts.iter().map(|part| part.bytes(count)).collect::<Vec<_>>();
        match self {
            Self::Image => {
                *count += 1;
                image(*count)
            }
            Self::Archive(parts) => archive(&all(parts)),
            Self::Host(parts) => host("__CLANG_OFFLOAD_BUNDLE__sycl-spir64_gen", &all(parts).concat()),
            Self::Gzip(inner, level) => gzip(&inner.bytes(count), *level),
            Self::Zstd(inner) => zstd(&inner.bytes(count)),
            Self::Windows(inner) => windows(&inner.bytes(count)),
            Self::OpenMp(inner) => openmp(&inner.bytes(count)),
        }
    }
}

fn nests() -> impl Strategy<Value = Nest> {
    Just(Nest::Image).prop_recursive(4, 40, 2, |inner| {
        let one = || inner.clone().prop_map(Box::new);
        prop_oneof![
            vec(inner.clone(), 1..4).prop_map(Nest::Archive),
            vec(inner.clone(), 1..4).prop_map(Nest::Host),
            (one(), 0..2u32).prop_map(|(inner, level)| Nest::Gzip(inner, level)),
            one().prop_map(Nest::Zstd),
            one().prop_map(Nest::Windows),
            one().prop_map(Nest::OpenMp),
        ]
    })
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn every_image_is_found_once_and_in_order(nest in nests()) {
        let mut count = 0;
        let bytes = nest.bytes(&mut count);
        let found = run_on(&bytes, &["kernels", "--format", "json"]).json();
        let kernels = found["kernels"].as_array().unwrap().iter().map(|kernel| json!([kernel["image"], kernel["line"]]));
        prop_assert_eq!(kernels.collect::<Vec<_>>(), (0..count).map(|at| json!([at, at + 1])).collect::<Vec<_>>());
        prop_assert_eq!(&found["diagnostics"], &json!([]));
    }
}

#[test]
fn a_truncated_module_is_refused_in_one_line_or_read_whole() {
    for name in [
        "basic-bmg.zebin",
        "basic-fat.ar",
        "basic-dg2-legacy.bin",
        "basic-skl-legacy.dbg",
        "gemm-bmg-loaded.zebin",
        "gemm-bmg-zstd.zebin",
        "gemm-bmg.zebin.gz",
        "gemm-bmg.zebin.zst",
        "gemm-release.so",
        "gemm-fat-compressed.so",
    ] {
        let bytes = std::fs::read(module(name)).unwrap();
        let kernels = |length: usize| run_on(&bytes[..length], &["kernels"]);
        let (size, whole) = (bytes.len(), kernels(bytes.len()).ok());
        let edges = [0, 1, 4, 9, 19, 20, 40, 63, 64, 68, size - 64, size - 8, size - 1];
        for length in edges.into_iter().chain((1..23).map(|part| size * part / 23)) {
            let ran = kernels(length);
            if ran.status == 0 {
                assert_eq!(ran.stdout, whole, "{name} cut to {length}");
            } else {
                ran.error();
            }
        }
    }
}

#[test]
fn a_fat_binary_cut_between_its_images_is_refused() {
    let bytes = std::fs::read(module("basic-fat.ar")).unwrap();
    let header = memchr::memmem::find(&bytes, b"64.12.60").unwrap();
    for length in [header, header + 1, header + 59, header + 60, header + 70] {
        assert!(run_on(&bytes[..length], &["kernels"]).error().contains("truncated"), "{length}");
    }
}

#[test]
fn a_damaged_part_costs_only_itself_and_is_reported() {
    let cut = |bytes: Vec<u8>, lost: usize| bytes[..bytes.len() - lost].to_vec();
    let pair = || archive(&[image(1), image(2)]);
    for (case, bytes) in [
        windows(&cut(pair(), 100)),
        gzip(&cut(pair(), 100), 0),
        windows(&gzip(&cut(pair(), image(2).len() + 10), 0)),
        archive(&[image(1), cut(image(2), 100)]),
        archive(&[image(1), cut(zstd(&image(2)), 10)]),
        host("spir64_gen", &[image(1), cut(zstd(&image(2)), 10)].concat()),
    ]
    .iter()
    .enumerate()
    {
        assert_eq!(lines(bytes), [1], "case {case}");
        assert_eq!(findings(bytes)[0], "image_unreadable", "case {case}");
    }
}

#[test]
fn an_image_with_no_kernels_is_an_error() {
    let legacy = [&b"CTNI"[..], &[0; 24], &fields(&[(0, 4), (64, 4), (0, 4)]), b"\x7fELF"].concat();
    assert!(run_on(&legacy, &["--all-ips"]).error().contains("not an Intel GPU module"));
    assert!(run_on(&Zebin::new([]).bytes(), &["--all-ips"]).error().contains("holds no kernels"));
}

/// `bytes` pass with `flag` at `needed`, and with one less give an error that names the flag.
#[track_caller]
fn assert_limit(bytes: &[u8], flag: &str, needed: usize) {
    let with = |limit: usize| run_on(bytes, &["--all-ips", flag, &limit.to_string()]);
    assert!(with(needed).ok().contains("main.cl:1"));
    assert!(with(needed - 1).error().contains(flag));
}

#[test]
fn max_unpacked_counts_every_layer() {
    let inner = zstd(&image(1));
    assert_limit(&gzip(&inner, 1), "--max-unpacked", inner.len() + image(1).len());
}

#[test]
fn max_unpacked_counts_streams_that_turn_out_damaged() {
    let mut damaged = gzip(&image(2), 1);
    *damaged.last_mut().unwrap() ^= 1;
    let bytes = archive(&[damaged.clone(), damaged, zstd(&image(1))]);
    let limit = (2 * image(1).len()).to_string();
    assert!(run_on(&bytes, &["--all-ips", "--max-unpacked", &limit]).error().contains("--max-unpacked"));
}

#[test]
fn max_expansion_is_a_factor_of_the_files_size() {
    let plain = [image(1), vec![0; 2 << 20]].concat();
    let packed = gzip(&plain, 1);
    assert_limit(&packed, "--max-expansion", plain.len().div_ceil(packed.len()));
}

#[test]
fn max_nesting_counts_each_kind_of_container() {
    assert_limit(&gzip(&archive(&[host("spir64_gen", &zstd(&image(1)))]), 1), "--max-nesting", 4);
}
