//! Opens the store, migrates its schema, and passes on notices of job changes.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use dpc_core::{Code, Error, ErrorKind, Result};
use sqlx::migrate::MigrateError;
use sqlx::postgres::{PgConnectOptions, PgListener, PgPool, PgPoolOptions};
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
use tokio::sync::watch;

use super::blob_store::BlobStore;
use super::database_error::database_error;
use super::sql::{Db, values};
use super::{Store, migrations};

pub const SQLITE_FILE: &str = "dpc.sqlite";
/// This file is in a backup's folder until the backup is whole.
pub const INCOMPLETE_BACKUP: &str = "backup-incomplete";
/// The Postgres channel on which processes tell each other of job changes.
const JOB_CHANNEL: &str = "dpc_jobs";
/// How long a request waits for a Postgres connection before it gets 503.
const POSTGRES_ACQUIRE_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a request waits for a SQLite connection before it gets 503.
const SQLITE_ACQUIRE_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a statement waits for a lock that another process holds.
const SQLITE_BUSY_TIMEOUT: Duration = Duration::from_secs(20);

/// Where the data is.
pub struct StoreLocation {
    pub data_dir: PathBuf,
    /// `None` for SQLite in the data folder.
    pub database_url: Option<String>,
    /// `None` for the data folder.
    pub blob_url: Option<String>,
    /// How long a bucket may be silent.
    pub bucket_timeout: Duration,
}

/// What may be done to a store in order to open it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OpenMode {
    CreateIfMissing,
    /// Fails if there is no store, so that a mistyped folder does not pass for an empty one.
    Existing,
    /// As `Existing`, and runs no migrations, so that a backup before an upgrade has the old release's schema.
    Unmigrated,
}

impl StoreLocation {
    /// Returns the database's path if it is a SQLite file that does not exist yet.
    pub fn missing_file(&self) -> Option<PathBuf> {
        let file = match &self.database_url {
            None => self.data_dir.join(SQLITE_FILE),
            Some(url) if url.starts_with("sqlite:") => SqliteConnectOptions::from_str(url).ok()?.get_filename().into(),
            Some(_) => return None,
        };
        if file.exists() { None } else { Some(file) }
    }
}

impl Store {
    pub async fn open(location: &StoreLocation, mode: OpenMode) -> Result<Self> {
        if location.data_dir.join(INCOMPLETE_BACKUP).exists() {
            let message = format!(
                "{} is a backup that did not finish; run `backup` into it again, or use another",
                location.data_dir.display()
            );
            return Err(Error::new(ErrorKind::Conflict, Code::IncompleteBackup, message));
        }
        if mode != OpenMode::CreateIfMissing
            && let Some(file) = location.missing_file()
        {
            let message =
                format!("there is no store at {}; pass the server's --data-dir or --database-url", file.display());
            return Err(Error::not_found(message));
        }
        let data_dir = location.data_dir.clone();
        for folder in ["tmp", "workers"] {
            std::fs::create_dir_all(data_dir.join(folder))
                .map_err(|error| Error::from(error).about(data_dir.display()))?;
        }
        let blobs = BlobStore::open(location)?;
        let changes = watch::Sender::new(());
        let db = connect(location, mode, &changes).await?;
        let store = Self { db, blobs, data_dir, changes };
        store.clear_scratch();
        Ok(store)
    }

    /// Fails unless both the database and the blob store answer.
    pub async fn ping(&self) -> Result<()> {
        self.db.read("SELECT 1", values![]).await?;
        self.blobs.ping().await
    }

    /// Wakes whoever waits for a job. They poll too, so a lost notice only delays them.
    pub(super) async fn notify_job_change(&self) {
        self.changes.send_replace(());
        if matches!(self.db, Db::Postgres(_)) {
            let _ = self.db.write(&format!("NOTIFY {JOB_CHANNEL}"), values![]).await;
        }
    }

    /// Closes SQLite's connections, which folds its write-ahead log into the database file.
    pub async fn close(&self) {
        if let Db::Sqlite { readers, writer } = &self.db {
            readers.close().await;
            writer.close().await;
        }
    }
}

async fn connect(location: &StoreLocation, mode: OpenMode, changes: &watch::Sender<()>) -> Result<Db> {
    let data_dir = &location.data_dir;
    let migrates = mode != OpenMode::Unmigrated;
    match location.database_url.as_deref() {
        None => {
            let options = SqliteConnectOptions::new().filename(data_dir.join(SQLITE_FILE));
            connect_sqlite(options, data_dir, migrates).await
        }
        Some(url) if url.starts_with("sqlite:") => {
            let options = SqliteConnectOptions::from_str(url).map_err(database_error)?;
            connect_sqlite(options, data_dir, migrates).await
        }
        Some(url) if url.starts_with("postgres") => connect_postgres(url, changes.clone(), migrates).await,
        Some(_) => Err(Error::invalid(Code::BadSetting, "the database URL must start with postgres:// or sqlite://")),
    }
}

async fn connect_sqlite(options: SqliteConnectOptions, data_dir: &Path, migrates: bool) -> Result<Db> {
    // SQLite has no lock of its own for migrations, nor for the switch to its write-ahead log.
    let lock = File::create(data_dir.join("migration.lock"))?;
    lock.lock()?;
    let options = options
        .create_if_missing(true)
        .journal_mode(SqliteJournalMode::Wal)
        .synchronous(SqliteSynchronous::Full)
        .busy_timeout(SQLITE_BUSY_TIMEOUT);
    let pool = |size: u32| {
        SqlitePoolOptions::new()
            .max_connections(size)
            .test_before_acquire(false)
            .acquire_timeout(SQLITE_ACQUIRE_TIMEOUT)
    };
    let writer = pool(1).connect_with(options.clone()).await.map_err(database_error)?;
    if migrates {
        migrations::sqlite().run(&writer).await.map_err(migration_error)?;
    }
    Ok(Db::Sqlite { readers: pool(4).connect_lazy_with(options), writer })
}

async fn connect_postgres(url: &str, changes: watch::Sender<()>, migrates: bool) -> Result<Db> {
    // PgBouncer refuses this start-up parameter. It only affects numbers that are sent as text, and ours are binary.
    let options = PgConnectOptions::from_str(url).map_err(database_error)?.extra_float_digits(None);
    // A single connection fails at once and gives the cause. A pool would only report its time-out.
    let mut connection =
        <sqlx::PgConnection as sqlx::Connection>::connect_with(&options).await.map_err(database_error)?;
    if migrates {
        migrations::postgres().run_direct(None, &mut connection, false).await.map_err(migration_error)?;
    }
    let pool =
        PgPoolOptions::new().max_connections(10).acquire_timeout(POSTGRES_ACQUIRE_TIMEOUT).connect_lazy_with(options);
    tokio::spawn(forward_job_changes(pool.clone(), changes));
    Ok(Db::Postgres(pool))
}

/// Passes Postgres's notifications on to `changes`, and reconnects whenever the connection is lost.
async fn forward_job_changes(pool: PgPool, changes: watch::Sender<()>) {
    loop {
        if let Ok(mut listener) = PgListener::connect_with(&pool).await
            && listener.listen(JOB_CHANNEL).await.is_ok()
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
