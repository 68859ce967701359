//! Each of the server's limits, at its value and just above.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use reqwest::Method;
use reqwest::blocking::Body;
use serde_json::json;

use crate::program::{module, testdata};
use crate::server::{Api, Store, on_both_databases, send};

on_both_databases!(sizes_are_refused_just_above_their_limits, counts_are_refused_just_above_their_limits);

fn sizes_are_refused_just_above_their_limits(store: Store) {
    let (plain, reference) = (
        std::fs::read(module("basic-bmg.zebin")).unwrap(),
        std::fs::read(testdata("references/activate.txt")).unwrap(),
    );
    let (size, reference_size) = (plain.len().to_string(), reference.len().to_string());
    let server = store.serve(&[
        "--max-upload",
        &size,
        "--max-unpacked",
        &size,
        "--max-nesting",
        "1",
        "--max-reference",
        &reference_size,
    ]);
    let post = |route: &str, body: Body| send(server.request(Method::POST, route).body(body));
    let (longer, pack) = ([&plain[..], b"\0"].concat(), |bytes: &[u8]| zstd::encode_all(bytes, 1).unwrap());
    let refused = [
        post("/v1/modules", longer.clone().into()),
        post("/v1/modules", Body::new(std::io::Cursor::new(longer.clone()))),
        post("/v1/references", [&reference[..], b"\n"].concat().into()),
        post("/v1/modules", pack(&longer).into()),
        post("/v1/modules", pack(&pack(&plain)).into()),
    ];
    let codes = ["upload_too_large", "upload_too_large", "upload_too_large", "unpacked_too_large", "nested_too_deep"];
    assert_eq!((refused.map(|reply| reply.problem()), store.blobs()), (codes.map(|code| (413, code.to_owned())), 0));
    let allowed = [
        post("/v1/modules", pack(&plain).into()),
        post("/v1/modules", plain.into()),
        post("/v1/references", reference.into()),
    ];
    assert_eq!(allowed.map(|reply| reply.status), [201; 3]);
}

fn counts_are_refused_just_above_their_limits(store: Store) {
    let server = store.serve(&["--max-addresses", "3", "--max-queue", "2", "--workers", "0"]);
    let id = server.upload("basic-bmg.zebin");
    let lookup = |query: &str| server.get(&format!("/v1/modules/{id}/resolve?{query}"));
    assert_eq!([lookup("kernel=saxpy&ip=0,1,2"), lookup("ip=0")].map(|reply| reply.status), [200; 2]);
    for reply in [
        lookup("kernel=saxpy&ip=0,1,2,3"),
        lookup("ip=0,1"),
        server.post("/v1/jobs", json!({"module": id, "ips": [0, 1]})),
    ] {
        assert_eq!(reply.problem(), (413, "too_many_addresses".into()));
    }
    let jobs = [0; 3].map(|_| server.post("/v1/jobs", json!({"module": id})));
    assert_eq!(
        (jobs[1].status, jobs[2].problem(), jobs[2].headers.contains_key("retry-after")),
        (202, (429, "queue_full".into()), true)
    );
}

#[test]
fn a_compression_bomb_is_refused_in_little_memory() {
    let store = Store::sqlite();
    let server = store.serve(&[]);
    // 64 GiB of zeros, as frames of 16 MiB.
    let bomb = zstd::encode_all(&vec![0; 16 << 20][..], 1).unwrap().repeat(4096);
    assert_eq!(
        send(server.request(Method::POST, "/v1/modules").body(bomb)).problem(),
        (413, "expansion_too_large".into())
    );
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.process.0.id())).unwrap();
    let peak_kib: u64 = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:"))
        .unwrap()
        .trim_end_matches("kB")
        .trim()
        .parse()
        .unwrap();
    assert!(peak_kib < 256 << 10, "{peak_kib} KiB");
}

#[test]
fn the_rate_is_limited_for_each_token() {
    let store = Store::sqlite();
    let server = store.serve(&["--rate-limit", "1"]);
    let [eager, patient] = [0; 2].map(|_| server.with_token(&store.token(&[])));
    let replies = [0; 20].map(|_| eager.get("/v1/projects"));
    let refused = replies.iter().find(|reply| reply.status != 200).unwrap();
    assert_eq!(
        (replies[0].status, refused.problem(), refused.headers.contains_key("retry-after")),
        (200, (429, "rate_limited".into()), true)
    );
    assert_eq!([patient.get("/v1/projects").status, server.get("/healthz").status], [200; 2]);
}

#[test]
fn an_idle_connection_is_closed_and_its_place_is_given_to_the_next() {
    let store = Store::sqlite();
    let server = store.serve(&["--idle-timeout", "1s", "--max-connections", "1"]);
    let stall = |start: &[u8]| {
        let mut stream = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        stream.write_all(start).unwrap();
        stream
    };
    let mut silent = stall(b"");
    assert_eq!(Api::at(&server.url).get("/healthz").status, 200);
    // There is one place, so that request was answered only after the silent connection had been closed.
    silent.set_nonblocking(true).unwrap();
    assert_eq!(silent.read(&mut [0]).unwrap(), 0);

    let mut reply = String::new();
    stall(b"POST /v1/modules HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\nabc")
        .read_to_string(&mut reply)
        .unwrap();
    assert!(reply.contains("the body stopped arriving"), "{reply}");
}
