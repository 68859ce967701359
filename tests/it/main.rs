//! Drives the real executable. Tests that need other programs are ignored by default, and `.ci/run` runs them all.

mod access;
mod backends;
mod builds;
mod chaos;
mod containers;
mod corpus;
mod engines;
mod faults;
mod faults_calls;
mod generated;
mod generated_dwarf;
mod generated_elf;
mod generated_zebin;
mod limits;
mod listing;
mod operations;
mod program;
mod readme;
mod references;
mod relink;
mod resolve;
mod scorecard;
mod server;
mod service;
mod takeover;
mod tool_failures;
