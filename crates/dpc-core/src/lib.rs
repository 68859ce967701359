//! Maps Intel GPU kernel instruction pointers to the user's source lines.

mod address;
mod code;
mod diagnostic;
mod error;
mod setting;

pub mod backend;
pub mod module;
pub mod resolver;
pub mod source;
pub mod stored;
pub mod table;

pub use address::{FileOffset, Offset, RuntimeAddress};
pub use code::Code;
pub use diagnostic::{Diagnostic, Severity, first_few};
pub use error::{Error, ErrorKind, Result};
pub use setting::Setting;
