//! Builds from CI: verdicts, baselines, references, history and the `submit` client.

use reqwest::Method;
use reqwest::blocking::multipart::Form;
use serde_json::{Value, json};

use crate::program::{finish, module, run};
use crate::server::{Store, on_both_databases, psql, send};
use crate::service::all_pages;

on_both_databases!(
    builds_pass_and_fail_for_the_right_reasons,
    a_failed_build_is_the_baseline_only_once_accepted,
    a_retry_or_a_dry_run_makes_no_second_build,
    history_filters_and_keeps_names_as_text,
    other_options_or_settings_make_a_new_build,
    a_commit_is_found_whole_or_by_the_start_of_its_hex_id,
    a_release_build_takes_the_lines_of_its_own_commit,
);

pub fn failed_gates(build: &Value) -> Vec<&str> {
    let gates = build["gates"].as_array().unwrap().iter();
    gates.filter(|gate| gate["status"] == "fail").map(|gate| gate["name"].as_str().unwrap()).collect()
}

pub fn gate<'a>(build: &'a Value, name: &str) -> &'a Value {
    build["gates"].as_array().unwrap().iter().find(|gate| gate["name"] == name).unwrap()
}

fn builds_pass_and_fail_for_the_right_reasons(store: Store) {
    let server = store.serve(&[]);
    let first = server.build("basic", "commit=1", "basic-bmg.zebin");
    let again = server.build("basic", "commit=2", "basic-bmg.zebin");
    assert_eq!(
        json!([first["verdict"], first["baseline"], again["verdict"], again["baseline"]]),
        json!(["pass", null, "pass", first["id"]])
    );
    assert_eq!(gate(&again, "agreement")["status"], "skipped");
    assert!(failed_gates(&server.build("basic", "commit=3", "basic-bmg-nodebug.zebin")).contains(&"debug_info"));

    server.build("gemm", "commit=0&branch=main", "gemm-bmg.so");
    let on_branch = |name: &str| server.build("gemm", &format!("commit={name}&branch=topic"), name);
    assert_eq!(
        [on_branch("gemm-dwarf5-relative.so"), on_branch("gemm-inserted-kernel.so")].map(|b| b["verdict"].clone()),
        ["pass", "pass"]
    );
    for (name, failing, kernel) in
        [("gemm-mixed.so", "kernel_lines", "Negate"), ("gemm-bmg-O0.so", "user_attribution", "Gemm")]
    {
        let build = on_branch(name);
        assert!(build["verdict"] == "fail" && failed_gates(&build).contains(&failing), "{build}");
        assert!(gate(&build, failing)["blame"].as_array().unwrap().iter().any(|blame| blame["display_name"] == kernel));
    }
}

fn a_failed_build_is_the_baseline_only_once_accepted(store: Store) {
    let server = store.serve(&[]);
    let good = server.build("p", "commit=aaaaaaaaaa", "basic-fat.ar");
    let bad = server.build("p", "commit=b", "basic-bmg.zebin");
    assert_eq!(failed_gates(&bad), ["devices"]);
    let next = |query: &str| server.build("p", &format!("branch=topic&{query}"), "basic-bmg.zebin");
    assert_eq!(next("commit=c")["baseline"], good["id"]);
    assert_eq!(
        server.post(&format!("/v1/builds/{}/accept", bad["id"].as_str().unwrap()), json!(null)).json()["accepted"],
        true
    );
    let passed = next("commit=d");
    assert_eq!(json!([passed["baseline"], passed["verdict"]]), json!([bad["id"], "pass"]));
    assert_eq!(
        json!([next("commit=e&baseline=aaaaaaa")["baseline"], next("commit=f&baseline=topic")["baseline"]]),
        json!([good["id"], passed["id"]])
    );
    assert_eq!(
        server.post_file("/v1/projects/p/builds?baseline=c", &module("basic-bmg.zebin")).problem(),
        (422, "unknown_baseline".into())
    );

    let settings = json!({"default_branch": "topic", "gates": {"user_attribution": {"floor": 1.0}}});
    send(server.request(Method::PUT, "/v1/projects/q/settings").json(&settings)).json();
    let strict = server.build("q", "commit=1", "gemm-bmg.zebin");
    assert_eq!((&strict["branch"], failed_gates(&strict)), (&json!("topic"), vec!["user_attribution"]));
}

fn a_retry_or_a_dry_run_makes_no_second_build(store: Store) {
    let server = store.serve(&["--workers", "0"]);
    let dry = server.build("p", "commit=1&dry_run=true", "basic-bmg.zebin");
    assert_eq!(
        json!([dry["verdict"], dry["id"], store.blobs(), server.get("/v1/projects").json()["items"]]),
        json!(["pass", null, 0, []])
    );

    let post = || server.post_file("/v1/projects/p/builds?commit=1&label=a=b&wait=0", &module("basic-bmg.zebin"));
    let replies = std::thread::scope(|scope| [0; 4].map(|_| scope.spawn(post)).map(|thread| thread.join().unwrap()));
    assert!(replies.iter().all(|reply| reply.status == 202 && reply.id() == replies[0].id()));
    let _worker = store.spawn(&["worker"]);
    assert_eq!(server.get(&format!("/v1/builds/{}?wait=100", replies[0].id())).json()["verdict"], "pass");
    assert_eq!((post().status, post().id()), (200, replies[0].id()));
    assert_ne!(server.build("p", "commit=1&label=a=c", "basic-bmg.zebin")["id"], replies[0].id());
}

fn other_options_or_settings_make_a_new_build(store: Store) {
    let server = store.serve(&[]);
    let id = |query: &str| server.build("p", query, "basic-bmg.zebin")["id"].as_str().unwrap().to_owned();
    let mut ids = ["commit=1", "commit=1&exclude=a", "commit=1&image=0", "commit=1&baseline=main"].map(id).to_vec();
    send(server.request(Method::PUT, "/v1/projects/p/settings").json(&json!({"excludes": ["b"]}))).json();
    ids.push(id("commit=1"));
    assert!(ids.is_sorted_by(|a, b| a < b), "{ids:?}");
    let form = Form::new().text("brnach", "topic").file("module", module("basic-bmg.zebin")).unwrap();
    assert_eq!(send(server.request(Method::POST, "/v1/projects/p/builds").multipart(form)).problem().0, 400);
    assert_eq!(server.get("/v1/projects/p/history?commit=1").problem().0, 400);
}

fn a_commit_is_found_whole_or_by_the_start_of_its_hex_id(store: Store) {
    let server = store.serve(&[]);
    let commits = ["build-12", "build-123", "abcdef012", "abcdef013"];
    let ids = commits.map(|commit| server.build("p", &format!("commit={commit}"), "basic-bmg.zebin")["id"].take());
    let from = |name: &str| {
        server.post_file(&format!("/v1/projects/p/builds?dry_run=true&baseline={name}"), &module("basic-bmg.zebin"))
    };
    assert_eq!(
        json!([from("build-12").json()["baseline"], from("abcdef012").json()["baseline"]]),
        json!([ids[0], ids[2]])
    );
    assert_eq!([from("build-1").problem().1, from("abcdef0").problem().1], ["unknown_baseline", "ambiguous_commit"]);
}

fn a_release_build_takes_the_lines_of_its_own_commit(store: Store) {
    let server = store.serve(&[]);
    server.build("p", "commit=1&label=g=1", "gemm-bmg.so");
    server.build("p", "commit=1", "gemm-release.so");
    server.build("p", "commit=2&label=g=1", "gemm-dwarf5-relative.so");
    server.build("p", "commit=3", "gemm-release.so");
    let file = |commit: u32| {
        server.get(&format!("/v1/projects/p/resolve?commit={commit}&kernel=_ZTS4Gemm&ip=0x398")).json()["locations"][0]
            ["file"]
            .take()
    };
    assert_eq!([file(1), file(3)], ["/home/ci/app/gemm.cpp", "gemm.cpp"]);
    let asked = run(&["--server", &server.url, "--project", "p", "--commit", "3", "-k", "_ZTS4Gemm", "--all-ips"]);
    assert!(asked.status == 0 && asked.stderr.contains("[debug_twin]"), "{}", asked.stderr);

    let whole = server.build("q", "commit=1", "gemm-bmg-O0.so")["metrics"]["kernels"].take();
    assert_eq!(server.get("/v1/projects/q/history?device=bmg").json()["items"][0]["metrics"]["kernels"], whole);
}

fn history_filters_and_keeps_names_as_text(store: Store) {
    let (server, project) = (store.serve(&[]), "%3Cb%3E%22a%2Fb'");
    let odd = "=cmd|'<img src=x>'!\"A1\"";
    let builds = [
        server.build(project, "commit=1&label=flags=-O2", "basic-fat.ar"),
        server.build(
            project,
            "commit=2&label=flags=-O2&label=ci=1&branch=%3Dcmd|'%3Cimg%20src%3Dx%3E'!%22A1%22",
            "gemm-bmg.zebin",
        ),
        server.build(project, "commit=3", "basic-fat.ar"),
    ];
    let route = format!("/v1/projects/{project}/history");
    let commits = |query: &str| {
        all_pages(&server, &format!("{route}?limit=1&{query}"))
            .iter()
            .map(|item| item["commit"].as_str().unwrap().to_owned())
            .collect::<String>()
    };
    let middle = builds[1]["created_at"].as_str().unwrap();
    for (query, expected) in [
        ("", "321"),
        ("branch=main", "31"),
        ("label=flags=-O2", "21"),
        ("label=flags=-O2&label=ci=1", "2"),
        ("kernel=app::Activate%3Cfloat%3E", "2"),
        ("device=pvc&label=flags=-O2", "1"),
        ("kernel=ripple", "31"),
        ("kernel=absent", ""),
        ("backend=iga", ""),
        (&format!("since={middle}"), "32"),
        (&format!("until={middle}"), "1"),
    ] {
        assert_eq!(commits(query), expected, "{query}");
    }
    let narrowed = server.get(&format!("{route}?kernel=_ZTSN3app8ActivateIfEE")).json();
    assert_eq!(narrowed["items"][0]["metrics"]["instructions"], 194);

    let table = server.get(&format!("{route}?format=csv"));
    let rows: Vec<_> = csv::Reader::from_reader(&table.body[..]).records().map(Result::unwrap).collect();
    assert_eq!((rows.len(), &rows[1][3]), (3, format!("'{odd}").as_str()));
    for format in ["markdown", "junit"] {
        let report = server.get(&format!("/v1/builds/{}?format={format}", builds[1]["id"].as_str().unwrap()));
        assert!(
            report.text().contains("&lt;b&gt;") && !report.text().contains("<img") && !report.text().contains("<b>")
        );
    }
    if let Some(url) = &store.url {
        let view = psql(
            url,
            "SELECT user_attribution FROM build_history WHERE commit_id = '2' AND time > now() - interval '1 hour'",
        );
        assert_eq!(view.trim(), builds[1]["metrics"]["user_attribution"].to_string());
        assert_eq!(psql(url, "SELECT instructions FROM kernel_history WHERE kernel LIKE '%Activate%'").trim(), "194");
    }
}

#[test]
fn submit_sends_only_device_code_and_exits_by_the_verdict() {
    let store = Store::sqlite();
    let server = store.serve(&[]);
    let submit = |name: &str, variables: &[(&str, &str)], args: &[&str]| {
        let mut command =
            store.command(&[&["submit", &module(name), "--server", &server.url, "--project", "p"], args].concat());
        finish(command.env_clear().envs(variables.iter().copied()))
    };
    let github = [("GITHUB_SHA", "abc"), ("GITHUB_REF_NAME", "main"), ("GITHUB_WORKSPACE", "/home/ci/app")];
    let first = submit("gemm-bmg.so", &github, &["--format", "json"]).json();
    assert_eq!(
        json!([first["commit"], first["branch"], first["metrics"]["instructions"]]),
        json!(["abc", "main", 478])
    );
    assert_eq!(submit("gemm-bmg.so", &github, &["--format", "json"]).json()["id"], first["id"]);
    let sent = server.get(&format!("/v1/modules/{}/content?project=p", first["modules"][0].as_str().unwrap())).body;
    assert!(zstd::decode_all(&sent[..]).unwrap().len() < std::fs::read(module("gemm-bmg.zebin")).unwrap().len() + 100);

    let fork = [("GITHUB_REF_NAME", "7/merge"), ("GITHUB_HEAD_REF", "main"), ("GITHUB_BASE_REF", "main")];
    assert_eq!(submit("gemm-bmg.so", &fork, &["--format", "json"]).json()["branch"], "7/merge");
    let (junit, gitlab) = (store.path("report.xml"), [("CI_COMMIT_SHA", "def"), ("CI_COMMIT_REF_NAME", "topic")]);
    let failed = submit("gemm-mixed.so", &gitlab, &["--junit", junit.to_str().unwrap()]);
    assert!(
        failed.status == 1 && failed.stdout.contains("Negate") && failed.stdout.contains("topic"),
        "{}",
        failed.stdout
    );
    assert!(std::fs::read_to_string(junit).unwrap().contains("<failure"));
    assert!(submit("gemm-jit.so", &[], &[]).error().contains("only SPIR-V"));
    assert!(submit("extra-bitcode.o", &[], &[]).error().contains("not device-linked"));
}

#[test]
fn submit_tries_again_until_the_server_is_back() {
    let store = Store::sqlite();
    let address = store.serve(&[]).url.replace("http://", "");
    let mut client = store.spawn(&["submit", &module("basic-bmg.zebin"), "--server", &address, "--retries", "9"]);
    crate::server::eventually("the first try fails", || store.log().contains("trying again"));
    let _server = store.listening(store.spawn(&["serve", "--listen", &address]));
    assert!(client.0.wait().unwrap().success(), "{}", store.log());
}
