//! Maps Intel GPU kernel instruction pointers to the user's source lines.

mod diagnostic;
mod error;

pub mod backend;
pub mod module;
pub mod resolver;
pub mod source;
pub mod table;

pub use diagnostic::{Diagnostic, Severity, first_few};
pub use error::{Error, Kind, Result};
