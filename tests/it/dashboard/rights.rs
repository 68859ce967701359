//! Pages and forms obey a token's rights and its project.

use reqwest::blocking::multipart::Form;

use crate::support::assertions::{assert_contains, assert_lacks};
use crate::support::http::{Api, module_form};
use crate::support::pages::{LOCAL_TOOLS, finished_page, link};
use crate::support::references::{GEMM, reference};
use crate::support::store::{Server, Store};

/// A server with one build in the project `secret`, and three clients.
struct Site {
    admin: Api,
    /// May read every project.
    reader: Api,
    /// The admin of another project.
    stranger: Api,
    build_path: String,
    _server: Server,
    _store: Store,
}

impl Site {
    fn start() -> Self {
        let store = Store::sqlite();
        let admin_token = store.create_token(&["--rights", "admin"]);
        let reader_token = store.create_token(&["--rights", "read"]);
        let stranger_token = store.create_token(&["--rights", "admin", "--project", "own"]);
        let server = store.serve(LOCAL_TOOLS);
        let admin = server.with_token(&admin_token);
        let build_path = admin.post_form("/builds", secret_form(GEMM)).redirection();
        finished_page(&admin, &build_path);
        Self {
            admin,
            reader: server.with_token(&reader_token),
            stranger: server.with_token(&stranger_token),
            build_path,
            _server: server,
            _store: store,
        }
    }
}

fn secret_form(name: &str) -> Form {
    module_form(name).text("project", "secret")
}

fn reference_form() -> Form {
    Form::new().file("reference", reference("activate-vtune.csv")).unwrap()
}

#[test]
fn a_limited_token_reaches_no_page_of_another_project() {
    let site = Site::start();
    let after_reference = site.admin.post_form(&format!("{}/references", site.build_path), reference_form());
    assert_eq!(after_reference.redirection(), site.build_path);
    let build_page = finished_page(&site.admin, &site.build_path);
    let scorecard_path = site.admin.post_form("/scorecards", secret_form("basic-bmg.zebin")).redirection();

    assert_contains(site.reader.get("/").text(), "secret");
    assert_lacks(site.stranger.get("/").text(), "secret");
    site.stranger.get("/projects/secret").assert_status(403);
    for path in [&site.build_path, &link(&build_page, "/comparisons/"), &link(&build_page, "/jobs/"), &scorecard_path] {
        site.reader.get(path).assert_status(200);
        site.stranger.get(path).assert_status(404);
    }
}

#[test]
fn a_limited_token_sends_no_form_to_another_project() {
    let site = Site::start();
    for path in ["/builds", "/scorecards", "/lookup"] {
        site.stranger.post_form(path, secret_form("basic-bmg.zebin")).assert_status(403);
    }
    site.stranger.post_form(&format!("{}/references", site.build_path), reference_form()).assert_status(404);
    site.stranger.post_bytes(&site.build_path, "pinned=true").assert_status(404);
}

#[test]
fn an_admin_can_pin_a_build_and_a_reader_cannot() {
    let site = Site::start();
    site.reader.post_bytes(&site.build_path, "pinned=true").assert_status(403);
    site.admin.post_bytes(&site.build_path, "pinned=true").assert_status(303);
    assert_contains(site.admin.get(&site.build_path).text(), "Unpin");
}

#[test]
fn a_reader_is_shown_no_upload_form() {
    let site = Site::start();
    assert_lacks(site.reader.get(&site.build_path).text(), "enctype");
}
