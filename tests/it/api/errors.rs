//! A bad request gets a problem document with its cause, and stores nothing.

use serde_json::json;

use crate::support::corpus::{module, module_bytes};
use crate::support::files::testdata;
use crate::support::http::module_form;
use crate::support::store::{Store, on_both_databases};

on_both_databases!(
    an_unusable_file_gets_its_cause_and_is_not_stored,
    a_bad_lookup_gets_its_cause,
    a_bad_job_is_not_queued,
    an_unknown_id_route_or_method_is_a_problem_document,
);

fn an_unusable_file_gets_its_cause_and_is_not_stored(store: Store) {
    let server = store.serve(&[]);
    let truncated = &module_bytes("gemm-bmg.zebin")[..9000];
    for (body, code) in [(&b""[..], "not_a_module"), (b"hello", "not_a_module"), (truncated, "malformed_module")] {
        server.post_bytes("/v1/modules", body.to_vec()).assert_problem(422, code);
    }
    for (name, code) in [
        ("extra-bitcode.o", "not_device_linked"),
        ("gemm-bmg.so.debug", "split_debug_file"),
        ("gemm-jit.so", "spirv_only"),
    ] {
        server.post_file("/v1/resolve?ip=0", &module(name)).assert_problem(422, code);
    }
    let module_and_source = module_form("basic-bmg.zebin").file("module", testdata("src/basic.cl")).unwrap();
    server.post_form("/v1/projects/p/builds", module_and_source).assert_problem(422, "not_a_module");

    assert_eq!(store.blob_count(), 0);
    assert_eq!(store.path("tmp").read_dir().unwrap().count(), 0);
    assert_eq!(server.get("/v1/projects").json()["items"], json!([]));
}

fn a_bad_lookup_gets_its_cause(store: Store) {
    let server = store.serve(&[]);
    let id = server.upload("gemm-bmg.zebin");
    for (query, status, code) in [
        ("kernel=Nothing&ip=0", 422, "unknown_kernel"),
        ("kernel=_ZTS&ip=0", 422, "ambiguous_kernel"),
        ("ip=0&device=pvc", 422, "unknown_device"),
        ("ip=0&backend=x", 400, "unknown_backend"),
        ("ip=9b0", 400, "bad_address"),
        ("kernel=Gemm", 400, "no_address"),
        ("ip=0&kernal=Gemm", 400, "bad_request"),
        ("ip=0&project=other", 404, "not_found"),
    ] {
        server.get(&format!("/v1/modules/{id}/resolve?{query}")).assert_problem(status, code);
    }
}

fn a_bad_job_is_not_queued(store: Store) {
    let server = store.serve(&[]);
    let id = server.upload("gemm-bmg.zebin");
    for (request, status) in [
        (json!({"module": id, "kernels": ["Nothing"]}), 422),
        (json!({"module": id, "backend": "x"}), 400),
        (json!({"module": id, "ips": ["zz"]}), 400),
        (json!({"module": id, "kernelz": []}), 400),
    ] {
        server.post("/v1/jobs", request).assert_problem_status(status);
    }
    assert_eq!(server.get("/v1/jobs").json()["items"], json!([]));
}

fn an_unknown_id_route_or_method_is_a_problem_document(store: Store) {
    let server = store.serve(&[]);
    server.get("/v1/jobs/7").assert_problem_status(404);
    server.get("/nothing").assert_problem_status(404);
    server.delete("/v1/jobs").assert_problem_status(405);
}
