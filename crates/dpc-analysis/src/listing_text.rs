//! A listing for a terminal. Everything but the instructions is a comment.

use dpc_core::source::{Via, path};

use super::escape::terminal;
use super::listing::{Block, Listing, ListingHeading};

impl Listing {
    pub fn text(&self) -> String {
        let title = format!("// {} ({}, image {}, {})", self.display_name, self.device, self.image, self.backend);
        let mut lines = vec![title];
        for block in &self.blocks {
            lines.push(String::new());
            if self.has_assembly {
                lines.push(self.label(block));
            }
            for line in &block.instructions {
                lines.extend(line.source.iter().flat_map(heading));
                let weight = self.weight.map(|_| format!("{:>7}", self.share(line.weight))).unwrap_or_default();
                let assembly = line.assembly.as_deref().unwrap_or_default();
                lines.push(format!("  {:#06x}{weight}  {assembly}", line.offset));
                lines.extend(line.mismatch.iter().map(|mismatch| format!("  // mismatch: {mismatch}")));
            }
        }
        lines.iter().map(|line| terminal(line.trim_end()).into_owned() + "\n").collect()
    }

    /// Blocks are named as the assembly names them.
    fn label(&self, block: &Block) -> String {
        let list = |word: &str, offsets: &[u32]| {
            let labels: Vec<String> = offsets.iter().map(|offset| format!("L{offset}")).collect();
            (!labels.is_empty()).then(|| format!("{word} {}", labels.join(", ")))
        };
        let weight = block.weight.map(|_| self.share(block.weight));
        let notes: Vec<String> =
            [list("from", &block.predecessors), list("to", &block.successors), weight].into_iter().flatten().collect();
        format!("L{}:{}{}", block.offset, if notes.is_empty() { "" } else { "  // " }, notes.join("; "))
    }

    fn share(&self, weight: Option<f64>) -> String {
        let share = weight.zip(self.weight.filter(|&whole| whole > 0.0)).map(|(part, whole)| part / whole);
        share.map(|share| super::percent(Some(share))).unwrap_or_default()
    }
}

fn heading(heading: &ListingHeading) -> Vec<String> {
    let mut first = String::from("  //");
    if let (Some(file), Some(line)) = (&heading.file, heading.line) {
        first += &format!(" {file}:{line}");
    }
    first.extend(heading.function.iter().map(|function| format!(" in {function}")));
    first += match heading.via {
        Via::Function => " (where the function is declared)",
        Via::Call => " (the call that leads here)",
        _ => "",
    };
    first.extend(heading.finding.iter().map(|finding| format!(" [{finding}]")));
    let steps: Vec<String> =
        heading.frames.iter().map(|step| format!("{}:{}", path::file_name(&step.file), step.line)).collect();
    let says_more = steps.len() > 1 || heading.frames.first().is_some_and(|only| Some(only.line) != heading.line);
    let chain = says_more.then(|| format!("  //   {}", steps.join(" < ")));
    let text = heading.text.as_ref().map(|text| format!("  //   | {}", text.replace('\t', "    ")));
    [Some(first), chain, text].into_iter().flatten().collect()
}
