//! Jobs under random kills. `DPC_CHAOS_JOBS` and `DPC_CHAOS_SEED` give a longer or another run.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use reqwest::Method;
use serde_json::json;

use crate::corpus;
use crate::engines::Postgres;
use crate::server::{Store, eventually, try_send};
use crate::service::all_pages;

const MODULES: [&str; 4] = ["gemm-bmg-O0.so", "basic-fat.ar", "gemm-bmg-zstd.zebin", "twins-bmg.zebin"];
/// With no cache, a job lasts long enough to be killed in. With local tools, a restart starts no container to probe them.
const FLAGS: [&str; 8] = ["--cache", "0", "--lease", "3s", "--max-attempts", "100", "--toolchain", "local"];

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

fn each_accepted_job_ends_once(store: &Store, postgres: Option<&Postgres>) {
    let seed = setting("DPC_CHAOS_SEED", 1).to_le_bytes().repeat(4);
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &seed);
    // Started together on an empty database, so that they migrate it at once.
    let start_worker = || store.spawn(&[&["worker"], &FLAGS[..]].concat());
    let mut workers = [start_worker(), start_worker()];
    let mut servers = [store.serve(&FLAGS), store.serve(&FLAGS)];
    let modules = MODULES.map(|name| servers[0].upload(name));
    let (apis, is_done) = (Mutex::new(servers.each_ref().map(|server| server.api.clone())), AtomicBool::new(false));

    let (mut kills, mut restarts) = (0, 0);
    let accepted = std::thread::scope(|scope| {
        let client = scope.spawn(|| {
            let mut accepted = Vec::new();
            for turn in (0..).take_while(|_| !is_done.load(Ordering::Relaxed)) {
                let (api, module) = (apis.lock().unwrap()[turn % 2].clone(), accepted.len() % MODULES.len());
                match try_send(api.request(Method::POST, "/v1/jobs").json(&json!({"module": modules[module]}))) {
                    Ok(reply) if reply.status < 300 => accepted.push((reply.id(), MODULES[module])),
                    Ok(reply) => assert_eq!(reply.problem().0, 503),
                    Err(_) => {}
                }
                is_done.store(accepted.len() as u64 == setting("DPC_CHAOS_JOBS", 80), Ordering::Relaxed);
                std::thread::sleep(Duration::from_millis(30));
            }
            accepted
        });
        while !client.is_finished() {
            std::thread::sleep(Duration::from_millis(100 + random.next_u64() % 400));
            match (random.next_u64() as usize % 4, postgres.filter(|_| kills % 12 == 2)) {
                (_, Some(postgres)) => {
                    postgres.halt();
                    postgres.resume();
                    restarts += 1;
                }
                (index @ (0 | 1), _) => workers[index] = start_worker(),
                (index, _) => {
                    servers[index - 2].process.signal("KILL");
                    servers[index - 2] = store.serve(&FLAGS);
                    apis.lock().unwrap()[index - 2] = servers[index - 2].api.clone();
                }
            }
            kills += 1;
        }
        client.join().unwrap()
    });

    let server = store.serve(&FLAGS);
    for (id, name) in &accepted {
        eventually("the job succeeds", || server.get(&format!("/v1/jobs/{id}?wait=5")).json()["status"] == "succeeded");
        corpus::assert_expected(name, server.get(&format!("/v1/jobs/{id}/locations?format=ndjson")).text());
    }
    let log = store.log();
    let commits: Vec<&str> = log.lines().filter(|line| line.contains(r#""status":"succeeded""#)).collect();
    assert!(
        !commits.is_empty()
            && accepted.iter().all(|(id, _)| commits.iter().filter(|line| line.contains(id)).count() <= 1)
    );
    let retried = all_pages(&server, "/v1/jobs?limit=500").iter().filter(|job| job["attempts"] != 1).count();
    println!(
        "{} jobs, {} kills, {restarts} database restarts, {retried} jobs taken over",
        accepted.len(),
        kills - restarts
    );
    assert!(kills >= 3 && (postgres.is_none() || restarts > 0));
}

#[test]
fn on_sqlite_each_accepted_job_ends_once() {
    each_accepted_job_ends_once(&Store::sqlite(), None);
}

#[test]
#[ignore = "needs Postgres's programs"]
fn on_postgres_each_accepted_job_ends_once() {
    let postgres = Postgres::start();
    each_accepted_job_ends_once(&postgres.store(), Some(&postgres));
}
