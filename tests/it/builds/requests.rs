//! When a request makes a new build, and when it does not.

use reqwest::blocking::multipart::Form;
use serde_json::{Value, json};

use crate::support::corpus::module;
use crate::support::json::JsonExt;
use crate::support::store::{Store, on_both_databases};

on_both_databases!(
    a_dry_run_is_judged_without_a_worker_and_stores_nothing,
    a_repeated_request_makes_no_second_build,
    other_options_or_settings_make_a_new_build,
    a_misspelt_form_field_is_refused,
);

fn a_dry_run_is_judged_without_a_worker_and_stores_nothing(store: Store) {
    let server = store.serve(&["--workers", "0"]);
    let build = server.submit_build("p", "commit=1&dry_run=true", "basic-bmg.zebin");
    assert_eq!(build["verdict"], "pass");
    assert_eq!(build["id"], Value::Null);
    assert_eq!(store.blob_count(), 0);
    assert_eq!(server.get("/v1/projects").json()["items"], json!([]));
}

fn a_repeated_request_makes_no_second_build(store: Store) {
    let server = store.serve(&["--workers", "0"]);
    let submit = || server.post_file("/v1/projects/p/builds?commit=1&label=a=b&wait=0", &module("basic-bmg.zebin"));
    let simultaneous = std::thread::scope(|scope| {
        let threads = [(); 4].map(|()| scope.spawn(submit));
        threads.map(|thread| thread.join().unwrap())
    });
    let id = simultaneous[0].id();
    for reply in &simultaneous {
        reply.assert_status(202);
        assert_eq!(reply.id(), id);
    }

    let _worker = store.spawn(&["worker"]);
    assert_eq!(server.get(&format!("/v1/builds/{id}?wait=100")).json()["verdict"], "pass");
    let after_the_verdict = submit();
    after_the_verdict.assert_status(200);
    assert_eq!(after_the_verdict.id(), id);

    let with_another_label = server.submit_build("p", "commit=1&label=a=c", "basic-bmg.zebin");
    assert_ne!(with_another_label.id(), id);
}

fn other_options_or_settings_make_a_new_build(store: Store) {
    let server = store.serve(&[]);
    let submit = |query: &str| server.submit_build("p", query, "basic-bmg.zebin").id().to_owned();
    let mut ids = ["commit=1", "commit=1&exclude=a", "commit=1&image=0", "commit=1&baseline=main"].map(submit).to_vec();
    server.put("/v1/projects/p/settings", json!({"excludes": ["b"]})).json();
    ids.push(submit("commit=1"));
    // Ids grow with time, so each of these is a new one.
    assert!(ids.is_sorted_by(|earlier, later| earlier < later), "{ids:?}");
}

fn a_misspelt_form_field_is_refused(store: Store) {
    let server = store.serve(&[]);
    let form = Form::new().text("brnach", "topic").file("module", module("basic-bmg.zebin")).unwrap();
    server.post_form("/v1/projects/p/builds", form).assert_problem_status(400);
}
