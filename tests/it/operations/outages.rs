//! While the database, the bucket or the disk fails, requests get a clear error. Afterwards the server works again.

use serde_json::json;

use crate::support::assertions::eventually;
use crate::support::corpus::{module, module_bytes};
use crate::support::disk::SmallDisk;
use crate::support::json::JsonExt;
use crate::support::postgres::Postgres;
use crate::support::s3::S3;
use crate::support::store::Store;

#[test]
#[ignore = "needs Postgres's programs"]
fn requests_get_503_until_the_database_is_back() {
    let postgres = Postgres::start();
    let store = postgres.new_store();
    let server = store.serve(&[]);
    let job = server.run_job("basic-bmg.zebin", json!({}));

    postgres.halt();
    server.get("/readyz").assert_temporary_problem(503, "database_unavailable");
    server.get(&format!("/v1/jobs/{job}")).assert_temporary_problem(503, "database_unavailable");
    server.get("/healthz").assert_status(200);

    postgres.resume();
    eventually("the server is ready", || server.get("/readyz").status == 200);
    server.assert_job_has_expected_locations(&job, "basic-bmg.zebin");
    server.run_job("twins-bmg.zebin", json!({}));
}

#[test]
#[ignore = "needs Postgres and seaweedfs"]
fn processes_share_one_bucket_and_survive_its_outage() {
    let mut s3 = S3::start();
    // The server and the worker have the same database and bucket, and a data folder each.
    let server_store = Store { env: s3.env(), ..Store::postgres() };
    let worker_store = Store { env: s3.env(), postgres_url: server_store.postgres_url.clone(), ..Store::sqlite() };
    let server = server_store.serve(&["--workers", "0"]);
    let _worker = worker_store.spawn(&["worker"]);
    server.assert_job_has_expected_locations(&server.run_job("gemm-bmg.so", json!({})), "gemm-bmg.so");

    // This takes more than two parts of a multipart upload.
    let large = [module_bytes("basic-bmg.zebin"), vec![7; 17 << 20]].concat();
    let id = server.post_bytes("/v1/modules", large.clone()).id();
    assert!(server.get(&format!("/v1/modules/{id}/content")).body == large, "the large module came back changed");
    assert_eq!(s3.object_count(), 2);
    server.delete(&format!("/v1/modules/{id}")).assert_status(204);
    assert_eq!(s3.object_count(), 1);

    s3.halt();
    server.get("/readyz").assert_temporary_problem(503, "bucket_unavailable");
    server.post_file("/v1/modules", &module("twins-bmg.zebin")).assert_temporary_problem(503, "bucket_unavailable");
    assert_eq!(server.get("/v1/modules").json()["items"].items().len(), 1);

    s3.resume();
    server.assert_job_has_expected_locations(&server.run_job("twins-bmg.zebin", json!({})), "twins-bmg.zebin");
}

#[test]
#[ignore = "needs root, to mount a small disk"]
fn writes_get_507_until_the_disk_has_room() {
    let store = Store::sqlite();
    let disk = SmallDisk::mount(store.folder.path());
    let server = store.serve(&[]);
    let job = server.run_job("basic-bmg.zebin", json!({}));
    let request = json!({"module": server.upload("basic-bmg.zebin")});

    disk.fill();
    server.post_file("/v1/modules", &module("twins-bmg.zebin")).assert_problem(507, "disk_full");
    server.post("/v1/jobs", request).assert_problem(507, "disk_full");
    server.assert_job_has_expected_locations(&job, "basic-bmg.zebin");

    disk.make_room();
    server.run_job("twins-bmg.zebin", json!({}));
}
