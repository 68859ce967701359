//! Measures the time from the start of an upload until its job is stored, and the space that the job takes.

use serde_json::json;

use crate::database::Engine;
use crate::large::{self, LargeModule};
use crate::measure::{median, timed};
use crate::peers;
use crate::server::Server;
use crate::table::Goal::{Faster, ValueAtMost};
use crate::table::Unit::{Bytes, Seconds};
use crate::table::{print_figure, print_row};

pub fn run(large: &LargeModule) {
    let count = large.instructions.len();
    let (peer, theirs) = peers::ranking(large)[0];
    let zebin = std::fs::read(&large.zebin).unwrap();
    let mut stored_bytes = 0.0;
    let run_round = |round: usize| {
        let server = Server::start(large, Engine::Sqlite);
        let seconds = timed(|| assert_eq!(server.run_job(&server.upload(&large.zebin), json!({}))["locations"], count));
        stored_bytes = server.database.location_bytes();
        let disk_seconds = timed(|| large::write_and_flush(&large.path(&format!("copy{round}")), &zebin));
        (seconds, disk_seconds)
    };
    let (job_times, disk_times) = (0..7).map(run_round).unzip();
    let against = format!("{} printing", peer.name);
    print_row(
        "Upload, job and durable storage",
        Seconds,
        median(job_times),
        (&against, theirs),
        Faster { reach: 2.0, aim: Some(5.0) },
    );
    print_figure("For scale: writing and flushing the module's bytes", Seconds, median(disk_times));
    let expected = ("the expected file", large.expected_bytes as f64 / count as f64);
    print_row(
        "Stored bytes per instruction",
        Bytes,
        stored_bytes / count as f64,
        expected,
        ValueAtMost { reach: 4.0, aim: Some(1.0) },
    );
}
