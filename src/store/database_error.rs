//! Classifies database errors: a full disk, a temporary outage, or a fault of our own.

use dpc_core::{Code, Error, ErrorKind};
use sqlx::error::DatabaseError;
use sqlx::sqlite::SqliteError;

const SQLITE_BUSY: u32 = 5;
const SQLITE_LOCKED: u32 = 6;
const SQLITE_IOERR: u32 = 10;
const SQLITE_FULL: u32 = 13;
/// Such as at the limit on open files.
const SQLITE_CANTOPEN: u32 = 14;

const POSTGRES_DISK_FULL: &str = "53100";
/// How the SQLSTATE codes of temporary failures start.
const POSTGRES_TEMPORARY: [&str; 5] = [
    "08",    // The connection failed.
    "40",    // The transaction was rolled back, as after a deadlock.
    "53",    // The server is short of resources.
    "57",    // The server is shutting down.
    "25006", // The server is a standby, which cannot write.
];

enum DatabaseFailure {
    DiskFull,
    Outage,
    Other,
}

pub fn database_error(error: sqlx::Error) -> Error {
    match classify(&error) {
        DatabaseFailure::DiskFull => std::io::Error::from(std::io::ErrorKind::StorageFull).into(),
        DatabaseFailure::Outage => {
            let message = format!("the database is away ({error}); try again");
            Error::new(ErrorKind::Unavailable, Code::DatabaseUnavailable, message)
        }
        DatabaseFailure::Other => Error::internal(error),
    }
}

fn classify(error: &sqlx::Error) -> DatabaseFailure {
    use sqlx::Error::{Database, Io, PoolClosed, PoolTimedOut, Protocol, Tls, WorkerCrashed};
    match error {
        Database(cause) if cause.try_downcast_ref::<SqliteError>().is_some() => classify_sqlite(&**cause),
        Database(cause) => classify_postgres(&**cause),
        Io(_) | Tls(_) | Protocol(_) | PoolTimedOut | PoolClosed | WorkerCrashed => DatabaseFailure::Outage,
        _ => DatabaseFailure::Other,
    }
}

fn classify_sqlite(cause: &dyn DatabaseError) -> DatabaseFailure {
    let extended_code = cause.code().and_then(|code| code.parse::<u32>().ok());
    // The primary result code is the low byte of the extended one.
    match extended_code.map(|code| code & 0xff) {
        Some(SQLITE_FULL) => DatabaseFailure::DiskFull,
        Some(SQLITE_BUSY | SQLITE_LOCKED | SQLITE_IOERR | SQLITE_CANTOPEN) => DatabaseFailure::Outage,
        _ => DatabaseFailure::Other,
    }
}

fn classify_postgres(cause: &dyn DatabaseError) -> DatabaseFailure {
    let code = cause.code().unwrap_or_default();
    if code == POSTGRES_DISK_FULL {
        DatabaseFailure::DiskFull
    } else if POSTGRES_TEMPORARY.iter().any(|prefix| code.starts_with(prefix)) {
        DatabaseFailure::Outage
    } else {
        DatabaseFailure::Other
    }
}
