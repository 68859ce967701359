//! What becomes of a job whose worker dies, stalls or is stopped. Its backend waits at a gate that the test opens.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::corpus;
use crate::server::{Api, Process, Store, eventually};

fn gated(mut store: Store) -> Store {
    let (folder, example) =
        (store.folder.path().display(), concat!(env!("CARGO_MANIFEST_DIR"), "/examples/symbolizer-backend.py"));
    let script = format!(
        "#!/bin/sh\necho >> {folder}/started\nwhile [ -d {folder} ] && [ ! -e {folder}/gate ]; do sleep 0.05; done\nexec python3 {example} \"$@\"\n"
    );
    std::fs::write(store.path("tool"), script).unwrap();
    std::fs::set_permissions(store.path("tool"), std::fs::Permissions::from_mode(0o755)).unwrap();
    store.env.push(("DPC_BACKEND_COMMAND", store.path("tool").display().to_string()));
    store
}

fn queue(api: &Api) -> String {
    api.post("/v1/jobs", json!({"module": api.upload("basic-bmg.zebin"), "backend": "command"})).id()
}

fn wait_for_start(store: &Store, count: usize) {
    eventually("the tool starts", || std::fs::read(store.path("started")).is_ok_and(|lines| lines.len() >= count));
}

fn open_gate(store: &Store) {
    std::fs::write(store.path("gate"), "").unwrap();
}

fn ended(api: &Api, id: &str) -> Value {
    api.get(&format!("/v1/jobs/{id}?wait=100")).json()
}

fn a_restart_takes_its_job_back_at_once_until_it_has_killed_too_many(store: Store) {
    let (store, flags) = (gated(store), ["--lease", "1h", "--max-attempts", "2"]);
    let server = store.serve(&flags);
    let id = queue(&server);
    wait_for_start(&store, 1);
    drop(server);
    let server = store.serve(&flags);
    wait_for_start(&store, 2);
    drop(server);
    let server = store.serve(&flags);
    let job = ended(&server, &id);
    assert_eq!(json!([job["status"], job["attempts"], job["error"]["code"]]), json!(["failed", 2, "worker_lost"]));
    server.job("basic-bmg.zebin", json!({}));
}

/// A process that is stopped inside a write would hold SQLite's lock, which is another fault than a stalled worker.
fn stall(worker: &Process) {
    let pid = worker.0.id();
    eventually("the worker is stopped between writes", || {
        worker.signal("STOP");
        std::thread::sleep(std::time::Duration::from_millis(100));
        let is_writing = std::fs::read_to_string("/proc/locks")
            .unwrap()
            .lines()
            .any(|lock| lock.contains("POSIX") && lock.contains(&format!("WRITE {pid} ")));
        if is_writing {
            worker.signal("CONT");
        }
        !is_writing
    });
}

fn a_stale_worker_cannot_overwrite_the_one_that_took_over(store: Store) {
    let store = gated(store);
    let (server, stale) =
        (store.serve(&["--workers", "0"]), store.spawn(&["worker", "--lease", "4s", "--workers", "1"]));
    let id = queue(&server);
    wait_for_start(&store, 1);
    stall(&stale);
    open_gate(&store);
    let _successor = store.spawn(&["worker"]);
    let job = ended(&server, &id);
    assert_eq!(json!([job["status"], job["attempts"]]), json!(["succeeded", 2]));
    stale.signal("CONT");
    eventually("the stale attempt ends", || store.log().matches("attempt ended").count() == 2);
    assert_eq!((ended(&server, &id), store.log().matches(r#""status":"succeeded""#).count()), (job, 1));
    corpus::assert_expected("basic-bmg.zebin", server.get(&format!("/v1/jobs/{id}/locations?format=ndjson")).text());
}

fn sigterm_finishes_the_running_job_and_a_cancel_stops_one(store: Store) {
    let store = gated(store);
    let mut server = store.serve(&["--workers", "1"]);
    let (cancelled, drained) = (queue(&server), queue(&server));
    wait_for_start(&store, 1);
    assert_eq!(server.delete(&format!("/v1/jobs/{cancelled}")).json()["status"], "cancelled");
    wait_for_start(&store, 2);
    server.process.signal("TERM");
    eventually("the server is stopping", || store.log().contains("stopping"));
    open_gate(&store);
    assert!(server.process.0.wait().unwrap().success());
    let server = store.serve(&["--workers", "0"]);
    assert_eq!(
        [&cancelled, &drained].map(|id| server.get(&format!("/v1/jobs/{id}")).json()["status"].clone()),
        ["cancelled", "succeeded"]
    );
}

macro_rules! with_tools_on_both_databases {
    ($($name:ident),*) => {$(
        mod $name {
            #[test]
            #[ignore = "needs python3 and llvm-symbolizer"]
            fn sqlite() { super::$name(super::Store::sqlite()) }

            #[test]
            #[ignore = "needs Postgres, python3 and llvm-symbolizer"]
            fn postgres() { super::$name(super::Store::postgres()) }
        }
    )*};
}

with_tools_on_both_databases!(
    a_restart_takes_its_job_back_at_once_until_it_has_killed_too_many,
    a_stale_worker_cannot_overwrite_the_one_that_took_over,
    sigterm_finishes_the_running_job_and_a_cancel_stops_one
);

#[test]
fn a_job_that_no_worker_could_run_is_refused_with_the_way_to_get_the_backend() {
    let store = Store::sqlite();
    let server = store.serve(&[]);
    let request = json!({"module": server.upload("basic-bmg.zebin"), "backend": "command"});
    eventually("the job is refused", || server.post("/v1/jobs", request.clone()).status == 422);
    assert!(String::from_utf8_lossy(&server.post("/v1/jobs", request).body).contains("--backend-command"));
}

#[test]
#[ignore = "needs the toolchain image"]
fn spirv_is_compiled_once_by_a_worker_and_then_answers_without_tools() {
    let store = Store::sqlite();
    let server = store.serve(&["--workers", "0", "--toolchain", "container", "--toolchain-image", "dpc-absent"]);
    let worker = store.spawn(&["worker", "--toolchain", "container"]);
    let job = server.job("gemm-jit.so", json!({"device": "bmg", "backend": "iga"}));
    corpus::assert_expected("gemm-bmg.so", server.get(&format!("/v1/jobs/{job}/locations?format=ndjson")).text());
    let request = json!({"module": server.upload("basic-bmg.zebin")});
    let card = server.post("/v1/scorecards?wait=200", request).json();
    assert!(card["status"] == "succeeded" && card["scorecard"].to_string().contains("libdwarf"), "{card}");
    drop(worker);
    let found = server
        .get(&format!("/v1/modules/{}/resolve?device=bmg&kernel=Activate&ip=0x9b0", server.upload("gemm-jit.so")))
        .json();
    assert!(
        found["locations"][0]["line"] == 16
            && found["locations"][0]["recompiled"].as_str().unwrap().starts_with("ocloc")
    );
}
