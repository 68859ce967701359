//! One way to run a statement on either database.
//!
//! Statements use `$1` parameters. Three words in them are replaced for each dialect: `NOW_MS` is the database's clock,
//! which all hosts share; `FOR_UPDATE` and `SKIP_LOCKED` lock rows on Postgres, and SQLite has one writer anyway.

use std::str::FromStr;

use dpc_core::{Code, Error, ErrorKind, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::postgres::{PgPool, PgRow};
use sqlx::sqlite::{SqlitePool, SqliteRow};
use sqlx::{AssertSqlSafe, Postgres, Row as _, Sqlite};

use crate::ids::{BuildId, ComparisonId, ContentId, JobId, LeaseId, Project, Time, TokenId, WorkerId};

#[derive(Clone)]
pub enum Value {
    Text(Option<String>),
    Integer(Option<i64>),
    Real(Option<f64>),
    Bytes(Vec<u8>),
}

macro_rules! value_from {
    ($($from:ty => |$value:ident| $made:expr;)*) => {
        $(impl From<$from> for Value {
            fn from($value: $from) -> Self {
                $made
            }
        })*
    };
}

// Postgres refuses NUL in text.
value_from! {
    &str => |text| Self::Text(Some(text.replace('\0', "\u{fffd}")));
    &String => |text| text.as_str().into();
    String => |text| text.as_str().into();
    Option<&str> => |text| text.map_or(Self::Text(None), Self::from);
    i64 => |number| Self::Integer(Some(number));
    u64 => |number| Self::Integer(Some(number.try_into().unwrap_or(i64::MAX)));
    usize => |number| (number as u64).into();
    bool => |flag| i64::from(flag).into();
    Time => |time| time.0.into();
    f64 => |number| Self::Real(Some(number));
    Option<f64> => |number| Self::Real(number);
    Vec<u8> => |bytes| Self::Bytes(bytes);
}

macro_rules! text_value_from {
    ($($id:ty),*) => {
        value_from! { $(&$id => |id| Self::Text(Some(id.to_string()));)* }
    };
}

text_value_from!(BuildId, ComparisonId, ContentId, JobId, LeaseId, Project, TokenId, WorkerId);

/// A statement's parameters.
macro_rules! values {
    ($($value:expr),* $(,)?) => { vec![$($crate::store::sql::Value::from($value)),*] };
}
pub(super) use values;

pub enum Db {
    /// Writers queue for one connection instead of failing each other with "database is locked".
    Sqlite {
        readers: SqlitePool,
        writer: SqlitePool,
    },
    Postgres(PgPool),
}

pub enum Tx {
    Sqlite(sqlx::Transaction<'static, Sqlite>),
    Postgres(sqlx::Transaction<'static, Postgres>),
}

pub enum SqlRow {
    Sqlite(SqliteRow),
    Postgres(PgRow),
}

/// Statements are this crate's own text; users' values are only ever bound.
macro_rules! fetch {
    ($dialect:ident, $sql:expr, $values:expr, $executor:expr) => {{
        let (now, lock, skip) = match stringify!($dialect) {
            "Sqlite" => ("CAST(unixepoch('subsec') * 1000 AS INTEGER)", "", ""),
            _ => ("CAST(EXTRACT(EPOCH FROM clock_timestamp()) * 1000 AS BIGINT)", "FOR UPDATE", "SKIP LOCKED"),
        };
        let sql = $sql.replace("NOW_MS", now).replace("FOR_UPDATE", lock).replace("SKIP_LOCKED", skip);
        let query = $values.into_iter().fold(sqlx::query::<$dialect>(AssertSqlSafe(sql)), |query, value| match value {
            Value::Text(text) => query.bind(text),
            Value::Integer(number) => query.bind(number),
            Value::Real(number) => query.bind(number),
            Value::Bytes(bytes) => query.bind(bytes),
        });
        Ok(query.fetch_all($executor).await.map_err(database_error)?.into_iter().map(SqlRow::$dialect).collect())
    }};
}

impl Db {
    pub async fn read(&self, sql: &str, values: Vec<Value>) -> Result<Vec<SqlRow>> {
        match self {
            Self::Sqlite { readers, .. } => fetch!(Sqlite, sql, values, readers),
            Self::Postgres(pool) => fetch!(Postgres, sql, values, pool),
        }
    }

    pub async fn one(&self, sql: &str, values: Vec<Value>) -> Result<Option<SqlRow>> {
        Ok(self.read(sql, values).await?.pop())
    }

    /// One statement that commits by itself.
    pub async fn write(&self, sql: &str, values: Vec<Value>) -> Result<Vec<SqlRow>> {
        match self {
            Self::Sqlite { writer, .. } => fetch!(Sqlite, sql, values, writer),
            Self::Postgres(_) => self.read(sql, values).await,
        }
    }

    pub async fn begin(&self) -> Result<Tx> {
        Ok(match self {
            Self::Sqlite { writer, .. } => {
                Tx::Sqlite(writer.begin_with("BEGIN IMMEDIATE").await.map_err(database_error)?)
            }
            Self::Postgres(pool) => Tx::Postgres(pool.begin().await.map_err(database_error)?),
        })
    }
}

impl Tx {
    pub async fn run(&mut self, sql: &str, values: Vec<Value>) -> Result<Vec<SqlRow>> {
        match self {
            Self::Sqlite(tx) => fetch!(Sqlite, sql, values, &mut **tx),
            Self::Postgres(tx) => fetch!(Postgres, sql, values, &mut **tx),
        }
    }

    /// Inserts many rows with few statements. `into` is a table and its columns; `conflict` may be empty.
    pub async fn insert(&mut self, into: &str, rows: Vec<Vec<Value>>, conflict: &str) -> Result<()> {
        let mut rows = rows.into_iter().peekable();
        while rows.peek().is_some() {
            let mut values = Vec::new();
            let tuples: Vec<String> =
                rows.by_ref().take(64).map(|row| format!("({})", bind_all(&mut values, row))).collect();
            self.run(&format!("INSERT INTO {into} VALUES {} {conflict}", tuples.join(", ")), values).await?;
        }
        Ok(())
    }

    pub async fn commit(self) -> Result<()> {
        match self {
            Self::Sqlite(tx) => tx.commit().await.map_err(database_error),
            Self::Postgres(tx) => tx.commit().await.map_err(database_error),
        }
    }
}

/// Adds parameters, and gives their placeholders with commas between.
pub fn bind_all<V: Into<Value>>(values: &mut Vec<Value>, more: impl IntoIterator<Item = V>) -> String {
    let first = values.len() + 1;
    values.extend(more.into_iter().map(Into::into));
    (first..=values.len()).map(|number| format!("${number}")).collect::<Vec<_>>().join(", ")
}

impl SqlRow {
    pub fn get<T>(&self, column: &str) -> Result<T>
    where
        T: for<'r> sqlx::Decode<'r, Sqlite>
            + sqlx::Type<Sqlite>
            + for<'r> sqlx::Decode<'r, Postgres>
            + sqlx::Type<Postgres>,
    {
        match self {
            Self::Sqlite(row) => row.try_get(column).map_err(database_error),
            Self::Postgres(row) => row.try_get(column).map_err(database_error),
        }
    }

    pub fn parse<T: FromStr<Err = Error>>(&self, column: &str) -> Result<T> {
        self.get::<String>(column)?.parse()
    }

    /// A column that holds the name of an enum's variant.
    pub fn variant<T: DeserializeOwned>(&self, column: &str) -> Result<T> {
        serde_json::from_value(self.get::<String>(column)?.into()).map_err(Error::internal)
    }

    pub fn count(&self, column: &str) -> Result<u64> {
        Ok(self.get::<Option<i64>>(column)?.unwrap_or(0).max(0) as u64)
    }

    pub fn time(&self, column: &str) -> Result<Option<Time>> {
        Ok(self.get::<Option<i64>>(column)?.map(Time))
    }
}

pub fn to_json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(Error::internal)
}

pub fn from_json<T: DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(Error::internal)
}

/// As zstd-compressed JSON.
pub fn pack(value: &impl Serialize) -> Result<Vec<u8>> {
    Ok(zstd::bulk::compress(to_json(value)?.as_bytes(), 3)?)
}

pub fn unpack<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    serde_json::from_slice(&zstd::decode_all(bytes)?).map_err(Error::internal)
}

/// Tells a full disk and a passing outage from a fault of our own.
pub fn database_error(error: sqlx::Error) -> Error {
    use sqlx::Error::{Io, PoolClosed, PoolTimedOut, Protocol, Tls, WorkerCrashed};
    let code = error.as_database_error().and_then(|cause| cause.code()).unwrap_or_default();
    let is_sqlite =
        error.as_database_error().is_some_and(|cause| cause.try_downcast_ref::<sqlx::sqlite::SqliteError>().is_some());
    // SQLite: 5 and 6 are busy, 10 is I/O, 13 is full. Postgres: class 08 is the connection, 40 a deadlock,
    // 53 resources, 57 a shutdown, and 25006 a standby that cannot write.
    let primary = code.parse::<u32>().ok().filter(|_| is_sqlite).map(|extended| extended & 0xff);
    if primary == Some(13) || code == "53100" {
        return std::io::Error::from(std::io::ErrorKind::StorageFull).into();
    }
    let is_passing = !is_sqlite && ["08", "40", "53", "57", "25006"].iter().any(|class| code.starts_with(class));
    let is_away = matches!(error, Io(_) | Tls(_) | Protocol(_) | PoolTimedOut | PoolClosed | WorkerCrashed);
    if is_passing || is_away || matches!(primary, Some(5 | 6 | 10)) {
        return Error::new(
            ErrorKind::Unavailable,
            Code::DatabaseUnavailable,
            format!("the database is away ({error}); try again"),
        );
    }
    Error::internal(error)
}
