//! The use cases, which the command line, the API and the pages share.

pub mod disk;
pub mod recompile;
pub mod resolver;
pub mod scorecard;
