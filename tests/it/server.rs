//! A real server process with a store of its own, and a client for it.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use reqwest::Method;
use reqwest::blocking::{Client, RequestBuilder};
use reqwest::header::HeaderMap;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::program::{BINARY, Ran, finish, module};

/// Makes each `fn name(store: Store)` a test on SQLite, and an ignored one on the Postgres at `DPC_TEST_POSTGRES`.
macro_rules! on_both_databases {
    ($($name:ident),* $(,)?) => {
        mod sqlite {
            $(#[test] fn $name() { super::$name(crate::server::Store::sqlite()) })*
        }
        mod postgres {
            $(#[test] #[ignore = "needs Postgres"] fn $name() { super::$name(crate::server::Store::postgres()) })*
        }
    };
}
pub(crate) use on_both_databases;

/// A data folder, and a database of its own if it is on Postgres.
pub struct Store {
    pub folder: TempDir,
    pub url: Option<String>,
    pub env: Vec<(&'static str, String)>,
}

pub fn psql(url: &str, sql: &str) -> String {
    finish(Command::new("psql").args([url, "-XAtq", "-v", "ON_ERROR_STOP=1", "-c", sql])).ok()
}

impl Store {
    pub fn sqlite() -> Self {
        Self { folder: TempDir::new().unwrap(), url: None, env: Vec::new() }
    }

    pub fn postgres() -> Self {
        Self::on(&std::env::var("DPC_TEST_POSTGRES").expect("set DPC_TEST_POSTGRES to postgres://USER@HOST:PORT"))
    }

    pub fn on(cluster: &str) -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        let name = format!("dpc_{}_{}", std::process::id(), NEXT.fetch_add(1, Ordering::Relaxed));
        psql(&format!("{cluster}/postgres"), &format!("CREATE DATABASE {name}"));
        Self { url: Some(format!("{cluster}/{name}")), ..Self::sqlite() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(BINARY);
        command
            .args(args)
            .env("DPC_DATA_DIR", self.folder.path())
            .envs(self.url.iter().map(|url| ("DPC_DATABASE_URL", url)));
        command.envs(self.env.clone());
        command
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        finish(&mut self.command(args))
    }

    pub fn token(&self, args: &[&str]) -> String {
        self.run(&[&["token", "create"], args].concat()).ok().trim().to_owned()
    }

    /// Starts a process that logs to the file `log` in the data folder.
    pub fn spawn(&self, args: &[&str]) -> Process {
        let log = std::fs::File::options().create(true).append(true).open(self.path("log")).unwrap();
        Process(self.command(args).stdout(Stdio::piped()).stderr(log).spawn().unwrap())
    }

    pub fn serve(&self, args: &[&str]) -> Server {
        self.listening(self.spawn(&[&["serve", "--listen", "127.0.0.1:0"], args].concat()))
    }

    pub fn listening(&self, mut process: Process) -> Server {
        let mut line = String::new();
        BufReader::new(process.0.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let url = line.trim().strip_prefix("listening on ").unwrap_or_else(|| panic!("{}", self.log()));
        Server { api: Api::at(url), process }
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.path("log")).unwrap_or_default()
    }

    /// The files in the blob folder.
    pub fn blobs(&self) -> usize {
        std::fs::read_dir(self.path("blobs"))
            .unwrap()
            .map(|shard| shard.unwrap().path().read_dir().unwrap().count())
            .sum()
    }
}

/// Killed when dropped.
pub struct Process(pub Child);

impl Process {
    pub fn signal(&self, name: &str) {
        finish(Command::new("sh").args(["-c", &format!("kill -{name} {}", self.0.id())])).ok();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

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

#[derive(Clone)]
pub struct Api {
    pub url: String,
    pub token: Option<String>,
    client: Client,
}

pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

pub fn send(request: RequestBuilder) -> Reply {
    try_send(request).unwrap()
}

pub fn try_send(request: RequestBuilder) -> reqwest::Result<Reply> {
    let response = request.send()?;
    Ok(Reply {
        status: response.status().as_u16(),
        headers: response.headers().clone(),
        body: response.bytes()?.into(),
    })
}

impl Api {
    pub fn at(url: &str) -> Self {
        #[expect(deprecated)]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let client =
            Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none()).timeout(Duration::from_secs(300));
        Self { url: url.into(), token: None, client: client.tls_certs_only([]).build().unwrap() }
    }

    pub fn with_token(&self, token: &str) -> Self {
        Self { token: Some(token.into()), ..self.clone() }
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.client.request(method, format!("{}{path}", self.url));
        self.token.iter().fold(request, RequestBuilder::bearer_auth)
    }

    pub fn get(&self, path: &str) -> Reply {
        send(self.request(Method::GET, path))
    }

    pub fn delete(&self, path: &str) -> Reply {
        send(self.request(Method::DELETE, path))
    }

    pub fn post(&self, path: &str, body: Value) -> Reply {
        send(self.request(Method::POST, path).json(&body))
    }

    pub fn post_file(&self, path: &str, file: &str) -> Reply {
        send(self.request(Method::POST, path).body(std::fs::read(file).unwrap()))
    }

    /// Stores a module of the corpus in the default project, and gives its id.
    pub fn upload(&self, name: &str) -> String {
        self.post_file("/v1/modules", &module(name)).id()
    }

    /// Runs a job on a module of the corpus to its success, and gives its id.
    #[track_caller]
    pub fn job(&self, name: &str, mut request: Value) -> String {
        request["module"] = json!(self.upload(name));
        let job = self.post("/v1/jobs?wait=200", request);
        assert_eq!(job.json()["status"], "succeeded", "{}", job.text());
        job.id()
    }

    /// Sends a module of the corpus as a build.
    #[track_caller]
    pub fn build(&self, project: &str, query: &str, name: &str) -> Value {
        self.post_file(&format!("/v1/projects/{project}/builds?{query}"), &module(name)).json()
    }
}

impl Reply {
    /// The body of a success.
    #[track_caller]
    pub fn text(&self) -> &str {
        let text = std::str::from_utf8(&self.body).unwrap();
        assert!((200..300).contains(&self.status), "{}: {text}", self.status);
        text
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(self.text()).unwrap()
    }

    #[track_caller]
    pub fn id(&self) -> String {
        self.json()["id"].as_str().unwrap().to_owned()
    }

    /// The status and code of a problem document.
    #[track_caller]
    pub fn problem(&self) -> (u16, String) {
        assert_eq!(self.headers["content-type"], "application/problem+json", "{}", self.status);
        let problem: Value = serde_json::from_slice(&self.body).unwrap();
        assert_eq!(problem["status"], self.status);
        (self.status, problem["code"].as_str().unwrap().to_owned())
    }
}

/// Waits for something that must happen. The limit only keeps a failure from hanging.
#[track_caller]
pub fn eventually(what: &str, mut has_happened: impl FnMut() -> bool) {
    let started = Instant::now();
    while !has_happened() {
        assert!(started.elapsed() < Duration::from_secs(120), "never happened: {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}
