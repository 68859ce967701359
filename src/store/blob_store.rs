//! Stores uploaded bytes under their SHA-256, in a folder or an S3 bucket.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use dpc_core::{Code, Error, Result};
use tempfile::NamedTempFile;
use tokio::task::block_in_place;

use super::bucket::Bucket;
use super::stored_file::{StoredFile, missing_blob};
use super::{Blob, StoreLocation};
use crate::ids::ContentId;

pub enum BlobStore {
    /// An upload is renamed into place.
    Folder(PathBuf),
    Bucket(Bucket),
}

impl BlobStore {
    pub fn open(location: &StoreLocation) -> Result<Self> {
        let Some(url) = location.blob_url.as_deref() else {
            return Self::open_folder(location.data_dir.join("blobs"));
        };
        if let Some(bucket_and_prefix) = url.strip_prefix("s3://") {
            return Bucket::open(bucket_and_prefix, location.bucket_timeout).map(Self::Bucket);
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

    /// Fails if the folder or the bucket cannot be reached.
    pub async fn ping(&self) -> Result<()> {
        match self {
            Self::Folder(folder) => Ok(std::fs::metadata(folder).map(drop)?),
            Self::Bucket(bucket) => bucket.ping().await,
        }
    }

    /// Whether storing this blob will flush its scratch file to disk.
    pub fn will_need_flush(&self, id: &ContentId) -> bool {
        match self {
            Self::Folder(folder) => !folder.join(blob_path(id)).exists(),
            Self::Bucket(_) => false,
        }
    }

    /// Stores a blob. It replaces one that is damaged.
    pub async fn put(&self, blob: Blob) -> Result<()> {
        match self {
            Self::Folder(folder) => block_in_place(|| {
                if is_whole_in(folder, &blob.id) {
                    return Ok(());
                }
                move_atomically(blob.file, &folder.join(blob_path(&blob.id)))
            }),
            Self::Bucket(bucket) => bucket.upload(&blob_path(&blob.id).into(), &blob).await,
        }
    }

    /// Opens a blob as a local file. One in a bucket is first downloaded into `scratch_dir`.
    pub async fn get(&self, id: &ContentId, scratch_dir: &Path) -> Result<StoredFile> {
        match self {
            Self::Folder(folder) => open_in(folder, id),
            Self::Bucket(bucket) => {
                let file = bucket.download(&blob_path(id).into(), scratch_dir).await?;
                Ok(StoredFile { id: id.clone(), file: file.ok_or_else(|| missing_blob(id))?, is_private: true })
            }
        }
    }

    /// Deletes a blob. It is no error if the blob is already gone.
    pub async fn delete(&self, id: &ContentId) -> Result<()> {
        match self {
            Self::Folder(folder) => match std::fs::remove_file(folder.join(blob_path(id))) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
                removed => Ok(removed?),
            },
            Self::Bucket(bucket) => bucket.delete(&blob_path(id).into()).await,
        }
    }
}

/// A blob's path within the folder or the bucket.
pub fn blob_path(id: &ContentId) -> String {
    format!("{}/{id}", &id[..2])
}

fn open_in(folder: &Path, id: &ContentId) -> Result<StoredFile> {
    match File::open(folder.join(blob_path(id))) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Err(missing_blob(id)),
        file => Ok(StoredFile { id: id.clone(), file: file?, is_private: false }),
    }
}

pub fn is_whole_in(folder: &Path, id: &ContentId) -> bool {
    open_in(folder, id).and_then(|file| file.check()).is_ok()
}

/// Moves a file so that after a crash the target is either the old file or the whole new one.
pub fn move_atomically(file: NamedTempFile, target: &Path) -> Result<()> {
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
        Err(failed) if failed.error.kind() == io::ErrorKind::CrossesDevices => {
            let mut copy = NamedTempFile::new_in(folder)?;
            io::copy(&mut failed.file.reopen()?, copy.as_file_mut())?;
            move_atomically(copy, target)
        }
        Err(failed) => Err(failed.error.into()),
    }
}
