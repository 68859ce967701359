//! Builds of many kernels are stored before they are decoded, and read a kernel at a time.

use serde_json::Value;

use crate::support::corpus::module_bytes;
use crate::support::generate::containers::zstd;
use crate::support::generate::zebin::{Kernel, Zebin};
use crate::support::json::JsonExt;
use crate::support::store::{Store, on_both_databases};

on_both_databases!(
    a_build_is_stored_at_once_and_decoded_by_its_job,
    a_lookup_by_commit_reads_only_its_kernels_table,
    a_lookup_by_commit_chooses_the_kernel_that_the_module_would,
);

/// The kernel `kernelN` is on line N + 1.
fn many_kernels(count: u64) -> Vec<u8> {
    Zebin::new(Vec::from_iter((0..count).map(|index| Kernel::new(&format!("kernel{index}"), &[index + 1])))).bytes()
}

fn a_build_is_stored_at_once_and_decoded_by_its_job(store: Store) {
    let server = store.serve(&["--workers", "0"]);
    let submit = |module: Vec<u8>| server.post_bytes("/v1/projects/p/builds?commit=1&wait=0", module);
    submit(b"no module".to_vec()).assert_problem_status(422);
    submit(zstd(&many_kernels(100))[..200].to_vec()).assert_problem_status(422);
    assert_eq!(store.blob_count(), 0);

    let queued = submit(many_kernels(100));
    queued.assert_status(202);
    assert_eq!(server.metric("dpc_cache_misses_total"), 0.0, "a kernel was decoded");
    assert_eq!(submit(many_kernels(100)).id(), queued.id());

    let _worker = store.spawn(&["worker"]);
    let build = server.get(&format!("/v1/builds/{}?wait=100", queued.id())).json();
    assert_eq!(build["metrics"]["instructions"], 100);
    let module = server.get(&format!("/v1/modules/{}?project=p", build["modules"][0].string())).json();
    assert_eq!(module["kernels"].items().len(), 100);
}

fn a_lookup_by_commit_reads_only_its_kernels_table(store: Store) {
    let server = store.serve(&[]);
    server.post_bytes("/v1/projects/p/builds?commit=1", many_kernels(100)).assert_status(201);
    // Tables are compressed in groups of 32. Reading any other group would now fail.
    store.query("DELETE FROM job_tables WHERE ordinal < 64 OR ordinal >= 96");
    let answer = server.get("/v1/projects/p/resolve?commit=1&kernel=kernel70&ip=0").json();
    assert_eq!(answer["locations"][0]["line"], 71);
}

fn a_lookup_by_commit_chooses_the_kernel_that_the_module_would(store: Store) {
    let server = store.serve(&[]);
    let module = [many_kernels(40), module_bytes("gemm-bmg.zebin"), module_bytes("basic-fat.ar")].concat();
    let build = server.post_bytes("/v1/projects/p/builds?commit=1", module).json();
    assert!(store.count_rows("job_kernels") > 40);
    let names = [
        "kernel1",
        "KERNEL1",
        "kernel",
        "nel39",
        "Gemm",
        "_ZTS4Gemm",
        "Activate",
        "app::Activate<float>",
        "saxpy",
        "saxpy&device=pvc",
        "saxpy&image=0",
        "gemm.cpp:10",
        "Gemm&kernel=kernel2",
        "absent",
    ];
    for name in names {
        let query = format!("kernel={name}&ip=0x10");
        let by_commit = server.get(&format!("/v1/projects/p/resolve?commit=1&{query}"));
        let by_module = server.get(&format!("/v1/modules/{}/resolve?project=p&{query}", build["modules"][0].string()));
        assert_eq!(by_commit.status, by_module.status, "{by_commit}");
        let [by_commit, by_module]: [Value; 2] =
            [by_commit, by_module].map(|reply| serde_json::from_slice(&reply.body).unwrap());
        assert_eq!(by_commit["locations"], by_module["locations"], "{name}");
    }
}
