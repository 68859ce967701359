//! A data folder and database that belong to one test, and the servers and workers that run on them.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};

use tempfile::TempDir;

use super::assertions::eventually;
use super::http::Api;
use super::postgres::psql;
use super::process::Process;
use super::program::{BINARY, RunOutput, run_command};

/// Makes each `fn name(store: Store)` two tests: `sqlite::name`, and `postgres::name`, which is ignored by default.
macro_rules! on_both_databases {
    ($($name:ident),* $(,)?) => {
        mod sqlite {
            $(
                #[test]
                fn $name() {
                    super::$name($crate::support::store::Store::sqlite())
                }
            )*
        }
        mod postgres {
            $(
                #[test]
                #[ignore = "needs Postgres"]
                fn $name() {
                    super::$name($crate::support::store::Store::postgres())
                }
            )*
        }
    };
}
pub(crate) use on_both_databases;

pub struct Store {
    pub folder: TempDir,
    /// `None` for SQLite, whose file is in the folder.
    pub postgres_url: Option<String>,
    /// More environment variables for every process that uses the store.
    pub env: Vec<(&'static str, String)>,
}

impl Store {
    pub fn sqlite() -> Self {
        Self { folder: TempDir::new().unwrap(), postgres_url: None, env: Vec::new() }
    }

    /// Creates a database in the shared cluster at `DPC_TEST_POSTGRES`.
    pub fn postgres() -> Self {
        let cluster = std::env::var("DPC_TEST_POSTGRES").expect("set DPC_TEST_POSTGRES to postgres://USER@HOST:PORT");
        Self::in_cluster(&cluster)
    }

    pub fn in_cluster(cluster_url: &str) -> Self {
        static CREATED: AtomicU32 = AtomicU32::new(0);
        let name = format!("dpc_{}_{}", std::process::id(), CREATED.fetch_add(1, Ordering::Relaxed));
        psql(&format!("{cluster_url}/postgres"), &format!("CREATE DATABASE {name}"));
        Self { postgres_url: Some(format!("{cluster_url}/{name}")), ..Self::sqlite() }
    }

    /// The path of a file in the data folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// The file of a stored module or reference.
    pub fn blob_path(&self, id: &str) -> PathBuf {
        self.path(&format!("blobs/{}/{id}", &id[..2]))
    }

    pub fn count_rows(&self, table: &str) -> i64 {
        self.query(&format!("SELECT count(*) FROM {table}")).unwrap()
    }

    /// Runs SQL in the store's database, and returns the number that it gives, if any.
    pub fn query(&self, sql: &str) -> Option<i64> {
        use sqlx::Connection;
        if let Some(url) = &self.postgres_url {
            return psql(url, sql).parse().ok();
        }
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let mut file = sqlx::SqliteConnection::connect(self.path("dpc.sqlite").to_str().unwrap()).await.unwrap();
            sqlx::query_scalar(sqlx::AssertSqlSafe(sql)).fetch_optional(&mut file).await.unwrap()
        })
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(BINARY);
        command.args(args).env("DPC_DATA_DIR", self.folder.path());
        if let Some(url) = &self.postgres_url {
            command.env("DPC_DATABASE_URL", url);
        }
        command.envs(self.env.clone());
        command
    }

    /// Runs a subcommand, such as `clean`, on this store.
    pub fn run(&self, args: &[&str]) -> RunOutput {
        run_command(&mut self.command(args))
    }

    /// Runs `token create` with these flags, and returns the secret.
    pub fn create_token(&self, flags: &[&str]) -> String {
        self.run(&[&["token", "create"], flags].concat()).ok().trim().to_owned()
    }

    /// Starts the executable, with its standard error appended to [`Self::log`].
    pub fn spawn(&self, args: &[&str]) -> Process {
        let log = File::options().create(true).append(true).open(self.path("log")).unwrap();
        Process::spawn(self.command(args).stdout(Stdio::piped()).stderr(log))
    }

    /// Starts a server on a free loopback port, and waits until it listens.
    pub fn serve(&self, flags: &[&str]) -> Server {
        self.serve_at("127.0.0.1:0", flags)
    }

    pub fn serve_at(&self, address: &str, flags: &[&str]) -> Server {
        self.wait_until_it_listens(self.spawn(&[&["serve", "--listen", address], flags].concat()))
    }

    /// Starts a server whose log goes to `log`.
    pub fn serve_with_log(&self, log: impl Into<Stdio>, flags: &[&str]) -> Server {
        let mut command = self.command(&[&["serve", "--listen", "127.0.0.1:0"], flags].concat());
        self.wait_until_it_listens(Process::spawn(command.stdout(Stdio::piped()).stderr(log)))
    }

    /// `process` is a server whose standard output is a pipe.
    pub fn wait_until_it_listens(&self, mut process: Process) -> Server {
        let mut line = String::new();
        BufReader::new(process.child.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let url = line.trim().strip_prefix("listening on ").unwrap_or_else(|| panic!("{}", self.log()));
        Server { api: Api::at(url), process }
    }

    /// What all of the store's servers and workers have logged so far.
    pub fn log(&self) -> String {
        fs::read_to_string(self.path("log")).unwrap_or_default()
    }

    /// The first line of the log that contains `text`. It is waited for, since a line is written after the reply.
    #[track_caller]
    pub fn log_line_with(&self, text: &str) -> String {
        let find = || {
            self.log().split_inclusive('\n').find(|line| line.contains(text) && line.ends_with('\n')).map(String::from)
        };
        eventually(&format!("{text} is logged"), || find().is_some());
        find().unwrap()
    }

    /// How many modules and references are stored as files.
    pub fn blob_count(&self) -> usize {
        let shards = fs::read_dir(self.path("blobs")).unwrap();
        shards.map(|shard| fs::read_dir(shard.unwrap().path()).unwrap().count()).sum()
    }
}

/// A running server, which is killed when dropped. It dereferences to a client without a token.
pub struct Server {
    pub api: Api,
    pub process: Process,
}

impl std::ops::Deref for Server {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}
