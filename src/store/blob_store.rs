//! Stores uploaded bytes under their SHA-256, in a folder or an S3 bucket.

use std::fs::File;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use dpc_core::{Code, Error, ErrorKind, Result};
use futures_util::TryStreamExt;
use object_store::aws::AmazonS3Builder;
use object_store::prefix::PrefixStore;
use object_store::{ObjectStore, ObjectStoreExt, RetryConfig, WriteMultipart};
use tempfile::NamedTempFile;
use tokio::io::AsyncReadExt;
use tokio::task::block_in_place;

use super::{Blob, StoreLocation};
use crate::ids::ContentId;

/// The size of one part of a multipart upload.
const PART_SIZE: usize = 8 << 20;
const PARTS_IN_FLIGHT: usize = 2;

pub enum BlobStore {
    /// The files are used directly: an upload is renamed into place and a module is memory-mapped, with no copy.
    Folder(PathBuf),
    Bucket(Arc<dyn ObjectStore>),
}

impl BlobStore {
    pub fn open(location: &StoreLocation) -> Result<Self> {
        let Some(url) = location.blob_url.as_deref() else {
            return Self::open_folder(location.data_dir.join("blobs"));
        };
        if let Some(bucket_and_prefix) = url.strip_prefix("s3://") {
            return Self::open_bucket(bucket_and_prefix);
        }
        let folder = url.strip_prefix("file://").unwrap_or(url);
        if folder.contains("://") {
            return Err(Error::invalid(Code::BadSetting, "the blob URL must be s3://BUCKET/PREFIX or a folder"));
        }
        Self::open_folder(folder.into())
    }

    fn open_folder(folder: PathBuf) -> Result<Self> {
        std::fs::create_dir_all(&folder)?;
        Ok(Self::Folder(folder))
    }

    fn open_bucket(bucket_and_prefix: &str) -> Result<Self> {
        let (name, prefix) = bucket_and_prefix.split_once('/').unwrap_or((bucket_and_prefix, ""));
        let retry = RetryConfig { max_retries: 2, retry_timeout: Duration::from_secs(5), ..Default::default() };
        let bucket = AmazonS3Builder::from_env()
            .with_bucket_name(name)
            .with_retry(retry)
            .build()
            .map_err(|error| Error::invalid(Code::BadSetting, format!("the bucket cannot be used: {error}")))?;
        Ok(Self::Bucket(Arc::new(PrefixStore::new(bucket, prefix))))
    }

    /// Fails if the folder or the bucket cannot be reached.
    pub async fn ping(&self) -> Result<()> {
        match self {
            Self::Folder(folder) => {
                std::fs::metadata(folder)?;
            }
            Self::Bucket(bucket) => {
                bucket.list_with_delimiter(Some(&"ping".into())).await.map_err(bucket_error)?;
            }
        }
        Ok(())
    }

    /// Whether storing this blob will flush its scratch file to disk.
    pub fn will_need_flush(&self, id: &ContentId) -> bool {
        match self {
            Self::Folder(folder) => !folder.join(blob_path(id)).exists(),
            Self::Bucket(_) => false,
        }
    }

    /// Stores a blob, unless it is already there.
    pub async fn put(&self, blob: Blob) -> Result<()> {
        match self {
            Self::Folder(folder) => block_in_place(|| move_atomically(blob.file, &folder.join(blob_path(&blob.id)))),
            Self::Bucket(bucket) => upload(bucket, &blob).await,
        }
    }

    /// Opens a blob as a local file. One in a bucket is first downloaded into `scratch_dir`.
    pub async fn get(&self, id: &ContentId, scratch_dir: &Path) -> Result<File> {
        match self {
            Self::Folder(folder) => File::open(folder.join(blob_path(id))).map_err(file_error),
            Self::Bucket(bucket) => download(bucket, id, scratch_dir).await,
        }
    }

    /// Deletes a blob. It is no error if the blob is already gone.
    pub async fn delete(&self, id: &ContentId) -> Result<()> {
        let removed = match self {
            Self::Folder(folder) => std::fs::remove_file(folder.join(blob_path(id))).map_err(file_error),
            Self::Bucket(bucket) => bucket.delete(&blob_path(id).into()).await.map_err(bucket_error),
        };
        match removed {
            Err(error) if error.kind == ErrorKind::NotFound => Ok(()),
            other => other,
        }
    }
}

/// A blob's path within the folder or the bucket.
pub fn blob_path(id: &ContentId) -> String {
    format!("{}/{id}", &id[..2])
}

async fn upload(bucket: &Arc<dyn ObjectStore>, blob: &Blob) -> Result<()> {
    let path = blob_path(&blob.id).into();
    match bucket.head(&path).await {
        Ok(_) => return Ok(()),
        Err(object_store::Error::NotFound { .. }) => {}
        Err(error) => return Err(bucket_error(error)),
    }
    let mut file = tokio::fs::File::from_std(blob.file.reopen()?);
    let multipart = bucket.put_multipart(&path).await.map_err(bucket_error)?;
    let mut writer = WriteMultipart::new_with_chunk_size(multipart, PART_SIZE);
    let mut part = Vec::new();
    while (&mut file).take(PART_SIZE as u64).read_to_end(&mut part).await? > 0 {
        writer.wait_for_capacity(PARTS_IN_FLIGHT).await.map_err(bucket_error)?;
        writer.put(std::mem::take(&mut part).into());
    }
    writer.finish().await.map_err(bucket_error)?;
    Ok(())
}

async fn download(bucket: &Arc<dyn ObjectStore>, id: &ContentId, scratch_dir: &Path) -> Result<File> {
    let mut parts = bucket.get(&blob_path(id).into()).await.map_err(bucket_error)?.into_stream();
    let mut file = tempfile::tempfile_in(scratch_dir)?;
    while let Some(part) = parts.try_next().await.map_err(bucket_error)? {
        block_in_place(|| file.write_all(&part))?;
    }
    file.rewind()?;
    Ok(file)
}

/// Moves a file so that after a crash the target is either whole or absent. An existing target is left alone.
fn move_atomically(file: NamedTempFile, target: &Path) -> Result<()> {
    if target.exists() {
        return Ok(());
    }
    let Some(folder) = target.parent() else { return Ok(()) };
    std::fs::create_dir_all(folder)?;
    file.as_file().sync_all()?;
    match file.persist(target) {
        Ok(_) => {
            // The folder may be new too, so its parent is flushed as well.
            for changed_folder in folder.ancestors().take(2) {
                File::open(changed_folder)?.sync_all()?;
            }
            Ok(())
        }
        Err(failed) if failed.error.kind() == std::io::ErrorKind::CrossesDevices => {
            copy_atomically(failed.file.reopen()?, target)
        }
        Err(failed) => Err(failed.error.into()),
    }
}

/// Copies a file so that after a crash the target is either whole or absent.
pub fn copy_atomically(mut source: File, target: &Path) -> Result<()> {
    let folder = target.parent().unwrap_or(target);
    std::fs::create_dir_all(folder)?;
    let mut copy = NamedTempFile::new_in(folder)?;
    std::io::copy(&mut source, copy.as_file_mut())?;
    move_atomically(copy, target)
}

fn missing_blob() -> Error {
    Error::not_found("the file's bytes are not in the blob store; upload it again")
}

fn file_error(error: std::io::Error) -> Error {
    if error.kind() == std::io::ErrorKind::NotFound { missing_blob() } else { error.into() }
}

fn bucket_error(error: object_store::Error) -> Error {
    if matches!(error, object_store::Error::NotFound { .. }) {
        return missing_blob();
    }
    tracing::warn!(%error, "the bucket failed");
    Error::new(ErrorKind::Unavailable, Code::BucketUnavailable, "the blob store is away; try again")
}
