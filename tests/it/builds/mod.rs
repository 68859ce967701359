//! Sends builds as CI does, and checks their verdicts, baselines, references and history.

mod ancestors;
mod baselines;
mod code;
mod events;
mod history;
mod large;
mod lookups;
mod references;
mod requests;
mod submit;
mod submit_network;
mod verdicts;
