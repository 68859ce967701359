//! Opening, migrating and copying the store.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use dpc_core::{Code, Error, ErrorKind, Result};
use sqlx::migrate::MigrateError;
use sqlx::postgres::{PgListener, PgPool, PgPoolOptions};
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
use tokio::sync::watch;

use super::blobs::Objects;
use super::sql::{Db, database_error, values};
use super::{Store, migrations};

const SQLITE_FILE: &str = "dpc.sqlite";
const CHANNEL: &str = "dpc_jobs";
/// How long a request waits for a connection before it gets 503.
const PATIENCE: Duration = Duration::from_secs(5);

/// Where the data is.
pub struct StoreLocation {
    pub data_dir: PathBuf,
    /// `None` for SQLite in the data folder.
    pub database_url: Option<String>,
    /// `None` for the data folder.
    pub blob_url: Option<String>,
}

/// What may be done to a store in order to open it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Opening {
    Create,
    /// A mistyped folder must not pass for an empty store.
    Existing,
    /// Not even migrated, so that a backup before an upgrade is one of the old release.
    Untouched,
}

impl StoreLocation {
    /// The file of a SQLite database that does not exist yet.
    pub fn missing_file(&self) -> Option<PathBuf> {
        let file = match &self.database_url {
            None => self.data_dir.join(SQLITE_FILE),
            Some(url) => {
                SqliteConnectOptions::from_str(url).ok().filter(|_| url.starts_with("sqlite:"))?.get_filename().into()
            }
        };
        (!file.exists()).then_some(file)
    }
}

impl Store {
    pub async fn open(location: &StoreLocation, opening: Opening) -> Result<Self> {
        if let Some(file) = location.missing_file().filter(|_| opening != Opening::Create) {
            let message =
                format!("there is no store at {}; pass the server's --data-dir or --database-url", file.display());
            return Err(Error::not_found(message));
        }
        let (data_dir, migrates) = (location.data_dir.clone(), opening != Opening::Untouched);
        for folder in ["tmp", "workers"] {
            std::fs::create_dir_all(data_dir.join(folder))
                .map_err(|error| Error::from(error).about(data_dir.display()))?;
        }
        let objects = Objects::open(location)?;
        let changes = watch::Sender::new(());
        let db = match location.database_url.as_deref() {
            None => {
                sqlite(SqliteConnectOptions::new().filename(data_dir.join(SQLITE_FILE)), &data_dir, migrates).await?
            }
            Some(url) if url.starts_with("sqlite:") => {
                sqlite(SqliteConnectOptions::from_str(url).map_err(database_error)?, &data_dir, migrates).await?
            }
            Some(url) if url.starts_with("postgres") => postgres(url, changes.clone(), migrates).await?,
            Some(_) => {
                return Err(Error::invalid(
                    Code::BadSetting,
                    "the database URL must start with postgres:// or sqlite://",
                ));
            }
        };
        let store = Self { db, objects, data_dir, changes };
        store.clear_scratch();
        Ok(store)
    }

    /// Whether the database and the blob store answer.
    pub async fn ping(&self) -> Result<()> {
        self.db.read("SELECT 1", values![]).await?;
        self.objects.ping().await
    }

    /// Wakes whoever waits for a job. They poll too, so a lost notice only delays them.
    pub(super) async fn announce(&self) {
        self.changes.send_replace(());
        if matches!(self.db, Db::Postgres(_)) {
            let _ = self.db.write(&format!("NOTIFY {CHANNEL}"), values![]).await;
        }
    }

    /// Folds SQLite's log into its file.
    pub async fn close(&self) {
        if let Db::Sqlite { readers, writer } = &self.db {
            readers.close().await;
            writer.close().await;
        }
    }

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
}

async fn sqlite(options: SqliteConnectOptions, data_dir: &Path, migrates: bool) -> Result<Db> {
    // SQLite has no lock of its own for migrations, nor for the switch to its write-ahead log.
    let lock = File::create(data_dir.join("migration.lock"))?;
    lock.lock()?;
    let options = options
        .create_if_missing(true)
        .journal_mode(SqliteJournalMode::Wal)
        .synchronous(SqliteSynchronous::Full)
        .busy_timeout(4 * PATIENCE);
    let pool = |size: u32| {
        SqlitePoolOptions::new().max_connections(size).test_before_acquire(false).acquire_timeout(6 * PATIENCE)
    };
    let writer = pool(1).connect_with(options.clone()).await.map_err(database_error)?;
    if migrates {
        migrations::sqlite().run(&writer).await.map_err(migration_error)?;
    }
    Ok(Db::Sqlite { readers: pool(4).connect_lazy_with(options), writer })
}

async fn postgres(url: &str, changes: watch::Sender<()>, migrates: bool) -> Result<Db> {
    // Fails at once with the cause, where a pool would only report its time-out.
    let mut first = <sqlx::PgConnection as sqlx::Connection>::connect(url).await.map_err(database_error)?;
    if migrates {
        migrations::postgres().run_direct(None, &mut first, false).await.map_err(migration_error)?;
    }
    let pool =
        PgPoolOptions::new().max_connections(10).acquire_timeout(PATIENCE).connect_lazy(url).map_err(database_error)?;
    tokio::spawn(listen(pool.clone(), changes));
    Ok(Db::Postgres(pool))
}

async fn listen(pool: PgPool, changes: watch::Sender<()>) {
    loop {
        if let Ok(mut listener) = PgListener::connect_with(&pool).await
            && listener.listen(CHANNEL).await.is_ok()
        {
            while listener.recv().await.is_ok() {
                changes.send_replace(());
            }
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

fn migration_error(error: MigrateError) -> Error {
    match error {
        MigrateError::Execute(cause) => database_error(cause),
        MigrateError::VersionMissing(_) => {
            Error::new(ErrorKind::Conflict, Code::NewerFormat, "a newer release wrote this database; upgrade")
        }
        other => Error::internal(other),
    }
}
