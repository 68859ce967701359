//! Runs jobs while processes are killed, blobs are damaged, the bucket stalls and the log's disk is full.
//!
//! `DPC_CHAOS_JOBS` sets the number of jobs, and `DPC_CHAOS_SEED` gives another order of kills.

use std::sync::Mutex;
use std::time::Duration;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use reqwest::Method;
use serde_json::{Value, json};

use crate::support::assertions::eventually;
use crate::support::corpus::{self, module_bytes};
use crate::support::disk::SmallDisk;
use crate::support::http::{Api, Reply, try_send};
use crate::support::postgres::Postgres;
use crate::support::proxy::{Network, Proxy};
use crate::support::s3::S3;
use crate::support::store::Store;

const MODULES: [&str; 4] = ["gemm-bmg-O0.so", "basic-fat.ar", "gemm-bmg-zstd.zebin", "twins-bmg.zebin"];
/// The position of the one whose stored bytes are damaged.
const VICTIM: usize = 3;
/// Without a cache, a job lasts long enough to be interrupted. With local tools, a restart starts no container.
const FLAGS: [&str; 5] = ["--cache=0", "--lease=3s", "--max-attempts=100", "--toolchain=local", "--bucket-timeout=1s"];

fn number_from_env(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

struct AcceptedJob {
    id: String,
    module_index: usize,
}

/// What can fail besides the processes and the blobs.
#[derive(Default)]
struct Surroundings<'a> {
    postgres: Option<&'a Postgres>,
    bucket: Option<(&'a S3, &'a Proxy)>,
    log_disk: Option<&'a SmallDisk<'a>>,
}

impl Surroundings<'_> {
    fn damage_victim(&self, store: &Store, id: &str) {
        let mut bytes = module_bytes(MODULES[VICTIM]);
        let middle = bytes.len() / 2;
        bytes[middle] ^= 1;
        match self.bucket {
            Some((s3, _)) => s3.overwrite(id, bytes),
            None => std::fs::write(store.blob_path(id), bytes).unwrap(),
        }
    }

    fn stall_bucket(&self) {
        let Some((_, proxy)) = self.bucket else { return };
        proxy.set(Network::Stalled);
        std::thread::sleep(Duration::from_millis(1500));
        proxy.set(Network::Normal);
    }
}

/// Gives a reply of success. Any other must be a refusal that the faults explain.
fn if_successful(sent: reqwest::Result<Reply>, module_index: usize) -> Option<Reply> {
    // There is none if the server was killed.
    let reply = sent.ok()?;
    match reply.status {
        ..300 => return Some(reply),
        409 if module_index == VICTIM => reply.assert_problem(409, "damaged_file"),
        _ => reply.assert_problem_status(503),
    }
    None
}

/// Sends jobs and lookups to the two servers in turn, until enough jobs have been accepted.
/// `module_ids` are those of [`MODULES`].
fn submit_jobs(apis: &Mutex<[Api; 2]>, module_ids: &[String; 4]) -> Vec<AcceptedJob> {
    let wanted = number_from_env("DPC_CHAOS_JOBS", 80) as usize;
    let mut accepted = Vec::new();
    let mut turn = 0;
    while accepted.len() < wanted {
        let api = apis.lock().unwrap()[turn % 2].clone();
        let module_index = turn / 2 % MODULES.len();
        let id = &module_ids[module_index];
        let queued = try_send(api.request(Method::POST, "/v1/jobs").json(&json!({"module": id})));
        accepted.extend(if_successful(queued, module_index).map(|job| AcceptedJob { id: job.id(), module_index }));
        if module_index == VICTIM {
            let lookup = api.request(Method::GET, &format!("/v1/modules/{id}/resolve?all_ips=true&format=ndjson"));
            if let Some(reply) = if_successful(try_send(lookup), module_index) {
                corpus::assert_expected(MODULES[module_index], reply.text());
            }
        }
        turn += 1;
        std::thread::sleep(Duration::from_millis(30));
    }
    accepted
}

fn assert_each_job_ended_once(store: &Store, api: &Api, jobs: &[AcceptedJob]) {
    for AcceptedJob { id, module_index } in jobs {
        let mut job = Value::Null;
        eventually("the job ends", || {
            job = api.get(&format!("/v1/jobs/{id}?wait=5")).json();
            job["status"] != "queued" && job["status"] != "running"
        });
        if *module_index != VICTIM || job["error"]["code"] != "damaged_file" {
            api.assert_job_has_expected_locations(id, MODULES[*module_index]);
        }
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

/// Only the victim is reported, and an upload heals it.
fn assert_only_the_victim_is_lost(store: &Store, api: &Api, victim_id: &str) {
    let report = store.run(&["verify"]);
    let faults = Vec::from_iter(report.stdout.lines().filter(|line| line.contains(" default ")));
    assert!(report.status == 1 && faults.len() == 1 && faults[0].ends_with(victim_id), "{}", report.stdout);
    api.upload(MODULES[VICTIM]);
    store.run(&["verify"]).ok();
}

fn run_jobs_under_faults(store: &Store, surroundings: &Surroundings<'_>) {
    let seed = number_from_env("DPC_CHAOS_SEED", 1).to_le_bytes().repeat(4);
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &seed);
    // They start together on an empty database, so that their migrations race.
    let start_worker = || store.spawn(&[&["worker"], &FLAGS[..]].concat());
    let mut workers = [start_worker(), start_worker()];
    let mut servers = [store.serve(&FLAGS), store.serve(&FLAGS)];
    // This one is never killed, and gives the bucket its usual time.
    let steady_server = store.serve(&["--cache=0", "--workers=0"]);
    let module_ids = MODULES.map(|name| steady_server.upload(name));
    let apis = Mutex::new(servers.each_ref().map(|server| server.api.clone()));

    let mut rounds = 0;
    let jobs = std::thread::scope(|scope| {
        let client = scope.spawn(|| submit_jobs(&apis, &module_ids));
        while !client.is_finished() {
            std::thread::sleep(Duration::from_millis(100 + random.next_u64() % 400));
            rounds += 1;
            match rounds % 6 {
                1 => surroundings.damage_victim(store, &module_ids[VICTIM]),
                2 => surroundings.log_disk.into_iter().for_each(SmallDisk::fill),
                3 => {
                    let upload = servers[0].request(Method::POST, "/v1/modules").body(module_bytes(MODULES[VICTIM]));
                    if_successful(try_send(upload), 0);
                }
                4 => surroundings.stall_bucket(),
                5 => surroundings.log_disk.into_iter().for_each(SmallDisk::make_room),
                _ => {}
            }
            let killed = random.next_u64() as usize % (workers.len() + servers.len());
            if let Some(postgres) = surroundings.postgres
                && rounds % 12 == 3
            {
                postgres.halt();
                postgres.resume();
            } else if killed < workers.len() {
                // Dropping the old worker kills it.
                workers[killed] = start_worker();
            } else {
                let index = killed - workers.len();
                servers[index].process.signal("KILL");
                servers[index] = store.serve(&FLAGS);
                apis.lock().unwrap()[index] = servers[index].api.clone();
            }
        }
        client.join().unwrap()
    });

    assert_each_job_ended_once(store, &steady_server, &jobs);
    surroundings.damage_victim(store, &module_ids[VICTIM]);
    assert_only_the_victim_is_lost(store, &steady_server, &module_ids[VICTIM]);
    let retried = steady_server.all_pages("/v1/jobs?limit=500").iter().filter(|job| job["attempts"] != 1).count();
    println!("{} jobs, {rounds} rounds of faults, {retried} jobs taken over", jobs.len());
    assert!(rounds >= 5, "not every kind of fault happened");
}

fn run_with_a_bucket_and_a_small_log_disk(mut store: Store, postgres: Option<&Postgres>) {
    let s3 = S3::start();
    let proxy = Proxy::before(&s3.url);
    store.env = S3::env_at(&proxy.url);
    let log_folder = tempfile::tempdir().unwrap();
    let disk = SmallDisk::mount(log_folder.path());
    std::os::unix::fs::symlink(log_folder.path().join("log"), store.path("log")).unwrap();
    run_jobs_under_faults(&store, &Surroundings { postgres, bucket: Some((&s3, &proxy)), log_disk: Some(&disk) });
}

#[test]
fn on_sqlite_each_accepted_job_ends_once() {
    run_jobs_under_faults(&Store::sqlite(), &Surroundings::default());
}

#[test]
#[ignore = "needs seaweedfs, and root to mount a small disk"]
fn on_sqlite_with_a_bucket_each_accepted_job_ends_once() {
    run_with_a_bucket_and_a_small_log_disk(Store::sqlite(), None);
}

#[test]
#[ignore = "needs Postgres's programs, seaweedfs, and root to mount a small disk"]
fn on_postgres_each_accepted_job_ends_once() {
    let postgres = Postgres::start();
    run_with_a_bucket_and_a_small_log_disk(postgres.new_store(), Some(&postgres));
}
