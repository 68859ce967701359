//! Hot lines as text, Markdown and CSV.

use super::{Cost, HotLines};
use crate::alignment::describe;
use crate::grid::Grid;
use crate::{amount, escape, percent, shortened};

const UNATTRIBUTED: &str = "(no user line)";

impl HotLines {
    /// The `top` costliest lines and functions.
    pub fn text(&self, top: usize) -> String {
        let (lines, functions) = (self.line_grid(top).text(), self.function_grid(top).text());
        format!("{}\n\n{lines}\n{functions}", escape::terminal(&self.headline(top)))
    }

    pub fn markdown(&self, top: usize) -> String {
        let (lines, functions) = (self.line_grid(top).markdown(), self.function_grid(top).markdown());
        format!("## Hot lines\n\n{}\n\n{lines}\n{functions}", escape::markdown(&self.headline(top)))
    }

    /// Every line, then a row with no file for what no user line explains.
    pub fn csv(&self) -> String {
        let mut grid =
            Grid::new(["file", "line", "function", "weight", "share"].into_iter().chain(self.reason_names()));
        let mut add = |attribution: [String; 3], cost: &Cost| {
            let figures = [amount(cost.weight), cost.share.map(amount).unwrap_or_default()];
            grid.row(attribution.into_iter().chain(figures).chain(self.parts(cost)));
        };
        for hot in &self.lines {
            add([hot.file.clone(), hot.line.to_string(), hot.function.clone().unwrap_or_default()], &hot.cost);
        }
        add(Default::default(), &self.unattributed);
        grid.csv()
    }

    pub fn line_grid(&self, top: usize) -> Grid {
        let rows = self.lines.iter().take(top).map(|hot| {
            (&hot.cost, [format!("{}:{}", hot.file, hot.line), shortened(hot.function.as_deref().unwrap_or(""))])
        });
        self.grid(["line", "function"], rows.chain([(&self.unattributed, [UNATTRIBUTED.into(), String::new()])]))
    }

    pub fn function_grid(&self, top: usize) -> Grid {
        let rows = self.functions.iter().take(top).map(|hot| {
            let declared = hot.line.map_or(hot.file.clone(), |line| format!("{}:{line}", hot.file));
            (&hot.cost, [shortened(hot.function.as_deref().unwrap_or("(unnamed)")), declared])
        });
        self.grid(["function", "declared at"], rows)
    }

    fn grid<'a>(&self, names: [&str; 2], rows: impl Iterator<Item = (&'a Cost, [String; 2])>) -> Grid {
        let mut grid = Grid::new(["share", &self.weight].into_iter().chain(self.reason_names()).chain(names));
        for (cost, cells) in rows {
            grid.row([percent(cost.share), amount(cost.weight)].into_iter().chain(self.parts(cost)).chain(cells));
        }
        grid
    }

    fn reason_names(&self) -> impl Iterator<Item = &str> {
        self.reasons.iter().map(String::as_str)
    }

    fn parts<'a>(&'a self, cost: &'a Cost) -> impl Iterator<Item = String> + 'a {
        self.reasons.iter().map(|reason| amount(cost.by_reason.get(reason).copied().unwrap_or(0.0)))
    }

    fn headline(&self, top: usize) -> String {
        let count = self.lines.len();
        let cut = if count > top { format!(" These are the costliest {top} of {count} lines.") } else { String::new() };
        format!(
            "{}: {} in all, {} of it on no user line. Addresses were read as {}.{cut}",
            self.weight,
            amount(self.total.weight),
            percent(self.unattributed.share),
            describe(self.address_space),
        )
    }
}
