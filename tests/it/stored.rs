//! Data that earlier releases stored opens whole, and gives the replies that it gave then.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::program::{finish, testdata};
use crate::server::{Store, on_both_databases};

on_both_databases!(the_first_stored_format_opens);

fn unpacked(path: &Path) -> Vec<u8> {
    zstd::decode_all(std::fs::File::open(path).unwrap()).unwrap()
}

/// A later release may add fields, and change none.
#[track_caller]
fn assert_holds(now: &Value, then: &Value, at: &str) {
    match (now, then) {
        (Value::Object(_), Value::Object(fields)) => {
            for (key, old) in fields {
                assert_holds(now.get(key).unwrap_or_else(|| panic!("{at}.{key} is gone")), old, &format!("{at}.{key}"));
            }
        }
        (Value::Array(items), Value::Array(old)) if items.len() == old.len() => {
            items.iter().zip(old).for_each(|(item, old)| assert_holds(item, old, at))
        }
        (Value::Number(_), Value::Number(_)) => assert_eq!(now.as_f64(), then.as_f64(), "{at}"),
        _ => assert_eq!(now, then, "{at}"),
    }
}

fn the_first_stored_format_opens(store: Store) {
    let (folder, name) =
        (Path::new(&testdata("stored/1")).to_owned(), if store.url.is_some() { "postgres" } else { "sqlite" });
    tar::Archive::new(&unpacked(&folder.join(format!("{name}-data.tar.zst")))[..]).unpack(store.folder.path()).unwrap();
    if let Some(url) = &store.url {
        std::fs::write(store.path("dump.sql"), unpacked(&folder.join("postgres.sql.zst"))).unwrap();
        finish(Command::new("psql").args([url, "-Xq", "-v", "ON_ERROR_STOP=1", "--file"]).arg(store.path("dump.sql")))
            .ok();
    }
    let replies = String::from_utf8(unpacked(&folder.join(format!("{name}-replies.jsonl.zst")))).unwrap();
    let replies: Vec<Value> = replies.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let server = store.serve(&[]);
    let api = server.with_token(replies[0]["token"].as_str().unwrap());
    assert_eq!(replies.len(), 28);
    for old in &replies {
        let route = old["route"].as_str().unwrap();
        assert_holds(&api.get(route).json(), &old["reply"], route);
    }
    let state: Value =
        serde_json::from_slice(&std::fs::read(folder.join(format!("{name}-state.json"))).unwrap()).unwrap();
    let known = |key: &str| state[key].as_str().unwrap();
    assert_eq!(api.get(&format!("/v1/builds/{}?wait=100", known("queued"))).json()["baseline_commit"], "2");
    let status = |token: &str, project: &str| {
        server.with_token(known(token)).get(&format!("/v1/projects/{project}/history")).status
    };
    assert_eq!([status("scoped", "other"), status("scoped", "default"), status("revoked", "other")], [200, 403, 401]);
    // The stored baseline and its reference still judge a new build.
    let next = api.build("default", "commit=3", "gemm-dwarf5-relative.so");
    assert_eq!(
        json!([next["baseline_commit"], next["verdict"], next["metrics"]["agreement"]]),
        json!(["1", "pass", 0.947644])
    );
}
