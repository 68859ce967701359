//! Replies that are not plain JSON.

use std::collections::BTreeMap;

use axum::body::Body;
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response};
use utoipa::openapi::{self, Content, Ref, RefOr, ResponseBuilder};
use utoipa::{PartialSchema, ToSchema};

pub const PLAIN: &str = "text/plain; charset=utf-8";
pub const CSV: &str = "text/csv; charset=utf-8";
pub const MARKDOWN: &str = "text/markdown; charset=utf-8";
pub const BYTES: &str = "application/octet-stream";

pub fn typed(media_type: &'static str, body: impl Into<Body>) -> Response {
    ([(header::CONTENT_TYPE, media_type)], body.into()).into_response()
}

/// A route's responses in the OpenAPI document, by status.
pub type Responses = BTreeMap<String, RefOr<openapi::Response>>;

/// Describes a 200 that is `T` as JSON, or text of another media type. The document must list `T` among its schemas.
pub fn in_formats<T: ToSchema>(description: &str, text_types: &[&str]) -> Responses {
    let json = Content::new(Some(Ref::from_schema_name(T::name())));
    let mut response = ResponseBuilder::new().description(description).content("application/json", json);
    for &media_type in text_types {
        response = response.content(media_type, Content::new(Some(String::schema())));
    }
    Responses::from([("200".into(), response.build().into())])
}

/// This server's URL as the caller reached it, for a link that a reply holds.
pub fn own_url(headers: &HeaderMap) -> String {
    let text = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
    let scheme = if text("x-forwarded-proto") == Some("https") { "https" } else { "http" };
    format!("{scheme}://{}", text(header::HOST.as_str()).unwrap_or("localhost"))
}
