//! Measures the executable against other symbolizers, and prints one Markdown table.
//!
//! `cargo bench` runs every section but `libdw` and `release-1`. `cargo bench -- chains load` runs those that are named.
//! `docs/performance.md` gives the method.

mod backends;
mod chains;
mod comparison;
mod database;
mod folder;
mod history;
mod host_library;
mod large;
mod large_build;
mod load;
mod measure;
mod memory;
mod peers;
mod profile;
mod recovery;
mod server;
mod table;
mod upload;

use large::LargeModule;

/// A section's name on the command line, and the function that prints its rows.
type Section = (&'static str, fn(&LargeModule));

const DEFAULT_SECTIONS: [Section; 15] = [
    ("chains", chains::all_instructions),
    ("lookup", chains::one_instruction),
    ("tree", folder::build_tree),
    ("recovery", recovery::run),
    ("upload", upload::run),
    ("load", load::run),
    ("memory", memory::run),
    ("large-build", large_build::run),
    ("heap", chains::heap),
    ("scaling", chains::scaling),
    ("comparison", comparison::run),
    ("profile", profile::run),
    ("backends", backends::all_but_libdw),
    ("history", history::run),
    ("host-library", host_library::run),
];
/// These take minutes, or need another build, so they run only when named.
const SLOW_SECTIONS: [Section; 2] = [("libdw", backends::libdw), ("release-1", folder::against_release_1)];

fn find_section(wanted: String) -> Section {
    let sections = || DEFAULT_SECTIONS.into_iter().chain(SLOW_SECTIONS);
    let names: Vec<&str> = sections().map(|(name, _)| name).collect();
    sections().find(|(name, _)| *name == wanted).unwrap_or_else(|| panic!("`{wanted}` is not one of {names:?}"))
}

fn main() {
    // Cargo adds `--bench` to the arguments.
    let names = std::env::args().skip(1).filter(|argument| argument != "--bench");
    let chosen: Vec<Section> = names.map(find_section).collect();
    let large = LargeModule::prepare();
    table::print_header();
    for (_, run) in if chosen.is_empty() { &DEFAULT_SECTIONS[..] } else { &chosen } {
        run(&large);
    }
}
