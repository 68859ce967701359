//! Feeds arbitrary bytes to the parsers, and panics if one fails on them. README.md says how to run the targets.

mod checks;
mod replay;

pub use checks::{containers, encoding, instructions, references, relocation, spirv, tool_output};
