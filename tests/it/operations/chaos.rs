//! Runs jobs while servers, workers and the database are killed at random.
//!
//! `DPC_CHAOS_JOBS` sets the number of jobs, and `DPC_CHAOS_SEED` gives another order of kills.

use std::sync::Mutex;
use std::time::Duration;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use reqwest::Method;
use serde_json::json;

use crate::support::assertions::eventually;
use crate::support::http::{Api, try_send};
use crate::support::postgres::Postgres;
use crate::support::store::Store;

const MODULES: [&str; 4] = ["gemm-bmg-O0.so", "basic-fat.ar", "gemm-bmg-zstd.zebin", "twins-bmg.zebin"];
/// Without a cache, a job lasts long enough to be interrupted. With local tools, a restart starts no container.
const FLAGS: [&str; 8] = ["--cache", "0", "--lease", "3s", "--max-attempts", "100", "--toolchain", "local"];

fn number_from_env(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

struct AcceptedJob {
    id: String,
    module_name: &'static str,
}

/// Sends jobs to the two servers in turn, until enough have been accepted. `module_ids` are those of [`MODULES`].
fn submit_jobs(apis: &Mutex<[Api; 2]>, module_ids: &[String; 4]) -> Vec<AcceptedJob> {
    let wanted = number_from_env("DPC_CHAOS_JOBS", 80) as usize;
    let mut accepted = Vec::new();
    let mut server_index = 0;
    while accepted.len() < wanted {
        let api = apis.lock().unwrap()[server_index].clone();
        let module_index = accepted.len() % MODULES.len();
        match try_send(api.request(Method::POST, "/v1/jobs").json(&json!({"module": module_ids[module_index]}))) {
            Ok(reply) if reply.status < 300 => {
                accepted.push(AcceptedJob { id: reply.id(), module_name: MODULES[module_index] })
            }
            Ok(reply) => reply.assert_problem_status(503),
            // The server was killed.
            Err(_) => {}
        }
        server_index = 1 - server_index;
        std::thread::sleep(Duration::from_millis(30));
    }
    accepted
}

fn assert_each_job_succeeded_once(store: &Store, api: &Api, jobs: &[AcceptedJob]) {
    for AcceptedJob { id, module_name } in jobs {
        eventually("the job succeeds", || api.get(&format!("/v1/jobs/{id}?wait=5")).json()["status"] == "succeeded");
        api.assert_job_has_expected_locations(id, module_name);
    }
    let log = store.log();
    let successes: Vec<&str> = log.lines().filter(|line| line.contains(r#""status":"succeeded""#)).collect();
    assert!(!successes.is_empty(), "no success was logged");
    for job in jobs {
        // A worker can be killed after it has stored a result and before it logs that, so the count may be 0.
        let count = successes.iter().filter(|line| line.contains(&job.id)).count();
        assert!(count <= 1, "job {} succeeded {count} times", job.id);
    }
}

fn run_jobs_under_kills(store: &Store, postgres: Option<&Postgres>) {
    let seed = number_from_env("DPC_CHAOS_SEED", 1).to_le_bytes().repeat(4);
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &seed);
    // They start together on an empty database, so that their migrations race.
    let start_worker = || store.spawn(&[&["worker"], &FLAGS[..]].concat());
    let mut workers = [start_worker(), start_worker()];
    let mut servers = [store.serve(&FLAGS), store.serve(&FLAGS)];
    let module_ids = MODULES.map(|name| servers[0].upload(name));
    let apis = Mutex::new(servers.each_ref().map(|server| server.api.clone()));

    let mut process_kills = 0;
    let mut database_restarts = 0;
    let jobs = std::thread::scope(|scope| {
        let client = scope.spawn(|| submit_jobs(&apis, &module_ids));
        while !client.is_finished() {
            std::thread::sleep(Duration::from_millis(100 + random.next_u64() % 400));
            let victim = random.next_u64() as usize % (workers.len() + servers.len());
            let round = process_kills + database_restarts;
            if let Some(postgres) = postgres
                && round % 12 == 2
            {
                postgres.halt();
                postgres.resume();
                database_restarts += 1;
            } else if victim < workers.len() {
                // Dropping the old worker kills it.
                workers[victim] = start_worker();
                process_kills += 1;
            } else {
                let index = victim - workers.len();
                servers[index].process.signal("KILL");
                servers[index] = store.serve(&FLAGS);
                apis.lock().unwrap()[index] = servers[index].api.clone();
                process_kills += 1;
            }
        }
        client.join().unwrap()
    });

    let server = store.serve(&FLAGS);
    assert_each_job_succeeded_once(store, &server, &jobs);
    let retried = server.all_pages("/v1/jobs?limit=500").iter().filter(|job| job["attempts"] != 1).count();
    println!(
        "{} jobs, {process_kills} kills, {database_restarts} database restarts, {retried} jobs taken over",
        jobs.len()
    );
    assert!(process_kills + database_restarts >= 3, "too little was killed to prove anything");
    assert!(postgres.is_none() || database_restarts > 0, "the database was never restarted");
}

#[test]
fn on_sqlite_each_accepted_job_ends_once() {
    run_jobs_under_kills(&Store::sqlite(), None);
}

#[test]
#[ignore = "needs Postgres's programs"]
fn on_postgres_each_accepted_job_ends_once() {
    let postgres = Postgres::start();
    run_jobs_under_kills(&postgres.new_store(), Some(&postgres));
}
