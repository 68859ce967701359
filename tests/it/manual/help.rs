//! `--help`, shell completions and the manual page.

use crate::support::assertions::{assert_contains, assert_starts_with};
use crate::support::program::run;

#[test]
fn completions_cover_the_subcommands() {
    assert_contains(&run(&["completions", "bash"]).ok(), "--max-upload");
}

#[test]
fn the_manual_page_covers_the_subcommands() {
    let page = run(&["man"]).ok();
    assert_contains(&page, ".TH dwarf-parser-check 1");
    assert_contains(&page, "OPTIONS OF SERVE");
    assert_contains(&page, r"\-\-all\-ips");
}

#[test]
fn each_subcommand_keeps_its_description_in_its_help_and_the_manual_page() {
    let unescaped_page = run(&["man"]).ok().replace("\\*(Aq", "'").replace('\\', "");
    assert_contains(&unescaped_page, "--rights");

    let help = run(&["--help"]).ok();
    let after_heading = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let subcommands: Vec<&str> = after_heading.take_while(|line| !line.contains("  help")).collect();
    assert!(subcommands.len() > 10, "{help}");
    for line in subcommands {
        let (name, description) = line.trim().split_once(' ').unwrap();
        assert_starts_with(&run(&[name, "--help"]).ok(), description.trim());
        assert_contains(&unescaped_page, description.trim());
    }
}
