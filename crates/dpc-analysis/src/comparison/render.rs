//! A comparison as text, Markdown and CSV.

use dpc_core::Severity;

use super::{Category, Comparison, ComparisonEntry, ExplanationTotal, PathMatch, Side, Summary};
use crate::alignment::{describe, signed_hex};
use crate::grid::{Grid, csv_record};
use crate::{amount, escape, percent, shortened};

pub const CSV_HEADER: &str = "kernel,image,offset,category,explanation,backend_file,backend_line,reference_file,reference_line,weight,path_match\n";

/// What a reader takes in. JSON and CSV have everything.
const GROUPS_SHOWN: usize = 10;
const KERNELS_SHOWN: usize = 30;

pub fn text(comparison: &Comparison) -> String {
    let mut text = format!("{}\n\n{}", escape::terminal(&headline(comparison)), kernels(comparison).text());
    text += &format!("\n{}\n", method(comparison));
    for total in &comparison.explanations {
        text += &format!("\n{}\n", title(total));
        text.extend(groups(comparison, total).text().lines().map(|line| format!("  {line}\n")));
    }
    text
}

pub fn markdown(comparison: &Comparison) -> String {
    let mut text = format!("## {}\n\n{}", escape::markdown(&headline(comparison)), kernels(comparison).markdown());
    text += &format!("\n{}\n", method(comparison));
    for total in &comparison.explanations {
        text += &format!("\n### {}\n\n{}", title(total), groups(comparison, total).markdown());
    }
    let warnings = comparison.diagnostics.iter().filter(|found| found.severity > Severity::Info);
    text.extend(
        warnings.take(GROUPS_SHOWN).map(|found| format!("\n> **Warning:** {}\n", escape::markdown(&found.message))),
    );
    text
}

pub fn csv(comparison: &Comparison) -> String {
    csv_rows(&comparison.entries).fold(CSV_HEADER.to_owned(), |text, row| text + &row)
}

/// A line for each entry, to follow [`CSV_HEADER`].
pub fn csv_rows(entries: &[ComparisonEntry]) -> impl Iterator<Item = String> + '_ {
    let mut cells = rustc_hash::FxHashMap::default();
    entries.iter().map(move |entry| {
        let [backend, reference] = [&entry.backend, &entry.reference].map(Option::as_ref);
        let mut row = String::with_capacity(256);
        let mut add = |text: Option<&std::sync::Arc<str>>, rest: std::fmt::Arguments<'_>| {
            // Few names repeat over many rows, so each is quoted once.
            if let Some(text) = text {
                row.push_str(cells.entry(text.clone()).or_insert_with(|| csv_record([&**text])));
            }
            let _ = std::fmt::write(&mut row, rest);
        };
        let line =
            |side: Option<&Side>| side.and_then(|side| side.line).map(|line| line.to_string()).unwrap_or_default();
        let (category, explanation) = (entry.category.as_str(), entry.explanation.map_or("", |why| why.as_str()));
        let weight = entry.weight.map(amount).unwrap_or_default();
        let path = entry.path_match.map_or("", |kind| if kind == PathMatch::Exact { "exact" } else { "normalized" });
        add(Some(&entry.kernel), format_args!(",{},{},{category},{explanation},", entry.image, entry.offset));
        add(backend.and_then(|side| side.file.as_ref()), format_args!(",{},", line(backend)));
        add(reference.and_then(|side| side.file.as_ref()), format_args!(",{},{weight},{path}\n", line(reference)));
        row
    })
}

fn headline(comparison: &Comparison) -> String {
    let Summary { agreement, weighted_agreement, matched, reference_with_line, .. } = comparison.summary;
    if agreement.is_none() {
        return "No agreement to measure: the reference has no lines".into();
    }
    let weighted = comparison.weight.as_ref().map(|name| format!(", {} by {name}", percent(weighted_agreement)));
    let weighted = weighted.unwrap_or_default();
    format!("Agreement {} ({matched} of {reference_with_line} addresses with a line){weighted}", percent(agreement))
}

fn method(comparison: &Comparison) -> String {
    let by_frame = &comparison.summary.agreement_by_frame;
    let [innermost, user, any] = [by_frame.innermost, by_frame.user, by_frame.any].map(percent);
    format!(
        "Frame compared: {}. Agreement by frame: innermost {innermost}, user {user}, any {any}.\nAddresses were read as {}.",
        comparison.frame.as_str(),
        describe(comparison.address_space),
    )
}

fn kernels(comparison: &Comparison) -> Grid {
    let mut grid = Grid::new(Category::ALL.map(Category::as_str).into_iter().chain(["agreement", "device", "kernel"]));
    let mut add = |summary: &Summary, device: &str, name: &str| {
        let counts = summary.counts().map(|count| count.to_string());
        grid.row(counts.into_iter().chain([percent(summary.agreement), device.into(), shortened(name)]));
    };
    let mut worst: Vec<_> = comparison.kernels.iter().collect();
    worst.sort_by_key(|kernel| std::cmp::Reverse(kernel.summary.reference_with_line - kernel.summary.matched));
    worst.iter().take(KERNELS_SHOWN).for_each(|kernel| add(&kernel.summary, &kernel.device, &kernel.display_name));
    if worst.len() > 1 {
        let cut =
            if worst.len() > KERNELS_SHOWN { format!(" (the worst {KERNELS_SHOWN} are above)") } else { String::new() };
        add(&comparison.summary, "", &format!("all {} kernels{cut}", worst.len()));
    }
    grid
}

fn title(total: &ExplanationTotal) -> String {
    let noun = if total.addresses == 1 { "address" } else { "addresses" };
    let is_cut = total.groups > GROUPS_SHOWN as u64;
    let cut = if is_cut { format!(" (the largest {GROUPS_SHOWN} of {} groups)", total.groups) } else { String::new() };
    format!("{} {noun}: {}{cut}", total.addresses, total.explanation.sentence())
}

fn groups(comparison: &Comparison, total: &ExplanationTotal) -> Grid {
    let weight = comparison.weight.as_ref().map(|_| "weight");
    let mut grid =
        Grid::new(["addresses"].into_iter().chain(weight).chain(["category", "backend", "reference", "first at"]));
    for group in comparison.groups.iter().filter(|group| group.explanation == total.explanation).take(GROUPS_SHOWN) {
        let weight = weight.map(|_| group.weight.map_or("-".into(), amount));
        let kernel = shortened(&dpc_core::table::names::display_name(&group.kernel));
        let first = format!("{kernel} {}", signed_hex(group.offset));
        let rest = [group.category.as_str().into(), side(&group.backend), side(&group.reference), first];
        grid.row([group.addresses.to_string()].into_iter().chain(weight).chain(rest));
    }
    grid
}

fn side(side: &Option<Side>) -> String {
    match side {
        None => "absent".into(),
        Some(Side { line: None, .. }) => "no line".into(),
        Some(Side { file: None, line: Some(line) }) => format!("line {line}"),
        Some(Side { file: Some(file), line: Some(line) }) => {
            // The last folders tell files apart, and a toolchain's whole path would not fit the line.
            let cut = file.rmatch_indices('/').nth(2).filter(|_| file.len() > 40);
            format!("{}:{line}", shortened(&cut.map_or(file.to_string(), |(at, _)| format!("…{}", &file[at..]))))
        }
    }
}
