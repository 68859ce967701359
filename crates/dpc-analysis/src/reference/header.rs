//! Which line is a header, and what its columns mean.

use super::OWN_CSV;
use super::cells::{Cells, Line, Splitter};

/// How far into a file its first header may be.
pub const SEARCHED_LINES: usize = 200;

const DELIMITERS: [u8; 4] = *b"\t,;|";

// Each list is in order of preference, and spelled as `key` leaves it.
const ADDRESS: &[&str] = &["kerneloffset", "offset", "address", "ip[address]", "codelocation", "ip", "basicblock"];
const KERNEL: &[&str] = &["kernel", "computingtask", "sourcecomputingtask", "computingtask(gpu)", "kernelname"];
const FILE: &[&str] = &["sourcefullpath", "sourcefilepath", "sourcefile", "file"];
const LINE: &[&str] = &["sourceline", "line"];
const COUNTS: &[&str] =
    &["stallcount", "gpuinstructionsexecuted", "estimatedgpucycles", "samples", "samplecount", "count"];
const AMOUNTS: &[&str] = &["weight", "gputime", "totaltime", "time"];

/// Column numbers by meaning.
#[derive(Clone, Debug)]
pub struct Layout {
    pub splitter: Splitter,
    pub format: &'static str,
    pub names: Vec<String>,
    pub address: usize,
    pub has_kernel_offsets: bool,
    pub kernel: Option<usize>,
    /// In order of preference: a profiler that did not find a file may still know its name.
    pub files: Vec<usize>,
    pub line: Option<usize>,
    /// unitrace's `file:line[:column]`.
    pub source: Option<usize>,
    pub assembly: Option<usize>,
    pub own: Option<OwnColumns>,
    pub weights: Vec<WeightHeader>,
}

/// What only our own CSV has.
#[derive(Clone, Copy, Debug)]
pub struct OwnColumns {
    pub innermost_file: usize,
    pub innermost_line: usize,
    pub image: Option<usize>,
    pub device: Option<usize>,
    pub size: Option<usize>,
}

#[derive(Clone, Debug)]
pub struct WeightHeader {
    pub column: usize,
    pub measure: String,
    pub reason: Option<String>,
    /// Whole by nature, so that a lone mark can only group digits.
    pub is_count: bool,
}

/// A name without what people and spreadsheets change in it.
pub fn key(name: &str) -> String {
    let is_kept = |c: &char| !c.is_whitespace() && !matches!(c, '_' | '-' | '\u{feff}');
    name.chars().filter(is_kept).flat_map(char::to_lowercase).collect()
}

/// The line's cells under each splitter that it might have.
fn readings<'a>(line: &Line<'a>) -> impl Iterator<Item = (Splitter, Cells<'a>)> {
    let rule = line.following().take(3).find(|next| !next.trim().is_empty());
    let padded = rule.and_then(Splitter::of_rule);
    let alone = Line { onwards: line.text, ..*line };
    padded.into_iter().chain(DELIMITERS.map(Splitter::Delimited)).filter_map(move |splitter| {
        let mut cells = Vec::new();
        splitter.split(&alone, &mut cells)?;
        (cells.len() > 1).then_some((splitter, cells))
    })
}

impl Layout {
    pub fn of(line: &Line<'_>) -> Option<Self> {
        let layouts = readings(line).filter_map(|(splitter, cells)| Self::new(splitter, &cells));
        layouts.max_by_key(|layout| layout.read_columns().count())
    }

    fn new(splitter: Splitter, cells: &Cells<'_>) -> Option<Self> {
        let keys: Vec<String> = cells.iter().map(|cell| key(cell)).collect();
        let find = |names: &[&str]| names.iter().find_map(|name| keys.iter().position(|key| key == name));
        let address = find(ADDRESS)?;
        let own = find(&["innermostfile"]).zip(find(&["innermostline"])).map(|(innermost_file, innermost_line)| {
            let (image, device, size) = (find(&["image"]), find(&["device"]), find(&["size"]));
            OwnColumns { innermost_file, innermost_line, image, device, size }
        });
        let source = find(&["source"]).filter(|_| keys[address] == "offset" && find(LINE).is_none());
        let stalls_follow = find(&["dependency"]).or(find(&["instruction"])).filter(|_| source.is_some());
        let is_stall = |key: &String| key.ends_with("stall") || key == "active";
        // Its addresses are bare hex, so a table of someone's own must not be taken for it.
        let is_unitrace = stalls_follow.is_some() || (source.is_some() && keys.iter().any(is_stall));
        let format = match (keys[address].as_str(), &splitter) {
            _ if own.is_some() => OWN_CSV,
            (name, _) if name == "ip[address]" || is_unitrace => "unitrace",
            ("ip" | "offset", _) => "csv",
            (_, Splitter::Padded(_)) => "vtune_text",
            (_, Splitter::Delimited(_)) => "vtune_csv",
        };
        let weight = |(column, name): (usize, &str)| {
            let key = &keys[column];
            let is_stall = is_stall(key) || stalls_follow.is_some_and(|last| column > last);
            if key.ends_with("[events]") || (format == "unitrace" && is_stall && !key.is_empty()) {
                let reason = name.split('[').next().map(|reason| reason.trim().to_owned());
                return Some(WeightHeader { column, measure: "Samples".into(), reason, is_count: true });
            }
            vtune_weight(column, name)
        };
        let layout = Self {
            format,
            address,
            has_kernel_offsets: format == "unitrace" || keys[address].ends_with("offset"),
            kernel: find(KERNEL),
            files: FILE.iter().filter_map(|name| find(&[name])).collect(),
            line: find(LINE),
            source,
            assembly: find(&["assembly", "instruction"]),
            own,
            weights: cells.iter().map(|cell| &**cell).enumerate().filter_map(weight).collect(),
            names: cells.iter().map(|cell| cell.to_string()).collect(),
            splitter,
        };
        (layout.read_columns().count() > 1).then_some(layout)
    }

    pub fn read_columns(&self) -> impl Iterator<Item = usize> + '_ {
        let own = self.own.iter().flat_map(|own| [own.innermost_file, own.innermost_line]);
        let named = [Some(self.address), self.kernel, self.line, self.source, self.assembly];
        named
            .into_iter()
            .flatten()
            .chain(self.files.iter().copied())
            .chain(own)
            .chain(self.weights.iter().map(|weight| weight.column))
    }

    /// A column that is read, and whose name another column has too.
    pub fn repeated_column(&self) -> Option<&str> {
        let mut counts = rustc_hash::FxHashMap::default();
        self.names.iter().for_each(|name| *counts.entry(key(name)).or_insert(0) += 1);
        self.read_columns().map(|column| self.names[column].as_str()).find(|name| counts[&key(name)] > 1)
    }
}

/// `Stall Count`, `Stall Count:Send`, or `Stall Count by Stall Type:Send`.
fn vtune_weight(column: usize, name: &str) -> Option<WeightHeader> {
    let (family, reason) = name.split_once(':').map_or((name, None), |(family, reason)| (family, Some(reason.trim())));
    let measure = family.split(" by ").next().unwrap_or(family).trim();
    let is_count = COUNTS.contains(&key(measure).as_str());
    if !is_count && !AMOUNTS.contains(&key(measure).as_str()) {
        return None;
    }
    let (measure, reason) = match reason {
        // A part of a part must not be added to its siblings.
        Some(reason) if reason.contains(':') => (name, None),
        Some(reason) if ["self", "total"].contains(&key(reason).as_str()) => (measure, None),
        _ => (measure, reason),
    };
    Some(WeightHeader { column, measure: measure.into(), reason: reason.map(Into::into), is_count })
}

/// The splitter and kernel column of unitrace's `Kernel,Pid,KernelId`, which opens a kernel's section.
pub fn section_header(line: &Line<'_>) -> Option<(Splitter, usize)> {
    readings(line).find_map(|(splitter, cells)| {
        let find = |name: &str| cells.iter().position(|cell| key(cell) == name);
        find("kernelid").and(find("kernel")).map(|column| (splitter, column))
    })
}

/// Whether a line is the header of a table with no addresses.
pub fn lacks_addresses(line: &str) -> bool {
    let cells = line.split(['\t', ',', ';', '|']).flat_map(|cell| cell.split("  "));
    let keys: Vec<String> = cells.map(|cell| key(cell.trim().trim_matches('"'))).collect();
    let has = |names: &[&str]| keys.iter().any(|key| names.contains(&key.as_str()));
    keys.len() > 1
        && !has(ADDRESS)
        && [KERNEL, FILE, LINE, COUNTS, &["function"]].into_iter().any(has)
        && !line.contains("0x")
}
