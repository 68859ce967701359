//! `clean` frees the locations and modules of old builds, and keeps their figures.

use serde_json::{Value, json};

use crate::support::assertions::assert_contains;
use crate::support::corpus::{module, module_bytes};
use crate::support::http::{Api, Reply};
use crate::support::json::JsonExt;
use crate::support::references::reference;
use crate::support::store::{Store, on_both_databases};

on_both_databases!(
    a_retention_period_needs_a_unit,
    only_old_builds_that_are_neither_pinned_nor_a_baseline_are_freed,
    a_freed_build_keeps_its_figures,
    a_freed_build_cannot_be_pinned_but_can_be_sent_again,
    each_value_of_a_baseline_label_keeps_its_baseline,
    cleaning_up_never_takes_the_bytes_of_an_upload,
    dead_branches_and_unused_references_are_freed_only_when_asked,
);

/// The ids of four builds of the project `p`, from oldest to newest. Each has a module of its own.
struct Builds {
    pinned: String,
    superseded: String,
    baseline: String,
    failed: String,
}

const SUPERSEDED_MODULE: &str = "basic-bmg-lines.zebin";

impl Builds {
    fn submit(api: &Api) -> Self {
        let builds = Self {
            pinned: submit(api, "basic-bmg.zebin"),
            superseded: submit(api, SUPERSEDED_MODULE),
            baseline: submit(api, "twins-bmg.zebin"),
            failed: submit(api, "basic-bmg-nodebug.zebin"),
        };
        api.post(&format!("/v1/builds/{}/accept", builds.baseline), Value::Null).json();
        pin(api, &builds.pinned).json();
        builds
    }
}

fn submit(api: &Api, name: &str) -> String {
    api.submit_build("p", &format!("commit={name}&label=run={name}"), name).id().to_owned()
}

fn pin(api: &Api, build: &str) -> Reply {
    api.patch(&format!("/v1/builds/{build}"), json!({"pinned": true}))
}

fn get_locations(api: &Api, build: &str) -> Reply {
    api.get(&format!("/v1/jobs/{build}/locations"))
}

#[track_caller]
fn clean(store: &Store, retention: &str) -> String {
    store.run(&["clean", "--retention", retention]).ok()
}

fn a_retention_period_needs_a_unit(store: Store) {
    assert_contains(&store.run(&["clean", "--retention", "30"]).stderr, "with its unit");
}

fn only_old_builds_that_are_neither_pinned_nor_a_baseline_are_freed(store: Store) {
    let server = store.serve(&[]);
    let builds = Builds::submit(&server);
    assert_contains(&clean(&store, "1h"), "of 0 jobs, and 0 modules");
    assert_contains(&clean(&store, "0s"), "of 2 jobs, and 2 modules");

    get_locations(&server, &builds.pinned).assert_status(200);
    get_locations(&server, &builds.superseded).assert_status(409);
    get_locations(&server, &builds.baseline).assert_status(200);
    get_locations(&server, &builds.failed).assert_status(409);
    assert_eq!(store.blob_count(), 2);
    assert_eq!(server.submit_build("p", "commit=next", "twins-bmg.zebin")["baseline"], builds.baseline);
}

fn a_freed_build_keeps_its_figures(store: Store) {
    let server = store.serve(&[]);
    let build_route = format!("/v1/builds/{}", Builds::submit(&server).superseded);
    let history_before = server.get("/v1/projects/p/history").json();
    let build_before = server.get(&build_route).json();
    assert_contains(&clean(&store, "0s"), "of 2 jobs");
    assert_eq!(server.get("/v1/projects/p/history").json(), history_before);
    assert_eq!(server.get(&build_route).json(), build_before);
}

fn a_freed_build_cannot_be_pinned_but_can_be_sent_again(store: Store) {
    let server = store.serve(&[]);
    let builds = Builds::submit(&server);
    clean(&store, "0s");
    pin(&server, &builds.superseded).assert_problem(409, "locations_freed");
    get_locations(&server, &submit(&server, SUPERSEDED_MODULE)).assert_status(200);
}

fn each_value_of_a_baseline_label_keeps_its_baseline(store: Store) {
    let server = store.serve(&[]);
    let builds = ["label=cc=a", "label=cc=b"].map(|query| server.submit_build("p", query, "basic-bmg.zebin"));
    server.put("/v1/projects/p/settings", json!({"baseline_labels": ["cc"]})).json();
    clean(&store, "0s");
    for build in builds {
        get_locations(&server, build.id()).assert_status(200);
    }
}

fn dead_branches_and_unused_references_are_freed_only_when_asked(store: Store) {
    let server = store.serve(&[]);
    let [main, dead] = ["main", "feature"].map(|branch| {
        server.submit_build("p", &format!("commit={branch}&branch={branch}"), "gemm-bmg.zebin").id().to_owned()
    });
    let [used, unused] = ["activate.txt", "activate-vtune.csv"]
        .map(|name| server.post_file("/v1/references?project=p", &reference(name)).id());
    server.post("/v1/comparisons", json!({"job": main, "reference": used})).json();
    let reference_status = |id: &str| server.get(&format!("/v1/references/{id}?project=p")).status;

    clean(&store, "0s");
    store.run(&["clean", "--retention", "1h", "--retention-all"]).ok();
    get_locations(&server, &dead).assert_status(200);
    assert_eq!(reference_status(&unused), 200);

    assert_contains(&store.run(&["clean", "--retention", "0s", "--retention-all"]).ok(), "freed 1 references");
    get_locations(&server, &main).assert_status(200);
    get_locations(&server, &dead).assert_status(409);
    assert_eq!([reference_status(&used), reference_status(&unused)], [200, 404]);
}

fn cleaning_up_never_takes_the_bytes_of_an_upload(store: Store) {
    let server = store.serve(&[]);
    // Two projects send and delete the same bytes, so each deletion races the other project's upload.
    let upload_and_delete = |project: &str| {
        for _ in 0..30 {
            let id = server.post_file(&format!("/v1/modules?project={project}"), &module("twins-bmg.zebin")).id();
            let content = server.get(&format!("/v1/modules/{id}/content?project={project}"));
            assert_eq!(content.body, module_bytes("twins-bmg.zebin"));
            server.delete(&format!("/v1/modules/{id}?project={project}")).assert_status(204);
        }
    };
    std::thread::scope(|scope| {
        let clients = ["a", "b"].map(|project| scope.spawn(move || upload_and_delete(project)));
        while !clients.iter().all(|client| client.is_finished()) {
            clean(&store, "1h");
        }
    });
    assert_eq!(store.blob_count(), 0);
}
