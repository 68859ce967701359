//! The README's commands work as printed.

use std::process::Command;

use crate::support::assertions::{assert_contains, eventually};
use crate::support::files::{ROOT, read_text, repository};
use crate::support::program::{BINARY, run_command};
use crate::support::store::Store;

/// The contents of the README's fenced blocks in one language, in order.
fn code_blocks(language: &str) -> Vec<String> {
    let readme = read_text(repository("README.md"));
    let opening = format!("{language}\n");
    readme.split("```").filter_map(|block| block.strip_prefix(&opening)).map(str::to_owned).collect()
}

fn run_in_shell(line: &str) -> String {
    let line = line.replace("cargo run --release --", BINARY);
    run_command(Command::new("sh").args(["-c", &line]).current_dir(ROOT)).ok()
}

#[test]
fn the_first_command_prints_what_the_readme_shows() {
    assert_eq!(run_in_shell(&code_blocks("sh")[0]), code_blocks("text")[0]);
}

#[test]
#[ignore = "needs curl"]
fn the_server_and_curl_lines_work() {
    let blocks = code_blocks("sh");
    let serve_flags = blocks[1].strip_prefix("cargo run --release -- serve").unwrap();
    let store = Store::sqlite();
    let server = store.serve(&serve_flags.split_whitespace().collect::<Vec<_>>());

    let curl_lines = blocks[2].replace("localhost:8080", &server.url);
    let replies: Vec<String> = curl_lines.lines().map(run_in_shell).collect();
    assert_contains(&replies[0], r#"numerics.hpp","line":8"#);
    assert_contains(&replies[1].to_lowercase(), "pass");
    eventually("the dashboard shows the examples", || server.get("/").text().contains("/projects/examples"));
}
