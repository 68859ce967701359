//! Backing up a running server, with `backup` for SQLite and with `pg_dump` for Postgres.

use std::process::Command;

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
