//! Reads generated DWARF: the forms that other producers write, and those that symbolizers have got wrong.

mod call_graph;
mod inlining;
mod line_tables;
mod paths;
mod random;
mod units;
