//! The manual's links lead somewhere.

use std::path::PathBuf;

use crate::support::files::{read_text, repository};

/// The Markdown files in `docs/`.
fn pages() -> Vec<PathBuf> {
    let files = std::fs::read_dir(repository("docs")).unwrap().map(|entry| entry.unwrap().path());
    files.filter(|path| path.extension().unwrap() == "md").collect()
}

#[test]
fn every_link_in_the_manual_leads_to_a_file() {
    for page in pages().into_iter().chain([repository("README.md").into()]) {
        for after_label in read_text(&page).split("](").skip(1) {
            let target = after_label.split([')', '#']).next().unwrap();
            assert!(target.starts_with("http") || page.with_file_name(target).exists(), "{}: {target}", page.display());
        }
    }
}
