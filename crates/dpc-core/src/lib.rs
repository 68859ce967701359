//! Maps Intel GPU kernel instruction pointers to the user's source lines.

mod code;
mod diagnostic;
mod error;
mod setting;

pub mod backend;
pub mod module;
pub mod resolver;
pub mod source;
pub mod table;

pub use code::Code;
pub use diagnostic::{Diagnostic, Severity, first_few};
pub use error::{Error, Kind, Result};
pub use setting::Setting;
