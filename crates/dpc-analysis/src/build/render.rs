//! A judgement as text, as Markdown for a pull request, and as JUnit XML.

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::digest::Metrics;
use super::figure_gates::{counted, show};
use super::judgement::{Gate, GateStatus, Judgement, Verdict};
use crate::grid::Grid;
use crate::{amount, escape, shortened};

/// Rows of one table.
const ROWS: usize = 10;
const REASON_LENGTH: usize = 400;
/// GitHub takes 65,536 characters in a comment.
const MARKDOWN_LENGTH: usize = 60_000;

/// What a report is about.
#[derive(Clone, Debug, Default)]
pub struct ReportHeading {
    pub project: String,
    pub commit: Option<String>,
    pub branch: Option<String>,
    /// How to speak of the baseline, such as `main at 1a2b3c4`.
    pub baseline: Option<String>,
}

pub fn text(title: &ReportHeading, judgement: &Judgement, metrics: &Metrics) -> String {
    let [headline, subject] =
        [headline(judgement), subject(title, metrics)].map(|line| escape::terminal(&line).into_owned());
    let mut text = format!("{headline}\n{subject}\n\n{}", gates(judgement).text());
    for (title, grid) in sections(judgement) {
        text += &format!("\n{title}\n");
        text.extend(grid.text().lines().map(|line| format!("  {line}\n")));
    }
    text
}

pub fn markdown(title: &ReportHeading, judgement: &Judgement, metrics: &Metrics) -> String {
    let mark = if judgement.verdict == Verdict::Pass { '✅' } else { '❌' };
    let (headline, subject) = (escape::markdown(&headline(judgement)), escape::markdown(&subject(title, metrics)));
    let mut text = format!("## {mark} {headline}\n\n{subject}\n\n{}", gates(judgement).markdown());
    for (title, grid) in sections(judgement) {
        let section = format!("\n### {}\n\n{}", escape::markdown(&title), grid.markdown());
        if text.len() + section.len() > MARKDOWN_LENGTH {
            return text + "\nThe rest is in the JSON report.\n";
        }
        text += &section;
    }
    text
}

/// A test case for each gate.
pub fn junit(title: &ReportHeading, judgement: &Judgement, metrics: &Metrics) -> String {
    // XML cannot hold these two, even escaped.
    let clean = |text: &str| text.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    let name = clean(&escape::terminal(&title.project));
    let mut suite = TestSuite::new(name.as_str());
    suite.set_system_out(clean(&text(title, judgement, metrics)));
    for gate in &judgement.gates {
        let mut status = match gate.status {
            GateStatus::Pass => TestCaseStatus::success(),
            GateStatus::Fail => TestCaseStatus::non_success(NonSuccessKind::Failure),
            GateStatus::Skipped => TestCaseStatus::skipped(),
        };
        let reason = clean(&escape::terminal(&gate.reason));
        let blame = if gate.blame.is_empty() { String::new() } else { clean(&blame(gate, usize::MAX).text()) };
        status.set_message(reason.as_str()).set_description(format!("{reason}\n{blame}"));
        let mut case = TestCase::new(gate.name.as_str(), status);
        let [old, new, change] = figures(gate);
        case.set_classname(format!("debug-info.{name}"))
            .set_system_out(format!("old {old}, new {new}, change {change}"));
        suite.add_test_case(case);
    }
    let mut report = Report::new("dwarf-parser-check");
    report.add_test_suite(suite);
    // Writing text to memory cannot fail.
    report.to_string().unwrap_or_default()
}

fn failed(judgement: &Judgement) -> impl Iterator<Item = &Gate> {
    judgement.gates.iter().filter(|gate| gate.status == GateStatus::Fail)
}

fn headline(judgement: &Judgement) -> String {
    let names: Vec<&str> = failed(judgement).map(|gate| gate.name.as_str()).collect();
    if names.is_empty() { "Debug info: pass".into() } else { format!("Debug info: fail ({})", names.join(", ")) }
}

fn subject(title: &ReportHeading, metrics: &Metrics) -> String {
    let part = |words: &str, value: &Option<String>| value.as_ref().map(|value| format!("{words}{}", shortened(value)));
    format!(
        "Project {}{}{}, {}. {}, {}.",
        shortened(&title.project),
        part(" at ", &title.commit).unwrap_or_default(),
        part(" on ", &title.branch).unwrap_or_default(),
        part("against ", &title.baseline).unwrap_or("with no baseline".into()),
        counted(metrics.kernels as usize, "kernel"),
        counted(metrics.instructions as usize, "instruction"),
    )
}

/// Old, new and change.
fn figures(gate: &Gate) -> [String; 3] {
    let change = match gate.change {
        None => "-".into(),
        Some(0.0) => "0".into(),
        Some(change) if gate.is_share => format!("{:+.1}%", change * 100.0),
        Some(change) => format!("{}{}", if change > 0.0 { "+" } else { "" }, amount(change)),
    };
    [show(gate.old, gate.is_share), show(gate.new, gate.is_share), change]
}

fn gates(judgement: &Judgement) -> Grid {
    let mut grid = Grid::new(["gate", "status", "old", "new", "change", "reason"]);
    for gate in &judgement.gates {
        let status = if gate.status == GateStatus::Fail { "FAIL" } else { gate.status.as_str() };
        let reason = gate.reason.chars().take(REASON_LENGTH).collect();
        grid.row([gate.name.clone(), status.into()].into_iter().chain(figures(gate)).chain([reason]));
    }
    grid
}

fn blame(gate: &Gate, rows: usize) -> Grid {
    let has_figures = gate.blame.iter().any(|blame| blame.new.is_some());
    let mut grid = Grid::new(
        ["kernel", "device"].into_iter().chain(["old", "new"].into_iter().filter(|_| has_figures)).chain(["lines"]),
    );
    for blame in gate.blame.iter().take(rows) {
        let figures =
            [blame.old, blame.new].map(|value| show(value, gate.is_share)).into_iter().filter(|_| has_figures);
        let lines: Vec<String> = blame.lines.iter().map(|line| shortened(line)).collect();
        grid.row(
            [shortened(&blame.display_name), blame.device.clone()].into_iter().chain(figures).chain([lines.join(", ")]),
        );
    }
    grid
}

/// The kernels to blame for each gate that failed, then the kernels that changed.
fn sections(judgement: &Judgement) -> Vec<(String, Grid)> {
    let cut = |count: usize| if count > ROWS { format!(" (the first {ROWS} of {count})") } else { String::new() };
    let section = |gate: &Gate| (format!("To blame for {}{}", gate.name, cut(gate.blamed as usize)), blame(gate, ROWS));
    let mut sections: Vec<_> = failed(judgement).filter(|gate| !gate.blame.is_empty()).map(section).collect();
    let mut changes = Grid::new(["change", "device", "position", "kernel", "was"]);
    for (kind, change) in judgement.changes.iter().take(ROWS) {
        let [position, was] = [&change.position, &change.was].map(|text| text.as_deref().unwrap_or(""));
        changes.row([kind, &change.device, position, &change.display_name, was].map(shortened));
    }
    let count = judgement.changes.iter().count();
    sections.extend((count > 0).then(|| (format!("Kernels that changed{}", cut(count)), changes)));
    sections
}
