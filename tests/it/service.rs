//! Modules, lookups, jobs and comparisons over HTTP, on both databases.

use reqwest::Method;
use reqwest::blocking::multipart::Form;
use serde_json::{Value, json};

use crate::corpus;
use crate::program::{locations, module, place, run, testdata};
use crate::server::{Api, Store, on_both_databases, send};

on_both_databases!(
    stored_locations_equal_the_expected_answers,
    a_lookup_names_the_users_line_and_a_job_outlives_a_restart,
    pages_add_up_to_the_stream,
    bad_input_gets_its_cause_and_stores_nothing,
    bytes_are_kept_once_and_go_with_their_last_link,
    a_queued_job_says_what_it_waits_for_and_can_be_cancelled,
    a_release_build_finds_its_twin_in_its_own_project_only,
    references_give_their_summaries_entries_and_hot_lines,
);

fn stored_locations_equal_the_expected_answers(store: Store) {
    let server = store.serve(&[]);
    for name in corpus::names() {
        let job = server.job(&name, json!({}));
        corpus::assert_expected(&name, server.get(&format!("/v1/jobs/{job}/locations?format=ndjson")).text());
    }
}

fn a_lookup_names_the_users_line_and_a_job_outlives_a_restart(store: Store) {
    let server = store.serve(&[]);
    let posted = server.post_file("/v1/resolve?kernel=Activate&ip=0x9b0", &module("gemm-bmg.zebin")).json();
    assert_eq!((place(&posted["locations"][0]), store.blobs()), ("numerics.hpp:16".into(), 0));
    assert_eq!(
        posted["locations"],
        json!(locations(&module("gemm-bmg.zebin"), &["--kernel", "Activate", "--ip", "0x9b0"]))
    );

    let route = format!("/v1/modules/{}/resolve", server.upload("gemm-bmg.zebin"));
    let mixed = server.post(&format!("{route}?ip=0x9b0&path_map=/home/ci=/x"), json!({"kernels": ["Activate"]})).json();
    assert_eq!(
        json!([mixed["locations"][0]["file"], mixed["locations"][1]]),
        json!(["/x/app/include/numerics.hpp", null])
    );
    assert_eq!(server.get(&format!("{route}?kernel=Activate&ip=0x9b0")).json(), posted);
    assert_eq!(server.post(&route, json!({"kernel": "Activate", "ips": [2480]})).json(), posted);

    let all = server.job("gemm-bmg-O0.so", json!({"path_maps": [{"from": "/home/ci/app", "to": "src"}]}));
    let some = server.job("gemm-bmg.zebin", json!({"address_space": "file", "ips": ["0x1830", 1]}));
    let read = |api: &Api| {
        [&all, &some].map(|job| {
            ["", "/locations?raw=true&limit=10000"].map(|rest| api.get(&format!("/v1/jobs/{job}{rest}")).json())
        })
    };
    let before = read(&server);
    assert_eq!(before[0][1]["items"][0]["file"], "src/gemm.cpp");
    assert_eq!(
        json!([place(&before[1][1]["items"][0]), before[1][1]["items"][1]["status"]]),
        json!(["numerics.hpp:16", "out_of_range"])
    );
    drop(server);
    assert_eq!(read(&store.serve(&[])), before);
}

/// Every item of a list, following its cursors.
pub fn all_pages(api: &Api, route: &str) -> Vec<Value> {
    let (mut items, mut cursor) = (Vec::new(), String::new());
    loop {
        let page = api.get(&format!("{route}{cursor}")).json();
        items.extend(page["items"].as_array().unwrap().clone());
        let Some(next) = page["next"].as_str() else { return items };
        cursor = format!("&cursor={next}");
    }
}

fn pages_add_up_to_the_stream(store: Store) {
    let (server, path) = (store.serve(&[]), module("gemm-bmg-O0.so"));
    let route = format!("/v1/jobs/{}/locations", server.job("gemm-bmg-O0.so", json!({})));
    assert_eq!(all_pages(&server, &format!("{route}?limit=999")), locations(&path, &["--all-ips"]));
    assert_eq!(
        all_pages(&server, &format!("{route}?limit=97&ranges=true&kernel=Gemm")),
        locations(&path, &["--all-ips", "--ranges", "--kernel", "Gemm"])
    );
    assert_eq!(
        server.get(&format!("{route}?format=csv")).text(),
        run(&["-f", &path, "--all-ips", "--format", "csv"]).ok()
    );
    assert_eq!(
        server.post_file("/v1/resolve?all_ips=true", &path).json(),
        run(&["-f", &path, "--all-ips", "--format", "json"]).json()
    );

    let jobs = ["basic-bmg.zebin", "twins-bmg.zebin"].map(|name| server.job(name, json!({})));
    let listed = all_pages(&server, "/v1/jobs?limit=1");
    assert_eq!(json!([listed.len(), listed[0]["id"], listed[1]["id"]]), json!([3, jobs[1], jobs[0]]));
    assert_eq!(all_pages(&server, "/v1/modules?limit=2").len(), 3);
}

fn bad_input_gets_its_cause_and_stores_nothing(store: Store) {
    let server = store.serve(&[]);
    let whole = std::fs::read(module("gemm-bmg.zebin")).unwrap();
    for (body, code) in [(&b""[..], "not_a_module"), (b"hello", "not_a_module"), (&whole[..9000], "malformed_module")] {
        assert_eq!(send(server.request(Method::POST, "/v1/modules").body(body.to_vec())).problem(), (422, code.into()));
    }
    for (name, code) in [
        ("extra-bitcode.o", "not_device_linked"),
        ("gemm-bmg.so.debug", "split_debug_file"),
        ("gemm-jit.so", "spirv_only"),
    ] {
        assert_eq!(server.post_file("/v1/resolve?ip=0", &module(name)).problem(), (422, code.into()));
    }
    let form = Form::new()
        .file("module", module("basic-bmg.zebin"))
        .unwrap()
        .file("module", testdata("src/basic.cl"))
        .unwrap();
    assert_eq!(
        send(server.request(Method::POST, "/v1/projects/p/builds").multipart(form)).problem(),
        (422, "not_a_module".into())
    );
    assert_eq!((store.blobs(), store.path("tmp").read_dir().unwrap().count()), (0, 0));
    assert_eq!(server.get("/v1/projects").json()["items"], json!([]));

    let id = server.upload("gemm-bmg.zebin");
    for (query, status, code) in [
        ("kernel=Nothing&ip=0", 422, "unknown_kernel"),
        ("kernel=Gem&ip=0", 422, "ambiguous_kernel"),
        ("ip=0&device=pvc", 422, "unknown_device"),
        ("ip=0&backend=x", 400, "unknown_backend"),
        ("ip=9b0", 400, "bad_address"),
        ("kernel=Gemm", 400, "no_address"),
        ("ip=0&kernal=Gemm", 400, "bad_request"),
        ("ip=0&project=other", 404, "not_found"),
    ] {
        assert_eq!(
            server.get(&format!("/v1/modules/{id}/resolve?{query}")).problem(),
            (status, code.into()),
            "{query}"
        );
    }
    for (extra, status) in [
        (json!({"kernels": ["Nothing"]}), 422),
        (json!({"backend": "x"}), 400),
        (json!({"ips": ["zz"]}), 400),
        (json!({"kernelz": []}), 400),
    ] {
        let mut request = extra;
        request["module"] = json!(id);
        assert_eq!(server.post("/v1/jobs", request).problem().0, status);
    }
    assert_eq!(server.get("/v1/jobs").json()["items"], json!([]));
    assert_eq!(
        [server.get("/v1/jobs/7"), server.get("/nothing"), server.delete("/v1/jobs")].map(|reply| reply.problem().0),
        [404, 404, 405]
    );
}

fn bytes_are_kept_once_and_go_with_their_last_link(store: Store) {
    let (server, path) = (store.serve(&[]), module("basic-bmg.zebin"));
    let first = server.post_file("/v1/modules?project=a", &path).json();
    assert_eq!(server.post_file("/v1/modules?project=a", &path).json(), first);
    let form = Form::new().text("project", "b").file("file", &path).unwrap();
    let id = send(server.request(Method::POST, "/v1/modules").multipart(form)).id();
    assert_eq!(json!([id, store.blobs(), first["kernels"][0]["name"]]), json!([first["id"], 1, "saxpy"]));

    assert_eq!(server.delete(&format!("/v1/modules/{id}?project=a")).status, 204);
    assert_eq!(server.get(&format!("/v1/modules/{id}/resolve?ip=0&project=a")).problem().0, 404);
    assert_eq!(server.get(&format!("/v1/modules/{id}/content?project=b")).body, std::fs::read(&path).unwrap());
    let elf = store.path("plain.elf");
    run(&["relink", "-f", &path, "-o", elf.to_str().unwrap()]).ok();
    assert_eq!(server.get(&format!("/v1/modules/{id}/elf?project=b")).body, std::fs::read(elf).unwrap());
    assert_eq!(
        server.get(&format!("/v1/modules/{id}/quality?project=b")).json(),
        run(&["quality", "-f", &path, "--format", "json"]).json()
    );
    assert_eq!((server.delete(&format!("/v1/modules/{id}?project=b")).status, store.blobs()), (204, 0));
}

fn a_queued_job_says_what_it_waits_for_and_can_be_cancelled(store: Store) {
    let server = store.serve(&["--workers", "0"]);
    let request = json!({"module": server.upload("basic-bmg.zebin")});
    let [kept, cancelled] = [0, 1].map(|_| server.post("/v1/jobs", request.clone()));
    assert_eq!(
        (kept.status, kept.json()["waiting_for"].clone()),
        (202, json!("no running worker has gimli; start one that does"))
    );
    assert_eq!(server.get(&format!("/v1/jobs/{}/locations", kept.id())).problem(), (409, "no_locations".into()));
    assert_eq!(server.delete(&format!("/v1/jobs/{}", cancelled.id())).json()["status"], "cancelled");

    let _worker = store.spawn(&["worker"]);
    let status = |id: String| server.get(&format!("/v1/jobs/{id}?wait=100")).json()["status"].clone();
    assert_eq!(json!([status(kept.id()), status(cancelled.id())]), json!(["succeeded", "cancelled"]));
    assert_eq!(server.delete(&format!("/v1/jobs/{}", kept.id())).json()["status"], "succeeded");
}

fn a_release_build_finds_its_twin_in_its_own_project_only(store: Store) {
    let server = store.serve(&[]);
    let look = || {
        server.post_file("/v1/resolve?kernel=Activate&ip=0x9b0", &module("gemm-release.so")).json()["locations"][0]
            .clone()
    };
    server.post_file("/v1/modules?project=other", &module("gemm-bmg.so")).id();
    server.upload("gemm-bmg-O0.so");
    assert_eq!(look()["status"], "no_debug_info");
    let twin = server.upload("gemm-bmg.so");
    assert_eq!(
        (place(&look()), look()["debug_twin"].clone()),
        ("numerics.hpp:16".into(), json!(format!("module {twin}")))
    );

    let job = server.job("gemm-release.so", json!({"debug_module": twin}));
    corpus::assert_expected("gemm-bmg.so", server.get(&format!("/v1/jobs/{job}/locations?format=ndjson")).text());
    assert_eq!(
        server.get(&format!("/v1/modules/{}/quality", server.upload("gemm-release.so"))).json()["summary"]["with_line"],
        0
    );
}

fn references_give_their_summaries_entries_and_hot_lines(store: Store) {
    let server = store.serve(&[]);
    let job = server.job("gemm-bmg.zebin", json!({}));
    let expected: Value =
        serde_json::from_slice(&std::fs::read(testdata("references/expected.json")).unwrap()).unwrap();
    let upload = |name: &str| server.post_file("/v1/references", &testdata(&format!("references/{name}"))).id();
    for (name, summary) in expected["summaries"].as_object().unwrap() {
        let id = server.post("/v1/comparisons", json!({"job": job, "reference": upload(name)})).id();
        let stored = server.get(&format!("/v1/comparisons/{id}")).json();
        for (key, value) in summary.as_object().unwrap() {
            assert_eq!(&stored["summary"][key], value, "{name} {key}");
            if key != "agreement" {
                assert_eq!(
                    all_pages(
                        &server,
                        &format!("/v1/comparisons/{id}/entries?category={key}&kernel=Activate&limit=50")
                    )
                    .len(),
                    *value
                );
            }
        }
        let entries = all_pages(&server, &format!("/v1/comparisons/{id}/entries?limit=1000")).len();
        assert_eq!(server.get(&format!("/v1/comparisons/{id}?format=csv")).text().lines().count(), entries + 1);
    }
    let samples = upload("activate-unitrace.csv");
    assert_eq!(
        server.get(&format!("/v1/references/{samples}/content")).body,
        std::fs::read(testdata("references/activate-unitrace.csv")).unwrap()
    );
    let hot = server.get(&format!("/v1/jobs/{job}/hot-lines?reference={samples}")).json();
    assert_eq!((place(&hot["lines"][0]), hot["lines"][0]["weight"].as_f64()), ("gemm.cpp:18".into(), Some(52540.0)));

    let same = server
        .post("/v1/comparisons", json!({"job": job, "baseline_job": server.job("gemm-bmg.so", json!({}))}))
        .json();
    assert_eq!(
        json!([same["summary"]["agreement"], same["diagnostics"][0]["code"]]),
        json!([1.0, "shared_line_decoder"])
    );
}

#[test]
fn the_openapi_file_is_current_and_served_with_offline_docs() {
    let stored: Value = serde_json::from_str(include_str!("../../openapi/openapi.json")).unwrap();
    let store = Store::sqlite();
    let server = store.serve(&[]);
    assert!(server.get("/openapi.json").json() == stored, "run: cargo run -- openapi > openapi/openapi.json");
    for name in
        stored.to_string().split("#/components/schemas/").skip(1).map(|rest| rest.split('"').next().unwrap().to_owned())
    {
        assert!(stored["components"]["schemas"][&name].is_object(), "{name} is not defined");
    }
    assert!(!server.get("/docs/").text().contains("https://"));
    assert!(server.get("/docs/swagger-initializer.js").text().contains(r#""validatorUrl": "none""#));
}

#[test]
fn a_request_is_logged_as_json_with_its_id_and_counted() {
    let store = Store::sqlite();
    let server = store.serve(&[]);
    let id = server.get("/readyz").headers["x-request-id"].to_str().unwrap().to_owned();
    let line: Value = serde_json::from_str(store.log().lines().find(|line| line.contains(&id)).unwrap()).unwrap();
    assert_eq!(json!([line["path"], line["status"]]), json!(["/readyz", 200]));
    server.job("basic-bmg.zebin", json!({}));
    crate::server::eventually("the job is counted", || {
        server.get("/metrics").text().contains(r#"dpc_jobs_total{backend="gimli",status="succeeded"} 1"#)
    });
    for name in [
        "dpc_http_requests_total{route=\"/readyz\"",
        "dpc_queue_depth 0",
        "dpc_queue_oldest_seconds",
        "dpc_cache_hits_total",
    ] {
        assert!(server.get("/metrics").text().contains(name), "{name}");
    }
}
