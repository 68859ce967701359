//! What each crate may depend on.

use std::process::Command;

use crate::support::program::run_command;

/// Every crate that building and testing `package` compiles, with its default features.
fn dependencies(package: &str) -> Vec<String> {
    let tree = run_command(Command::new(env!("CARGO")).args(["tree", "--frozen", "--prefix", "none", "-p", package]));
    let names: Vec<String> = tree.ok().lines().filter_map(|line| Some(line.split_once(' ')?.0.to_owned())).collect();
    assert!(names.iter().any(|name| name == "gimli"), "{names:?}");
    names
}

#[test]
fn the_libraries_know_no_async_sql_http_or_flags() {
    for package in ["dpc-core", "dpc-tools", "dpc-analysis"] {
        let found = dependencies(package);
        for unwanted in ["tokio", "axum", "sqlx", "reqwest", "clap", "dwarf-parser-check"] {
            assert!(!found.iter().any(|name| name == unwanted), "{package} depends on {unwanted}");
        }
    }
}

#[test]
fn the_symbolizer_needs_only_the_core() {
    let found = dependencies("dpc-symbolizer");
    for unwanted in ["dpc-tools", "dpc-analysis", "dwarf-parser-check", "tokio"] {
        assert!(!found.iter().any(|name| name == unwanted), "it depends on {unwanted}");
    }
}

#[test]
fn the_core_describes_no_api_by_default() {
    assert!(!dependencies("dpc-core").iter().any(|name| name == "utoipa"));
}
