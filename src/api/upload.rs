//! Request bodies: raw or multipart, streamed to scratch files within a size limit.

use std::time::Duration;

use axum::extract::{FromRequest, MatchedPath, Multipart, Request};
use axum::http::header;
use bytes::Bytes;
use dpc_core::{Code, Error, Result};
use futures_util::{Stream, StreamExt};
use utoipa::ToSchema;

use super::App;
use super::extract::{Caller, InProject, bad_request, parse_query};
use crate::store::{Blob, Project, Rights};

const MAX_PARTS: usize = 256;
/// For all of a form's text fields together.
const MAX_FIELDS: u64 = 1 << 20;

/// A file's bytes.
#[derive(ToSchema)]
#[schema(value_type = String, format = Binary)]
#[expect(dead_code, reason = "it only describes a body")]
pub struct Binary(Vec<u8>);

/// Other parts are read as query parameters.
#[derive(ToSchema)]
#[expect(dead_code, reason = "it only describes a body")]
pub struct Form {
    module: Option<Vec<Binary>>,
    reference: Option<Vec<Binary>>,
}

pub struct Files {
    /// The raw body, or each file that is not a reference.
    pub modules: Vec<Blob>,
    /// The parts named `reference`.
    pub references: Vec<Blob>,
    /// The query string, followed by the form's text fields.
    pub query: String,
}

impl Files {
    /// The one file, whatever its part is called.
    pub fn single(self) -> Result<Blob> {
        let [blob] = self.modules.into_iter().chain(self.references).collect::<Vec<_>>().try_into().map_err(|_| {
            bad_request(
                "send exactly one file: as the body (curl --data-binary @FILE) or as a part (curl -F module=@FILE)",
            )
        })?;
        Ok(blob)
    }
}

/// What is left of a body's limits.
struct Allowance {
    limit: u64,
    used: u64,
    idle: Duration,
}

impl Allowance {
    /// Refuses at once a body that says it is too large.
    fn new(app: &App, request: &Request, limit: u64) -> Result<Self> {
        let stated =
            request.headers().get(header::CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse().ok());
        let allowance = Self { limit, used: 0, idle: app.idle };
        allowance.check(stated.unwrap_or(0)).map(|()| allowance)
    }

    fn check(&self, size: u64) -> Result<()> {
        if size > self.limit {
            return Err(Error::too_large(
                Code::UploadTooLarge,
                format!("the body is larger than the limit of {} bytes", self.limit),
            ));
        }
        Ok(())
    }

    async fn wait<T, E: std::fmt::Display>(&self, next: impl Future<Output = Result<T, E>>) -> Result<T> {
        let read = tokio::time::timeout(self.idle, next).await.map_err(|_| bad_request("the body stopped arriving"))?;
        read.map_err(|error| bad_request(format!("the body cannot be read: {error}")))
    }

    async fn next<E: std::fmt::Display>(
        &mut self,
        body: &mut (impl Stream<Item = Result<Bytes, E>> + Unpin),
    ) -> Result<Option<Bytes>> {
        let chunk = self.wait(async { body.next().await.transpose() }).await?;
        self.used += chunk.as_ref().map_or(0, |chunk| chunk.len() as u64);
        self.check(self.used).map(|()| chunk)
    }

    async fn collect<E: std::fmt::Display>(
        &mut self,
        mut body: impl Stream<Item = Result<Bytes, E>> + Unpin,
    ) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        while let Some(chunk) = self.next(&mut body).await? {
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes)
    }

    /// One chunk is hashed and written while the next arrives.
    async fn save<E: std::fmt::Display>(
        &mut self,
        app: &App,
        mut body: impl Stream<Item = Result<Bytes, E>> + Unpin,
    ) -> Result<Blob> {
        let (mut upload, mut chunk) = (app.service.store.upload()?, self.next(&mut body).await?);
        while let Some(bytes) = chunk {
            let written = tokio::task::spawn_blocking(move || upload.append(&bytes).map(|()| upload));
            chunk = self.next(&mut body).await?;
            upload = written.await.map_err(Error::internal)??;
        }
        upload.finish()
    }
}

pub async fn in_memory(app: &App, request: Request, limit: u64) -> Result<Vec<u8>> {
    Allowance::new(app, &request, limit)?.collect(request.into_body().into_data_stream()).await
}

/// An upload for the project that the query or the form names.
pub async fn receive_for(app: &App, caller: Caller, rights: Rights, request: Request) -> Result<(Project, Files)> {
    caller.access.has(rights)?;
    let files = receive(app, request).await?;
    let InProject { project } = parse_query(&files.query)?;
    Ok((caller.naming(project)?.project(rights)?, files))
}

/// Call it after checking the caller's rights, so that a refused upload is never read.
pub async fn receive(app: &App, request: Request) -> Result<Files> {
    let mut allowance = Allowance::new(app, &request, app.service.limits.upload)?;
    let mut files =
        Files { modules: Vec::new(), references: Vec::new(), query: request.uri().query().unwrap_or("").into() };
    let media_type = request.headers().get(header::CONTENT_TYPE).map(|value| value.as_bytes().to_ascii_lowercase());
    if !media_type.is_some_and(|value| value.starts_with(b"multipart/form-data")) {
        files.modules.push(allowance.save(app, request.into_body().into_data_stream()).await?);
        return Ok(files);
    }
    let route = request.extensions().get::<MatchedPath>().cloned();
    // The parser buffers a part's headers, so the limit has to hold for the body as a whole too.
    let request =
        request.map(|body| axum::body::Body::new(http_body_util::Limited::new(body, allowance.limit as usize)));
    let mut form = Multipart::from_request(request, app).await.map_err(|error| bad_request(error.body_text()))?;
    let mut fields = Allowance { limit: MAX_FIELDS, used: 0, idle: app.idle };
    for _ in 0..=MAX_PARTS {
        let Some(part) = allowance.wait(form.next_field()).await? else {
            let route = route.as_ref().map_or("", MatchedPath::as_str);
            return app.guard.parameters.check(route, Some(&files.query)).map(|()| files);
        };
        let name = part.name().unwrap_or("").to_owned();
        let list = match (name.trim_end_matches("[]").trim_end_matches('s'), part.file_name()) {
            // A browser sends this for a file input that was left empty.
            (_, Some("")) => continue,
            ("reference", _) => &mut files.references,
            ("module" | "file", _) | (_, Some(_)) => &mut files.modules,
            _ => {
                let value = String::from_utf8(fields.collect(part).await?)
                    .map_err(|_| bad_request(format!("`{name}` is not text")))?;
                let pair = serde_html_form::to_string([(name, value)]).map_err(Error::internal)?;
                files.query = format!("{}&{pair}", files.query);
                continue;
            }
        };
        list.push(allowance.save(app, part).await?);
    }
    Err(Error::too_large(
        Code::TooManyParts,
        format!("a form may have {MAX_PARTS} parts; send the modules in one archive"),
    ))
}
