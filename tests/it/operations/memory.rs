//! The process has one budget of memory. The benchmark measures the heap; these check what happens at its edges.

use std::thread;

use serde_json::{Value, json};

use crate::support::assertions::assert_contains;
use crate::support::corpus::module_bytes;
use crate::support::generate::containers::{archive, zstd};
use crate::support::generate::zebin::{Kernel, Zebin};
use crate::support::json::JsonExt;
use crate::support::store::{Store, on_both_databases};

on_both_databases!(work_past_the_budget_waits_and_ends_rightly, a_lookup_unpacks_only_the_image_that_it_needs);

/// A module whose one kernel has this many instructions, on the lines from 1 on.
fn long_module(instructions: u64) -> Vec<u8> {
    Zebin::new([Kernel::new("k", &Vec::from_iter(1..=instructions))]).bytes()
}

fn work_past_the_budget_waits_and_ends_rightly(store: Store) {
    // Only one of these builds fits at a time.
    let server = store.serve(&["--memory", "16MiB", "--cache", "0", "--workers", "4"]);
    let builds: Vec<Value> = thread::scope(|scope| {
        let submit = |size: u64| server.post_bytes(&format!("/v1/projects/p{size}/builds"), long_module(size)).json();
        let clients = Vec::from_iter((10_000..10_008).map(|size| scope.spawn(move || submit(size))));
        clients.into_iter().map(|client| client.join().unwrap()).collect()
    });
    for (build, size) in builds.iter().zip(10_000..) {
        assert_eq!(build["metrics"]["instructions"], size, "{build}");
    }
    assert!(server.metric("dpc_memory_waits_total") > 0.0);
}

#[test]
fn what_could_never_fit_is_refused_with_the_flag_that_allows_it() {
    let store = Store::sqlite();
    let server = store.serve(&["--memory", "16MiB"]);
    let rows: String = (0..500_000).map(|row| format!("k {:#x} a.cpp 1\n", 16 * row)).collect();
    for reply in [server.post_bytes("/v1/references", rows), server.post_bytes("/v1/modules", long_module(200_000))] {
        reply.assert_problem(413, "over_memory_budget");
        assert_contains(&reply.any_text(), "--memory");
    }
    assert_eq!(store.blob_count(), 0);
    server.run_job("basic-bmg.zebin", json!({}));
}

#[test]
fn the_cache_counts_the_rules_that_it_holds() {
    let store = Store::sqlite();
    let server = store.serve(&[]);
    let id = server.upload("basic-bmg.zebin");
    let before = server.metric("dpc_cache_bytes");
    let excludes = Vec::from_iter((0..500).map(|index| format!("/{index:0>999}")));
    server
        .post(&format!("/v1/modules/{id}/resolve"), json!({"kernel": "saxpy", "ips": [0], "excludes": excludes}))
        .json();
    assert!(server.metric("dpc_cache_bytes") >= before + 500_000.0);
}

fn a_lookup_unpacks_only_the_image_that_it_needs(store: Store) {
    let padded = |image: Vec<u8>| zstd(&[image, vec![0; 12 << 20]].concat());
    let images = ["basic-bmg.zebin", "gemm-bmg.zebin", "twins-bmg.zebin"].map(|name| padded(module_bytes(name)));
    let flags = ["--max-expansion", "100000"];
    let uploader = store.serve(&flags);
    let id = uploader.post_bytes("/v1/modules", archive(&images)).id();

    // This server could not unpack two images.
    let server = store.serve(&[&flags[..], &["--max-unpacked", "20MiB"]].concat());
    for query in ["kernel=Activate&ip=0x9b0", "image=2&all_ips=true", "kernel=saxpy&address_space=file&ip=0x100"] {
        let route = format!("/v1/modules/{id}/resolve?{query}");
        let answer = server.get(&route).json();
        assert!(!answer["locations"].items().is_empty());
        assert_eq!(answer, uploader.get(&route).json());
    }
    server.get(&format!("/v1/modules/{id}/resolve?ip=0")).assert_problem(413, "unpacked_too_large");
}
