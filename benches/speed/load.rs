//! Measures lookups in a cached module under load from wrk, on an idle server and on one that runs large jobs.

use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::json;

use crate::database::Engine;
use crate::large::{Instruction, LargeModule};
use crate::measure::{medians_in_turns, output};
use crate::server::Server;
use crate::table::Goal::{RatioAtLeast, RatioAtMost};
use crate::table::Unit::{PerSecond, Seconds};
use crate::table::print_row;

/// Has wrk request the paths of a file in turn. The requests are made beforehand, so that the client does little work.
const SCRIPT: &str = "
local requests, turn = {}, 0
function init(args) for path in io.lines(args[1]) do requests[#requests + 1] = wrk.format(nil, path) end end
function request() turn = turn % #requests + 1; return requests[turn] end
";

/// Requests `paths` in turn for one second, and returns the value that follows `label` in wrk's report.
fn wrk(large: &LargeModule, server: &Server, paths: &[String], label: &str) -> String {
    let (script, list) = (large.path("paths.lua"), large.path("paths"));
    std::fs::write(&script, SCRIPT).unwrap();
    std::fs::write(&list, paths.join("\n")).unwrap();
    let mut command = Command::new("wrk");
    command.args(["-t1", "-c16", "-d1s", "--latency", "--script"]).arg(script).args([&server.url, "--"]).arg(list);
    let report = output(&mut command);
    assert!(!report.contains("Non-2xx") && !report.contains("Socket errors"), "{report}");
    let line = report.lines().find_map(|line| line.trim().strip_prefix(label));
    line.unwrap_or_else(|| panic!("{report}")).trim().to_owned()
}

/// The paths of 20,000 lookups, each of which has been answered once.
fn warm_lookups(large: &LargeModule, server: &Server, module: &str) -> Vec<String> {
    let look_up = |instruction: &Instruction| {
        let path = format!("/v1/modules/{module}/resolve?kernel={}&ip={:#x}", instruction.kernel, instruction.offset);
        let reply = server.get(&path);
        assert!(instruction.frames.iter().all(|frame| reply.contains(&format!(r#""line":{}"#, frame.line))), "{reply}");
        path
    };
    large.scattered(20_000).map(look_up).collect()
}

pub fn throughput(large: &LargeModule) {
    let server = Server::start(large, Engine::Sqlite);
    let lookups = warm_lookups(large, &server, &server.upload(&large.zebin));
    let [ours, health] = medians_in_turns(5, &[lookups, vec!["/healthz".into()]], |paths| {
        wrk(large, &server, paths, "Requests/sec:").parse().unwrap()
    });
    let goal = RatioAtLeast { reach: 0.75, aim: Some(0.9) };
    print_row("Warm HTTP lookups of varied addresses", PerSecond, ours, ("`/healthz`", health), goal);
}

pub fn latency(large: &LargeModule) {
    let server = Server::start(large, Engine::Sqlite);
    let module = server.upload(&large.zebin);
    let sample = large.sample();
    let lookup = [format!("/v1/modules/{module}/resolve?kernel={}&ip={:#x}", sample.kernel, sample.offset)];
    assert!(server.get(&lookup[0]).contains(&sample.frames[0].file));
    let p99 = || humantime::parse_duration(&wrk(large, &server, &lookup, "99%")).unwrap().as_secs_f64();

    // Each job excludes another folder, so that none can reuse an earlier job's result from the cache.
    let job_count = AtomicU32::new(0);
    let run_job =
        || server.run_job(&module, json!({"excludes": [format!("/{}", job_count.fetch_add(1, Ordering::Relaxed))]}));
    let [busy, idle] = medians_in_turns(5, &[true, false], |&has_jobs| {
        std::thread::scope(|scope| {
            let load = scope.spawn(p99);
            while has_jobs && !load.is_finished() {
                run_job();
            }
            load.join().unwrap()
        })
    });
    print_row(
        "Warm lookups' p99 while large jobs run",
        Seconds,
        busy,
        ("p99 when idle", idle),
        RatioAtMost { reach: 5.0, aim: Some(2.0) },
    );
}
