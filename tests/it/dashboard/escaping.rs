//! Markup and quotes in names stay text.
//!
//! Each name starts with the tag `<x>` and a letter of its own, so that a test can tell which names a page shows.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::blocking::multipart::{Form, Part};

use crate::support::assertions::{assert_contains, assert_lacks, assert_starts_with};
use crate::support::corpus::module_bytes;
use crate::support::http::module_form;
use crate::support::pages::{LOCAL_TOOLS, finished_page, link};
use crate::support::references::{GEMM, reference_text};
use crate::support::store::Store;

const PROJECT: &str = "<x>P";
const BRANCH: &str = "<x>B";
const COMMIT: &str = "<x>C";
const LABEL: &str = "<x>L";
const KERNEL: &str = "<x>K";
const SOURCE_FILE: &str = "<x>F";
const REFERENCE_FILE: &str = "<x>R";
const QUERY: &str = "<x>Q";

/// Asserts that the page has no name unescaped, and each of `names` escaped.
#[track_caller]
fn assert_shown_as_text(page: &str, names: &[&str]) {
    assert_lacks(page, "<x>");
    assert_lacks(page, "\"'&");
    for name in names {
        assert_contains(page, &name.replace("<x>", "&lt;x&gt;"));
    }
}

fn file_part(bytes: impl Into<Vec<u8>>) -> Part {
    Part::bytes(bytes.into()).file_name("file")
}

fn full_project_name() -> String {
    format!("{PROJECT}\"'&/?#%")
}

/// A form that names the project and a kernel, with a module in which that kernel and its file are renamed.
fn form_with_renamed_module() -> Form {
    let mut zebin = module_bytes(GEMM);
    // Each new name is as long as the old one, so that no offset in the module changes.
    for (old, new) in [("Activate", format!("{KERNEL}\"'&k")), ("gemm.cpp", format!("{SOURCE_FILE}.cpp"))] {
        let offsets: Vec<usize> = memchr::memmem::find_iter(&zebin, old).collect();
        for offset in offsets {
            zebin[offset..offset + old.len()].copy_from_slice(new.as_bytes());
        }
    }
    Form::new().part("module", file_part(zebin)).text("project", full_project_name()).text("kernel", KERNEL)
}

#[test]
fn names_stay_text_on_every_page_that_shows_a_build() {
    let store = Store::sqlite();
    let server = store.serve(LOCAL_TOOLS);
    let page = |path: &str| server.get(path).text().to_owned();
    let reference = reference_text("activate-vtune-planted.csv").replace("gemm.cpp", &format!("{REFERENCE_FILE}.cpp"));
    let form = form_with_renamed_module()
        .part("reference", file_part(reference))
        .text("branch", format!("{BRANCH}\""))
        .text("commit", format!("</title>{COMMIT}"))
        .text("label", format!("{LABEL}=\""));

    let build = finished_page(&server, &server.post_form("/builds", form).redirection());
    assert_shown_as_text(&build, &[PROJECT, BRANCH, COMMIT, LABEL, KERNEL, SOURCE_FILE]);
    let comparison = page(&link(&build, "/comparisons/"));
    assert_shown_as_text(&comparison, &[PROJECT, KERNEL, SOURCE_FILE, REFERENCE_FILE]);
    let listing = page(&link(&comparison, "/jobs/"));
    assert_shown_as_text(&listing, &[PROJECT, KERNEL, SOURCE_FILE, REFERENCE_FILE]);

    let home = page("/");
    assert_shown_as_text(&home, &[PROJECT, BRANCH, COMMIT]);
    let history_path = link(&home, "/projects/");
    assert_shown_as_text(&page(&history_path), &[PROJECT, BRANCH, COMMIT, LABEL]);
    let filter = utf8_percent_encode(&format!("\">{QUERY}"), NON_ALPHANUMERIC).to_string();
    assert_shown_as_text(&page(&format!("{history_path}?branch={filter}")), &[PROJECT, QUERY]);
}

#[test]
fn names_stay_text_in_a_lookup_and_scripts_are_forbidden() {
    let store = Store::sqlite();
    let reply = store.serve(LOCAL_TOOLS).post_form("/lookup", form_with_renamed_module().text("ip", "0x9b0, 16"));
    assert_shown_as_text(reply.text(), &[KERNEL, SOURCE_FILE]);
    assert_starts_with(reply.header("content-security-policy"), "default-src 'none'");
}

#[test]
fn a_projects_name_stays_text_on_a_scorecard() {
    let store = Store::sqlite();
    let server = store.serve(LOCAL_TOOLS);
    let form = module_form("basic-bmg.zebin").text("project", full_project_name());
    let path = server.post_form("/scorecards", form).redirection();
    assert_shown_as_text(server.get(&path).text(), &[PROJECT]);
}

#[test]
fn an_unknown_projects_name_stays_text_on_the_error_page() {
    let store = Store::sqlite();
    let reply = store.serve(LOCAL_TOOLS).get("/projects/%3Cx%3EP");
    reply.assert_status(404);
    assert_eq!(reply.header("content-type"), "text/html; charset=utf-8");
    assert_shown_as_text(&reply.any_text(), &[PROJECT]);
}
