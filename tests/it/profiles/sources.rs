//! Source text, from a folder and from a build that was sent with its sources.

use std::fs;
use std::path::Path;

use reqwest::blocking::multipart::Part;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{gemm_stalls, hot, number};
use crate::support::assertions::{assert_contains, eventually};
use crate::support::corpus::module;
use crate::support::files::{read_text, testdata};
use crate::support::http::{Api, module_form};
use crate::support::json::JsonExt;
use crate::support::program::run;
use crate::support::store::{Store, on_both_databases};

const GEMM: &str = "gemm-bmg.so";
const FMA: &str = "  return sycl::fma(a, b, sum);";

/// The sources of the module, in which `edit` has changed `gemm.cpp`, and a file that it does not name.
fn checkout(edit: impl Fn(String) -> String) -> TempDir {
    let folder = TempDir::new().unwrap();
    fs::create_dir(folder.path().join("include")).unwrap();
    for name in ["smooth.cpp", "include/numerics.hpp"] {
        fs::copy(testdata(&format!("src/{name}")), folder.path().join(name)).unwrap();
    }
    fs::write(folder.path().join("gemm.cpp"), edit(read_text(testdata("src/gemm.cpp")))).unwrap();
    fs::write(folder.path().join("secrets.txt"), "not for the server").unwrap();
    folder
}

fn path(folder: &TempDir) -> &str {
    folder.path().to_str().unwrap()
}

fn submit(server: &Api, folder: &Path, flags: &[&str]) -> Value {
    let (root, samples) = (folder.to_str().unwrap(), gemm_stalls());
    let map = format!("/home/ci/app={root}");
    let args = ["submit", &module(GEMM), "-r", samples.path(), "--server", &server.url, "--format=json"];
    run(&[&args[..], &["--project-root", root, "--path-map", &map], flags].concat()).json()
}

fn text_of_fma(profile: &Value) -> &Value {
    &profile["lines"].items().iter().find(|line| line["line"] == 8).unwrap()["text"]
}

#[test]
fn the_terminal_shows_the_hot_stretches_in_colour_and_source_stays_text() {
    let folder = checkout(|text| text.replace("float sum = 0;", "float sum = 0; // \x1b[2J</code><script>"));
    let show =
        |flags: &[&str]| hot(&module(GEMM), &gemm_stalls(), &[&["--source-root", path(&folder)], flags].concat()).ok();
    let plain = show(&[]);
    assert_contains(&plain, &format!("8 | {FMA}"));
    assert_contains(&plain, "10 |     float sum = 0; // \\u{1b}[2J");
    assert!(!plain.contains('\x1b') && !plain.contains("#include"), "{plain}");
    assert_contains(&show(&["--color=always"]), "\x1b[31m");

    let page = show(&["--format=html"]);
    assert_contains(&page, "&lt;/code&gt;&lt;script&gt;");
    assert!(
        !page.contains("<script") && !page.contains("\"http") && !page.contains("href=\"/"),
        "it must work offline"
    );
}

#[test]
fn a_file_that_does_not_fit_the_build_is_flagged() {
    let warning = |name: &str, edit: fn(String) -> String| {
        let output = hot(&module(name), &gemm_stalls(), &["--source-root", path(&checkout(edit))]);
        output.stderr.lines().find(|line| line.contains("source_mismatch")).unwrap_or_default().to_owned()
    };
    let with_checksums = "gemm-dwarf5-relative.so";
    assert_contains(&warning(GEMM, |text| text.lines().take(12).collect::<Vec<_>>().join("\n")), "it has 12 lines");
    assert_contains(&warning(with_checksums, |text| text.replace("64", "32")), "checksum");
    assert_eq!(warning(with_checksums, |text| text), "");
    assert_eq!(warning(with_checksums, |text| text.replace('\n', "\r\n")), "");
}

on_both_databases!(
    sources_are_sent_only_on_request_and_only_from_the_root,
    retention_frees_the_sources_of_old_builds_alone
);

fn sources_are_sent_only_on_request_and_only_from_the_root(store: Store) {
    let server = store.serve(&[]);
    let folder = checkout(|text| text);
    let profile = || server.get("/v1/projects/default/profile").json();
    submit(&server, folder.path(), &["--commit=a"]);
    assert_eq!(text_of_fma(&profile()), &Value::Null);

    // A link does not lead out of the root.
    let header = folder.path().join("include/numerics.hpp");
    fs::remove_file(&header).unwrap();
    std::os::unix::fs::symlink(testdata("src/include/numerics.hpp"), &header).unwrap();
    submit(&server, folder.path(), &["--commit=b", "--sources"]);
    assert_eq!(text_of_fma(&profile()), &Value::Null);
    assert_contains(profile()["diagnostics"].item_with("code", "source_not_found")["message"].string(), "numerics.hpp");

    let build = submit(&server, checkout(|text| text).path(), &["--commit=c", "--sources"]);
    assert_eq!(text_of_fma(&server.get(&format!("/v1/builds/{}/profile", build["id"].string())).json()), FMA);
    assert_contains(&run(&["hot", "--server", &server.url, "--commit=c"]).ok(), FMA);
}

fn retention_frees_the_sources_of_old_builds_alone(store: Store) {
    let server = store.serve(&[]);
    let old = submit(&server, checkout(|text| text + "// old\n").path(), &["--commit=a", "--sources"]);
    submit(&server, checkout(|text| text).path(), &["--commit=b", "--sources"]);
    assert_eq!(store.count_rows("sources"), 4, "each content is stored once");
    eventually("the old build is freed", || {
        store.run(&["clean", "--retention", "1ms"]).ok();
        store.count_rows("sources") == 3
    });
    server.get(&format!("/v1/builds/{}/profile", old["id"].string())).assert_problem(409, "locations_freed");
    assert_eq!(text_of_fma(&server.get("/v1/projects/default/profile").json()), FMA);
}

#[test]
fn sources_belong_to_their_project_and_are_in_its_backup() {
    let store = Store::sqlite();
    let server = store.serve(&[]);
    let build = submit(&server, checkout(|text| text).path(), &["--commit=a", "--sources"]);
    let url = format!("/v1/builds/{}/profile", build["id"].string());
    let restored = Store::sqlite();
    store.run(&["backup", "--output", path(&restored.folder)]).ok();
    assert_eq!(text_of_fma(&restored.serve(&[]).get(&url).json()), FMA);

    let stranger = store.create_token(&["--rights", "read", "--project", "other"]);
    eventually("the token counts", || server.with_token(&stranger).get(&url).any_text().contains("there is no"));
}

#[test]
fn another_file_of_the_same_name_is_not_taken() {
    let outer = TempDir::new().unwrap();
    fs::rename(checkout(|text| text).path(), outer.path().join("app")).unwrap();
    fs::write(outer.path().join("gemm.cpp"), "// unrelated\n".repeat(40)).unwrap();
    let text = hot(&module(GEMM), &gemm_stalls(), &["--source-root", path(&outer)]).ok();
    assert!(text.contains("app::accumulate(") && !text.contains("unrelated"), "{text}");
}

#[test]
fn bad_sources_are_refused_and_store_no_build() {
    let store = Store::sqlite();
    let server = store.serve(&[]);
    let send = |bytes: Vec<u8>| {
        let form = module_form(GEMM).part("sources", Part::bytes(bytes).file_name("gemm.cpp"));
        server.post_form("/v1/projects/default/builds", form)
    };
    send(vec![b'x'; 3 << 20]).assert_problem(413, "upload_too_large");
    send(vec![0x1f, 0x8b, 0, 0]).assert_problem(400, "bad_sources");
    assert_eq!(store.count_rows("builds"), 0);
}

#[test]
fn lines_link_to_the_forge_at_the_builds_commit() {
    let store = Store::sqlite();
    let server = store.serve(&[]);
    let set = |url: &str| server.put("/v1/projects/default/settings", json!({"source_url": url}));
    for bad in ["javascript:alert(1)//{path}", "https://{path}/x", "https://forge.example/{file}", "file:///{path}"] {
        set(bad).assert_problem(400, "bad_setting");
    }
    set("https://forge.example/app/blob/{commit}/{path}#L{line}").assert_status(200);
    let first = submit(&server, checkout(|text| text).path(), &["--commit=v1 #2"]);
    let url = "https://forge.example/app/blob/v1%20%232/include/numerics.hpp#L8";
    let profile = server.get("/v1/projects/default/profile").json();
    assert!(profile["lines"].items().iter().any(|line| line["url"] == url), "{profile}");
    assert_contains(server.get(&format!("/builds/{}/profile", first["id"].string())).text(), url);

    let second = submit(&server, checkout(|text| text).path(), &["--commit=v2"]);
    let compared = format!("/v1/builds/{}/profile?before={}", second["id"].string(), first["id"].string());
    assert_eq!(number(&server.get(&compared).json()["change"]["before"]), 500.0);
}
