//! Looking up an address in the build of a commit.

use crate::support::assertions::assert_contains;
use crate::support::json::file_and_line;
use crate::support::program::run;
use crate::support::store::{Store, on_both_databases};

on_both_databases!(
    a_commit_is_named_by_at_least_seven_hex_digits,
    the_command_line_looks_up_an_address_on_the_server,
    a_release_build_takes_the_lines_of_its_own_commit,
);

fn a_commit_is_named_by_at_least_seven_hex_digits(store: Store) {
    let server = store.serve(&[]);
    server.submit_build("p", "commit=0123456789abcdef", "gemm-bmg.zebin");
    server.submit_build("p", "commit=2", "gemm-bmg-O0.so");
    let reply = server.get("/v1/projects/p/resolve?commit=0123456&kernel=Activate&ip=0x9b0").json();
    assert_eq!(file_and_line(&reply["locations"][0]), "numerics.hpp:12");
    server.get("/v1/projects/p/resolve?commit=012&ip=0").assert_problem_status(404);
}

fn the_command_line_looks_up_an_address_on_the_server(store: Store) {
    let server = store.serve(&[]);
    // Only the second build has relative paths.
    server.submit_build("p", "commit=1", "gemm-bmg.zebin");
    server.submit_build("p", "commit=2", "gemm-dwarf5-relative.so");
    server.submit_build("p", "commit=3", "gemm-bmg.zebin");
    let args = ["--server", &server.url, "--project", "p", "--commit", "2", "--kernel", "Activate", "--ip", "0x9b0"];
    assert_contains(&run(&args).ok(), " include/numerics.hpp:12");
}

fn a_release_build_takes_the_lines_of_its_own_commit(store: Store) {
    let server = store.serve(&[]);
    server.submit_build("p", "commit=1&label=g=1", "gemm-bmg.so");
    server.submit_build("p", "commit=1", "gemm-release.so");
    server.submit_build("p", "commit=2&label=g=1", "gemm-dwarf5-relative.so");
    server.submit_build("p", "commit=3", "gemm-release.so");
    let file_at = |commit: u32| {
        let mut reply = server.get(&format!("/v1/projects/p/resolve?commit={commit}&kernel=_ZTS4Gemm&ip=0x398")).json();
        reply["locations"][0]["file"].take()
    };
    assert_eq!(file_at(1), "/home/ci/app/include/numerics.hpp");
    // Commit 3 has no `-g` build, so it takes the newest with the same code, whose paths are relative.
    assert_eq!(file_at(3), "include/numerics.hpp");

    let output = run(&["--server", &server.url, "--project", "p", "--commit", "3", "-k", "_ZTS4Gemm", "--all-ips"]);
    assert_contains(&output.stderr, "[debug_twin]");
    output.ok();
}
