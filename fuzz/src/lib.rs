//! Arbitrary bytes in; a panic out if a parser fails on them. README.md says how to run the targets.

mod checks;
mod replay;

pub use checks::{containers, encoding, instructions, references, relocation, tool_output};
