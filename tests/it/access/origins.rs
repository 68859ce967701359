//! A server without tokens is open, so it must stay out of reach of other machines and other web sites.

use reqwest::Method;
use serde_json::Value;

use crate::support::assertions::assert_contains;
use crate::support::http::{Api, Reply, send};
use crate::support::store::Store;

fn list_projects_with_header(api: &Api, name: &str, value: &str) -> Reply {
    send(api.request(Method::GET, "/v1/projects").header(name, value))
}

#[test]
fn an_open_server_answers_only_local_host_names() {
    let store = Store::sqlite();
    let server = store.serve(&["--cors-origin", "https://charts.example"]);
    list_projects_with_header(&server, "host", "rebound.example:8080").assert_problem(403, "foreign_host");
    list_projects_with_header(&server, "host", "localhost:1").assert_status(200);
}

#[test]
fn an_open_server_answers_only_its_own_origin_and_the_listed_ones() {
    let store = Store::sqlite();
    let server = store.serve(&["--cors-origin", "https://charts.example"]);
    list_projects_with_header(&server, "origin", "https://other.example").assert_problem(403, "foreign_origin");
    list_projects_with_header(&server, "origin", &server.url).assert_status(200);

    let from_listed = list_projects_with_header(&server, "origin", "https://charts.example");
    assert_eq!(from_listed.json()["next"], Value::Null);
    assert_eq!(from_listed.header("access-control-allow-origin"), "https://charts.example");
}

#[test]
fn an_open_server_does_not_listen_beyond_loopback() {
    assert_contains(&Store::sqlite().run(&["serve", "--listen", "0.0.0.0:0"]).error(), "token create");
}
