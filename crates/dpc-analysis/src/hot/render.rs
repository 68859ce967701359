//! Renders hot lines as text, Markdown and CSV.

use super::{Cost, HotLine, HotLines};
use crate::alignment::describe;
use crate::grid::Grid;
use crate::{amount, escape, percent, shortened};

const UNATTRIBUTED: &str = "(no user line)";

impl HotLine {
    pub fn shown_function(&self) -> &str {
        self.function_label.as_deref().or(self.function.as_deref()).unwrap_or("")
    }

    /// Says how much of the line's weight may have another cause than a statement on it; `None` if none has.
    pub fn note(&self) -> Option<String> {
        let describe = |weight: f64, whole: &str, part: &str| match weight {
            0.0 => None,
            _ if weight < self.cost.weight => Some(format!("{} of it {part}", amount(weight))),
            _ => Some(whole.to_owned()),
        };
        let notes = [
            describe(self.declaration_weight, "declaration", "on the declaration"),
            describe(self.ambiguous_weight, "ambiguous", "ambiguous"),
        ];
        notes.into_iter().flatten().reduce(|first, second| format!("{first}, {second}"))
    }
}

impl HotLines {
    /// The `top` costliest lines and functions, for a terminal.
    pub fn text(&self, top: usize) -> String {
        let lines = self.line_grid(top).text();
        let functions = self.function_grid(top).text();
        format!("{}{}\n\n{lines}\n{functions}", self.left_out.text(), escape::terminal(&self.headline(top)))
    }

    /// The `top` costliest lines and functions, as Markdown.
    pub fn markdown(&self, top: usize) -> String {
        let lines = self.line_grid(top).markdown();
        let functions = self.function_grid(top).markdown();
        format!(
            "## Hot lines\n\n{}{}\n\n{lines}\n{functions}",
            self.left_out.markdown(),
            escape::markdown(&self.headline(top))
        )
    }

    /// Every line, then a row without a file for the weight that has no user line.
    pub fn csv(&self) -> String {
        let header = ["file", "line", "function", "weight", "share"];
        // Only a table that leaves something out has this column.
        let covered = self.left_out.covered.filter(|_| self.left_out.rows > 0).map(amount);
        let marks =
            ["ambiguous_weight", "declaration_weight"].into_iter().chain(covered.as_ref().map(|_| "file_covered"));
        let mut grid = Grid::new(header.into_iter().chain(self.reason_names()).chain(marks));
        let mut add_row = |source: [String; 3], cost: &Cost, marked_weights: [f64; 2]| {
            let figures = [amount(cost.weight), cost.share.map(amount).unwrap_or_default()];
            grid.row(
                source
                    .into_iter()
                    .chain(figures)
                    .chain(self.reason_cells(cost))
                    .chain(marked_weights.map(amount))
                    .chain(covered.clone()),
            );
        };
        for hot in &self.lines {
            add_row(
                [hot.file.clone(), hot.line.to_string(), hot.function.clone().unwrap_or_default()],
                &hot.cost,
                [hot.ambiguous_weight, hot.declaration_weight],
            );
        }
        add_row(Default::default(), &self.unattributed, [0.0; 2]);
        grid.csv()
    }

    /// The `top` costliest lines, then the weight that has no user line.
    pub fn line_grid(&self, top: usize) -> Grid {
        let mut grid = self.cost_grid(["line", "function"]);
        for hot in self.lines.iter().take(top) {
            let note = hot.note().map(|note| format!(" ({note})")).unwrap_or_default();
            let position = format!("{}:{}{note}", hot.file, hot.line);
            let function = shortened(hot.shown_function());
            grid.row(self.cost_cells(&hot.cost).chain([position, function]));
        }
        grid.row(self.cost_cells(&self.unattributed).chain([UNATTRIBUTED.into(), String::new()]));
        grid
    }

    /// The `top` costliest functions.
    pub fn function_grid(&self, top: usize) -> Grid {
        let mut grid = self.cost_grid(["function", "declared at"]);
        for hot in self.functions.iter().take(top) {
            let function = shortened(hot.function_label.as_deref().or(hot.function.as_deref()).unwrap_or("(unnamed)"));
            let declared_at = match hot.line {
                Some(line) => format!("{}:{line}", hot.file),
                None => hot.file.clone(),
            };
            grid.row(self.cost_cells(&hot.cost).chain([function, declared_at]));
        }
        grid
    }

    /// An empty grid with the columns of [`Self::cost_cells`], then `last_columns`.
    fn cost_grid(&self, last_columns: [&str; 2]) -> Grid {
        Grid::new(["share", &self.weight].into_iter().chain(self.reason_names()).chain(last_columns))
    }

    fn cost_cells(&self, cost: &Cost) -> impl Iterator<Item = String> {
        [percent(cost.share), amount(cost.weight)].into_iter().chain(self.reason_cells(cost))
    }

    fn reason_names(&self) -> impl Iterator<Item = &str> {
        self.reasons.iter().map(String::as_str)
    }

    fn reason_cells(&self, cost: &Cost) -> impl Iterator<Item = String> {
        self.reasons.iter().map(|reason| amount(cost.by_reason.get(reason).copied().unwrap_or(0.0)))
    }

    fn headline(&self, top: usize) -> String {
        let mut headline = format!(
            "{}: {} in all, {} of it on no user line. Addresses were read as {}.",
            self.weight,
            amount(self.total.weight),
            percent(self.unattributed.share),
            describe(self.address_space),
        );
        if self.on_declarations.weight > 0.0 {
            let share = percent(self.on_declarations.share);
            headline +=
                &format!(" {share} is known only by its function, and is shown at that function's declaration.");
        }
        if self.lines.len() > top {
            headline += &format!(" These are the costliest {top} of {} lines.", self.lines.len());
        }
        headline
    }
}
