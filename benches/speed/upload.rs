//! From the first byte sent to a finished job on disk, and what that job takes to store.

use serde_json::json;

use crate::database::Engine;
use crate::large::{self, Large};
use crate::measure::{median, timed};
use crate::peers;
use crate::server::Server;
use crate::table::Goal::{Faster, Under};
use crate::table::Unit::{Bytes, Seconds};
use crate::table::{fact, row};

pub fn run(large: &Large) {
    let (count, (peer, theirs)) = (large.instructions.len(), peers::ranking(large)[0]);
    let (mut stored, zebin) = (0.0, std::fs::read(&large.zebin).unwrap());
    let once = |round: usize| {
        let server = Server::start(large, Engine::Sqlite);
        let seconds = timed(|| assert_eq!(server.job(&server.upload(&large.zebin), json!({}))["locations"], count));
        stored = server.database.location_bytes();
        (seconds, timed(|| large::write(&large.path(&format!("copy{round}")), &zebin)))
    };
    let (own, disk) = (0..7).map(once).unzip();
    let against = format!("{} printing", peer.name);
    row("Upload, job and durable storage", Seconds, median(own), (&against, theirs), Faster(2.0, Some(5.0)));
    fact("For scale: writing and flushing the module's bytes", Seconds, median(disk));
    let expected = ("the expected file", large.expected_bytes as f64 / count as f64);
    row("Stored bytes per instruction", Bytes, stored / count as f64, expected, Under(4.0, Some(1.0)));
}
