//! Copies a SQLite store into a new data folder.

use std::fs::File;
use std::path::Path;

use dpc_core::{Code, Error, ErrorKind, Result};

use super::Store;
use super::blob_store::{blob_path, copy_atomically};
use super::connect::SQLITE_FILE;
use super::sql::{Db, values};

impl Store {
    /// Writes a data folder that a server can start from, while others keep using this one.
    pub async fn back_up(&self, target: &Path) -> Result<()> {
        if matches!(self.db, Db::Postgres(_)) {
            return Err(Error::invalid(Code::BadSetting, "back Postgres up with pg_dump, and then copy the blobs"));
        }
        let file = target.join(SQLITE_FILE);
        if file.exists() {
            return Err(Error::new(
                ErrorKind::Conflict,
                Code::AlreadyExists,
                format!("{} exists; choose a new folder", file.display()),
            ));
        }
        std::fs::create_dir_all(target)?;
        // Blobs are copied before and after the database, so that neither an upload nor a deletion meanwhile leaves
        // a row without its bytes.
        self.copy_blobs(target).await?;
        self.db.write("VACUUM INTO $1", values![&*file.to_string_lossy()]).await?;
        File::open(&file)?.sync_all()?;
        self.copy_blobs(target).await
    }

    /// Copies the blobs that `data_dir` does not have yet.
    async fn copy_blobs(&self, data_dir: &Path) -> Result<()> {
        for row in self.db.read("SELECT id FROM blobs", values![]).await? {
            let id = row.parse("id")?;
            let target = data_dir.join("blobs").join(blob_path(&id));
            if target.exists() {
                continue;
            }
            match self.open_blob(&id).await {
                Ok(file) => copy_atomically(file, &target)?,
                // It is still being uploaded, or has just been deleted.
                Err(error) if error.kind == ErrorKind::NotFound => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}
