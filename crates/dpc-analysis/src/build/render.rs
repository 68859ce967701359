//! Renders a judgement as text for a terminal, and as Markdown for a pull request.

use dpc_core::names::short_name;

use super::figures::Metrics;
use super::judgement::{Changes, Gate, GateStatus, Judgement, Verdict};
use crate::grid::Grid;
use crate::{amount, escape, percent, shortened};

/// The most kernels that one table lists.
const MAX_ROWS: usize = 10;
const MAX_REASON_LENGTH: usize = 400;
/// GitHub takes 65,536 characters in a comment.
const MAX_MARKDOWN_LENGTH: usize = 60_000;

/// Says which build a report is about.
#[derive(Clone, Debug, Default)]
pub struct ReportHeading {
    pub project: String,
    pub commit: Option<String>,
    pub branch: Option<String>,
    /// A description of the baseline, such as `main at 1a2b3c4`.
    pub baseline: Option<String>,
}

/// A titled table below the table of gates.
struct JudgementSection {
    title: String,
    grid: Grid,
}

pub fn text(heading: &ReportHeading, judgement: &Judgement, metrics: &Metrics) -> String {
    let mut text = format!(
        "{}\n{}\n\n{}",
        escape::terminal(&headline(judgement)),
        escape::terminal(&describe_build(heading, metrics)),
        gates_grid(judgement).text()
    );
    for section in sections(judgement) {
        text += &format!("\n{}\n", section.title);
        for line in section.grid.text().lines() {
            text += &format!("  {line}\n");
        }
    }
    text
}

pub fn markdown(heading: &ReportHeading, judgement: &Judgement, metrics: &Metrics) -> String {
    let icon = if judgement.verdict == Verdict::Pass { '✅' } else { '❌' };
    let headline = escape::markdown(&headline(judgement));
    let build = escape::markdown(&describe_build(heading, metrics));
    let mut text = format!("## {icon} {headline}\n\n{build}\n\n{}", gates_grid(judgement).markdown());
    for section in sections(judgement) {
        let section = format!("\n### {}\n\n{}", escape::markdown(&section.title), section.grid.markdown());
        if text.len() + section.len() > MAX_MARKDOWN_LENGTH {
            return text + "\nThe rest is in the JSON report.\n";
        }
        text += &section;
    }
    text
}

fn failed_gates(judgement: &Judgement) -> impl Iterator<Item = &Gate> {
    judgement.gates.iter().filter(|gate| gate.status == GateStatus::Fail)
}

fn headline(judgement: &Judgement) -> String {
    let names: Vec<&str> = failed_gates(judgement).map(|gate| gate.name.as_str()).collect();
    if names.is_empty() { "Debug info: pass".into() } else { format!("Debug info: fail ({})", names.join(", ")) }
}

fn describe_build(heading: &ReportHeading, metrics: &Metrics) -> String {
    let mut build = format!("Project {}", shortened(&heading.project));
    if let Some(commit) = &heading.commit {
        build += &format!(" at {}", shortened(commit));
    }
    if let Some(branch) = &heading.branch {
        build += &format!(" on {}", shortened(branch));
    }
    let baseline = match &heading.baseline {
        Some(baseline) => format!("against {}", shortened(baseline)),
        None => "with no baseline".into(),
    };
    let kernels = counted(metrics.kernels as usize, "kernel");
    let instructions = counted(metrics.instructions as usize, "instruction");
    format!("{build}, {baseline}. {kernels}, {instructions}.")
}

fn gates_grid(judgement: &Judgement) -> Grid {
    let mut grid = Grid::new(["gate", "status", "old", "new", "change", "reason"]);
    for gate in &judgement.gates {
        let status = if gate.status == GateStatus::Fail { "FAIL" } else { gate.status.as_str() };
        let [old, new, change] = figure_cells(gate);
        let reason = gate.reason.chars().take(MAX_REASON_LENGTH).collect();
        grid.row([gate.name.clone(), status.into(), old, new, change, reason]);
    }
    grid
}

/// A gate's old figure, its new figure and the change between them.
pub fn figure_cells(gate: &Gate) -> [String; 3] {
    let change = match gate.change {
        None => "-".into(),
        Some(0.0) => "0".into(),
        Some(change) if gate.is_share => format!("{:+.1}%", change * 100.0),
        Some(change) if change > 0.0 => format!("+{}", amount(change)),
        Some(change) => amount(change),
    };
    [format_figure(gate.old, gate.is_share), format_figure(gate.new, gate.is_share), change]
}

/// The kernels to blame for each gate that failed, then the kernels that changed.
fn sections(judgement: &Judgement) -> Vec<JudgementSection> {
    let mut sections = Vec::new();
    for gate in failed_gates(judgement).filter(|gate| !gate.blame.is_empty()) {
        let title = format!("To blame for {}{}", gate.name, truncation_suffix(gate.blamed as usize));
        sections.push(JudgementSection { title, grid: blame_grid(gate, MAX_ROWS) });
    }
    let change_count = judgement.changes.iter().count();
    if change_count > 0 {
        let title = format!("Kernels that changed{}", truncation_suffix(change_count));
        sections.push(JudgementSection { title, grid: changes_grid(&judgement.changes) });
    }
    sections
}

/// What a title adds if its table cannot list all `count` kernels.
fn truncation_suffix(count: usize) -> String {
    if count > MAX_ROWS { format!(" (the first {MAX_ROWS} of {count})") } else { String::new() }
}

pub fn blame_grid(gate: &Gate, max_rows: usize) -> Grid {
    let has_figures = gate.blame.iter().any(|blame| blame.new.is_some());
    let mut grid = if has_figures {
        Grid::new(["kernel", "device", "old", "new", "lines"])
    } else {
        Grid::new(["kernel", "device", "lines"])
    };
    for blame in gate.blame.iter().take(max_rows) {
        let mut cells = vec![short_name(&blame.kernel), blame.device.clone()];
        if has_figures {
            cells.push(format_figure(blame.old, gate.is_share));
            cells.push(format_figure(blame.new, gate.is_share));
        }
        let lines: Vec<String> = blame.lines.iter().map(|line| shortened(line)).collect();
        cells.push(lines.join(", "));
        grid.row(cells);
    }
    grid
}

fn changes_grid(changes: &Changes) -> Grid {
    let mut grid = Grid::new(["change", "device", "position", "kernel", "was"]);
    for (kind, change) in changes.iter().take(MAX_ROWS) {
        let position = change.position.as_deref().unwrap_or("");
        let was = change.shown_was(kind);
        grid.row([kind, &change.device, position, &short_name(&change.kernel), &was].map(shortened));
    }
    grid
}

/// Formats a share as a percentage, a count as a number, and a missing figure as a dash.
pub fn format_figure(value: Option<f64>, is_share: bool) -> String {
    if is_share { percent(value) } else { value.map_or("-".into(), amount) }
}

/// Formats a count with its noun, as in `1 kernel` and `2 kernels`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
