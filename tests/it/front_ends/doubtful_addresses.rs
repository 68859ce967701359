//! `2,480` may be one address or two. The command line refuses it, and the service answers for two with a warning.

use serde_json::{Value, json};

use crate::support::assertions::{assert_contains, assert_lacks, assert_starts_with};
use crate::support::corpus::module;
use crate::support::http::module_form;
use crate::support::json::{JsonExt, values_of};
use crate::support::program::run;
use crate::support::references::GEMM;
use crate::support::store::Store;

fn codes(reply: &Value) -> Vec<Value> {
    values_of(reply["diagnostics"].items(), "code")
}

#[test]
fn the_command_line_refuses_it() {
    for ip in ["2,480", "1,024"] {
        assert_contains(&run(&["-f", &module(GEMM), "--ip", ip]).error(), "may be one number or several");
    }
}

#[test]
fn every_route_answers_for_both_with_a_warning() {
    let store = Store::sqlite();
    let server = store.serve(&[]);
    let stored = format!("/v1/modules/{}/resolve?kernel=Activate&ip=2,480", server.upload(GEMM));
    server.submit_build("p", "commit=1", GEMM);
    for reply in [
        server.get(&stored),
        // The second time, the answer comes from the cache.
        server.get(&stored),
        server.post(&stored, json!({"device": "bmg"})),
        server.post_file("/v1/resolve?kernel=Activate&ip=2,480", &module(GEMM)),
        server.get("/v1/projects/p/resolve?kernel=Activate&ip=2,480"),
    ] {
        let answer = reply.json();
        assert_eq!(values_of(answer["locations"].items(), "ip"), ["0x2", "0x1e0"], "{reply}");
        assert_eq!(answer["diagnostics"].item_with("code", "doubtful_address")["severity"], "warning", "{reply}");
    }
}

#[test]
fn formats_without_diagnostics_have_the_warning_in_a_header() {
    let store = Store::sqlite();
    let server = store.serve(&[]);
    let route = format!("/v1/modules/{}/resolve?kernel=Activate&ip=2,480", server.upload(GEMM));
    for format in ["csv", "ndjson", "text"] {
        assert_starts_with(
            server.get(&format!("{route}&format={format}")).header("x-warning"),
            "doubtful_address: `2,480`",
        );
    }
    assert_starts_with(server.get(&format!("{route}&format=text")).text(), "warning: doubtful_address: `2,480`");
}

#[test]
fn a_list_that_cannot_be_one_number_has_no_warning() {
    let store = Store::sqlite();
    let server = store.serve(&[]);
    let route = format!("/v1/modules/{}/resolve?kernel=Activate", server.upload(GEMM));
    for ip in ["16,32", "0x2,0x480", "2,%20480", "2480,128", "0,128"] {
        let reply = server.get(&format!("{route}&ip={ip}"));
        assert!(!codes(&reply.json()).contains(&json!("doubtful_address")), "{reply}");
        assert_eq!(reply.headers.get("x-warning"), None, "{ip}");
    }
}

#[test]
fn the_form_shows_the_warning() {
    let store = Store::sqlite();
    let server = store.serve(&[]);
    let look_up = |ip: &'static str| server.post_form("/lookup", module_form(GEMM).text("ip", ip)).text().to_owned();
    assert_contains(&look_up("2,480"), "was read as several addresses");
    assert_lacks(&look_up("2, 480"), "was read as several addresses");
}
