//! Maps Intel GPU kernel instruction pointers to the user's source lines.
//!
//! The supported interfaces are the `dwarf-parser-check` command and its HTTP API. `docs/architecture.md` maps the
//! folders.

mod access;
mod api;
mod cli;
mod examples;
mod ids;
mod jobs;
mod service;
mod store;
mod web;

pub use cli::main;
