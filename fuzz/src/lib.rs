//! Arbitrary bytes in; a panic out if a parser fails on them. README.md says how to run the targets.
//!
//! The program's folders are included by path, so that they stay private and the server is not built.

// The front ends, which use the rest of these folders, are left out.
#![allow(dead_code, unused_imports)]

#[path = "../../src/backend/mod.rs"]
mod backend;
mod checks;
#[path = "../../src/diagnostic.rs"]
mod diagnostic;
#[path = "../../src/error.rs"]
mod error;
#[path = "../../src/module/mod.rs"]
mod module;
#[path = "../../src/reference/mod.rs"]
mod reference;
#[path = "../../src/source/mod.rs"]
mod source;
#[path = "../../src/table/mod.rs"]
mod table;

pub use checks::{containers, encoding, instructions, references, relocation, tool_output};
