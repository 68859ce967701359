//! Copies a SQLite store into a new data folder.

use std::fs::{self, File};
use std::path::Path;

use dpc_core::{Code, Error, ErrorKind, Result};
use sqlx::sqlite::{SqliteConnectOptions, SqlitePool};
use tempfile::NamedTempFile;

use super::blob_store::{blob_path, is_whole_in, move_atomically};
use super::connect::{INCOMPLETE_BACKUP, SQLITE_FILE};
use super::database_error::database_error;
use super::sql::{Db, values};
use super::verify::{Damage, linked_blobs};
use super::{Store, is_lost};
use crate::ids::ContentId;

/// What the database is called until the backup is whole.
const PARTIAL_FILE: &str = "dpc.sqlite.partial";

impl Store {
    /// Writes a data folder that a server can start from, while others keep using this one.
    /// Returns the files that it lacks, since they are lost here. It goes on with a backup that was interrupted.
    pub async fn back_up(&self, target: &Path) -> Result<Vec<Damage>> {
        if matches!(self.db, Db::Postgres(_)) {
            return Err(Error::invalid(Code::BadSetting, "back Postgres up with pg_dump, and then copy the blobs"));
        }
        let [file, partial, marker] = [SQLITE_FILE, PARTIAL_FILE, INCOMPLETE_BACKUP].map(|name| target.join(name));
        if file.exists() && !marker.exists() {
            let message = format!("{} exists; choose a new folder", file.display());
            return Err(Error::new(ErrorKind::Conflict, Code::AlreadyExists, message));
        }
        fs::create_dir_all(target)?;
        File::create(&marker)?;
        File::open(target)?.sync_all()?;

        // Blobs are copied before and after the database, so that neither an upload nor a deletion meanwhile leaves
        // a row without its bytes.
        let blob_folder = target.join("blobs");
        fs::create_dir_all(target.join("tmp"))?;
        for blob in linked_blobs(&self.db).await?.keys() {
            if !is_whole_in(&blob_folder, blob) {
                self.copy_blob(blob, &blob_folder).await?;
            }
        }
        // The copy goes only into a file that is empty.
        File::create(&partial)?;
        self.db.read("VACUUM INTO $1", values![&*partial.to_string_lossy()]).await?;
        File::open(&partial)?.sync_all()?;
        let lost = self.copy_remaining_blobs(&partial, &blob_folder).await?;

        fs::rename(&partial, &file)?;
        File::open(target)?.sync_all()?;
        fs::remove_file(&marker)?;
        File::open(target)?.sync_all()?;
        Ok(lost)
    }

    /// Copies the blobs that the copied database has and the folder still lacks.
    async fn copy_remaining_blobs(&self, database: &Path, blob_folder: &Path) -> Result<Vec<Damage>> {
        let options = SqliteConnectOptions::new().filename(database).immutable(true);
        let pool = SqlitePool::connect_with(options).await.map_err(database_error)?;
        let linked = linked_blobs(&Db::Sqlite { readers: pool.clone(), writer: pool.clone() }).await?;
        pool.close().await;

        let mut lost = Vec::new();
        for (blob, links) in linked {
            if !blob_folder.join(blob_path(&blob)).exists()
                && let Some(cause) = self.copy_blob(&blob, blob_folder).await?
            {
                lost.extend(links.into_iter().map(|link| link.damage(&cause)));
            }
        }
        Ok(lost)
    }

    /// Returns the cause if the blob is missing or damaged.
    async fn copy_blob(&self, id: &ContentId, blob_folder: &Path) -> Result<Option<Error>> {
        let mut copy = NamedTempFile::new_in(blob_folder.with_file_name("tmp"))?;
        match self.open_blob(id).await.and_then(|file| file.check_and_copy(&mut copy)) {
            Ok(()) => move_atomically(copy, &blob_folder.join(blob_path(id))).map(|()| None),
            Err(error) if is_lost(&error) => Ok(Some(error)),
            Err(error) => Err(error),
        }
    }
}
