//! Standard output and standard error.

use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::os::fd::AsFd;
use std::time::Duration;

use dpc_analysis::escape;
use dpc_core::{Code, Diagnostic, Result, Severity};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

/// Without the standard handle's line buffering, which searches every write for a line end.
pub fn stdout() -> io::Result<BufWriter<File>> {
    Ok(BufWriter::with_capacity(64 << 10, io::stdout().as_fd().try_clone_to_owned()?.into()))
}

pub fn print(text: &str) -> Result<()> {
    Ok(io::stdout().write_all(text.as_bytes())?)
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    print(&(serde_json::to_string_pretty(value).map_err(io::Error::from)? + "\n"))
}

/// One line for each distinct message, however many kernels it is about.
pub fn diagnostic_lines(diagnostics: &[Diagnostic], least: Severity) -> String {
    let mut sorted: Vec<&Diagnostic> = diagnostics.iter().filter(|found| found.severity >= least).collect();
    sorted.sort_by_key(|found| (std::cmp::Reverse(found.severity), &found.code, &found.message));
    let line = |group: &[&Diagnostic]| {
        let Diagnostic { code, severity, message, kernel } = group[0];
        let others = if group.len() > 1 { format!(" and {} more", group.len() - 1) } else { String::new() };
        let subject =
            kernel.as_ref().map(|kernel| format!("{}{others}: ", dpc_core::table::names::display_name(kernel)));
        format!(
            "{}\n",
            escape::terminal(&format!("{} [{code}]: {}{message}", severity.as_str(), subject.unwrap_or_default()))
        )
    };
    sorted.chunk_by(|a, b| a.code == b.code && a.message == b.message).map(line).collect()
}

/// Prints the diagnostics that matter beside an answer.
pub fn warn(diagnostics: &[Diagnostic]) {
    let matters = |found: &&Diagnostic| found.code != Code::NamelessSymbols;
    eprint!("{}", diagnostic_lines(&diagnostics.iter().filter(matters).cloned().collect::<Vec<_>>(), Severity::Info));
}

/// Shown on a terminal until it is dropped.
pub fn spinner(message: &'static str) -> Option<ProgressBar> {
    let style =
        ProgressStyle::with_template("{spinner} {msg} {elapsed}").ok().filter(|_| io::stderr().is_terminal())?;
    let bar = ProgressBar::new_spinner().with_style(style).with_message(message).with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(Duration::from_millis(120));
    Some(bar)
}
