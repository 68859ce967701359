//! Measures a server's heap under three heavy loads, and what they do to the latency of warm lookups.

use std::thread;
use std::time::Duration;

use bytes::Bytes;
use serde_json::json;

use crate::database::{ENGINES, Engine};
use crate::large::{LargeModule, archive, renamed, testdata};
use crate::measure::{HEAP, peak_bytes_during, timed};
use crate::server::Server;
use crate::table::Goal::{RatioAtMost, ValueAtMost};
use crate::table::{Unit, print_figure, print_row};

/// Prepares a load on a new server, and gives the work that is measured. That work checks its own results.
type Load = for<'a> fn(&'a LargeModule, &'a Server) -> Box<dyn FnOnce() + Send + 'a>;

const LOADS: [(&str, Load); 3] = [
    ("32 builds at once", many_builds),
    ("Lookups in an archive of 50 images", large_archive),
    ("8 comparisons of a million rows", many_comparisons),
];

pub fn run(large: &LargeModule) {
    for (engine, engine_name) in ENGINES {
        for (name, load) in LOADS {
            measure(large, engine, &format!("{name}, {engine_name}"), load);
        }
    }
}

fn measure(large: &LargeModule, engine: Engine, name: &str, load: Load) {
    let server = Server::start(large, engine);
    let work = load(large, &server);
    let module = server.upload(&testdata("modules/gemm-bmg.zebin"));
    let lookup = format!("/v1/modules/{module}/resolve?kernel=_ZTS4Gemm&ip=0x398");
    let (mut idle, mut busy, mut seconds) = (0.0, 0.0, 0.0);
    // Sampling the heap takes a share of the cores, so it runs during both measurements.
    let heap = peak_bytes_during(HEAP, server.process.id(), || {
        idle = p99_during(&server, &lookup, || thread::sleep(Duration::from_secs(3)));
        busy = p99_during(&server, &lookup, || seconds = timed(work));
    });
    print_figure(name, Unit::Seconds, seconds);
    print_row("Its peak heap", Unit::Bytes, heap, ("the limit", 512e6), ValueAtMost { reach: 512e6, aim: None });
    let goal = RatioAtMost { reach: 3.0, aim: None };
    print_row("Warm lookups' p99 meanwhile", Unit::Seconds, busy, ("p99 when idle", idle), goal);
}

/// Asks for `path` once a millisecond while `work` runs, and gives the 99th percentile of the seconds that it took.
fn p99_during(server: &Server, path: &str, work: impl FnOnce() + Send) -> f64 {
    let mut latencies = Vec::new();
    thread::scope(|scope| {
        let working = scope.spawn(work);
        while !working.is_finished() {
            latencies.push(timed(|| assert!(server.get(path).contains("numerics.hpp"))));
            thread::sleep(Duration::from_millis(1));
        }
    });
    latencies.sort_by(f64::total_cmp);
    latencies[latencies.len() * 99 / 100]
}

fn all_at_once(count: usize, request: impl Fn(usize) + Sync) {
    let request = &request;
    thread::scope(|scope| (0..count).for_each(|index| drop(scope.spawn(move || request(index)))));
}

fn many_builds<'a>(large: &'a LargeModule, server: &'a Server) -> Box<dyn FnOnce() + Send + 'a> {
    // They differ, so that none finds another's tables in the cache.
    let modules = Vec::from_iter((0..32).map(|copy| Bytes::from(large.renamed_copy(copy))));
    let submit = move |index: usize| {
        let build = server.post(&format!("/v1/projects/p{index}/builds?wait=600"), modules[index].clone());
        assert_eq!(build["metrics"]["instructions"], large.instructions.len(), "{build}");
    };
    Box::new(|| all_at_once(32, submit))
}

fn large_archive<'a>(large: &'a LargeModule, server: &'a Server) -> Box<dyn FnOnce() + Send + 'a> {
    let images = Bytes::from(archive((0..50).map(|copy| large.renamed_copy(copy))));
    let sample = large.sample();
    let query = format!("kernel={}&ip={:#x}", renamed(&sample.kernel, 25), sample.offset);
    Box::new(move || {
        let at_once = server.post(&format!("/v1/resolve?{query}"), images.clone());
        assert_eq!(at_once["locations"][0]["frames"][0]["line"], sample.frames[0].line);
        let id = server.post("/v1/modules", images)["id"].take();
        let stored = server.post(&format!("/v1/modules/{}/resolve?{query}", id.as_str().unwrap()), "{}");
        assert_eq!(stored["locations"], at_once["locations"]);
    })
}

fn many_comparisons<'a>(large: &'a LargeModule, server: &'a Server) -> Box<dyn FnOnce() + Send + 'a> {
    const COPIES: usize = 5;
    let module = server.post("/v1/modules", archive((0..COPIES).map(|copy| large.renamed_copy(copy))));
    let job = server.run_job(module["id"].as_str().unwrap(), json!({}));
    let mut rows = String::new();
    for copy in 0..COPIES {
        for instruction in &large.instructions {
            let (file, line) = instruction.frames.first().map_or(("??", 0), |frame| (&*frame.file, frame.line));
            rows += &format!("{} {:#x} {file} {line}\n", renamed(&instruction.kernel, copy), instruction.offset);
        }
    }
    let reference = server.post("/v1/references", rows);
    let compare = move |_| {
        let request = json!({"job": job["id"], "reference": reference["id"]});
        let summary = server.post("/v1/comparisons", request.to_string())["summary"].take();
        assert!(summary["agreement"] == 1.0 && summary["matched"].as_u64() > Some(1_000_000), "{summary}");
    };
    Box::new(|| all_at_once(8, compare))
}
