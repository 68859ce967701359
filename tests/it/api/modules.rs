//! Storing, reading and deleting modules.

use reqwest::blocking::multipart::Form;

use crate::support::corpus::{module, module_bytes};
use crate::support::files::TempFile;
use crate::support::json::JsonExt;
use crate::support::program::run;
use crate::support::store::{Store, on_both_databases};

on_both_databases!(
    bytes_are_stored_once_and_deleted_with_their_last_project,
    the_elf_file_and_the_quality_report_equal_the_command_lines,
);

fn bytes_are_stored_once_and_deleted_with_their_last_project(store: Store) {
    let server = store.serve(&[]);
    let path = module("basic-bmg.zebin");
    let first = server.post_file("/v1/modules?project=a", &path).json();
    let id = first.id();
    assert_eq!(first["kernels"][0]["name"], "saxpy");
    assert_eq!(server.post_file("/v1/modules?project=a", &path).json(), first);
    let form = Form::new().text("project", "b").file("file", &path).unwrap();
    assert_eq!(server.post_form("/v1/modules", form).id(), id);
    assert_eq!(store.blob_count(), 1);

    server.delete(&format!("/v1/modules/{id}?project=a")).assert_status(204);
    server.get(&format!("/v1/modules/{id}/resolve?ip=0&project=a")).assert_problem_status(404);
    assert_eq!(server.get(&format!("/v1/modules/{id}/content?project=b")).body, module_bytes("basic-bmg.zebin"));

    server.delete(&format!("/v1/modules/{id}?project=b")).assert_status(204);
    assert_eq!(store.blob_count(), 0);
}

fn the_elf_file_and_the_quality_report_equal_the_command_lines(store: Store) {
    let server = store.serve(&[]);
    let path = module("basic-bmg.zebin");
    let id = server.post_file("/v1/modules?project=b", &path).id();

    let elf = TempFile::new([]);
    run(&["relink", "-f", &path, "-o", elf.path()]).ok();
    assert_eq!(server.get(&format!("/v1/modules/{id}/elf?project=b")).body, std::fs::read(elf.path()).unwrap());

    let quality = run(&["quality", "-f", &path, "--format", "json"]).json();
    assert_eq!(server.get(&format!("/v1/modules/{id}/quality?project=b")).json(), quality);
}
