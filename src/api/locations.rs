//! Locations as a reply. Long ones are formatted piece by piece, as fast as the client reads.

use std::io;
use std::sync::Arc;

use axum::body::Body;
use axum::response::Response;
use dpc_analysis::locations::{self, LocationFormat, LocationWriter};
use dpc_core::resolver::Resolution;
use dpc_core::table::Location;
use dpc_core::{Diagnostic, Result};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use super::{CSV, PLAIN, text};
use crate::service::page::Paging;

/// Locations in one piece of a streamed reply.
const PIECE: usize = 1024;
const JSON: &str = "application/json";

#[derive(ToSchema)]
#[expect(dead_code, reason = "it describes what `report::locations` writes")]
pub struct Resolved<'a> {
    locations: Vec<Location<'a>>,
    diagnostics: Vec<Diagnostic>,
}

#[derive(ToSchema)]
#[expect(dead_code, reason = "it describes what `report::locations` writes")]
pub struct LocationPage<'a> {
    items: Vec<Location<'a>>,
    #[schema(required)]
    next: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    #[default]
    Json,
    Ndjson,
    Csv,
    Text,
}

#[derive(Clone, Copy, Default, Deserialize, IntoParams)]
#[serde(default)]
#[into_params(parameter_in = Query)]
pub struct Style {
    #[param(inline)]
    pub format: Format,
    /// Adds each frame's `raw_file`.
    raw: bool,
    /// Folds runs of instructions with one location, so that `size` spans them.
    ranges: bool,
}

/// The window from `start`, and where the next begins.
fn piece(
    resolution: &Resolution,
    style: Style,
    start: usize,
    limit: usize,
    out: &mut Vec<u8>,
) -> io::Result<Option<usize>> {
    let (hits, next) = resolution.window(start, limit, style.ranges);
    let layout = match style.format {
        Format::Text => return locations::write_text(hits.into_iter(), style.raw, out).map(|()| next),
        Format::Json => LocationFormat::JsonItems,
        Format::Ndjson => LocationFormat::Ndjson,
        Format::Csv => LocationFormat::Csv,
    };
    // A JSON piece that opens its own array starts anew, as a page does.
    let is_first = start == 0 || out.last() == Some(&b'[');
    let writer = LocationWriter::new(layout, style.raw, &resolution.backend);
    if is_first { writer } else { writer.continuing() }.write(hits.into_iter(), out).map(|()| next)
}

/// All of them; in JSON, with the diagnostics.
pub fn all(resolution: Arc<Resolution>, style: Style) -> Result<Response> {
    let is_short = resolution.count() <= PIECE / 16;
    let render = move |start: usize| {
        let mut out = Vec::with_capacity(2048);
        if start == 0 && style.format == Format::Json {
            out.extend_from_slice(b"{\"locations\":[");
        }
        let next = piece(&resolution, style, start, PIECE, &mut out)?;
        if next.is_none() && style.format == Format::Json {
            out.extend_from_slice(b"],\"diagnostics\":");
            serde_json::to_writer(&mut out, &resolution.diagnostics())?;
            out.extend_from_slice(b"}\n");
        }
        io::Result::Ok((out, next))
    };
    let body = if is_short {
        Body::from(render(0)?.0)
    } else {
        let step = move |start: Option<usize>| {
            std::future::ready(start.map(|at| tokio::task::block_in_place(|| render(at))).transpose())
        };
        Body::from_stream(futures_util::stream::try_unfold(Some(0), step))
    };
    Ok(text([JSON, "application/x-ndjson", CSV, PLAIN][style.format as usize], body))
}

pub fn page(resolution: &Resolution, style: Style, paging: &Paging) -> Result<Response> {
    let (start, mut out) = (paging.position(0, |cursor| cursor.parse().ok())?, b"{\"items\":[".to_vec());
    let next = piece(resolution, style, start, paging.limit()?, &mut out)?;
    out.extend(next.map_or_else(|| "],\"next\":null}\n".into(), |next| format!("],\"next\":\"{next}\"}}\n")).bytes());
    Ok(text(JSON, out))
}
