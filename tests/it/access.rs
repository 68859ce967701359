//! Tokens, projects, and requests from other sites.

use reqwest::Method;
use serde_json::{Value, json};

use crate::program::{module, testdata};
use crate::server::{Store, on_both_databases, send};

on_both_databases!(every_route_refuses_no_token_and_another_projects, rights_nest_and_a_revoked_token_stops_at_once);

fn every_route_refuses_no_token_and_another_projects(store: Store) {
    let server = store.serve(&[]);
    let [owner, stranger] = ["secret", "other"]
        .map(|project| server.with_token(&store.token(&["--rights", "admin", "--project", project])));
    let build = owner.build("secret", "commit=1", "gemm-bmg.zebin");
    let (job, module_id) = (build["id"].as_str().unwrap(), build["modules"][0].as_str().unwrap());
    let reference = owner.post_file("/v1/references?project=secret", &testdata("references/activate-vtune.csv")).id();
    let comparison = owner.post("/v1/comparisons", json!({"job": job, "reference": reference})).id();
    let scorecard = owner.post("/v1/scorecards?project=secret", json!({"module": module_id, "kernels": ["Gemm"]})).id();

    let document = server.get("/openapi.json").json();
    let mut operations: Vec<(&String, Method)> = Vec::new();
    for (path, item) in document["paths"].as_object().unwrap() {
        operations
            .extend(item.as_object().unwrap().keys().map(|method| (path, method.to_uppercase().parse().unwrap())));
    }
    operations.retain(|(path, _)| !["/healthz", "/readyz"].contains(&path.as_str()));
    operations.sort_by_key(|(_, method)| *method == Method::DELETE);
    assert!(operations.len() > 30);
    for (template, method) in operations {
        let ids = [
            ("modules", module_id),
            ("references", &reference),
            ("comparisons", &comparison),
            ("scorecards", &scorecard),
        ];
        let id = ids.iter().find(|(kind, _)| template.starts_with(&format!("/v1/{kind}"))).map_or(job, |found| found.1);
        let path = template.replace("{id}", id).replace("{project}", "secret");
        let body = match (method.as_str(), template.rsplit('/').next().unwrap()) {
            ("POST", "jobs" | "scorecards") => json!({"module": module_id}).to_string().into_bytes(),
            ("POST", "comparisons") => json!({"job": job, "baseline_job": job}).to_string().into_bytes(),
            ("POST", "references") => std::fs::read(testdata("references/activate.txt")).unwrap(),
            ("POST", "modules" | "builds" | "resolve") if !template.contains("{id}") => {
                std::fs::read(module("gemm-bmg.zebin")).unwrap()
            }
            ("GET" | "DELETE", _) => Vec::new(),
            _ => b"{}".to_vec(),
        };
        let is_upload = body.len() > 1000;
        let ask = |api: &crate::server::Api, project: &str, body: &[u8]| {
            let query = match template.rsplit('/').next().unwrap() {
                "resolve" => "ip=0".into(),
                "hot-lines" => format!("reference={reference}"),
                "listing" if template.contains("modules") => "backend=gimli".into(),
                _ => String::new(),
            };
            send(api.request(method.clone(), &format!("{path}?{query}{project}")).body(body.to_vec()))
        };
        let what = format!("{method} {template}");
        assert_eq!(ask(&server, "&project=secret", &body).problem(), (401, "unauthorized".into()), "{what}");
        if ["/metrics", "/v1/backends", "/v1/projects"].contains(&template.as_str()) {
            assert!(!ask(&stranger, "", &body).text().contains("secret"), "{what}");
        } else {
            assert_eq!(ask(&stranger, "&project=secret", &body).problem().0, 403, "{what}");
            assert!([403, 404].contains(&ask(&stranger, "", &body).problem().0), "{what}");
            if template.contains('{') || (method == Method::POST && !is_upload) {
                assert!([403, 404].contains(&ask(&stranger, "&project=other", &body).problem().0), "{what}");
            }
        }
        // The same request works for the owner, so the refusals above were for the token alone.
        let allowed = ask(&owner, "&project=secret", &body);
        assert!(allowed.status < 300, "{what}: {}", String::from_utf8_lossy(&allowed.body));
    }

    let own = stranger.post_file("/v1/modules?project=other", &module("gemm-release.so")).id();
    owner.post_file("/v1/modules?project=secret", &module("gemm-bmg.zebin")).id();
    let request = json!({"module": own, "debug_module": module_id, "project": "other"});
    assert_eq!(stranger.post("/v1/jobs", request).problem().0, 404);
    assert_eq!(
        stranger.get(&format!("/v1/modules/{own}/resolve?project=other&ip=0&debug_module={module_id}")).problem().0,
        404
    );
}

fn rights_nest_and_a_revoked_token_stops_at_once(store: Store) {
    let server = store.serve(&[]);
    let id = server.upload("basic-bmg.zebin");
    let secrets = ["read", "write", "admin"].map(|rights| store.token(&["--name", rights, "--rights", rights]));
    assert_eq!(server.get("/v1/modules").problem().0, 401);
    let statuses = secrets.each_ref().map(|secret| {
        let api = server.with_token(secret);
        [
            api.get(&format!("/v1/modules/{id}/resolve?ip=0")),
            api.post("/v1/jobs", json!({"module": id})),
            api.delete(&format!("/v1/modules/{id}")),
        ]
        .map(|reply| reply.status)
    });
    assert_eq!(statuses, [[200, 403, 403], [200, 202, 403], [200, 202, 204]]);

    for (name, secret) in ["read", "write", "admin"].iter().zip(&secrets) {
        assert_eq!(server.with_token(secret).get("/v1/modules").status, 200);
        store.run(&["token", "revoke", name]).ok();
        assert_eq!(server.with_token(secret).get("/v1/modules").problem().0, 401);
    }
    assert_eq!(server.get("/v1/modules").problem().0, 401);
    let (listed, files) = (
        store.run(&["token", "list"]).ok(),
        ["dpc.sqlite", "dpc.sqlite-wal", "log"].map(|name| std::fs::read(store.path(name)).unwrap_or_default()),
    );
    assert_eq!(listed.lines().count(), 4);
    assert!(!listed.contains(&secrets[0]) && !String::from_utf8_lossy(&files.concat()).contains(&secrets[0]));
}

#[test]
fn an_open_server_answers_only_its_own_site_and_the_listed_ones() {
    let store = Store::sqlite();
    let server = store.serve(&["--cors-origin", "https://charts.example"]);
    let with = |name: &str, value: &str| send(server.request(Method::GET, "/v1/projects").header(name, value));
    assert_eq!(with("host", "rebound.example:8080").problem(), (403, "foreign_host".into()));
    assert_eq!(with("origin", "https://other.example").problem(), (403, "foreign_origin".into()));
    assert_eq!([with("host", "localhost:1"), with("origin", &server.url)].map(|reply| reply.status), [200, 200]);
    let listed = with("origin", "https://charts.example");
    assert_eq!(
        (listed.json()["next"].clone(), listed.headers["access-control-allow-origin"].to_str().unwrap()),
        (Value::Null, "https://charts.example")
    );
}

#[test]
fn a_server_does_not_start_open_beyond_loopback_or_without_a_required_backend() {
    let store = Store::sqlite();
    assert!(store.run(&["serve", "--listen", "0.0.0.0:0"]).error().contains("token create"));
    for command in ["serve", "worker"] {
        assert!(
            store.run(&[command, "--require-backend", "command"]).error().contains("command backend is not available")
        );
    }
}
