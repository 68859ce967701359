//! Compares a module with a profiler's export, and adds up a profile's samples by source line.

mod addresses;
mod agreement;
mod explanations;
mod hot_lines;
