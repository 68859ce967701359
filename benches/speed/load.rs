//! Warm lookups under load from wrk, on an idle server and on one that runs large jobs.

use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::json;

use crate::database::Engine;
use crate::large::Large;
use crate::measure::{in_turns, output};
use crate::server::Server;
use crate::table::Goal::{AtLeast, AtMost};
use crate::table::Unit::{PerSecond, Seconds};
use crate::table::row;

/// The word after `label` in the report of one second's load.
fn wrk(server: &Server, path: &str, label: &str) -> String {
    let report =
        output(Command::new("wrk").args(["-t1", "-c16", "-d1s", "--latency", &format!("{}{path}", server.url)]));
    assert!(!report.contains("Non-2xx") && !report.contains("Socket errors"), "{report}");
    let line = report.lines().find_map(|line| line.trim().strip_prefix(label));
    line.unwrap_or_else(|| panic!("{report}")).trim().to_owned()
}

fn p99(server: &Server, path: &str) -> f64 {
    humantime::parse_duration(&wrk(server, path, "99%")).unwrap().as_secs_f64()
}

pub fn run(large: &Large) {
    let (server, sample) = (Server::start(large, Engine::Sqlite), large.sample());
    let module = server.upload(&large.zebin);
    let lookup = format!("/v1/modules/{module}/resolve?kernel={}&ip={:#x}", sample.kernel, sample.offset);
    assert!(server.get(&lookup).contains(&sample.frames[0].file));
    let [own, health] =
        in_turns(5, &[&*lookup, "/healthz"], |path| wrk(&server, path, "Requests/sec:").parse().unwrap());
    row("Warm HTTP lookups", PerSecond, own, ("`/healthz`", health), AtLeast(0.6, Some(0.9)));

    // Each job has rules of its own, so none finds its tables in the cache.
    let jobs = AtomicU32::new(0);
    let job = || server.job(&module, json!({"excludes": [format!("/{}", jobs.fetch_add(1, Ordering::Relaxed))]}));
    let [busy, idle] = in_turns(5, &[true, false], |&has_jobs| {
        std::thread::scope(|scope| {
            let load = scope.spawn(|| p99(&server, &lookup));
            while has_jobs && !load.is_finished() {
                job();
            }
            load.join().unwrap()
        })
    });
    row("Their p99 while large jobs run", Seconds, busy, ("p99 when idle", idle), AtMost(5.0, Some(2.0)));
}
