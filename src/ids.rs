//! Defines the types of names, ids and times.
//!
//! Each is checked when it is made from text, so a value of these types is always well formed.

use std::fmt;
use std::str::FromStr;

use dpc_core::{Code, Error, Result};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use utoipa::ToSchema;

/// Defines a type that wraps checked text. `$is_valid` checks it, and `$expected` describes it in the error.
macro_rules! text_type {
    ($(#[$meta:meta])* $name:ident, $is_valid:expr, $expected:literal) => {
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
        #[serde(try_from = "String")]
        $(#[$meta])*
        pub struct $name(String);

        impl TryFrom<String> for $name {
            type Error = Error;

            fn try_from(text: String) -> Result<Self> {
                if !$is_valid(&text) {
                    return Err(bad_id(&text, $expected));
                }
                Ok(Self(text))
            }
        }

        impl FromStr for $name {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self> {
                text.to_owned().try_into()
            }
        }

        impl std::ops::Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.0)
            }
        }
    };
}

fn bad_id(text: &str, expected: &str) -> Error {
    let start: String = text.chars().take(80).collect();
    Error::invalid(Code::BadId, format!("`{start}` is not {expected}"))
}

fn is_hex(text: &str, length: usize) -> bool {
    text.len() == length && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

fn is_uuid(text: &str) -> bool {
    text.len() == 36 && uuid::Uuid::try_parse(text).is_ok()
}

fn is_project(text: &str) -> bool {
    (1..=200).contains(&text.len()) && !text.contains(char::is_control) && !matches!(text.trim(), "" | "." | "..")
}

text_type!(
    /// A project's name.
    #[schema(example = "default")]
    Project, is_project, "a project's name, which is 1 to 200 bytes of printable text"
);
text_type!(
    /// A SHA-256 in hex.
    ContentId, |text| is_hex(text, 64), "an id of a module or reference, which is 64 hex digits"
);
text_type!(
    /// A job's id.
    #[schema(format = "uuid")]
    JobId,
    is_uuid,
    "a job's id, which is a UUID"
);
text_type!(
    /// A build's id, which is also that of its job.
    #[schema(format = "uuid")]
    BuildId,
    is_uuid,
    "a build's id, which is a UUID"
);
text_type!(
    /// A comparison's id.
    #[schema(format = "uuid")]
    ComparisonId,
    is_uuid,
    "a comparison's id, which is a UUID"
);

text_type!(WorkerId, is_uuid, "a worker's id, which is a UUID");
text_type!(
    /// Names one worker's claim on one job.
    LeaseId, is_uuid, "a lease's id, which is a UUID"
);
text_type!(
    /// Names a token without giving its secret away.
    TokenId, |text| is_hex(text, TokenId::LENGTH), "a token's id, which is 12 hex digits"
);

impl Default for Project {
    fn default() -> Self {
        Self("default".into())
    }
}

impl ContentId {
    pub fn from_hasher(hasher: Sha256) -> Self {
        Self(hex::encode(hasher.finalize()))
    }

    pub fn of(bytes: &[u8]) -> Self {
        Self::from_hasher(Sha256::new_with_prefix(bytes))
    }

    /// Hashes several texts. A NUL ends each one, so none may contain a NUL itself.
    pub fn of_parts<'a>(parts: impl IntoIterator<Item = &'a str>) -> Self {
        let mut hasher = Sha256::new();
        for part in parts {
            hasher.update(part);
            hasher.update([0]);
        }
        Self::from_hasher(hasher)
    }

    /// The first 96 bits, which make a shorter key that does not collide by accident.
    pub fn short(&self) -> &str {
        &self.0[..24]
    }
}

/// A version 7 UUID starts with the time, so these ids sort by age.
fn new_uuid() -> String {
    uuid::Uuid::now_v7().to_string()
}

impl JobId {
    pub fn generate() -> Self {
        Self(new_uuid())
    }

    /// An id that sorts after `latest`, also where this machine's clock is behind the one that made that.
    pub fn generate_after(latest: Option<&Self>) -> Self {
        let id = Self::generate();
        let Some(latest) = latest.filter(|&latest| *latest >= id) else { return id };
        let milliseconds = latest.time().0 as u64 + 1;
        let time =
            uuid::Timestamp::from_unix(uuid::NoContext, milliseconds / 1000, (milliseconds % 1000) as u32 * 1_000_000);
        Self(uuid::Uuid::new_v7(time).to_string())
    }

    /// The id of the build that this job checks. A build and its job share one id.
    pub fn build(&self) -> BuildId {
        BuildId(self.0.clone())
    }

    /// When the id was generated. Its first 12 hex digits are that time in milliseconds.
    pub fn time(&self) -> Time {
        let digits = self.0.replace('-', "");
        Time(i64::from_str_radix(&digits[..12], 16).unwrap_or(0))
    }
}

impl BuildId {
    /// The job that checks the build, and holds its locations.
    pub fn job(&self) -> JobId {
        JobId(self.0.clone())
    }
}

impl ComparisonId {
    pub fn generate() -> Self {
        Self(new_uuid())
    }
}

impl WorkerId {
    pub fn generate() -> Self {
        Self(new_uuid())
    }
}

impl LeaseId {
    pub fn generate() -> Self {
        Self(new_uuid())
    }
}

impl TokenId {
    const LENGTH: usize = 12;

    pub fn generate() -> Self {
        Self(uuid::Uuid::new_v4().simple().to_string()[..Self::LENGTH].to_owned())
    }
}

/// An RFC 3339 time. A date alone means its start, in UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "String", into = "String")]
#[schema(value_type = String, format = DateTime)]
pub struct Time(pub i64);

impl Time {
    pub fn now() -> Self {
        Self(jiff::Timestamp::now().as_millisecond())
    }

    /// Returns the start of a UUID for this time.
    /// It sorts before every id generated at this time or later, and after all earlier ones.
    pub fn first_id(self) -> String {
        let milliseconds = self.0.clamp(0, (1 << 48) - 1);
        format!("{:08x}-{:04x}", milliseconds >> 16, milliseconds & 0xffff)
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.3}", jiff::Timestamp::from_millisecond(self.0).unwrap_or_default())
    }
}

impl From<Time> for String {
    fn from(time: Time) -> Self {
        time.to_string()
    }
}

impl TryFrom<String> for Time {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        // A `+` in a query string arrives as a space.
        let with_plus = text.replace(' ', "+");
        let start_of_day = format!("{text}T00:00:00Z");
        for candidate in [&text, &with_plus, &start_of_day] {
            if let Ok(time) = candidate.parse::<jiff::Timestamp>() {
                return Ok(Self(time.as_millisecond()));
            }
        }
        Err(format!("`{text}` is not a time such as 2026-01-31T12:00:00Z"))
    }
}
