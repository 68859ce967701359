//! The manual's links lead somewhere.

use std::path::{Path, PathBuf};

use crate::support::assertions::assert_contains;
use crate::support::files::{read_text, repository};

/// The Markdown files in `docs/`.
fn pages() -> Vec<PathBuf> {
    let files = std::fs::read_dir(repository("docs")).unwrap().map(|entry| entry.unwrap().path());
    files.filter(|path| path.extension().unwrap() == "md").collect()
}

/// The page without its blocks of code.
fn prose(page: &Path) -> String {
    read_text(page).split("```").step_by(2).collect()
}

/// The anchor that a forge gives each heading of the page.
fn anchors(page: &Path) -> Vec<String> {
    let anchor = |line: &str| {
        let heading = line.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        heading.chars().filter(|&letter| letter.is_alphanumeric() || letter == '-').collect()
    };
    prose(page).lines().filter(|line| line.starts_with('#')).map(anchor).collect()
}

#[test]
fn every_link_in_the_manual_leads_to_a_file_and_its_heading() {
    for page in pages().into_iter().chain([repository("README.md").into()]) {
        for after_label in prose(&page).split("](").skip(1).filter(|link| !link.starts_with("http")) {
            let link = after_label.split(')').next().unwrap();
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            assert!(target.exists(), "{}: {link}", page.display());
            assert!(anchor.is_empty() || anchors(&target).contains(&anchor.into()), "{}: {link}", page.display());
        }
    }
}

#[test]
fn the_readme_links_to_every_page() {
    let readme = read_text(repository("README.md"));
    for page in pages() {
        assert_contains(&readme, &format!("(docs/{})", page.file_name().unwrap().display()));
    }
}
