//! Replies that are not plain JSON.

use axum::Json;
use axum::body::Body;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use dpc_analysis::listing::Listing;
use dpc_core::Result;
use serde::Deserialize;
use tokio_util::io::ReaderStream;
use utoipa::{IntoParams, ToSchema};

use crate::service::reports::Listings;

pub const PLAIN: &str = "text/plain; charset=utf-8";
pub const CSV: &str = "text/csv; charset=utf-8";
pub const MARKDOWN: &str = "text/markdown; charset=utf-8";
pub const BYTES: &str = "application/octet-stream";

pub fn typed(media_type: &'static str, body: impl Into<Body>) -> Response {
    ([(header::CONTENT_TYPE, media_type)], body.into()).into_response()
}

pub fn download(file: std::fs::File) -> Result<Response> {
    let length = [(header::CONTENT_LENGTH, file.metadata()?.len())];
    let stream = ReaderStream::with_capacity(tokio::fs::File::from_std(file), 256 << 10);
    Ok((length, typed(BYTES, Body::from_stream(stream))).into_response())
}

#[derive(Clone, Copy, Default, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum ListingFormat {
    #[default]
    Json,
    Text,
}

#[derive(Default, Deserialize, IntoParams)]
#[serde(default)]
#[into_params(parameter_in = Query)]
pub struct ListingStyle {
    #[param(inline)]
    format: ListingFormat,
}

impl ListingStyle {
    pub fn reply(&self, found: Listings) -> Response {
        match self.format {
            ListingFormat::Json => Json(found).into_response(),
            ListingFormat::Text => {
                typed(PLAIN, found.listings.iter().map(Listing::text).collect::<Vec<_>>().join("\n"))
            }
        }
    }
}
