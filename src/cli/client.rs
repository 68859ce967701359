//! Requests to a server, retried while a retry can help.

use std::time::Duration;

use dpc_analysis::escape;
use dpc_core::{Code, Error, Result};
use reqwest::{Method, RequestBuilder, Response, StatusCode, Url};

use super::output;
use crate::api::problem::Problem;
use crate::ids::Project;

const LONGEST_PAUSE: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub struct ServerArgs {
    /// The token, if the server needs one
    #[arg(long, env = "DPC_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// The project on the server
    #[arg(long, env = "DPC_PROJECT", value_name = "NAME", default_value = "default")]
    pub project: Project,
    /// How often to try again while the server is away or busy
    #[arg(long, env = "DPC_RETRIES", value_name = "N", default_value_t = 5, hide_short_help = true)]
    retries: u32,
}

pub struct ServerClient<'a> {
    http: reqwest::Client,
    server: Url,
    args: &'a ServerArgs,
}

/// The error's causes too, since its own text says only that the request failed.
pub fn failed(error: reqwest::Error) -> Error {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    Error::unusable(Code::ServerUnreachable, format!("the server did not answer: {}", causes.last().unwrap_or(&error)))
}

impl<'a> ServerClient<'a> {
    pub fn new(server: &str, args: &'a ServerArgs) -> Result<Self> {
        let text = if server.contains("://") { server.to_owned() } else { format!("http://{server}") };
        let url = Url::parse(&text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let server =
            url.ok_or_else(|| Error::invalid(Code::BadSetting, "--server is a URL such as http://localhost:8080"))?;
        let http = reqwest::Client::builder().connect_timeout(Duration::from_secs(15));
        // Plain HTTP needs no certificates, and a minimal CI image may have none.
        let http = if server.scheme() == "http" { http.tls_certs_only([]) } else { http };
        Ok(Self { http: http.build().map_err(failed)?, server, args })
    }

    /// Each of `path` is one segment after `/v1`, whatever characters it has.
    pub fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        let mut url = self.server.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().push("v1").extend(path);
        }
        self.args
            .token
            .iter()
            .filter(|token| !token.is_empty())
            .fold(self.http.request(method, url), RequestBuilder::bearer_auth)
    }

    /// Only for requests that are harmless to repeat. A reply that is no success becomes its problem's `detail`.
    pub async fn send(&self, request: impl AsyncFn() -> Result<RequestBuilder>) -> Result<Response> {
        let (mut pause, mut left) = (Duration::from_millis(500), self.args.retries);
        loop {
            let (error, may_pass) = match request().await?.send().await {
                Ok(response) if response.status().is_success() => return Ok(response),
                Ok(response) => {
                    let asked =
                        response.headers().get("retry-after").and_then(|value| value.to_str().ok()?.parse().ok());
                    pause = pause.max(Duration::from_secs(asked.unwrap_or(0))).min(LONGEST_PAUSE);
                    let status = response.status();
                    let detail = response
                        .json::<Problem>()
                        .await
                        .map_or_else(|_| format!("the server answered {status}"), |problem| problem.detail);
                    let hint =
                        if status == StatusCode::UNAUTHORIZED { "; give it with --token or DPC_TOKEN" } else { "" };
                    (
                        Error::unusable(Code::ServerRefused, detail + hint),
                        status == StatusCode::TOO_MANY_REQUESTS || (502..=504).contains(&status.as_u16()),
                    )
                }
                Err(error) => (failed(error), true),
            };
            if !may_pass || left == 0 {
                return Err(error);
            }
            output::to_stderr(&format!("{}; trying again in {pause:?}\n", escape::terminal(&error.message)));
            tokio::time::sleep(pause).await;
            (pause, left) = ((pause * 2).min(LONGEST_PAUSE), left - 1);
        }
    }
}
