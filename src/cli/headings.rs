//! The headings of `--help`. Common flags have none, so they come first.

pub const ADDRESSES: &str = "Other kinds of address";
pub const CODE: &str = "Choosing and reading the code";
pub const SOURCE_FILES: &str = "Whose files are whose";
pub const BUILD: &str = "Naming the build and its baseline";
pub const ACCESS: &str = "Access";
pub const JOBS: &str = "Jobs";
pub const LIMITS: &str = "Limits";
