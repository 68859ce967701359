//! A log that cannot be written stops nothing.

use std::fs::File;
use std::process::Stdio;

use serde_json::json;

use crate::support::store::Store;

fn assert_serves_with(log: impl Into<Stdio>) {
    let store = Store::sqlite();
    let mut server = store.serve_with_log(log, &[]);
    // Their lines are more than a pipe holds.
    for _ in 0..600 {
        server.get("/v1/projects").assert_status(200);
    }
    server.assert_job_has_expected_locations(&server.run_job("basic-bmg.zebin", json!({})), "basic-bmg.zebin");
    server.process.signal("TERM");
    assert!(server.process.child.wait().unwrap().success());
}

#[test]
fn on_a_full_disk() {
    assert_serves_with(File::options().write(true).open("/dev/full").unwrap());
}

#[test]
fn in_a_closed_pipe() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert_serves_with(writer);
}

#[test]
fn in_a_pipe_that_nobody_reads() {
    let (_reader, writer) = std::io::pipe().unwrap();
    assert_serves_with(writer);
}
