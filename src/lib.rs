//! Maps Intel GPU kernel instruction pointers to the user's source lines.
//!
//! The supported interfaces are the `dwarf-parser-check` command and its HTTP API. `docs/architecture.md` maps the
//! folders.

mod api;
mod backend;
mod cli;
mod diagnostic;
mod error;
mod jobs;
mod module;
mod reference;
mod report;
mod service;
mod source;
mod store;
mod table;
mod units;
mod web;

pub use cli::main;
