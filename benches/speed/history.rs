//! Pages of a project with 100,000 builds against one with 1,000, and what a build takes to store.

use serde_json::Value;

use crate::database::{Database, Engine};
use crate::large::{Large, testdata};
use crate::measure::{in_turns, timed};
use crate::server::Server;
use crate::table::Goal::AtMost;
use crate::table::Unit::{Bytes, Seconds};
use crate::table::{fact, row};

const BUILDS: [u32; 2] = [100_000, 1_000];
const HISTORY: &str = "/v1/projects/app/history?limit=100";
const PAGES: [(&str, &str); 4] = [
    ("History page", ""),
    ("History of a branch", "&branch=release"),
    ("History of a kernel", "&kernel=Gemm"),
    ("History of a label", "&label=compiler%3Dnext"),
];

/// Copies the one real build, an hour further back each time. One copy in five has the other branch or label.
fn seed(database: &Database, builds: u32) {
    let time = format!("({} - CAST(n AS BIGINT) * 3600000)", database.number("SELECT created_at FROM builds"));
    let id = database.spelled(
        "printf('%08x-%04x-7000-8000-%012x', TIME >> 16, TIME & 65535, n)",
        "CAST(CAST(lpad(to_hex(TIME), 12, '0') || '70008000' || lpad(to_hex(n), 12, '0') AS uuid) AS TEXT)",
    );
    let id = id.replace("TIME", &time);
    let value = |column: &String| match column.as_str() {
        "id" | "build" => "seed".to_owned(),
        "created_at" => "seed_time".into(),
        "commit_id" => "substr(seed, 25) || substr(commit_id, 13)".into(),
        "request_key" => "seed || substr(request_key, 37)".into(),
        "branch" => "CASE WHEN n % 5 = 0 THEN 'release' ELSE branch END".into(),
        "label" | "labels" => format!("CASE WHEN n % 5 = 1 THEN replace({column}, 'icpx', 'next') ELSE {column} END"),
        _ => column.clone(),
    };
    let copy = |table: &str| {
        let columns = database.columns(table);
        let values = columns.iter().map(value).collect::<Vec<_>>().join(", ");
        format!(
            "CREATE TEMP TABLE real_{table} AS SELECT * FROM {table}; \
             INSERT INTO {table} ({}) SELECT {values} FROM seeds CROSS JOIN real_{table};",
            columns.join(", ")
        )
    };
    database.run(&format!(
        "BEGIN; CREATE TEMP TABLE seeds AS \
         WITH RECURSIVE numbers (n) AS (SELECT {builds} - 1 UNION ALL SELECT n - 1 FROM numbers WHERE n > 1) \
         SELECT n, {id} AS seed, {time} AS seed_time FROM numbers; {} COMMIT",
        ["jobs", "builds", "build_details", "build_labels", "build_kernels"].map(copy).concat()
    ));
    if database.engine == Engine::Postgres {
        // Autovacuum would have done this long before.
        database.run("VACUUM ANALYZE");
    }
    assert_eq!(database.number("SELECT COUNT(*) FROM builds"), f64::from(builds));
}

pub fn run(large: &Large) {
    for (engine, name) in [(Engine::Sqlite, "SQLite"), (Engine::Postgres, "Postgres")] {
        let servers = BUILDS.map(|builds| {
            let server = Server::start(large, engine);
            let path = format!("/v1/projects/app/builds?commit={}&label=compiler%3Dicpx", "4f2a9c1e".repeat(5));
            server.post(&path, std::fs::read(testdata("modules/gemm-bmg.so")).unwrap());
            seed(&server.database, builds);
            server
        });
        let compare = |work: &str, path: &str| {
            let [many, few] = in_turns(41, &servers, |server| timed(|| drop(server.get(path))));
            row(&format!("{work}, 100,000 builds, {name}"), Seconds, many, ("1,000 builds", few), AtMost(2.0, None));
        };
        for (work, filter) in PAGES {
            let path = format!("{HISTORY}{filter}");
            for server in &servers {
                let page: Value = serde_json::from_str(&server.get(&path)).unwrap();
                assert_eq!(page["items"].as_array().unwrap().len(), 100, "{path}");
            }
            compare(work, &path);
        }
        compare("Project page", "/projects/app");
        let growth = servers[0].database.bytes() - servers[1].database.bytes();
        fact(&format!("A build's history, {name}"), Bytes, growth / f64::from(BUILDS[0] - BUILDS[1]));
        if engine == Engine::Postgres {
            fact("That build's locations, until retention frees them", Bytes, servers[1].database.location_bytes());
        }
    }
}
