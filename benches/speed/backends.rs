//! A job for the large module through each outside backend: all of its time that is not the tool's own.

use serde_json::json;

use crate::database::Engine;
use crate::large::Large;
use crate::measure::timed;
use crate::server::Server;
use crate::table::Goal::AtMost;
use crate::table::Unit::Seconds;
use crate::table::row;

pub fn quick(large: &Large) {
    run(large, &["ocloc", "iga"], 3);
    run(large, &["llvm", "libdwarf"], 1);
}

pub fn libdw(large: &Large) {
    run(large, &["libdw"], 1);
}

fn run(large: &Large, backends: &[&str], rounds: usize) {
    let server = Server::start(large, Engine::Sqlite);
    let module = server.upload(&large.zebin);
    for backend in backends {
        let once = |_| {
            let mut job = json!(null);
            let whole = timed(|| job = server.job(&module, json!({"backend": backend})));
            assert_eq!(job["locations"], large.instructions.len());
            let [tool, sandbox] =
                ["tool_seconds", "sandbox_seconds"].map(|key| job["provenance"][key].as_f64().unwrap());
            (whole - tool, sandbox, tool)
        };
        let mut runs: Vec<(f64, f64, f64)> = (0..rounds).map(once).collect();
        runs.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (overhead, sandbox, tool) = runs[rounds / 2];
        let (against, goal) = (("the tool's own time", tool), AtMost(0.25, None));
        row(&format!("Overhead of a job through `{backend}`"), Seconds, overhead, against, goal);
        row("The same, less its container or folder", Seconds, overhead - sandbox, against, goal);
    }
}
