//! Outages, a full disk, retention, backups, and the API against its own schema.

use std::process::Command;

use reqwest::Method;
use serde_json::json;

use crate::corpus;
use crate::engines::{Postgres, S3};
use crate::program::{finish, module};
use crate::server::{Api, Reply, Store, eventually, on_both_databases, psql, send};

on_both_databases!(
    retention_keeps_figures_baselines_and_pins,
    cleaning_up_never_takes_the_bytes_of_an_upload,
    a_backup_restores_everything
);

fn assert_away(reply: &Reply, code: &str) {
    assert_eq!((reply.problem(), reply.headers.contains_key("retry-after")), ((503, code.into()), true));
}

fn assert_locations(api: &Api, job: &str, name: &str) {
    corpus::assert_expected(name, api.get(&format!("/v1/jobs/{job}/locations?format=ndjson")).text());
}

#[test]
#[ignore = "needs Postgres's programs"]
fn while_the_database_is_away_requests_get_503_and_then_all_is_well() {
    let postgres = Postgres::start();
    let store = postgres.store();
    let server = store.serve(&[]);
    let job = server.job("basic-bmg.zebin", json!({}));
    postgres.halt();
    assert_away(&server.get("/readyz"), "database_unavailable");
    assert_away(&server.get(&format!("/v1/jobs/{job}")), "database_unavailable");
    assert_eq!(server.get("/healthz").status, 200);
    postgres.resume();
    eventually("the server is ready", || server.get("/readyz").status == 200);
    assert_locations(&server, &job, "basic-bmg.zebin");
    server.job("twins-bmg.zebin", json!({}));
}

#[test]
#[ignore = "needs Postgres and seaweedfs"]
fn processes_share_one_bucket_and_survive_its_outage() {
    let mut s3 = S3::start();
    let api_side = Store { env: s3.variables(), ..Store::postgres() };
    let worker_side = Store { env: s3.variables(), url: api_side.url.clone(), ..Store::sqlite() };
    let (server, _worker) = (api_side.serve(&["--workers", "0"]), worker_side.spawn(&["worker"]));
    assert_locations(&server, &server.job("gemm-bmg.so", json!({})), "gemm-bmg.so");
    // More than two parts of a multipart upload.
    let padded = [std::fs::read(module("basic-bmg.zebin")).unwrap(), vec![7; 17 << 20]].concat();
    let id = send(server.request(Method::POST, "/v1/modules").body(padded.clone())).id();
    assert!(server.get(&format!("/v1/modules/{id}/content")).body == padded);
    assert_eq!((s3.objects(), server.delete(&format!("/v1/modules/{id}")).status, s3.objects()), (2, 204, 1));

    s3.halt();
    assert_away(&server.get("/readyz"), "bucket_unavailable");
    assert_away(&server.post_file("/v1/modules", &module("twins-bmg.zebin")), "bucket_unavailable");
    assert_eq!(server.get("/v1/modules").json()["items"].as_array().unwrap().len(), 1);
    s3.resume();
    assert_locations(&server, &server.job("twins-bmg.zebin", json!({})), "twins-bmg.zebin");
}

#[test]
#[ignore = "needs root, to mount a small disk"]
fn a_full_disk_is_a_clear_error_and_passes() {
    struct Mounted<'a>(&'a std::path::Path);
    impl Drop for Mounted<'_> {
        fn drop(&mut self) {
            finish(Command::new("umount").arg("--lazy").arg(self.0));
        }
    }
    let store = Store::sqlite();
    finish(Command::new("mount").args(["-t", "tmpfs", "-o", "size=4m", "tmpfs"]).arg(store.folder.path())).ok();
    let _mounted = Mounted(store.folder.path());
    let server = store.serve(&[]);
    let job = server.job("basic-bmg.zebin", json!({}));
    let request = json!({"module": server.upload("basic-bmg.zebin")});
    assert!(std::fs::write(store.path("ballast"), vec![0; 4 << 20]).is_err());
    assert_eq!(server.post_file("/v1/modules", &module("twins-bmg.zebin")).problem(), (507, "disk_full".into()));
    assert_eq!(server.post("/v1/jobs", request).problem(), (507, "disk_full".into()));
    assert_locations(&server, &job, "basic-bmg.zebin");
    std::fs::remove_file(store.path("ballast")).unwrap();
    server.job("twins-bmg.zebin", json!({}));
}

fn retention_keeps_figures_baselines_and_pins(store: Store) {
    let server = store.serve(&[]);
    let names = ["basic-bmg.zebin", "basic-bmg-lines.zebin", "twins-bmg.zebin", "basic-bmg-nodebug.zebin"];
    let ids = names.map(|name| {
        server.build("p", &format!("commit={name}&label=run={name}"), name)["id"].as_str().unwrap().to_owned()
    });
    server.post(&format!("/v1/builds/{}/accept", ids[2]), json!(null)).json();
    send(server.request(Method::PATCH, &format!("/v1/builds/{}", ids[0])).json(&json!({"pinned": true}))).json();
    let (history, old) =
        (server.get("/v1/projects/p/history").json(), server.get(&format!("/v1/builds/{}", ids[1])).json());
    assert!(store.run(&["clean", "--retention", "30"]).stderr.contains("with its unit"));
    assert!(store.run(&["clean", "--retention", "1h"]).ok().contains("of 0 jobs, and 0 modules"));
    assert!(store.run(&["clean", "--retention", "0s"]).ok().contains("of 2 jobs, and 2 modules"));
    assert_eq!(ids.each_ref().map(|id| server.get(&format!("/v1/jobs/{id}/locations")).status), [200, 409, 200, 409]);
    assert_eq!((server.get("/v1/projects/p/history").json(), store.blobs()), (history, 2));
    assert_eq!(server.get(&format!("/v1/builds/{}", ids[1])).json(), old);
    assert_eq!(server.build("p", "commit=next", "twins-bmg.zebin")["baseline"], ids[2]);
    let pinned = send(server.request(Method::PATCH, &format!("/v1/builds/{}", ids[1])).json(&json!({"pinned": true})));
    assert_eq!(pinned.problem(), (409, "locations_freed".into()));
    let matrix =
        ["a", "b"].map(|cc| server.build("m", &format!("label=cc={cc}"), names[0])["id"].as_str().unwrap().to_owned());
    send(server.request(Method::PUT, "/v1/projects/m/settings").json(&json!({"baseline_labels": ["cc"]}))).json();
    store.run(&["clean", "--retention", "0s"]).ok();
    assert_eq!(matrix.map(|id| server.get(&format!("/v1/jobs/{id}/locations")).status), [200, 200]);
    let again = server.build("p", &format!("commit={0}&label=run={0}", names[1]), names[1]);
    assert_eq!(server.get(&format!("/v1/jobs/{}/locations", again["id"].as_str().unwrap())).status, 200);
}

fn cleaning_up_never_takes_the_bytes_of_an_upload(store: Store) {
    let (server, path) = (store.serve(&[]), module("twins-bmg.zebin"));
    // Each project sends and deletes the same bytes, so every deletion races the other's upload.
    let churn = |project: &str| {
        for _ in 0..30 {
            let id = server.post_file(&format!("/v1/modules?project={project}"), &path).id();
            assert_eq!(
                server.get(&format!("/v1/modules/{id}/content?project={project}")).body,
                std::fs::read(&path).unwrap()
            );
            assert_eq!(server.delete(&format!("/v1/modules/{id}?project={project}")).status, 204);
        }
    };
    std::thread::scope(|scope| {
        let churners = ["a", "b"].map(|project| scope.spawn(move || churn(project)));
        while !churners.iter().all(|thread| thread.is_finished()) {
            store.run(&["clean", "--retention", "1h"]).ok();
        }
    });
    assert_eq!(store.blobs(), 0);
}

#[test]
fn a_mistyped_folder_does_not_pass_for_an_empty_store() {
    let store = Store::sqlite();
    let copy = store.path("copy");
    for args in
        [&["backup", "--output", copy.to_str().unwrap()][..], &["token", "list"], &["clean", "--retention", "1d"]]
    {
        assert!(store.run(args).error().contains("there is no store at"));
    }
    assert_eq!(store.folder.path().read_dir().unwrap().count(), 0);
}

fn a_backup_restores_everything(store: Store) {
    let server = store.serve(&[]);
    let build = server.build("p", "commit=1", "gemm-bmg.so");
    let token = store.token(&[]);
    let restored = match &store.url {
        None => {
            let restored = Store::sqlite();
            store.run(&["backup", "--output", restored.folder.path().to_str().unwrap()]).ok();
            restored
        }
        Some(url) => {
            let (restored, dump) = (Store::postgres(), store.path("dump"));
            finish(Command::new("pg_dump").args(["--format=custom", url, "--file"]).arg(&dump)).ok();
            finish(Command::new("cp").arg("-a").arg(store.path("blobs")).arg(restored.path("blobs"))).ok();
            finish(
                Command::new("pg_restore").args(["--no-owner", "--dbname", restored.url.as_ref().unwrap()]).arg(&dump),
            )
            .ok();
            assert_eq!(psql(restored.url.as_ref().unwrap(), "SELECT COUNT(*) FROM build_history").trim(), "1");
            restored
        }
    };
    let copy = restored.serve(&[]);
    let api = copy.with_token(&token);
    assert_eq!(api.get(&format!("/v1/builds/{}", build["id"].as_str().unwrap())).json(), build);
    assert_locations(&api, build["id"].as_str().unwrap(), "gemm-bmg.so");
    assert_eq!(
        api.get(&format!("/v1/modules/{}/content?project=p", build["modules"][0].as_str().unwrap())).body,
        std::fs::read(module("gemm-bmg.so")).unwrap()
    );
    assert_eq!(api.build("p", "commit=2", "gemm-bmg.so")["baseline"], build["id"]);
}

/// Real ids are put in, so that generated requests get past the first lookup.
fn schemathesis_finds_nothing(store: Store) {
    let server = store.serve(&["--toolchain", "container", "--toolchain-image", "dpc-absent"]);
    let build = server.build("default", "commit=1", "gemm-bmg.zebin");
    let reference =
        server.post_file("/v1/references", &crate::program::testdata("references/activate-vtune-planted.csv")).id();
    let comparison = server.post("/v1/comparisons", json!({"job": build["id"], "reference": reference})).id();
    let scorecard = server.post("/v1/scorecards?wait=100", json!({"module": build["modules"][0]})).id();
    let ids = [
        ("modules", &build["modules"][0]),
        ("(jobs|builds)", &build["id"]),
        ("references", &json!(reference)),
        ("comparisons", &json!(comparison)),
        ("scorecards", &json!(scorecard)),
    ];
    let operation = |(kind, id): &(&str, &serde_json::Value)| {
        format!(
            "[[operations]]\ninclude-path-regex = '^/v1/{kind}/'\nparameters = {{ id = {id}, project = 'default', reference = '{reference}' }}\n"
        )
    };
    let settings =
        format!("parameters = {{ 'path.project' = 'default' }}\n{}", ids.iter().map(operation).collect::<String>());
    std::fs::write(store.path("schemathesis.toml"), settings).unwrap();
    let checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance";
    let mut command = Command::new("schemathesis");
    command.args([
        "run",
        &format!("{}/openapi.json", server.url),
        "--checks",
        checks,
        "--seed",
        "1",
        "--max-examples",
        "12",
    ]);
    command.args([
        "--phases",
        "examples,fuzzing",
        "--exclude-operation-id",
        "modules_remove",
        "--suppress-health-check",
        "all",
        "--request-timeout",
        "120",
    ]);
    let ran = finish(command.current_dir(store.folder.path()));
    assert_eq!(ran.status, 0, "{}{}", ran.stdout, ran.stderr);
}

#[test]
#[ignore = "needs schemathesis"]
fn schemathesis_finds_nothing_on_sqlite() {
    schemathesis_finds_nothing(Store::sqlite());
}

#[test]
#[ignore = "needs schemathesis and Postgres"]
fn schemathesis_finds_nothing_on_postgres() {
    schemathesis_finds_nothing(Store::postgres());
}
