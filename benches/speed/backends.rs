//! Measures what a job adds to the time of its outside tool, for each backend that has one.

use serde_json::json;

use crate::database::Engine;
use crate::large::LargeModule;
use crate::measure::timed;
use crate::server::Server;
use crate::table::Goal::RatioAtMost;
use crate::table::Unit::Seconds;
use crate::table::print_row;

/// The parts of one job's time, in seconds.
#[derive(Clone, Copy)]
struct JobTimes {
    /// The outside tool's own time.
    tool: f64,
    /// All the rest.
    overhead: f64,
    /// The part of the overhead that goes to the tool's container or folder.
    sandbox: f64,
}

pub fn all_but_libdw(large: &LargeModule) {
    run(large, &["ocloc", "iga"], 3);
    run(large, &["llvm", "libdwarf"], 1);
}

pub fn libdw(large: &LargeModule) {
    run(large, &["libdw"], 1);
}

fn run(large: &LargeModule, backends: &[&str], rounds: usize) {
    let server = Server::start(large, Engine::Sqlite);
    let module = server.upload(&large.zebin);
    for backend in backends {
        let run_round = |_| {
            let mut job = json!(null);
            let total = timed(|| job = server.run_job(&module, json!({"backend": backend})));
            assert_eq!(job["locations"], large.instructions.len());
            let [tool, sandbox] =
                ["tool_seconds", "sandbox_seconds"].map(|key| job["provenance"][key].as_f64().unwrap());
            JobTimes { tool, overhead: total - tool, sandbox }
        };
        let mut runs: Vec<JobTimes> = (0..rounds).map(run_round).collect();
        runs.sort_by(|a, b| a.overhead.total_cmp(&b.overhead));
        let JobTimes { tool, overhead, sandbox } = runs[rounds / 2];
        let against = ("the tool's own time", tool);
        let goal = RatioAtMost { reach: 0.25, aim: None };
        print_row(&format!("Overhead of a job through `{backend}`"), Seconds, overhead, against, goal);
        print_row("The same, less its container or folder", Seconds, overhead - sandbox, against, goal);
    }
}
