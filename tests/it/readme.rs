//! The README's commands work as printed, the manual's links lead somewhere, and it lists every code.

use std::path::Path;
use std::process::Command;

use crate::program::{BINARY, finish, run};
use crate::server::{Store, eventually};

const README: &str = include_str!("../../README.md");
const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn blocks(language: &str) -> Vec<&'static str> {
    README.split("```").filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

fn shell(line: &str) -> String {
    finish(Command::new("sh").args(["-c", &line.replace("cargo run --release --", BINARY)]).current_dir(ROOT)).ok()
}

#[test]
fn the_first_command_prints_what_the_readme_shows() {
    assert_eq!(shell(blocks("sh")[0]), blocks("text")[0]);
}

#[test]
#[ignore = "needs curl"]
fn the_server_and_curl_lines_work() {
    let (store, commands) = (Store::sqlite(), blocks("sh"));
    let flags: Vec<&str> =
        commands[1].strip_prefix("cargo run --release -- serve").unwrap().split_whitespace().collect();
    let server = store.serve(&flags);
    let replies: Vec<String> =
        commands[2].lines().map(|line| shell(&line.replace("localhost:8080", &server.url))).collect();
    assert!(
        replies[0].contains(r#"numerics.hpp","line":16"#) && replies[1].to_lowercase().contains("pass"),
        "{replies:?}"
    );
    eventually("the dashboard shows the examples", || server.get("/").text().contains("/projects/examples"));
}

#[test]
fn every_link_in_the_manual_leads_to_a_file() {
    let pages = std::fs::read_dir(Path::new(ROOT).join("docs")).unwrap().map(|entry| entry.unwrap().path());
    for page in pages.filter(|path| path.extension().unwrap() == "md").chain([Path::new(ROOT).join("README.md")]) {
        for link in std::fs::read_to_string(&page).unwrap().split("](").skip(1).filter(|link| !link.starts_with("http"))
        {
            assert!(
                page.with_file_name(link.split([')', '#']).next().unwrap()).exists(),
                "{}: {link:.40}",
                page.display()
            );
        }
    }
}

#[test]
fn completions_and_the_manual_page_cover_the_subcommands() {
    assert!(run(&["completions", "bash"]).ok().contains("--max-upload"));
    let page = run(&["man"]).ok();
    assert!(
        page.contains(".TH dwarf-parser-check 1")
            && page.contains("OPTIONS OF SERVE")
            && page.contains(r"\-\-all\-ips")
    );
}

#[test]
fn each_subcommand_keeps_its_description_in_its_help_and_the_manual_page() {
    let (help, page) = (run(&["--help"]).ok(), run(&["man"]).ok().replace("\\*(Aq", "'").replace('\\', ""));
    let listed =
        help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.contains("  help"));
    let commands: Vec<_> = listed.map(|line| line.trim().split_once(' ').unwrap()).collect();
    assert!(commands.len() > 10 && page.contains("--rights"));
    for (name, about) in commands {
        assert!(run(&[name, "--help"]).ok().starts_with(about.trim()) && page.contains(about.trim()), "{name}");
    }
}
