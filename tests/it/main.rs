//! Drives the real executable. Tests that need other programs are ignored by default, and `.ci/run` runs them all.

mod corpus;
mod program;
mod references;
mod resolve;
