//! Errors as RFC 9457 problem documents.

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use dpc_core::{Code, Error, ErrorKind};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub const MEDIA_TYPE: &str = "application/problem+json";

/// An error, as an RFC 9457 problem document.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct Problem {
    /// A URN that ends in `code`.
    #[schema(example = "urn:dwarf-parser-check:unknown_kernel")]
    pub r#type: String,
    /// The name of the HTTP status.
    #[schema(example = "Unprocessable Entity")]
    pub title: String,
    /// The HTTP status.
    #[schema(example = 422)]
    pub status: u16,
    /// The cause, and what to do.
    #[schema(example = "no kernel is named `Gem`; did you mean: Gemm (_ZTS4Gemm)")]
    pub detail: String,
    /// Stable, for programs to match on.
    #[schema(example = "unknown_kernel")]
    pub code: String,
}

/// The problem is among the response's extensions too, for the dashboard to show as a page.
fn respond(status: StatusCode, code: Code, detail: String) -> Response {
    let problem = Problem {
        r#type: format!("urn:dwarf-parser-check:{code}"),
        title: status.canonical_reason().unwrap_or("Error").into(),
        status: status.as_u16(),
        detail,
        code: code.to_string(),
    };
    let mut response = (status, [(header::CONTENT_TYPE, MEDIA_TYPE)], Json(&problem)).into_response();
    response.extensions_mut().insert(problem);
    let hint = match status {
        StatusCode::SERVICE_UNAVAILABLE | StatusCode::TOO_MANY_REQUESTS => Some((header::RETRY_AFTER, "2")),
        StatusCode::UNAUTHORIZED => Some((header::WWW_AUTHENTICATE, "Bearer")),
        _ => None,
    };
    response.headers_mut().extend(hint.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

pub fn bad_request(cause: impl std::fmt::Display) -> Error {
    Error::invalid(Code::BadRequest, cause.to_string())
}

/// An error on its way to becoming a problem document.
pub struct ApiError(pub Error);

/// What a handler returns.
pub type ApiResult<T> = Result<T, ApiError>;

impl<E: Into<Error>> From<E> for ApiError {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let Self(error) = self;
        let status = match error.kind {
            ErrorKind::Invalid => StatusCode::BAD_REQUEST,
            ErrorKind::Unusable => StatusCode::UNPROCESSABLE_ENTITY,
            ErrorKind::NotFound => StatusCode::NOT_FOUND,
            ErrorKind::Conflict => StatusCode::CONFLICT,
            ErrorKind::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            ErrorKind::Unauthorized => StatusCode::UNAUTHORIZED,
            ErrorKind::Forbidden => StatusCode::FORBIDDEN,
            ErrorKind::Busy => StatusCode::TOO_MANY_REQUESTS,
            ErrorKind::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            ErrorKind::DiskFull => StatusCode::INSUFFICIENT_STORAGE,
            _ => {
                tracing::error!(error = error.message, "the request failed");
                let detail = "the server failed; its log has the cause under this reply's X-Request-Id";
                return respond(StatusCode::INTERNAL_SERVER_ERROR, error.code, detail.into());
            }
        };
        respond(status, error.code, error.message)
    }
}

pub async fn wrong_method() -> Response {
    respond(
        StatusCode::METHOD_NOT_ALLOWED,
        Code::WrongMethod,
        "this route does not take that method; /docs lists them".into(),
    )
}
