//! Jobs: lookups that a worker runs, and whose locations are stored.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::assertions::{assert_contains, eventually};
use crate::support::corpus;
use crate::support::http::Api;
use crate::support::json::{JsonExt, file_and_line};
use crate::support::store::{Store, on_both_databases};

on_both_databases!(
    stored_locations_equal_the_expected_answers,
    a_job_and_its_locations_outlive_a_restart,
    a_queued_job_says_what_it_waits_for,
    only_a_job_that_has_not_ended_can_be_cancelled,
);

fn stored_locations_equal_the_expected_answers(store: Store) {
    let server = store.serve(&[]);
    for name in corpus::names() {
        let job = server.run_job(&name, json!({}));
        server.assert_job_has_expected_locations(&job, &name);
    }
}

#[derive(Debug, PartialEq)]
struct StoredJob {
    job: Value,
    locations: Value,
}

fn read_job(api: &Api, id: &str) -> StoredJob {
    StoredJob {
        job: api.get(&format!("/v1/jobs/{id}")).json(),
        locations: api.get(&format!("/v1/jobs/{id}/locations?raw=true&limit=10000")).json(),
    }
}

fn a_job_and_its_locations_outlive_a_restart(store: Store) {
    let server = store.serve(&[]);
    let all_ips = server.run_job("gemm-bmg-O0.so", json!({"path_maps": [{"from": "/home/ci/app", "to": "src"}]}));
    let two_ips = server.run_job("gemm-bmg.zebin", json!({"address_space": "file", "ips": ["0x1830", 1]}));
    let all_ips_before = read_job(&server, &all_ips);
    let two_ips_before = read_job(&server, &two_ips);
    assert_eq!(all_ips_before.locations["items"][0]["file"], "src/gemm.cpp");
    assert_eq!(file_and_line(&two_ips_before.locations["items"][0]), "numerics.hpp:12");
    assert_eq!(two_ips_before.locations["items"][1]["status"], "out_of_range");

    drop(server);
    let server = store.serve(&[]);
    assert_eq!(read_job(&server, &all_ips), all_ips_before);
    assert_eq!(read_job(&server, &two_ips), two_ips_before);
}

fn a_queued_job_says_what_it_waits_for(store: Store) {
    let server = store.serve(&["--workers", "0"]);
    let queued = server.post("/v1/jobs", json!({"module": server.upload("basic-bmg.zebin")}));
    queued.assert_status(202);
    assert_eq!(queued.json()["waiting_for"], "no running worker has gimli; start one that does");
    server.get(&format!("/v1/jobs/{}/locations", queued.id())).assert_problem(409, "no_locations");
}

fn only_a_job_that_has_not_ended_can_be_cancelled(store: Store) {
    let server = store.serve(&["--workers", "0"]);
    let kept = server.queue_job("basic-bmg.zebin", json!({}));
    let cancelled = server.queue_job("basic-bmg.zebin", json!({}));
    assert_eq!(server.delete(&format!("/v1/jobs/{cancelled}")).json()["status"], "cancelled");

    let _worker = store.spawn(&["worker"]);
    assert_eq!(server.wait_for_job(&kept)["status"], "succeeded");
    assert_eq!(server.wait_for_job(&cancelled)["status"], "cancelled");
    assert_eq!(server.delete(&format!("/v1/jobs/{kept}")).json()["status"], "succeeded");
}

#[test]
fn a_job_that_no_worker_could_run_is_refused_with_the_way_to_get_the_backend() {
    let store = Store::sqlite();
    let server = store.serve(&[]);
    let request = json!({"module": server.upload("basic-bmg.zebin"), "backend": "command"});
    // Jobs are accepted until the worker has found out which backends it has.
    eventually("the job is refused", || server.post("/v1/jobs", request.clone()).status == 422);
    assert_contains(&server.post("/v1/jobs", request).any_text(), "--backend-command");
}

/// Flags for a server that can run no outside tool itself.
const NO_TOOLS: [&str; 6] = ["--workers", "0", "--toolchain", "container", "--toolchain-image", "dpc-absent"];

#[test]
#[ignore = "needs the toolchain image"]
fn spirv_is_compiled_once_by_a_worker_and_then_answers_without_tools() {
    let store = Store::sqlite();
    let server = store.serve(&NO_TOOLS);
    let worker = store.spawn(&["worker", "--toolchain", "container"]);
    let job = server.run_job("gemm-jit.so", json!({"device": "bmg", "backend": "iga"}));
    server.assert_job_has_expected_locations(&job, "gemm-bmg.so");

    drop(worker);
    let id = server.upload("gemm-jit.so");
    let reply = server.get(&format!("/v1/modules/{id}/resolve?device=bmg&kernel=Activate&ip=0x9b0")).json();
    let location = &reply["locations"][0];
    assert_eq!(location["line"], 12);
    assert!(location["recompiled"].string().starts_with("ocloc"), "{location}");
}

#[test]
#[ignore = "needs the toolchain image"]
fn a_scorecard_uses_the_workers_tools() {
    let store = Store::sqlite();
    let server = store.serve(&NO_TOOLS);
    let _worker = store.spawn(&["worker", "--toolchain", "container"]);
    // Once this has run, the worker has announced its backends.
    server.run_job("basic-bmg.zebin", json!({"backend": "iga"}));
    let job = server.post("/v1/scorecards?wait=200", json!({"module": server.upload("basic-bmg.zebin")})).json();
    assert_eq!(job["status"], "succeeded", "{job}");
    assert_contains(&job["scorecard"].to_string(), "libdwarf");
}

#[test]
#[ignore = "needs the toolchain image"]
fn more_lookups_in_compiled_spirv_than_the_server_has_threads_are_all_answered() {
    let store = Store::sqlite();
    let server = store.serve(&["--toolchain", "container"]);
    let route = format!("/v1/modules/{}/resolve?device=bmg&ip=16", server.upload("gemm-jit.so"));
    server.get(&route).assert_status(200);

    let address = server.url.replace("http://", "");
    let mut connections: Vec<TcpStream> = (0..700).map(|_| TcpStream::connect(&address).unwrap()).collect();
    for connection in &mut connections {
        connection.write_all(format!("GET {route} HTTP/1.1\r\nHost: localhost\r\n\r\n").as_bytes()).unwrap();
    }
    for connection in &mut connections {
        connection.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        let mut status_line = [0; 12];
        connection.read_exact(&mut status_line).expect("the server hangs");
        assert_eq!(&status_line, b"HTTP/1.1 200");
    }
}
