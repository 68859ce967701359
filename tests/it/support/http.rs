//! An HTTP client for the service, and its replies.

use std::io::Write;
use std::net::TcpStream;
use std::time::Duration;

use reqwest::Method;
use reqwest::blocking::multipart::Form;
use reqwest::blocking::{Body, Client, RequestBuilder};
use reqwest::header::HeaderMap;
use reqwest::redirect::Policy;
use serde_json::{Value, json};

use super::corpus::{self, module};
use super::json::JsonExt;
use super::references::reference;

#[derive(Clone)]
pub struct Api {
    pub url: String,
    token: Option<String>,
    client: Client,
}

impl Api {
    pub fn at(url: &str) -> Self {
        #[expect(deprecated, reason = "it is the provider that the executable uses")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let client = Client::builder()
            .no_proxy()
            .redirect(Policy::none())
            .timeout(Duration::from_secs(300))
            .tls_certs_only([])
            .build()
            .unwrap();
        Self { url: url.into(), token: None, client }
    }

    pub fn with_token(&self, token: &str) -> Self {
        Self { token: Some(token.into()), ..self.clone() }
    }

    /// Starts a request that needs more than the methods below offer. Pass it to [`send`].
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.client.request(method, format!("{}{path}", self.url));
        match &self.token {
            Some(token) => request.bearer_auth(token),
            None => request,
        }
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

    pub fn put(&self, path: &str, body: Value) -> Reply {
        send(self.request(Method::PUT, path).json(&body))
    }

    pub fn patch(&self, path: &str, body: Value) -> Reply {
        send(self.request(Method::PATCH, path).json(&body))
    }

    pub fn post_bytes(&self, path: &str, body: impl Into<Body>) -> Reply {
        send(self.request(Method::POST, path).body(body))
    }

    pub fn post_file(&self, path: &str, file: &str) -> Reply {
        self.post_bytes(path, std::fs::read(file).unwrap())
    }

    pub fn post_form(&self, path: &str, form: Form) -> Reply {
        send_form(self.request(Method::POST, path), form)
    }

    /// Every item of a list, following its cursors. `path` must already have a query.
    pub fn all_pages(&self, path: &str) -> Vec<Value> {
        let mut items = Vec::new();
        let mut page = self.get(path).json();
        loop {
            items.extend_from_slice(page["items"].items());
            let Some(cursor) = page["next"].as_str() else { return items };
            page = self.get(&format!("{path}&cursor={cursor}")).json();
        }
    }

    /// The value of a metric that has no labels.
    #[track_caller]
    pub fn metric(&self, name: &str) -> f64 {
        let metrics = self.get("/metrics");
        let value = metrics.text().lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
        value.unwrap_or_else(|| panic!("no {name}: {metrics}")).parse().unwrap()
    }

    /// Opens a connection, sends `bytes`, and then sends nothing more.
    pub fn open_and_send(&self, bytes: &[u8]) -> TcpStream {
        let mut stream = TcpStream::connect(self.url.trim_start_matches("http://")).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        stream.write_all(bytes).unwrap();
        stream
    }

    /// Stores a module of the corpus in the default project, and returns its id.
    #[track_caller]
    pub fn upload(&self, name: &str) -> String {
        self.post_file("/v1/modules", &module(name)).id()
    }

    /// Stores a sample reference in the default project, and returns its id.
    #[track_caller]
    pub fn upload_reference(&self, name: &str) -> String {
        self.post_file("/v1/references", &reference(name)).id()
    }

    /// Queues a job on a module of the corpus, and returns its id without waiting.
    #[track_caller]
    pub fn queue_job(&self, name: &str, mut request: Value) -> String {
        request["module"] = json!(self.upload(name));
        self.post("/v1/jobs", request).id()
    }

    /// Runs a job on a module of the corpus, asserts that it succeeds, and returns its id.
    #[track_caller]
    pub fn run_job(&self, name: &str, mut request: Value) -> String {
        request["module"] = json!(self.upload(name));
        let job = self.post("/v1/jobs?wait=200", request);
        assert_eq!(job.json()["status"], "succeeded", "{}", job.text());
        job.id()
    }

    /// Waits until a job has ended, and returns it.
    #[track_caller]
    pub fn wait_for_job(&self, id: &str) -> Value {
        self.get(&format!("/v1/jobs/{id}?wait=100")).json()
    }

    /// Asserts that a job stored the expected answers of the corpus module `name`.
    #[track_caller]
    pub fn assert_job_has_expected_locations(&self, id: &str, name: &str) {
        corpus::assert_expected(name, self.get(&format!("/v1/jobs/{id}/locations?format=ndjson")).text());
    }

    /// Sends a module of the corpus as a build, and returns the judged build.
    #[track_caller]
    pub fn submit_build(&self, project: &str, query: &str, name: &str) -> Value {
        self.post_file(&format!("/v1/projects/{project}/builds?{query}"), &module(name)).json()
    }
}

/// A form with a module of the corpus in its `module` field.
pub fn module_form(name: &str) -> Form {
    Form::new().file("module", module(name)).unwrap()
}

pub fn send(request: RequestBuilder) -> Reply {
    try_send(request).unwrap()
}

pub fn try_send(request: RequestBuilder) -> reqwest::Result<Reply> {
    let (client, request) = request.build_split();
    let request = request?;
    let request_line = format!("{} {}", request.method(), request.url());
    let response = client.execute(request)?;
    Ok(Reply {
        request_line,
        status: response.status().as_u16(),
        headers: response.headers().clone(),
        body: response.bytes()?.into(),
    })
}

/// Sends a form in one piece. If a refusal cut a streamed body short, the blocking client would drop the reply.
pub fn send_form(request: RequestBuilder, form: Form) -> Reply {
    let content_type = format!("multipart/form-data; boundary={}", form.boundary());
    let mut body = Vec::new();
    std::io::copy(&mut form.into_reader(), &mut body).unwrap();
    send(request.header("content-type", content_type).header("connection", "close").body(body))
}

/// A response with its whole body. It displays as its request, status and body, for failure messages.
pub struct Reply {
    request_line: String,
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl std::fmt::Display for Reply {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{} gave {}: {:.2000}", self.request_line, self.status, self.any_text())
    }
}

impl Reply {
    /// Asserts success, and returns the body.
    #[track_caller]
    pub fn text(&self) -> &str {
        assert!((200..300).contains(&self.status), "{self}");
        std::str::from_utf8(&self.body).unwrap()
    }

    /// The body, whatever the status.
    pub fn any_text(&self) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(&self.body)
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(self.text()).unwrap()
    }

    #[track_caller]
    pub fn id(&self) -> String {
        self.json()["id"].string().to_owned()
    }

    #[track_caller]
    pub fn header(&self, name: &str) -> &str {
        let Some(value) = self.headers.get(name) else { panic!("no {name} header: {self}") };
        value.to_str().unwrap()
    }

    #[track_caller]
    pub fn assert_status(&self, status: u16) {
        assert_eq!(self.status, status, "{self}");
    }

    /// Asserts that the reply is a problem document, and returns its code.
    #[track_caller]
    pub fn problem_code(&self) -> String {
        assert_eq!(self.header("content-type"), "application/problem+json", "{self}");
        let problem: Value = serde_json::from_slice(&self.body).unwrap();
        assert_eq!(problem["status"], self.status, "{self}");
        problem["code"].string().to_owned()
    }

    /// Asserts that the reply is a problem document with this status and any code.
    #[track_caller]
    pub fn assert_problem_status(&self, status: u16) {
        self.assert_status(status);
        self.problem_code();
    }

    #[track_caller]
    pub fn assert_problem(&self, status: u16, code: &str) {
        self.assert_status(status);
        assert_eq!(self.problem_code(), code, "{self}");
    }

    /// Like [`Self::assert_problem`], and the reply must also say when to try again.
    #[track_caller]
    pub fn assert_temporary_problem(&self, status: u16, code: &str) {
        self.assert_problem(status, code);
        assert!(self.headers.contains_key("retry-after"), "no Retry-After: {self}");
    }

    /// Asserts that the reply is a redirection after a form, and returns its target.
    #[track_caller]
    pub fn redirection(&self) -> String {
        self.assert_status(303);
        self.header("location").to_owned()
    }
}
