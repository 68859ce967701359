//! Damage to stored data is found, never served, and healed by an upload.

use std::fs::{self, File};
use std::process::{Command, Stdio};

use serde_json::json;

use crate::support::assertions::{assert_contains, assert_lacks};
use crate::support::corpus::{self, module, module_bytes};
use crate::support::files::TempFile;
use crate::support::program::{BINARY, run_command};
use crate::support::store::{Store, on_both_databases};

on_both_databases!(
    a_damaged_module_is_refused_until_it_is_uploaded_again,
    a_module_that_loses_its_end_while_it_is_cached_still_answers,
    verify_lists_each_kind_of_damage,
    a_hold_that_a_dead_process_left_expires,
);

const GEMM: &str = "gemm-bmg.zebin";

fn flip_a_byte(mut bytes: Vec<u8>) -> Vec<u8> {
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    bytes
}

fn cut_short(bytes: Vec<u8>) -> Vec<u8> {
    bytes[..4096].to_vec()
}

fn damage(store: &Store, id: &str, change: fn(Vec<u8>) -> Vec<u8>) {
    let bytes = change(fs::read(store.blob_path(id)).unwrap());
    fs::write(store.blob_path(id), bytes).unwrap();
}

fn a_damaged_module_is_refused_until_it_is_uploaded_again(store: Store) {
    let server = store.serve(&["--cache", "0"]);
    let id = server.upload(GEMM);
    for change in [flip_a_byte, cut_short] {
        damage(&store, &id, change);
        // A new process has nothing of it in memory.
        let server = store.serve(&[]);
        for route in ["resolve?ip=0", "content", "quality", "elf"] {
            server.get(&format!("/v1/modules/{id}/{route}")).assert_problem(409, "damaged_file");
        }
        assert_eq!(server.upload(GEMM), id);
        assert!(server.get(&format!("/v1/modules/{id}/content")).body == module_bytes(GEMM));
        store.run(&["verify"]).ok();
    }
}

fn a_module_that_loses_its_end_while_it_is_cached_still_answers(store: Store) {
    let server = store.serve(&[]);
    // The padding makes it too large to be held on the heap.
    let id = server.post_bytes("/v1/modules", [module_bytes(GEMM), vec![0; 4 << 20]].concat()).id();
    cut_short_in_place(store.blob_path(&id).to_str().unwrap());
    // With a new rule, the kernels are decoded again.
    let route = format!("/v1/modules/{id}/resolve?all_ips=true&format=ndjson&exclude=/other");
    corpus::assert_expected(GEMM, server.get(&route).text());
}

fn cut_short_in_place(path: &str) {
    File::options().write(true).open(path).unwrap().set_len(64).unwrap();
}

fn verify_lists_each_kind_of_damage(store: Store) {
    let server = store.serve(&[]);
    let [whole, flipped, missing] = ["twins-bmg.zebin", GEMM, "basic-bmg.zebin"].map(|name| server.upload(name));
    let reference = server.upload_reference("activate.txt");
    let job = server.run_job(GEMM, json!({}));
    assert_contains(&store.run(&["verify"]).ok(), "checked 5 files and jobs: all are whole");

    damage(&store, &flipped, flip_a_byte);
    damage(&store, &reference, flip_a_byte);
    fs::remove_file(store.blob_path(&missing)).unwrap();
    store.query("UPDATE job_tables SET encoded = SUBSTR(encoded, 1, 40) WHERE ordinal = 1");
    let report = store.run(&["verify"]);
    assert_eq!(report.status, 1, "{}", report.stderr);
    let words = |id: &str| {
        let line = report.stdout.lines().find(|line| line.ends_with(id));
        Vec::from_iter(line.unwrap_or_else(|| panic!("{}", report.stdout)).split_whitespace().take(2))
    };
    assert_eq!(words(&flipped), ["damaged", "module"]);
    assert_eq!(words(&missing), ["missing", "module"]);
    assert_eq!(words(&reference), ["damaged", "reference"]);
    assert_eq!(words(&job), ["damaged", "job"]);
    assert_lacks(&report.stdout, &whole);

    server.get(&format!("/v1/references/{reference}/content")).assert_problem(409, "damaged_file");
    server.get(&format!("/v1/jobs/{job}/locations")).assert_problem(409, "damaged_file");
}

fn a_hold_that_a_dead_process_left_expires(store: Store) {
    let id = store.serve(&[]).upload(GEMM);
    store.query(&format!("INSERT INTO blob_holds (blob, holder, expires_at) VALUES ('{id}', 'gone', 1)"));
    store.run(&["clean", "--retention", "1h"]).ok();
    assert_eq!(store.count_rows("blob_holds"), 0);
    assert_eq!(store.blob_count(), 1);
}

#[test]
fn an_input_that_shrinks_while_it_is_read_is_an_error() {
    let input = TempFile::new(module_bytes(GEMM));
    let folder = tempfile::tempdir().unwrap();
    let pipe = folder.path().join("twin");
    run_command(Command::new("mkfifo").arg(&pipe)).ok();
    let mut command = Command::new(BINARY);
    command.args(["--all-ips", "--dwarf-file", input.path(), "--debug-file"]).arg(&pipe);
    let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();

    // The pipe opens once the program has mapped the module, and it decodes only after the pipe has closed.
    let mut twin = File::options().write(true).open(&pipe).unwrap();
    cut_short_in_place(input.path());
    std::io::copy(&mut File::open(module(GEMM)).unwrap(), &mut twin).unwrap();
    drop(twin);
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert_contains(&String::from_utf8_lossy(&output.stderr), "shrank");
}
