//! Folded stacks, as flame-graph viewers read them.

use dpc_core::source::{Via, path};
use dpc_core::table::{Attribution, FileId, FunctionId, KernelTable};

use super::HotLines;

/// The kernel, then a place's chain from the outside in. `None` is an address on no instruction.
pub fn of(table: &KernelTable, kernel: &str, attribution: Option<&Attribution>) -> String {
    let mut frames: Vec<(Option<FunctionId>, FileId, u32)> = Vec::new();
    if let Some(attribution) = attribution {
        frames.extend(table.chain(attribution).map(|frame| (frame.function, frame.file, frame.line)));
        frames.reverse();
        // These answers are no frame of the chain, and the graph must show the line that the report blames.
        if let Some(site) = attribution.answer.filter(|_| matches!(attribution.via, Via::Function | Via::Call)) {
            let own =
                frames.iter().rposition(|frame| frame.0 == site.function).filter(|_| attribution.via == Via::Function);
            frames.insert(own.unwrap_or(0), (site.function, site.file, site.line));
        }
    }
    let label = |&(function, file, line): &(_, FileId, u32)| {
        let at = format!("{}:{line}", path::file_name(&table.file(file).path));
        table.function_name(function).map_or(at.clone(), |name| format!("{name} ({at})"))
    };
    let last =
        frames.is_empty().then(|| if attribution.is_some() { "[no line]" } else { "[no instruction]" }.to_owned());
    let labels = [kernel.to_owned()].into_iter().chain(frames.iter().map(label)).chain(last);
    labels.map(|label| label.replace(';', ",").replace(char::is_control, " ")).collect::<Vec<_>>().join(";")
}

impl HotLines {
    /// Viewers take whole numbers, so a measure with fractions is written in billionths.
    pub fn folded(&self) -> String {
        let scale = if self.stacks.values().all(|weight| weight.fract() == 0.0) { 1.0 } else { 1e9 };
        self.stacks.iter().map(|(stack, weight)| format!("{stack} {:.0}\n", weight * scale)).collect()
    }
}
