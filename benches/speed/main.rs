//! Runs the executable and its peers, and prints one Markdown table. `docs/performance.md` gives the method.
//!
//! `cargo bench` runs every section but `libdw`. `cargo bench -- chains load` runs those that are named.

mod backends;
mod chains;
mod comparison;
mod database;
mod history;
mod host_library;
mod large;
mod load;
mod measure;
mod peers;
mod server;
mod table;
mod upload;

use large::Large;

type Section = (&'static str, fn(&Large));

const USUAL: [Section; 10] = [
    ("chains", chains::all),
    ("lookup", chains::one),
    ("upload", upload::run),
    ("load", load::run),
    ("heap", chains::heap),
    ("scaling", chains::scaling),
    ("comparison", comparison::run),
    ("backends", backends::quick),
    ("history", history::run),
    ("host-library", host_library::run),
];
const ON_REQUEST: [Section; 1] = [("libdw", backends::libdw)];

fn main() {
    let known = || USUAL.into_iter().chain(ON_REQUEST);
    let find = |wanted: String| {
        let names: Vec<&str> = known().map(|(name, _)| name).collect();
        known().find(|(name, _)| *name == wanted).unwrap_or_else(|| panic!("`{wanted}` is not one of {names:?}"))
    };
    let named: Vec<Section> = std::env::args().skip(1).filter(|argument| argument != "--bench").map(find).collect();
    let large = Large::prepare();
    table::header();
    for (_, run) in if named.is_empty() { &USUAL[..] } else { &named } {
        run(&large);
    }
}
