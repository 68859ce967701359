//! Reads a request's body within limits on its size and on the client's silence.

use std::fmt::Display;
use std::time::Duration;

use axum::extract::Request;
use axum::http::header;
use bytes::Bytes;
use dpc_core::{Code, Error, Result};
use futures_util::{Stream, StreamExt};

use super::problem::bad_request;
use super::state::App;
use crate::store::Blob;

pub async fn in_memory(app: &App, request: Request, limit: u64) -> Result<Vec<u8>> {
    BodyReader::for_request(app, &request, limit)?.read_to_memory(request.into_body().into_data_stream()).await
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
        if size > self.limit {
            let message = format!("the body is larger than the limit of {} bytes", self.limit);
            return Err(Error::too_large(Code::UploadTooLarge, message));
        }
        Ok(())
    }

    /// Waits for the next step of reading, unless the client is silent for too long.
    pub async fn wait<T, E: Display>(&self, step: impl Future<Output = Result<T, E>>) -> Result<T> {
        match tokio::time::timeout(self.idle_timeout, step).await {
            Ok(read) => read.map_err(|error| bad_request(format!("the body cannot be read: {error}"))),
            Err(_) => Err(bad_request("the body stopped arriving")),
        }
    }

    async fn next_chunk<E: Display>(
        &mut self,
        body: &mut (impl Stream<Item = Result<Bytes, E>> + Unpin),
    ) -> Result<Option<Bytes>> {
        let chunk = self.wait(async { body.next().await.transpose() }).await?;
        self.used += chunk.as_ref().map_or(0, |chunk| chunk.len() as u64);
        self.check(self.used)?;
        Ok(chunk)
    }

    pub async fn read_to_memory<E: Display>(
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
    pub async fn read_to_file<E: Display>(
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
