//! Each of the server's limits, at its value and just above.

use std::io::{Cursor, Read};

use reqwest::Method;
use reqwest::blocking::Body;
use serde_json::json;

use crate::support::assertions::assert_contains;
use crate::support::corpus::{module, module_bytes};
use crate::support::files::read_text;
use crate::support::generate::containers::zstd;
use crate::support::http::send;
use crate::support::references::reference_text;
use crate::support::store::{Server, Store, on_both_databases};

on_both_databases!(
    sizes_are_refused_just_above_their_limits,
    addresses_are_counted_over_all_chosen_kernels,
    a_full_queue_refuses_a_job,
    a_cancelled_build_that_is_sent_again_needs_room_in_the_queue,
);

fn sizes_are_refused_just_above_their_limits(store: Store) {
    let module = module_bytes("basic-bmg.zebin");
    let reference = reference_text("activate.txt");
    let server = store.serve(&[
        &format!("--max-upload={}", module.len()),
        &format!("--max-unpacked={}", module.len()),
        &format!("--max-reference={}", reference.len()),
        "--max-nesting=1",
    ]);

    let longer = [&module[..], b"\0"].concat();
    let without_content_length = Body::new(Cursor::new(longer.clone()));
    server.post_bytes("/v1/modules", longer.clone()).assert_problem(413, "upload_too_large");
    server.post_bytes("/v1/modules", without_content_length).assert_problem(413, "upload_too_large");
    server.post_bytes("/v1/references", format!("{reference}\n")).assert_problem(413, "upload_too_large");
    server.post_bytes("/v1/modules", zstd(&longer)).assert_problem(413, "unpacked_too_large");
    server.post_bytes("/v1/modules", zstd(&zstd(&module))).assert_problem(413, "nested_too_deep");
    assert_eq!(store.blob_count(), 0);

    server.post_bytes("/v1/modules", zstd(&module)).assert_status(201);
    server.post_bytes("/v1/modules", module).assert_status(201);
    server.post_bytes("/v1/references", reference).assert_status(201);
}

fn addresses_are_counted_over_all_chosen_kernels(store: Store) {
    let server = store.serve(&["--max-addresses", "3", "--workers", "0"]);
    let id = server.upload("basic-bmg.zebin");
    let look_up = |query: &str| server.get(&format!("/v1/modules/{id}/resolve?{query}"));
    look_up("kernel=saxpy&ip=0,1,2").assert_status(200);
    look_up("kernel=saxpy&ip=0,1,2,3").assert_problem(413, "too_many_addresses");

    // With no kernel named, each address is looked up in all three kernels.
    look_up("ip=0").assert_status(200);
    look_up("ip=0,1").assert_problem(413, "too_many_addresses");
    server.post("/v1/jobs", json!({"module": id, "ips": [0, 1]})).assert_problem(413, "too_many_addresses");
}

fn a_full_queue_refuses_a_job(store: Store) {
    let server = store.serve(&["--max-queue", "2", "--workers", "0"]);
    let request = json!({"module": server.upload("basic-bmg.zebin")});
    server.post("/v1/jobs", request.clone()).assert_status(202);
    server.post("/v1/jobs", request.clone()).assert_status(202);
    server.post("/v1/jobs", request).assert_temporary_problem(429, "queue_full");
}

fn a_cancelled_build_that_is_sent_again_needs_room_in_the_queue(store: Store) {
    let server = store.serve(&["--max-queue", "1", "--workers", "0"]);
    let submit = |commit: u32| {
        server.post_file(&format!("/v1/projects/p/builds?wait=0&commit={commit}"), &module("basic-bmg.zebin"))
    };
    server.delete(&format!("/v1/jobs/{}", submit(1).id())).json();
    submit(2).assert_status(202);
    submit(1).assert_temporary_problem(429, "queue_full");
}

#[test]
fn a_form_without_a_length_is_refused_past_the_limit_like_any_body() {
    let store = Store::sqlite();
    let server = store.serve(&["--max-upload", "1000"]);
    let form = format!(
        "--b\r\nContent-Disposition: form-data; name=\"module\"; filename=\"m\"\r\n\r\n{}\r\n--b--\r\n",
        "x".repeat(2000)
    );
    let request = server.request(Method::POST, "/v1/modules").header("content-type", "multipart/form-data; boundary=b");
    send(request.body(Body::new(Cursor::new(form)))).assert_problem(413, "upload_too_large");
}

#[test]
fn a_path_map_counts_as_one_rule() {
    let store = Store::sqlite();
    let server = store.serve(&[]);
    let id = server.upload("basic-bmg.zebin");
    let look_up = |count: usize| {
        let maps: String = (0..count).map(|index| format!("&path_map=/{index}%3D/x")).collect();
        server.get(&format!("/v1/modules/{id}/resolve?ip=0{maps}"))
    };
    look_up(1000).assert_status(200);
    look_up(1001).assert_problem(413, "too_many_rules");
}

fn peak_memory_kib(server: &Server) -> u64 {
    let status = read_text(format!("/proc/{}/status", server.process.child.id()));
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    peak.trim_end_matches("kB").trim().parse().unwrap()
}

#[test]
fn a_compression_bomb_is_refused_in_little_memory() {
    let store = Store::sqlite();
    let server = store.serve(&[]);
    // 64 GiB of zeros, as frames of 16 MiB.
    let bomb = zstd(&vec![0; 16 << 20]).repeat(4096);
    server.post_bytes("/v1/modules", bomb).assert_problem(413, "expansion_too_large");
    let peak_kib = peak_memory_kib(&server);
    assert!(peak_kib < 256 << 10, "{peak_kib} KiB");
}

#[test]
fn the_rate_is_limited_for_each_token() {
    let store = Store::sqlite();
    let server = store.serve(&["--rate-limit", "1"]);
    let busy_client = server.with_token(&store.create_token(&[]));
    let other_client = server.with_token(&store.create_token(&[]));

    let replies: Vec<_> = (0..20).map(|_| busy_client.get("/v1/projects")).collect();
    replies[0].assert_status(200);
    let refused = replies.iter().find(|reply| reply.status != 200).expect("no request was refused");
    refused.assert_temporary_problem(429, "rate_limited");
    other_client.get("/v1/projects").assert_status(200);
    server.get("/healthz").assert_status(200);
}

#[test]
fn an_idle_connection_is_closed_and_its_place_is_given_to_the_next() {
    let store = Store::sqlite();
    let server = store.serve(&["--idle-timeout", "1s", "--max-connections", "1"]);
    let mut idle = server.open_and_send(b"");
    server.get("/healthz").assert_status(200);
    // Only one connection is allowed, so the idle one must have been closed before that request was answered.
    idle.set_nonblocking(true).unwrap();
    assert_eq!(idle.read(&mut [0]).unwrap(), 0);
}

#[test]
fn a_body_that_stops_arriving_is_refused() {
    let store = Store::sqlite();
    let server = store.serve(&["--idle-timeout", "1s", "--max-connections", "1"]);
    let three_of_nine_bytes = b"POST /v1/modules HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\nabc";
    let mut reply = String::new();
    server.open_and_send(three_of_nine_bytes).read_to_string(&mut reply).unwrap();
    assert_contains(&reply, "the body stopped arriving");
}
