//! What every request passes: its id and log line, the checks of `Host` and `Origin`, the token, and the rate limit.

use std::net::IpAddr;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use axum::extract::{MatchedPath, Request, State};
use axum::http::uri::{Authority, PathAndQuery};
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, Uri, header, request};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use dpc_core::{Code, Error, ErrorKind, Result};
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use tracing::Instrument;

use super::problem::ApiError;
use super::{App, openapi};

/// Holds the dashboard's token.
pub const COOKIE: &str = "dpc_token";
pub const LOGIN: &str = "/login";
const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");
const DEFAULT_RATE: u32 = 500;

pub struct Options {
    pub is_loopback: bool,
    /// Whether requests need no token while none has been made.
    pub may_be_open: bool,
    pub cors_origins: Vec<String>,
    /// Requests a second for each token or address; 0 for no limit.
    pub rate: Option<u32>,
}

/// The address that a connection came from.
#[derive(Clone, Copy)]
pub struct Peer(pub IpAddr);

#[derive(Clone, PartialEq, Eq, Hash)]
enum Client {
    Token(Arc<str>),
    Address(Option<IpAddr>),
}

pub struct Guard {
    pub options: Options,
    limiter: Option<DefaultKeyedRateLimiter<Client>>,
    pub(super) parameters: openapi::Parameters,
    next_id: AtomicU64,
}

impl Guard {
    pub fn new(options: Options) -> Self {
        let limiter = NonZeroU32::new(options.rate.unwrap_or(DEFAULT_RATE))
            .map(|rate| RateLimiter::keyed(Quota::per_second(rate)));
        let next_id = uuid::Uuid::new_v4().as_u64_pair().0.into();
        Self { options, limiter, parameters: openapi::Parameters::of(&super::document()), next_id }
    }

    /// Forgets the clients that have been quiet.
    pub fn tidy(&self) {
        self.limiter.iter().for_each(|limiter| limiter.retain_recent());
    }

    fn throttle(&self, client: Client) -> Result<()> {
        match self.limiter.as_ref().map(|limiter| limiter.check_key(&client)) {
            Some(Err(_)) => Err(Error::new(
                ErrorKind::Busy,
                Code::RateLimited,
                "too many requests; slow down, or raise --rate-limit",
            )),
            _ => Ok(()),
        }
    }

    /// A browser says where a request was made. Only the sites that are listed may use a bearer token or an open server.
    fn check_origin(&self, headers: &HeaderMap, may_be_listed: bool) -> Result<()> {
        let Some(origin) = text(headers, header::ORIGIN) else { return Ok(()) };
        // A proxy may rewrite `Host`, so the browser's own word for it counts too.
        let is_own = origin.split_once("://").map(|(_, host)| host) == text(headers, header::HOST)
            || text(headers, HeaderName::from_static("sec-fetch-site")) == Some("same-origin");
        if is_own || (may_be_listed && self.options.cors_origins.iter().any(|listed| listed == origin || listed == "*"))
        {
            return Ok(());
        }
        Err(Error::new(
            ErrorKind::Forbidden,
            Code::ForeignOrigin,
            "requests from other sites are refused; see --cors-origin",
        ))
    }
}

fn text(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

/// A site whose name resolves to 127.0.0.1 would otherwise count as this server's own origin.
fn check_host(headers: &HeaderMap) -> Result<()> {
    let is_local = |host: &str| {
        host.eq_ignore_ascii_case("localhost")
            || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    };
    match headers.get(header::HOST).map(|host| Authority::try_from(host.as_bytes())) {
        None => Ok(()),
        Some(Ok(authority)) if is_local(authority.host()) => Ok(()),
        _ => Err(Error::new(
            ErrorKind::Forbidden,
            Code::ForeignHost,
            "an open server answers only as localhost; make a token to use another name",
        )),
    }
}

async fn check(app: &App, request: &mut request::Parts, route: &str) -> Result<()> {
    let (guard, headers) = (&app.guard, &request.headers);
    let address = Client::Address(request.extensions.get::<Peer>().map(|peer| peer.0));
    if route == LOGIN && !request.method.is_safe() {
        return guard.check_origin(headers, false).and_then(|()| guard.throttle(address));
    }
    if ["/healthz", "/readyz", "/openapi.json", "/docs", "/assets/", LOGIN].iter().any(|open| route.starts_with(open)) {
        return Ok(());
    }
    let scheme_and_token = text(headers, header::AUTHORIZATION).and_then(|value| value.split_once(' '));
    let bearer =
        scheme_and_token.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, token)| token.trim());
    let cookie = || {
        text(headers, header::COOKIE)?.split(';').find_map(|pair| pair.trim().strip_prefix(COOKIE)?.strip_prefix('='))
    };
    let access =
        match app.service.authenticate(bearer.or_else(cookie).map(str::to_owned), guard.options.may_be_open).await {
            Ok(access) => access,
            Err(error) => return guard.throttle(address).and(Err(error)),
        };
    let is_open_here = access.token.is_none() && guard.options.is_loopback;
    if is_open_here {
        check_host(headers)?;
    }
    guard.check_origin(headers, bearer.is_some() || access.token.is_none())?;
    if !is_open_here || guard.options.rate.is_some() {
        guard.throttle(access.token.clone().map_or(address, Client::Token))?;
    }
    guard.parameters.check(route, request.uri.query())?;
    request.extensions.insert(access);
    Ok(())
}

/// Signing in leads back to the page that was asked for.
fn to_login(method: &Method, uri: &Uri) -> Redirect {
    let wanted = uri.path_and_query().map(PathAndQuery::as_str).filter(|path| method == Method::GET && *path != "/");
    let query = wanted.and_then(|path| serde_html_form::to_string([("next", path)]).ok());
    Redirect::to(&query.map_or(LOGIN.into(), |query| format!("{LOGIN}?{query}")))
}

pub async fn admit(State(app): State<App>, request: Request, next: Next) -> Response {
    let (started, (mut parts, body)) = (Instant::now(), request.into_parts());
    let is_plain = |id: &&str| {
        (1..=64).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
    };
    let given = text(&parts.headers, REQUEST_ID).filter(is_plain).map(str::to_owned);
    let id = given.unwrap_or_else(|| format!("{:016x}", app.guard.next_id.fetch_add(1, Ordering::Relaxed)));
    let (method, uri, matched) =
        (parts.method.clone(), parts.uri.clone(), parts.extensions.get::<MatchedPath>().cloned());
    let route = matched.as_ref().map_or("unknown", MatchedPath::as_str);
    let is_page = matched.is_some() && !route.starts_with("/v1/") && route != "/metrics";
    let respond = async {
        match check(&app, &mut parts, route).await {
            Ok(()) => next.run(Request::from_parts(parts, body)).await,
            Err(error) if error.kind == ErrorKind::Unauthorized && is_page => to_login(&method, &uri).into_response(),
            Err(error) => ApiError(error).into_response(),
        }
    };
    let mut response = respond.instrument(tracing::info_span!("request", request_id = id)).await;
    let (status, elapsed) = (response.status(), started.elapsed());
    tracing::info!(request_id = id, %method, path = uri.path(), status = status.as_u16(), microseconds = elapsed.as_micros() as u64, "request");
    metrics::counter!("dpc_http_requests_total", "route" => route.to_owned(), "status" => status.as_str().to_owned())
        .increment(1);
    metrics::histogram!("dpc_http_request_seconds", "route" => route.to_owned()).record(elapsed);
    response.headers_mut().extend(HeaderValue::from_str(&id).ok().map(|id| (REQUEST_ID, id)));
    // The body may be unread, which ends the connection, so the client must not send its next request on it.
    if !method.is_safe() && (status.is_client_error() || status.is_server_error()) {
        response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
    }
    response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}
