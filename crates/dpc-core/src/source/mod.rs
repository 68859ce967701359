//! Paths and frames in; their origin and the user's location out. No DWARF and no I/O.

mod choice;
mod origin;
pub mod path;

pub use choice::{Candidate, Via, choose};
pub use origin::{Origin, OriginRule, PathMap, SourceFile, SourceRules};
