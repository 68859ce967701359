//! Backing up a running server, with `backup` for SQLite and with `pg_dump` for Postgres.

use std::process::Command;

use crate::support::assertions::{assert_contains, eventually};
use crate::support::corpus::module_bytes;
use crate::support::json::JsonExt;
use crate::support::postgres::psql;
use crate::support::program::run_command;
use crate::support::store::{Store, on_both_databases};

on_both_databases!(a_backup_restores_everything);

fn copy_sqlite(store: &Store) -> Store {
    let copy = Store::sqlite();
    store.run(&["backup", "--output", copy.folder.path().to_str().unwrap()]).ok();
    copy
}

fn copy_postgres(store: &Store, url: &str) -> Store {
    let copy = Store::postgres();
    let copy_url = copy.postgres_url.as_ref().unwrap();
    let dump = store.path("dump");
    run_command(Command::new("pg_dump").args(["--format=custom", url, "--file"]).arg(&dump)).ok();
    run_command(Command::new("cp").arg("-a").arg(store.path("blobs")).arg(copy.path("blobs"))).ok();
    run_command(Command::new("pg_restore").args(["--no-owner", "--dbname", copy_url]).arg(&dump)).ok();
    assert_eq!(psql(copy_url, "SELECT COUNT(*) FROM build_history"), "1");
    copy
}

fn a_backup_restores_everything(store: Store) {
    let server = store.serve(&[]);
    let build = server.submit_build("p", "commit=1", "gemm-bmg.so");
    let token = store.create_token(&[]);
    let copy = match &store.postgres_url {
        None => copy_sqlite(&store),
        Some(url) => copy_postgres(&store, url),
    };

    let restored_server = copy.serve(&[]);
    let api = restored_server.with_token(&token);
    assert_eq!(api.get(&format!("/v1/builds/{}", build.id())).json(), build);
    api.assert_job_has_expected_locations(build.id(), "gemm-bmg.so");
    let content = api.get(&format!("/v1/modules/{}/content?project=p", build["modules"][0].string()));
    assert_eq!(content.body, module_bytes("gemm-bmg.so"));
    assert_eq!(api.submit_build("p", "commit=2", "gemm-bmg.so")["baseline"], build.id());
}

#[test]
fn a_backup_that_was_killed_is_no_store_until_it_is_finished() {
    let [store, copy] = [Store::sqlite(), Store::sqlite()];
    let id = store.serve(&[]).upload("basic-bmg.zebin");
    let back_up = ["backup", "--output", copy.folder.path().to_str().unwrap()];
    // With a pipe in the module's place, the backup waits there until it is killed.
    let blob = store.blob_path(&id);
    std::fs::remove_file(&blob).unwrap();
    run_command(Command::new("mkfifo").arg(&blob)).ok();
    let backup = store.spawn(&back_up);
    eventually("the backup has started", || copy.path("tmp").exists());
    drop(backup);
    assert_contains(&copy.run(&["verify"]).error(), "a backup that did not finish");
    assert_contains(&copy.run(&["serve", "--listen", "127.0.0.1:0"]).error(), "a backup that did not finish");

    std::fs::remove_file(&blob).unwrap();
    std::fs::write(&blob, module_bytes("basic-bmg.zebin")).unwrap();
    store.run(&back_up).ok();
    assert_eq!(copy.serve(&[]).get(&format!("/v1/modules/{id}/content")).body, module_bytes("basic-bmg.zebin"));
}

#[test]
fn a_backup_reports_what_the_store_has_lost_and_copies_the_rest() {
    let [store, copy] = [Store::sqlite(), Store::sqlite()];
    let server = store.serve(&[]);
    let ids = ["basic-bmg.zebin", "twins-bmg.zebin", "gemm-bmg.zebin"].map(|name| server.upload(name));
    std::fs::remove_file(store.blob_path(&ids[0])).unwrap();
    std::fs::write(store.blob_path(&ids[1]), "other bytes").unwrap();
    let backup = store.run(&["backup", "--output", copy.folder.path().to_str().unwrap()]);
    assert_eq!(backup.status, 1);
    assert_eq!(ids.each_ref().map(|id| backup.stdout.contains(id)), [true, true, false]);
    assert_eq!(ids.each_ref().map(|id| copy.blob_path(id).exists()), [false, false, true]);
}
