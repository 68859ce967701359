//! Draws a profile's stacks as a flame graph.

use dpc_core::{Code, Error, Result};
use inferno::flamegraph::{self, Options, TextTruncateDirection};

use super::HotLines;

/// A frame that is narrower than this percentage is left out of a picture in a page, which bounds its size.
const MIN_PERCENT_IN_PAGE: f64 = 0.4;
const WIDTH_IN_PAGE: usize = 1184;

impl HotLines {
    /// An SVG file with its own script, for zooming and searching.
    pub(super) fn flame_graph(&self) -> Result<String> {
        let mut options = self.flame_options();
        options.subtitle = self.left_out.summary.as_deref().map(without_control_characters);
        self.draw(options)
    }

    /// An SVG picture with no script.
    pub(super) fn flame_picture(&self) -> Result<String> {
        let mut options = self.flame_options();
        options.image_width = Some(WIDTH_IN_PAGE);
        options.min_width = MIN_PERCENT_IN_PAGE;
        options.no_javascript = true;
        // With no script to measure the labels, they are cut by this width of a character.
        options.font_width = 0.63;
        self.draw(options)
    }

    fn flame_options(&self) -> Options<'static> {
        let mut options = Options::default();
        let measure = without_control_characters(&self.weight);
        options.title = format!("{measure} by kernel and inlined call");
        options.count_name = if self.has_fractions() { format!("billionths of {measure}") } else { measure };
        options.text_truncate_direction = TextTruncateDirection::Right;
        options.deterministic = true;
        options
    }

    fn draw(&self, mut options: Options<'_>) -> Result<String> {
        if self.total.weight <= 0.0 {
            let message = format!("every `{}` is 0, so there is nothing to draw", self.weight);
            return Err(Error::unusable(Code::ReferenceWithoutWeights, message));
        }
        let mut svg = Vec::new();
        flamegraph::from_lines(&mut options, self.folded().lines(), &mut svg).map_err(Error::internal)?;
        String::from_utf8(svg).map_err(Error::internal)
    }
}

/// XML cannot hold them, even escaped.
fn without_control_characters(text: &str) -> String {
    text.replace(char::is_control, " ")
}
