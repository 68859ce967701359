//! Connects directly to a server's database, to fill it and to measure its size.

use std::path::Path;

use sqlx::{AssertSqlSafe, Connection, PgConnection, Row, SqliteConnection};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Engine {
    Sqlite,
    Postgres,
}

pub const ENGINES: [(Engine, &str); 2] = [(Engine::Sqlite, "SQLite"), (Engine::Postgres, "Postgres")];

pub struct Database {
    pub engine: Engine,
    pub url: String,
}

fn cluster_url() -> String {
    std::env::var("DPC_TEST_POSTGRES").expect("set DPC_TEST_POSTGRES to postgres://USER@HOST:PORT")
}

/// Runs SQL, and returns the first column of each row, which must be text.
fn run(engine: Engine, url: &str, sql: &str) -> Vec<String> {
    let statements = sqlx::raw_sql(AssertSqlSafe(sql));
    let query = async {
        Ok::<_, sqlx::Error>(match engine {
            Engine::Sqlite => {
                let mut connection = SqliteConnection::connect(url).await?;
                let texts = statements.fetch_all(&mut connection).await?.iter().map(|row| row.get(0)).collect();
                connection.close().await.map(|()| texts)?
            }
            Engine::Postgres => {
                let mut connection = PgConnection::connect(url).await?;
                statements.fetch_all(&mut connection).await?.iter().map(|row| row.get(0)).collect()
            }
        })
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(query).unwrap_or_else(|error| panic!("{sql}: {error}"))
}

impl Database {
    pub fn create(engine: Engine, folder: &Path) -> Self {
        if engine == Engine::Sqlite {
            return Self { engine, url: format!("sqlite://{}", folder.join("dpc.sqlite").display()) };
        }
        let name = format!("dpc_bench_{}", uuid::Uuid::new_v4().simple());
        run(engine, &format!("{}/postgres", cluster_url()), &format!("CREATE DATABASE {name}"));
        Self { engine, url: format!("{}/{name}", cluster_url()) }
    }

    pub fn run(&self, sql: &str) -> Vec<String> {
        run(self.engine, &self.url, sql)
    }

    /// Chooses the form of some SQL that this database understands.
    pub fn in_dialect<'a>(&self, sqlite: &'a str, postgres: &'a str) -> &'a str {
        if self.engine == Engine::Sqlite { sqlite } else { postgres }
    }

    /// Runs a query whose result is one number.
    pub fn number(&self, select: &str) -> f64 {
        self.run(&format!("SELECT CAST(({select}) AS TEXT)"))[0].parse().unwrap()
    }

    /// The size of the tables and indexes, without free pages and the write-ahead log.
    pub fn bytes(&self) -> f64 {
        self.number(self.in_dialect(
            "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size",
            "SELECT pg_database_size(current_database())",
        ))
    }

    /// The size of all jobs' stored locations.
    pub fn location_bytes(&self) -> f64 {
        self.number("SELECT SUM(LENGTH(encoded)) FROM job_tables")
    }

    pub fn columns(&self, table: &str) -> Vec<String> {
        let sql = self.in_dialect(
            "SELECT name FROM pragma_table_info('TABLE')",
            "SELECT CAST(column_name AS TEXT) FROM information_schema.columns WHERE table_name = 'TABLE'",
        );
        self.run(&sql.replace("TABLE", table))
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        if let (Engine::Postgres, Some((cluster, name))) = (self.engine, self.url.rsplit_once('/')) {
            run(self.engine, &format!("{cluster}/postgres"), &format!("DROP DATABASE {name} WITH (FORCE)"));
        }
    }
}
