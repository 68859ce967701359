//! Compares the pages of a project with 100,000 builds and one with 1,000, and measures the space that a build takes.

use serde_json::Value;

use crate::database::{Database, Engine};
use crate::large::{LargeModule, testdata};
use crate::measure::{medians_in_turns, timed};
use crate::server::Server;
use crate::table::Goal::RatioAtMost;
use crate::table::Unit::{Bytes, Seconds};
use crate::table::{print_figure, print_row};

const BUILD_COUNTS: [u32; 2] = [100_000, 1_000];
const HISTORY: &str = "/v1/projects/app/history?limit=100";
/// Each row's title, and its filter on the history.
const PAGES: [(&str, &str); 4] = [
    ("History page", ""),
    ("History of a branch", "&branch=release"),
    ("History of a kernel", "&kernel=Gemm"),
    ("History of a label", "&label=compiler%3Dnext"),
];

/// Copies the database's only build until there are `builds`, dating each copy an hour before the last.
///
/// A fifth of the copies are on the branch `release`, and another fifth have the label `compiler=next`.
fn copy_build(database: &Database, builds: u32) {
    // These are SQL expressions in `n`, the copy's number. An id is a version 7 UUID, which starts with its time.
    let time = format!("({} - CAST(n AS BIGINT) * 3600000)", database.number("SELECT created_at FROM builds"));
    let id = database.in_dialect(
        "printf('%08x-%04x-7000-8000-%012x', TIME >> 16, TIME & 65535, n)",
        "CAST(CAST(lpad(to_hex(TIME), 12, '0') || '70008000' || lpad(to_hex(n), 12, '0') AS uuid) AS TEXT)",
    );
    let id = id.replace("TIME", &time);
    let copied_value = |column: &String| match column.as_str() {
        "id" | "build" => "seed".to_owned(),
        "created_at" => "seed_time".into(),
        "commit_id" => "substr(seed, 25) || substr(commit_id, 13)".into(),
        "request_key" => "seed || substr(request_key, 37)".into(),
        "branch" => "CASE WHEN n % 5 = 0 THEN 'release' ELSE branch END".into(),
        "label" | "labels" => format!("CASE WHEN n % 5 = 1 THEN replace({column}, 'icpx', 'next') ELSE {column} END"),
        _ => column.clone(),
    };
    let copy_table = |table: &str| {
        let columns = database.columns(table);
        let values = columns.iter().map(copied_value).collect::<Vec<_>>().join(", ");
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
        ["jobs", "builds", "build_details", "build_labels", "build_kernels"].map(copy_table).concat()
    ));
    if database.engine == Engine::Postgres {
        // In a database that grew over time, autovacuum would have done this.
        database.run("VACUUM ANALYZE");
    }
    assert_eq!(database.number("SELECT COUNT(*) FROM builds"), f64::from(builds));
}

pub fn run(large: &LargeModule) {
    for (engine, name) in [(Engine::Sqlite, "SQLite"), (Engine::Postgres, "Postgres")] {
        let servers = BUILD_COUNTS.map(|builds| {
            let server = Server::start(large, engine);
            let path = format!("/v1/projects/app/builds?commit={}&label=compiler%3Dicpx", "4f2a9c1e".repeat(5));
            server.post(&path, std::fs::read(testdata("modules/gemm-bmg.so")).unwrap());
            copy_build(&server.database, builds);
            server
        });
        let compare = |work: &str, path: &str| {
            let [many, few] = medians_in_turns(41, &servers, |server| timed(|| drop(server.get(path))));
            print_row(
                &format!("{work}, 100,000 builds, {name}"),
                Seconds,
                many,
                ("1,000 builds", few),
                RatioAtMost { reach: 2.0, aim: None },
            );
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
        print_figure(
            &format!("A build's history, {name}"),
            Bytes,
            growth / f64::from(BUILD_COUNTS[0] - BUILD_COUNTS[1]),
        );
        if engine == Engine::Postgres {
            print_figure(
                "That build's locations, until retention frees them",
                Bytes,
                servers[1].database.location_bytes(),
            );
        }
    }
}
