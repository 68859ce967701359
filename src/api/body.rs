//! Reads a request's body within limits on its size and on the client's silence.

use std::error::Error as StdError;
use std::io::Read;
use std::time::Duration;

use axum::body::HttpBody;
use axum::extract::Request;
use axum::http::header;
use bytes::Bytes;
use dpc_core::{Code, Error, Result};
use futures_util::{Stream, StreamExt};
use http_body_util::LengthLimitError;

use super::problem::bad_request;
use super::state::App;
use crate::store::Blob;

/// A longer body arrives on disk, so that a slow client holds no memory.
const SMALL_BODY: u64 = 64 << 10;
/// The heap that a body of JSON takes once it is parsed, for each of its bytes.
const HEAP_PER_BODY_BYTE: u64 = 12;

/// Reads a body that is going to be parsed.
pub async fn in_memory(app: &App, request: Request, limit: u64) -> Result<Vec<u8>> {
    let mut reader = BodyReader::for_request(app, &request, limit)?;
    let is_small = request.body().size_hint().upper().is_some_and(|size| size <= SMALL_BODY);
    let body = request.into_body().into_data_stream();
    if is_small {
        return reader.read_to_memory(body).await;
    }
    let blob = reader.read_to_file(app, body).await?;
    app.services.context.memory.account().reserve(blob.size * HEAP_PER_BODY_BYTE).await?;
    let mut bytes = Vec::new();
    tokio::task::block_in_place(|| blob.file().read_to_end(&mut bytes))?;
    Ok(bytes)
}

/// Counts all that it reads against one limit.
pub(super) struct BodyReader {
    limit: u64,
    used: u64,
    idle_timeout: Duration,
}

impl BodyReader {
    pub fn new(app: &App, limit: u64) -> Self {
        Self { limit, used: 0, idle_timeout: app.idle_timeout }
    }

    /// Refuses at once a body that says it is too large.
    pub fn for_request(app: &App, request: &Request, limit: u64) -> Result<Self> {
        let stated =
            request.headers().get(header::CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse().ok());
        let reader = Self::new(app, limit);
        reader.check(stated.unwrap_or(0))?;
        Ok(reader)
    }

    fn check(&self, size: u64) -> Result<()> {
        if size > self.limit { Err(self.too_large()) } else { Ok(()) }
    }

    fn too_large(&self) -> Error {
        Error::too_large(Code::UploadTooLarge, format!("the body is larger than the limit of {} bytes", self.limit))
    }

    fn unreadable(&self, error: &(dyn StdError + 'static)) -> Error {
        let mut causes = std::iter::successors(Some(error), |&error| error.source());
        if causes.any(<dyn StdError>::is::<LengthLimitError>) {
            return self.too_large();
        }
        bad_request(format!("the body cannot be read: {error}"))
    }

    /// Waits for the next step of reading, unless the client is silent for too long.
    pub async fn wait<T, E: StdError + 'static>(&self, step: impl Future<Output = Result<T, E>>) -> Result<T> {
        match tokio::time::timeout(self.idle_timeout, step).await {
            Ok(read) => read.map_err(|error| self.unreadable(&error)),
            Err(_) => Err(bad_request("the body stopped arriving")),
        }
    }

    async fn next_chunk<E: StdError + 'static>(
        &mut self,
        body: &mut (impl Stream<Item = Result<Bytes, E>> + Unpin),
    ) -> Result<Option<Bytes>> {
        let chunk = self.wait(async { body.next().await.transpose() }).await?;
        self.used += chunk.as_ref().map_or(0, |chunk| chunk.len() as u64);
        self.check(self.used)?;
        Ok(chunk)
    }

    pub async fn read_to_memory<E: StdError + 'static>(
        &mut self,
        mut body: impl Stream<Item = Result<Bytes, E>> + Unpin,
    ) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        while let Some(chunk) = self.next_chunk(&mut body).await? {
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes)
    }

    /// One chunk is hashed and written while the next arrives.
    pub async fn read_to_file<E: StdError + 'static>(
        &mut self,
        app: &App,
        mut body: impl Stream<Item = Result<Bytes, E>> + Unpin,
    ) -> Result<Blob> {
        let mut upload = app.services.context.store.upload()?;
        let mut chunk = self.next_chunk(&mut body).await?;
        while let Some(bytes) = chunk {
            let written = tokio::task::spawn_blocking(move || upload.append(&bytes).map(|()| upload));
            chunk = self.next_chunk(&mut body).await?;
            upload = written.await.map_err(Error::internal)??;
        }
        upload.finish()
    }
}
