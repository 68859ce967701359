//! Sends requests to a server, and retries them while it is away or busy.

use std::time::Duration;

use dpc_analysis::escape;
use dpc_core::{Code, Error, Result};
use reqwest::redirect::Policy;
use reqwest::{Method, RequestBuilder, Response, StatusCode, Url};

use super::output;
use crate::api::problem::Problem;
use crate::ids::Project;

const FIRST_PAUSE: Duration = Duration::from_millis(500);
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
    /// It follows no redirection, which would turn a POST into a GET or need its body a second time.
    direct_http: reqwest::Client,
    server: Url,
    args: &'a ServerArgs,
}

/// Reports the innermost cause, since the error itself says only that the request failed.
pub fn connection_error(error: reqwest::Error) -> Error {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    let root_cause = causes.last().unwrap_or(&error);
    Error::unusable(Code::ServerUnreachable, format!("the server did not answer: {root_cause}"))
}

impl<'a> ServerClient<'a> {
    pub fn new(server: &str, args: &'a ServerArgs) -> Result<Self> {
        let server = parse_server_url(server)?;
        let client = |redirections: Policy| {
            let mut http = reqwest::Client::builder().connect_timeout(Duration::from_secs(15)).redirect(redirections);
            if server.scheme() == "http" {
                // Plain HTTP needs no certificates, and a minimal CI image may have none.
                http = http.tls_certs_only([]);
            }
            http.build().map_err(connection_error)
        };
        Ok(Self { http: client(Policy::default())?, direct_http: client(Policy::none())?, server, args })
    }

    /// For a command that is going to POST: a redirection of any request is reported, and none is followed.
    pub fn without_redirections(self) -> Self {
        Self { http: self.direct_http.clone(), ..self }
    }

    /// Starts a request. Each item of `path` becomes one segment after `/v1`, whatever characters it has.
    pub fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        let mut url = self.server.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().push("v1").extend(path);
        }
        let http = if method == Method::GET { &self.http } else { &self.direct_http };
        let request = http.request(method, url);
        match &self.args.token {
            Some(token) if !token.is_empty() => request.bearer_auth(token),
            _ => request,
        }
    }

    /// Sends a request, with retries, so it must be harmless to repeat. Any reply but a success becomes an error.
    pub async fn send(&self, make_request: impl AsyncFn() -> Result<RequestBuilder>) -> Result<Response> {
        let mut pause = FIRST_PAUSE;
        let mut retries_left = self.args.retries;
        loop {
            let failure = match make_request().await?.send().await {
                Ok(response) if response.status().is_success() => return Ok(response),
                Ok(response) => FailedRequest::from_response(response).await,
                Err(error) => FailedRequest::from_connection_error(error),
            };
            if !failure.is_temporary || retries_left == 0 {
                return Err(failure.error);
            }
            pause = pause.max(failure.retry_after).min(LONGEST_PAUSE);
            output::to_stderr(&format!("{}; trying again in {pause:?}\n", escape::terminal(&failure.error.message)));
            tokio::time::sleep(pause).await;
            pause *= 2;
            retries_left -= 1;
        }
    }
}

/// The server's URL without any user name, password or query, for a link in a report.
pub fn public_url(server: &str) -> Result<String> {
    let url = parse_server_url(server)?;
    Ok(format!("{}{}", url.origin().ascii_serialization(), url.path()))
}

/// A server without a scheme, such as `localhost:8080`, is taken as HTTP.
fn parse_server_url(server: &str) -> Result<Url> {
    let text = if server.contains("://") { server.to_owned() } else { format!("http://{server}") };
    match Url::parse(&text) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        _ => Err(Error::invalid(Code::BadSetting, "--server is a URL such as http://localhost:8080")),
    }
}

struct FailedRequest {
    error: Error,
    /// Whether trying again may help.
    is_temporary: bool,
    /// The pause that the server asked for, or zero.
    retry_after: Duration,
}

impl FailedRequest {
    fn from_connection_error(error: reqwest::Error) -> Self {
        Self { error: connection_error(error), is_temporary: true, retry_after: Duration::ZERO }
    }

    /// The error's message is the `detail` of the problem in the reply, if there is one.
    async fn from_response(response: Response) -> Self {
        let status = response.status();
        let retry_after = retry_after(&response).unwrap_or_default();
        let moved_to = redirection_target(&response);
        let mut message = match response.json::<Problem>().await {
            Ok(problem) => problem.detail,
            Err(_) => format!("the server answered {status}"),
        };
        if let Some(server) = moved_to {
            message += &format!(" and redirects to {server}; if that is your server, give it as --server");
        }
        if status == StatusCode::UNAUTHORIZED {
            message += "; give it with --token or DPC_TOKEN";
        }
        let is_temporary = matches!(
            status,
            StatusCode::TOO_MANY_REQUESTS
                | StatusCode::BAD_GATEWAY
                | StatusCode::SERVICE_UNAVAILABLE
                | StatusCode::GATEWAY_TIMEOUT
        );
        Self { error: Error::unusable(Code::ServerRefused, message), is_temporary, retry_after }
    }
}

/// The server that a redirection leads to.
fn redirection_target(response: &Response) -> Option<String> {
    let location = response.headers().get("location").filter(|_| response.status().is_redirection())?;
    let target = public_url(response.url().join(location.to_str().ok()?).ok()?.as_str()).ok()?;
    Some(target.split("/v1/").next()?.to_owned())
}

fn retry_after(response: &Response) -> Option<Duration> {
    let seconds = response.headers().get("retry-after")?.to_str().ok()?;
    seconds.parse().ok().map(Duration::from_secs)
}
