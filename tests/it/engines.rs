//! A Postgres cluster and an S3 server that belong to one test, which may stop them.

use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use reqwest::Method;
use tempfile::TempDir;

use crate::program::finish;
use crate::server::{Api, Process, Store, eventually, try_send};

const NOBODY: u32 = 65534;

/// Ports below the range that the system hands out, so that no client takes one while its server is down.
fn free_port() -> u16 {
    static NEXT: std::sync::atomic::AtomicU16 = std::sync::atomic::AtomicU16::new(0);
    let first = 12000 + (std::process::id() % 400) as u16 * 40;
    let candidates = std::iter::repeat_with(|| first + NEXT.fetch_add(1, std::sync::atomic::Ordering::Relaxed));
    candidates.take(1000).find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap()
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
        finish(cluster.program("initdb").args(["--auth=trust", "--username=postgres", "--encoding=UTF8", "--no-sync"]))
            .ok();
        cluster.resume();
        cluster
    }

    /// Postgres refuses to run as root.
    fn program(&self, name: &str) -> Command {
        let mut command = Command::new(name);
        command.env("PGDATA", self.folder.path()).current_dir(self.folder.path());
        if rustix::process::getuid().is_root() {
            command.uid(NOBODY);
        }
        command
    }

    pub fn store(&self) -> Store {
        Store::on(&format!("postgres://postgres@127.0.0.1:{}", self.port))
    }

    pub fn resume(&self) {
        let options = format!("-p {} -c unix_socket_directories= -c listen_addresses=127.0.0.1", self.port);
        finish(self.program("pg_ctl").args(["start", "--log", "log", "--options", &options])).ok();
    }

    /// Without a checkpoint, as a crash would.
    pub fn halt(&self) {
        finish(self.program("pg_ctl").args(["stop", "--mode", "immediate"]));
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.halt();
    }
}

pub struct S3 {
    running: Option<Process>,
    folder: TempDir,
    ports: [u16; 9],
}

impl S3 {
    pub fn start() -> Self {
        let mut server = Self { running: None, folder: TempDir::new().unwrap(), ports: [0; 9].map(|_| free_port()) };
        server.resume();
        server
    }

    fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.ports[0])
    }

    pub fn resume(&mut self) {
        let services = ["s3", "master", "volume", "filer"].into_iter();
        let flags = services
            .flat_map(|name| [format!("-{name}.port"), format!("-{name}.port.grpc")])
            .chain(["-s3.port.iceberg".into()]);
        // The product signs its requests; the test's own probes do not.
        let identities = serde_json::json!({"identities": [
            {"name": "anonymous", "actions": ["Admin"]},
            {"name": "dpc", "actions": ["Read", "Write", "List"], "credentials": [{"accessKey": "dpc", "secretKey": "test"}]},
        ]});
        std::fs::write(self.folder.path().join("s3.json"), identities.to_string()).unwrap();
        let mut command = Command::new("weed");
        command.args([
            "server",
            "-s3",
            "-s3.config=s3.json",
            "-dir=.",
            "-ip=127.0.0.1",
            "-ip.bind=127.0.0.1",
            "-master.peers=none",
        ]);
        command.args([
            "-master.volumeSizeLimitMB=64",
            "-volume.max=20",
            "-volume.minFreeSpace=0",
            "-volume.preStopSeconds=0",
        ]);
        command
            .args(flags.zip(self.ports).map(|(flag, port)| format!("{flag}={port}")))
            .current_dir(self.folder.path());
        self.running =
            Some(Process(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().expect("weed is on PATH")));
        let api = Api::at(&self.url());
        eventually("the S3 server takes objects", || {
            let _ = try_send(api.request(Method::PUT, "/modules"));
            try_send(api.request(Method::PUT, "/modules/probe").body(vec![1; 4096]))
                .is_ok_and(|reply| reply.status == 200)
        });
    }

    pub fn halt(&mut self) {
        self.running = None;
    }

    pub fn objects(&self) -> usize {
        Api::at(&self.url()).get("/modules?list-type=2&prefix=dpc/").text().matches("<Key>").count()
    }

    pub fn variables(&self) -> Vec<(&'static str, String)> {
        let fixed = [
            ("DPC_BLOB_URL", "s3://modules/dpc"),
            ("AWS_ALLOW_HTTP", "true"),
            ("AWS_ACCESS_KEY_ID", "dpc"),
            ("AWS_SECRET_ACCESS_KEY", "test"),
        ];
        fixed.into_iter().map(|(name, value)| (name, value.to_owned())).chain([("AWS_ENDPOINT", self.url())]).collect()
    }
}
