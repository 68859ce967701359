//! Measures lookups in a cached module under load from wrk, on an idle server and on one that runs large jobs.

use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::json;

use crate::database::Engine;
use crate::large::LargeModule;
use crate::measure::{medians_in_turns, output};
use crate::server::Server;
use crate::table::Goal::{RatioAtLeast, RatioAtMost};
use crate::table::Unit::{PerSecond, Seconds};
use crate::table::print_row;

/// Requests `path` for one second, and returns the value that follows `label` in wrk's report.
fn wrk(server: &Server, path: &str, label: &str) -> String {
    let report =
        output(Command::new("wrk").args(["-t1", "-c16", "-d1s", "--latency", &format!("{}{path}", server.url)]));
    assert!(!report.contains("Non-2xx") && !report.contains("Socket errors"), "{report}");
    let line = report.lines().find_map(|line| line.trim().strip_prefix(label));
    line.unwrap_or_else(|| panic!("{report}")).trim().to_owned()
}

/// The 99th percentile of the latency, in seconds.
fn p99(server: &Server, path: &str) -> f64 {
    humantime::parse_duration(&wrk(server, path, "99%")).unwrap().as_secs_f64()
}

pub fn run(large: &LargeModule) {
    let server = Server::start(large, Engine::Sqlite);
    let sample = large.sample();
    let module = server.upload(&large.zebin);
    let lookup = format!("/v1/modules/{module}/resolve?kernel={}&ip={:#x}", sample.kernel, sample.offset);
    assert!(server.get(&lookup).contains(&sample.frames[0].file));
    let [ours, health] =
        medians_in_turns(5, &[&*lookup, "/healthz"], |path| wrk(&server, path, "Requests/sec:").parse().unwrap());
    print_row(
        "Warm HTTP lookups",
        PerSecond,
        ours,
        ("`/healthz`", health),
        RatioAtLeast { reach: 0.6, aim: Some(0.9) },
    );

    // Each job excludes another folder, so that none can reuse an earlier job's result from the cache.
    let job_count = AtomicU32::new(0);
    let run_job =
        || server.run_job(&module, json!({"excludes": [format!("/{}", job_count.fetch_add(1, Ordering::Relaxed))]}));
    let [busy, idle] = medians_in_turns(5, &[true, false], |&has_jobs| {
        std::thread::scope(|scope| {
            let load = scope.spawn(|| p99(&server, &lookup));
            while has_jobs && !load.is_finished() {
                run_job();
            }
            load.join().unwrap()
        })
    });
    print_row(
        "Their p99 while large jobs run",
        Seconds,
        busy,
        ("p99 when idle", idle),
        RatioAtMost { reach: 5.0, aim: Some(2.0) },
    );
}
