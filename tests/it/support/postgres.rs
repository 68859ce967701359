//! A Postgres cluster that belongs to one test, which may stop it.

use std::os::unix::process::CommandExt;
use std::process::Command;

use tempfile::TempDir;

use super::process::free_port;
use super::program::run_command;
use super::store::Store;

/// The user id that Postgres gets when the tests run as root, which it refuses to run as.
pub const NOBODY: u32 = 65534;

/// Runs SQL in the database at `url`, and returns the rows without headings.
pub fn psql(url: &str, sql: &str) -> String {
    let rows = run_command(Command::new("psql").args([url, "-XAtq", "-v", "ON_ERROR_STOP=1", "-c", sql])).ok();
    rows.trim().to_owned()
}

pub struct Postgres {
    folder: TempDir,
    port: u16,
}

impl Postgres {
    pub fn start() -> Self {
        let cluster = Self { folder: TempDir::new().unwrap(), port: free_port() };
        if rustix::process::getuid().is_root() {
            std::os::unix::fs::chown(cluster.folder.path(), Some(NOBODY), None).unwrap();
        }
        let flags = ["--auth=trust", "--username=postgres", "--encoding=UTF8", "--no-sync"];
        run_command(cluster.command("initdb").args(flags)).ok();
        cluster.resume();
        cluster
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env("PGDATA", self.folder.path()).current_dir(self.folder.path());
        if rustix::process::getuid().is_root() {
            command.uid(NOBODY);
        }
        command
    }

    pub fn new_store(&self) -> Store {
        Store::in_cluster(&format!("postgres://postgres@127.0.0.1:{}", self.port))
    }

    pub fn resume(&self) {
        let options = format!("-p {} -c unix_socket_directories= -c listen_addresses=127.0.0.1", self.port);
        run_command(self.command("pg_ctl").args(["start", "--log", "log", "--options", &options])).ok();
    }

    /// Stops without a checkpoint, as a crash would.
    pub fn halt(&self) {
        run_command(self.command("pg_ctl").args(["stop", "--mode", "immediate"]));
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.halt();
    }
}
