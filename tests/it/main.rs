//! Drives the real executable. Tests that need other programs are ignored by default, and `.ci/run` runs them all.

mod access;
mod backends;
mod builds;
mod chaos;
mod corpus;
mod engines;
mod limits;
mod listing;
mod operations;
mod program;
mod references;
mod resolve;
mod scorecard;
mod server;
mod service;
mod takeover;
mod tool_failures;
