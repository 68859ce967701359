//! Many connections at once: requests that wait, and the limit on open files.

use std::io::{BufRead, BufReader};
use std::net::TcpStream;
use std::process::{Command, Stdio};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::json;

use crate::support::assertions::eventually;
use crate::support::corpus::module;
use crate::support::process::Process;
use crate::support::program::BINARY;
use crate::support::store::{Server, Store, on_both_databases};

on_both_databases!(requests_that_wait_for_a_job_leave_room_for_others);

/// Opens connections whose requests wait for a job that no worker runs. Returns the job's id too.
fn start_waiting(server: &Server, count: usize) -> (String, Vec<TcpStream>) {
    let limit = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit }).unwrap();
    let job = server.queue_job("basic-bmg.zebin", json!({}));
    let request = format!("GET /v1/jobs/{job}?wait=200 HTTP/1.1\r\nHost: localhost\r\n\r\n");
    (job, (0..count).map(|_| server.open_and_send(request.as_bytes())).collect())
}

fn status_of(connection: TcpStream) -> u16 {
    let mut line = String::new();
    BufReader::new(connection).read_line(&mut line).unwrap();
    line.split(' ').nth(1).unwrap_or_else(|| panic!("{line:?}")).parse().unwrap()
}

fn requests_that_wait_for_a_job_leave_room_for_others(store: Store) {
    let server = store.serve(&["--workers", "0", "--max-connections", "20"]);
    let (_, waiting) = start_waiting(&server, 200);
    eventually("all of them wait", || server.metric("dpc_waiting_requests") == 200.0);
    assert_eq!(status_of(server.open_and_send(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")), 200);

    let _worker = store.spawn(&["worker"]);
    assert!(waiting.into_iter().all(|connection| status_of(connection) == 200));
}

/// `limit` is the flags of `ulimit`.
fn serve_with_file_limit(store: &Store, limit: &str) -> Server {
    let script = format!("ulimit {limit} && exec \"$0\" serve --listen 127.0.0.1:0 --workers 0");
    let mut command = Command::new("sh");
    command.args(["-c", &script, BINARY]).env("DPC_DATA_DIR", store.folder.path());
    store.wait_until_it_listens(Process::spawn(command.stdout(Stdio::piped()).stderr(Stdio::null())))
}

#[test]
fn the_soft_limit_on_open_files_is_raised() {
    let store = Store::sqlite();
    let server = serve_with_file_limit(&store, "-Sn 128");
    let _waiting = start_waiting(&server, 200);
    eventually("all of them wait", || server.metric("dpc_waiting_requests") == 200.0);
    server.post_file("/v1/modules", &module("twins-bmg.zebin")).assert_status(201);
}

#[test]
fn past_the_hard_limit_requests_get_503() {
    let store = Store::sqlite();
    let server = serve_with_file_limit(&store, "-n 256");
    let (job, mut waiting) = start_waiting(&server, 300);
    assert_eq!(status_of(waiting.pop().unwrap()), 503);

    // The client's own connection is older than the others.
    eventually("the job is cancelled", || server.delete(&format!("/v1/jobs/{job}")).status == 200);
    let statuses: Vec<u16> = waiting.into_iter().map(status_of).collect();
    assert!(statuses.contains(&200) && statuses.iter().all(|status| [200, 503].contains(status)), "{statuses:?}");
}
