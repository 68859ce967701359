//! Creating, using and revoking tokens.

use serde_json::json;

use crate::support::assertions::assert_lacks;
use crate::support::store::{Store, on_both_databases};

on_both_databases!(
    each_right_includes_the_lesser_ones,
    a_revoked_token_stops_at_once_and_the_server_stays_closed,
    a_secret_is_neither_listed_nor_stored_nor_logged,
);

const RIGHTS: [&str; 3] = ["read", "write", "admin"];

/// Creates a token for each of [`RIGHTS`], named after it, and returns the secrets.
fn create_tokens(store: &Store) -> [String; 3] {
    RIGHTS.map(|rights| store.create_token(&["--name", rights, "--rights", rights]))
}

fn each_right_includes_the_lesser_ones(store: Store) {
    let server = store.serve(&[]);
    let id = server.upload("basic-bmg.zebin");
    let [reader, writer, admin] = create_tokens(&store).map(|secret| server.with_token(&secret));
    server.get("/v1/modules").assert_problem_status(401);
    for (api, job_status, delete_status) in [(reader, 403, 403), (writer, 202, 403), (admin, 202, 204)] {
        api.get(&format!("/v1/modules/{id}/resolve?ip=0")).assert_status(200);
        api.post("/v1/jobs", json!({"module": id})).assert_status(job_status);
        api.delete(&format!("/v1/modules/{id}")).assert_status(delete_status);
    }
}

fn a_revoked_token_stops_at_once_and_the_server_stays_closed(store: Store) {
    let server = store.serve(&[]);
    for (name, secret) in RIGHTS.into_iter().zip(create_tokens(&store)) {
        let api = server.with_token(&secret);
        api.get("/v1/modules").assert_status(200);
        store.run(&["token", "revoke", name]).ok();
        api.get("/v1/modules").assert_problem_status(401);
    }
    server.get("/v1/modules").assert_problem_status(401);

    let list = store.run(&["token", "list"]).ok();
    assert_eq!(list.lines().count(), 1 + RIGHTS.len(), "{list}");
}

fn a_secret_is_neither_listed_nor_stored_nor_logged(store: Store) {
    let server = store.serve(&[]);
    let id = server.upload("basic-bmg.zebin");
    let secret = store.create_token(&["--name", "reader", "--rights", "read"]);
    // A request that is allowed, one that needs more rights, and one with the revoked token are all logged.
    let api = server.with_token(&secret);
    api.get("/v1/modules").assert_status(200);
    api.post("/v1/jobs", json!({"module": id})).assert_status(403);
    store.run(&["token", "revoke", "reader"]).ok();
    let refused = api.get("/v1/modules");
    refused.assert_status(401);
    store.log_line_with(refused.header("x-request-id"));

    assert_lacks(&store.run(&["token", "list"]).ok(), &secret);
    for name in ["dpc.sqlite", "dpc.sqlite-wal", "log"] {
        let bytes = std::fs::read(store.path(name)).unwrap_or_default();
        assert!(!String::from_utf8_lossy(&bytes).contains(&secret), "{name} holds the secret");
    }
}
