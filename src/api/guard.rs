//! The checks that need no database: the rate limit, and the `Host` and `Origin` headers.

use std::net::IpAddr;
use std::num::NonZeroU32;
use std::sync::Arc;

use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, header};
use dpc_core::{Code, Error, ErrorKind, Result};
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};

use crate::ids::TokenId;

/// Holds the dashboard's token.
pub const COOKIE: &str = "dpc_token";
pub const LOGIN: &str = "/login";
const DEFAULT_RATE: u32 = 500;

pub struct GuardOptions {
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

/// Whose requests count together.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum RateKey {
    Token(Arc<TokenId>),
    Address(Option<IpAddr>),
}

pub struct Guard {
    pub options: GuardOptions,
    limiter: Option<DefaultKeyedRateLimiter<RateKey>>,
}

impl Guard {
    pub fn new(options: GuardOptions) -> Self {
        let rate = NonZeroU32::new(options.rate.unwrap_or(DEFAULT_RATE));
        Self { options, limiter: rate.map(|rate| RateLimiter::keyed(Quota::per_second(rate))) }
    }

    /// Forgets the clients that have been quiet.
    pub(super) fn tidy(&self) {
        if let Some(limiter) = &self.limiter {
            limiter.retain_recent();
        }
    }

    pub(super) fn throttle(&self, key: &RateKey) -> Result<()> {
        if self.limiter.as_ref().is_some_and(|limiter| limiter.check_key(key).is_err()) {
            let message = "too many requests; slow down, or raise --rate-limit";
            return Err(Error::new(ErrorKind::Busy, Code::RateLimited, message));
        }
        Ok(())
    }

    /// Refuses a request that a browser made from another site. With `allows_listed`, the CORS origins may make one.
    pub(super) fn check_origin(&self, headers: &HeaderMap, allows_listed: bool) -> Result<()> {
        let Some(origin) = header_text(headers, header::ORIGIN) else { return Ok(()) };
        // A proxy may rewrite `Host`, so the browser's own statement counts too.
        let is_own = origin.split_once("://").map(|(_, host)| host) == header_text(headers, header::HOST)
            || header_text(headers, HeaderName::from_static("sec-fetch-site")) == Some("same-origin");
        let is_listed = self.options.cors_origins.iter().any(|listed| listed == origin || listed == "*");
        if is_own || (allows_listed && is_listed) {
            return Ok(());
        }
        let message = "requests from other sites are refused; see --cors-origin";
        Err(Error::new(ErrorKind::Forbidden, Code::ForeignOrigin, message))
    }
}

pub(super) fn header_text(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

/// A site whose name resolves to 127.0.0.1 would otherwise count as this server's own origin.
pub(super) fn check_host(headers: &HeaderMap) -> Result<()> {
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
