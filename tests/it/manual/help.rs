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

/// The long flags that `--help` lists before its second heading of flags.
fn first_flags(command: &[&str]) -> Vec<String> {
    let help = run(&[command, &["-h"]].concat()).ok();
    let options = help.lines().skip_while(|line| *line != "Options:").take_while(|line| !line.is_empty());
    let flag_lines = options.filter(|line| line.trim_start().starts_with('-'));
    flag_lines.filter_map(|line| line.split_whitespace().find(|word| word.starts_with("--"))).map(Into::into).collect()
}

#[test]
fn help_shows_the_common_flags_first() {
    assert_eq!(first_flags(&[])[..3], ["--dwarf-file", "--kernel", "--ip"]);
    assert_eq!(first_flags(&["hot"])[..3], ["--dwarf-file", "--kernel", "--reference"]);
    for command in [&[][..], &["hot"], &["diff"], &["submit"], &["serve"]] {
        let flags = first_flags(command);
        assert!((3..=14).contains(&flags.len()), "{command:?} starts with {flags:?}");
    }
}
