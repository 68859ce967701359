//! Uploaded bytes, kept once under their SHA-256 in a folder or a bucket.
//!
//! An upload takes a hold on the blob's row, writes the object, and swaps the hold for a link. A deletion locks that
//! row, sees neither link nor hold, and removes the object before it commits. So neither can undo the other.

use std::fs::File;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use dpc_core::{Code, Error, ErrorKind, Result};
use futures_util::TryStreamExt;
use object_store::{ObjectStore, ObjectStoreExt, WriteMultipart};
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;
use tokio::io::AsyncReadExt;
use tokio::task::block_in_place;

use super::sql::{Tx, values};
use super::{Store, StoreLocation};
use crate::ids::ContentId;

const HOLD_MS: i64 = 6 * 3600 * 1000;
const PART: usize = 8 << 20;
const UNUSED: &str = "NOT EXISTS (SELECT 1 FROM modules WHERE modules.id = blobs.id) \
    AND NOT EXISTS (SELECT 1 FROM reference_files WHERE blob = blobs.id) \
    AND NOT EXISTS (SELECT 1 FROM blob_holds WHERE blob = blobs.id AND expires_at > NOW_MS)";

/// Bytes on their way to a scratch file.
pub struct Upload {
    file: NamedTempFile,
    hasher: Sha256,
    size: u64,
}

/// A complete scratch file. It is removed when dropped, unless it was stored.
pub struct Blob {
    pub id: ContentId,
    pub size: u64,
    file: NamedTempFile,
}

impl Upload {
    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.hasher.update(bytes);
        self.size += bytes.len() as u64;
        Ok(self.file.write_all(bytes)?)
    }

    pub fn finish(mut self) -> Result<Blob> {
        self.file.rewind()?;
        Ok(Blob { id: ContentId::from_hasher(self.hasher), size: self.size, file: self.file })
    }
}

impl Blob {
    pub fn file(&self) -> &File {
        self.file.as_file()
    }
}

/// Proof that a blob is in the store and cannot be deleted yet.
pub(super) struct Hold {
    pub blob: ContentId,
    holder: String,
}

impl Hold {
    pub async fn release(&self, tx: &mut Tx) -> Result<()> {
        tx.run("DELETE FROM blob_holds WHERE blob = $1 AND holder = $2", values![&self.blob, &self.holder])
            .await
            .map(drop)
    }
}

pub enum Objects {
    /// Used directly, so that an upload is renamed into place and a module is mapped, never copied.
    Folder(PathBuf),
    Bucket(Arc<dyn ObjectStore>),
}

impl Objects {
    pub fn open(location: &StoreLocation) -> Result<Self> {
        let Some(rest) = location.blob_url.as_deref().and_then(|url| url.strip_prefix("s3://")) else {
            let folder = location.blob_url.as_deref().map(|url| url.strip_prefix("file://").unwrap_or(url));
            if folder.is_some_and(|folder| folder.contains("://")) {
                return Err(Error::invalid(Code::BadSetting, "the blob URL must be s3://BUCKET/PREFIX or a folder"));
            }
            let folder = folder.map_or_else(|| location.data_dir.join("blobs"), PathBuf::from);
            std::fs::create_dir_all(&folder)?;
            return Ok(Self::Folder(folder));
        };
        let (name, prefix) = rest.split_once('/').unwrap_or((rest, ""));
        let retry =
            object_store::RetryConfig { max_retries: 2, retry_timeout: Duration::from_secs(5), ..Default::default() };
        let bucket = object_store::aws::AmazonS3Builder::from_env().with_bucket_name(name).with_retry(retry).build();
        let bucket =
            bucket.map_err(|error| Error::invalid(Code::BadSetting, format!("the bucket cannot be used: {error}")))?;
        Ok(Self::Bucket(Arc::new(object_store::prefix::PrefixStore::new(bucket, prefix))))
    }

    pub async fn ping(&self) -> Result<()> {
        match self {
            Self::Folder(folder) => Ok(std::fs::metadata(folder).map(drop)?),
            Self::Bucket(bucket) => {
                bucket.list_with_delimiter(Some(&"ping".into())).await.map(drop).map_err(bucket_error)
            }
        }
    }

    async fn put(&self, blob: Blob) -> Result<()> {
        let bucket = match self {
            Self::Folder(folder) => return block_in_place(|| persist(blob.file, &folder.join(key(&blob.id)))),
            Self::Bucket(bucket) => bucket,
        };
        let path = key(&blob.id).into();
        match bucket.head(&path).await {
            Err(object_store::Error::NotFound { .. }) => {}
            present => return present.map(drop).map_err(bucket_error),
        }
        let mut file = tokio::fs::File::from_std(blob.file.reopen()?);
        let mut upload =
            WriteMultipart::new_with_chunk_size(bucket.put_multipart(&path).await.map_err(bucket_error)?, PART);
        let mut part = Vec::new();
        while (&mut file).take(PART as u64).read_to_end(&mut part).await? > 0 {
            upload.wait_for_capacity(2).await.map_err(bucket_error)?;
            upload.put(std::mem::take(&mut part).into());
        }
        upload.finish().await.map(drop).map_err(bucket_error)
    }

    async fn delete(&self, id: &ContentId) -> Result<()> {
        let removed = match self {
            Self::Folder(folder) => std::fs::remove_file(folder.join(key(id))).map_err(missing_blob),
            Self::Bucket(bucket) => bucket.delete(&key(id).into()).await.map_err(bucket_error),
        };
        removed.or_else(|error| if error.kind == ErrorKind::NotFound { Ok(()) } else { Err(error) })
    }
}

fn key(id: &ContentId) -> String {
    format!("{}/{id}", &id[..2])
}

/// Moves a file into place so that after a crash it is whole or absent.
fn persist(file: NamedTempFile, target: &Path) -> Result<()> {
    let Some(folder) = target.parent().filter(|_| !target.exists()) else { return Ok(()) };
    std::fs::create_dir_all(folder)?;
    file.as_file().sync_all()?;
    match file.persist(target) {
        Ok(_) => folder.ancestors().take(2).try_for_each(|folder| Ok(File::open(folder)?.sync_all()?)),
        Err(failed) if failed.error.kind() == std::io::ErrorKind::CrossesDevices => copy(failed.file.reopen()?, target),
        Err(failed) => Err(failed.error.into()),
    }
}

fn copy(mut source: File, target: &Path) -> Result<()> {
    let folder = target.parent().unwrap_or(target);
    std::fs::create_dir_all(folder)?;
    let mut beside = NamedTempFile::new_in(folder)?;
    std::io::copy(&mut source, beside.as_file_mut())?;
    persist(beside, target)
}

impl Store {
    pub fn upload(&self) -> Result<Upload> {
        let file = NamedTempFile::new_in(self.scratch_dir())?;
        file.as_file().lock()?;
        Ok(Upload { file, hasher: Sha256::new(), size: 0 })
    }

    /// Removes the uploads of processes that died. A live one holds its lock from just after making the file.
    pub fn clear_scratch(&self) {
        for entry in std::fs::read_dir(self.scratch_dir()).into_iter().flatten().flatten() {
            let age = entry.metadata().and_then(|data| data.modified()).ok().and_then(|time| time.elapsed().ok());
            if age > Some(Duration::from_secs(5)) && File::open(entry.path()).is_ok_and(|file| file.try_lock().is_ok())
            {
                let _ = std::fs::remove_file(entry.path());
            }
        }
    }

    /// Flushes a blob that is about to be stored, so that storing it has nothing to wait for. The system reports a
    /// failed flush once to each handle, so this uses its own, and storing still sees the failure.
    pub fn start_saving(&self, blob: &Blob) {
        if matches!(&self.objects, Objects::Folder(folder) if !folder.join(key(&blob.id)).exists())
            && let Ok(second_handle) = blob.file.reopen()
        {
            let _ = second_handle.sync_all();
        }
    }

    pub(super) async fn put_blob(&self, blob: Blob) -> Result<Hold> {
        let hold = Hold { blob: blob.id.clone(), holder: uuid::Uuid::now_v7().to_string() };
        let mut tx = self.db.begin().await?;
        tx.insert(
            "blobs (id, size)",
            vec![values![&blob.id, blob.size]],
            "ON CONFLICT (id) DO UPDATE SET size = excluded.size",
        )
        .await?;
        let sql = "INSERT INTO blob_holds (blob, holder, expires_at) VALUES ($1, $2, NOW_MS + $3)";
        tx.run(sql, values![&blob.id, &hold.holder, HOLD_MS]).await?;
        tx.commit().await?;
        self.objects.put(blob).await?;
        Ok(hold)
    }

    /// A blob as a local file. The caller has checked that its project may read it.
    pub(super) async fn open_blob(&self, id: &ContentId) -> Result<File> {
        match &self.objects {
            Objects::Folder(folder) => File::open(folder.join(key(id))).map_err(missing_blob),
            Objects::Bucket(bucket) => {
                let mut parts = bucket.get(&key(id).into()).await.map_err(bucket_error)?.into_stream();
                let mut file = tempfile::tempfile_in(self.scratch_dir())?;
                while let Some(part) = parts.try_next().await.map_err(bucket_error)? {
                    block_in_place(|| file.write_all(&part))?;
                }
                file.rewind()?;
                Ok(file)
            }
        }
    }

    /// Deletes a blob if nothing links to it or holds it.
    pub(super) async fn collect_blob(&self, id: &ContentId) -> Result<()> {
        let mut tx = self.db.begin().await?;
        // The check is a statement of its own, so that it sees whatever committed while this one waited for the lock.
        tx.run("SELECT id FROM blobs WHERE id = $1 FOR_UPDATE", values![id]).await?;
        if !tx.run(&format!("DELETE FROM blobs WHERE id = $1 AND {UNUSED} RETURNING id"), values![id]).await?.is_empty()
        {
            self.objects.delete(id).await?;
        }
        tx.commit().await
    }

    /// Deletes what retention and failed uploads left.
    pub(super) async fn collect_blobs(&self) -> Result<()> {
        for row in self.db.read(&format!("SELECT id FROM blobs WHERE {UNUSED}"), values![]).await? {
            self.collect_blob(&row.parse("id")?).await?;
        }
        Ok(())
    }

    pub(super) async fn copy_blobs(&self, data_dir: &Path) -> Result<()> {
        for row in self.db.read("SELECT id FROM blobs", values![]).await? {
            let id = row.parse("id")?;
            let target = data_dir.join("blobs").join(key(&id));
            match if target.exists() { continue } else { self.open_blob(&id).await } {
                Ok(file) => copy(file, &target)?,
                Err(error) if error.kind == ErrorKind::NotFound => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

fn missing_blob(error: std::io::Error) -> Error {
    if error.kind() != std::io::ErrorKind::NotFound {
        return error.into();
    }
    Error::not_found("the file's bytes are not in the blob store; upload it again")
}

fn bucket_error(error: object_store::Error) -> Error {
    if matches!(error, object_store::Error::NotFound { .. }) {
        return missing_blob(std::io::ErrorKind::NotFound.into());
    }
    tracing::warn!(%error, "the bucket failed");
    Error::new(ErrorKind::Unavailable, Code::BucketUnavailable, "the blob store is away; try again")
}
