//! Locations for people: a heading for each kernel, then each answer with its chain below it.

use std::io::{self, Write};

use dpc_core::source::Via;
use dpc_core::table::{Answer, KernelTable, ResolvedAddress, Status};
use unicode_width::UnicodeWidthStr;

use super::escape::terminal;
use super::kernels::position;

pub fn write_text<'a>(
    hits: impl Iterator<Item = ResolvedAddress<'a>>,
    raw: bool,
    out: &mut dyn Write,
) -> io::Result<()> {
    let (mut hits, mut gap) = (hits.peekable(), "");
    while let Some(first) = hits.peek().copied() {
        let is_same_kernel =
            |hit: &ResolvedAddress<'_>| hit.table.map(std::ptr::from_ref) == first.table.map(std::ptr::from_ref);
        let group: Vec<ResolvedAddress<'_>> = std::iter::from_fn(|| hits.next_if(is_same_kernel)).collect();
        writeln!(out, "{gap}{}", terminal(&first.table.map_or_else(|| "in no kernel".into(), heading)))?;
        gap = "\n";
        let lines: Vec<[String; 3]> = group.iter().flat_map(|hit| lines(hit, raw)).collect();
        let width = |column: usize| lines.iter().map(|line| line[column].width()).max().unwrap_or(0);
        let (addresses, places) = (width(0), width(1).min(100));
        for [address, place, rest] in &lines {
            let padding = " ".repeat(places.saturating_sub(place.width()));
            writeln!(out, "{}", format!("  {address:addresses$}  {place}{padding}  {rest}").trim_end())?;
        }
    }
    Ok(())
}

fn heading(table: &KernelTable) -> String {
    let (kernel, shown) = (&table.kernel, table.display_name());
    let mut heading = if shown == kernel.name { shown } else { format!("{shown} ({})", kernel.name) };
    heading += &format!(", {}, image {}", kernel.device, kernel.image);
    heading.extend(table.definition.map(|home| format!(", written at {}:{}", table.file(home.file).path, home.line)));
    heading.extend(table.debug_twin.iter().map(|twin| format!(", lines from {twin}")));
    heading.extend(table.recompiled.iter().map(|compiler| format!(", recompiled by {compiler}")));
    heading
}

fn place(file: &str, line: u32, column: u32) -> String {
    let column = if column > 0 { format!(":{column}") } else { String::new() };
    format!("{}{column}", position(Some(file), Some(line)))
}

fn lines(hit: &ResolvedAddress<'_>, raw: bool) -> Vec<[String; 3]> {
    let answer = hit.answer("", raw);
    let address = match hit.row {
        Some(row) if hit.size > row.size.into() => {
            format!("{:#x}..{:#x}", hit.ip, u64::from(row.offset) + u64::from(hit.size))
        }
        _ => format!("{:#x}", hit.ip),
    };
    let line = |address: String, place: String, rest: &str| [address, terminal(&place).into(), terminal(rest).into()];
    let mut lines = vec![line(address, summary(&answer), &note(&answer))];
    if answer.frames.len() > 1 || !matches!(answer.via, Via::Direct | Via::None) || raw {
        for (depth, frame) in answer.frames.iter().enumerate() {
            let link = if depth == 0 { "at" } else { "inlined at" };
            let place = place(frame.raw_file.unwrap_or(frame.file), frame.line, frame.column);
            lines.push(line(String::new(), format!("  {link} {place}"), frame.function.unwrap_or("")));
        }
    }
    for caller in &answer.callers {
        let place = place(caller.file, caller.line, caller.column);
        lines.push(line(String::new(), format!("  called from {place}"), caller.function.unwrap_or("")));
    }
    lines
}

fn summary(answer: &Answer<'_>) -> String {
    match answer.status {
        Status::Resolved => place(answer.file.unwrap_or(""), answer.line.unwrap_or(0), answer.column.unwrap_or(0)),
        Status::NoLine => "no line".into(),
        Status::NoDebugInfo => "no debug info".into(),
        Status::OutOfRange => "out of range".into(),
    }
}

fn note(answer: &Answer<'_>) -> String {
    let how = match answer.via {
        Via::None if answer.status == Status::Resolved => "[no user line]".into(),
        Via::Direct | Via::None => String::new(),
        via => format!("[via {}]", via.as_str()),
    };
    format!("{} {how}", answer.function.unwrap_or("")).trim().into()
}
