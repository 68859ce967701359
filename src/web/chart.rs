//! A page of history as one SVG chart for each figure. Builds are spaced evenly, oldest first.

use dpc_analysis::build::{Metrics, Verdict};
use dpc_analysis::{amount, percent};
use maud::{Markup, html};

use super::{link, widgets};
use crate::service::build_view::BuildSummary;

const VIEW: &str = "0 0 300 130";
const LEFT: f64 = 48.0;
const RIGHT: f64 = 290.0;
const TOP: f64 = 10.0;
const BOTTOM: f64 = 102.0;

pub struct Figure {
    pub name: &'static str,
    is_share: bool,
    value: fn(&Metrics) -> Option<f64>,
}

pub const FIGURES: [Figure; 8] = [
    Figure { name: "Line coverage", is_share: true, value: |of| of.line_coverage },
    Figure { name: "User attribution", is_share: true, value: |of| of.user_attribution },
    Figure { name: "Agreement", is_share: true, value: |of| of.agreement },
    Figure { name: "Weighted agreement", is_share: true, value: |of| of.weighted_agreement },
    Figure { name: "User lines", is_share: false, value: |of| Some(of.user_lines as f64) },
    Figure { name: "Warnings", is_share: false, value: |of| Some(of.warnings as f64) },
    Figure { name: "Kernels", is_share: false, value: |of| Some(of.kernels as f64) },
    Figure { name: "Instructions", is_share: false, value: |of| Some(of.instructions as f64) },
];

impl Figure {
    pub fn text(&self, metrics: &Metrics) -> String {
        let value = (self.value)(metrics);
        if self.is_share { percent(value) } else { value.map(amount).unwrap_or_default() }
    }
}

/// `builds` are newest first.
pub fn all(builds: &[BuildSummary]) -> Markup {
    let key = |verdict| html! { svg width="14" height="14" aria-hidden="true" { (mark(verdict, 7.0, 7.0, 4.0)) } };
    html! {
        div.charts { @for figure in &FIGURES { (chart(figure, builds)) } }
        p.legend.quiet { (key(Verdict::Pass)) " passed " (key(Verdict::Fail)) " failed. Each point links to its build. The line joins those that passed or were accepted." }
    }
}

/// Three whole, round values that span `low..=high`. Shares are in percent, and end at 100.
fn ticks(low: f64, high: f64, is_share: bool) -> [f64; 3] {
    let steps = (0..19).flat_map(|power| [1.0, 2.0, 5.0].map(|digit| digit * 10f64.powi(power)));
    let from = |step: f64| {
        let start = (low / step).floor() * step;
        let start = if is_share { start.min(100.0 - 2.0 * step) } else { start };
        [start, start + step, start + 2.0 * step]
    };
    steps.map(from).find(|ticks| ticks[2] >= high).unwrap_or([low, low.midpoint(high), high])
}

fn tick_text(tick: f64, is_share: bool) -> String {
    match tick {
        _ if is_share => format!("{tick}%"),
        1e6.. if tick % 1e5 == 0.0 => format!("{}M", tick / 1e6),
        1e3.. if tick % 1e2 == 0.0 => format!("{}k", tick / 1e3),
        _ => amount(tick),
    }
}

fn mark(verdict: Verdict, x: f64, y: f64, size: f64) -> Markup {
    let cross = || format!("M{} {}l{side} {side}m0 -{side}l-{side} {side}", x - size, y - size, side = 2.0 * size);
    html! { @match verdict {
        Verdict::Pass => circle.pass cx=(x) cy=(y) r=(size) {},
        Verdict::Fail => path.fail d=(cross()) {},
    } }
}

fn chart(figure: &Figure, builds: &[BuildSummary]) -> Markup {
    let unit = if figure.is_share { 100.0 } else { 1.0 };
    let step = (RIGHT - LEFT) / builds.len() as f64;
    let points = builds.iter().rev().enumerate().filter_map(|(index, build)| {
        Some((build, (LEFT + step * (index as f64 + 0.5)).round(), (figure.value)(&build.metrics)? * unit))
    });
    let points: Vec<(&BuildSummary, f64, f64)> = points.collect();
    let (Some((latest, ..)), [newest, ..], [.., oldest]) = (points.last(), builds, builds) else {
        return html! { figure.card { figcaption { (figure.name) } p.quiet { "None of these builds has this figure." } } };
    };
    let (low, high) = points.iter().fold((f64::MAX, 0f64), |(low, high), point| (low.min(point.2), high.max(point.2)));
    let ticks = ticks(low, high, figure.is_share);
    let y = |value: f64| (BOTTOM - (value - ticks[0]) / (ticks[2] - ticks[0]) * (BOTTOM - TOP)).round();
    let joined = points.iter().filter(|(build, ..)| build.verdict == Verdict::Pass || build.accepted);
    let line: Vec<String> = joined.map(|&(_, x, value)| format!("{x},{}", y(value))).collect();
    let size = if builds.len() > 30 { 2.0 } else { 4.0 };
    html! { figure.card {
        figcaption { (figure.name) strong title="The newest build shown" { (figure.text(&latest.metrics)) } }
        svg viewBox=(VIEW) role="group" aria-label={ (figure.name) " over time" } {
            @for tick in ticks {
                line x1=(LEFT) x2=(RIGHT) y1=(y(tick)) y2=(y(tick)) {}
                text x=(LEFT - 6.0) y=(y(tick) + 4.0) text-anchor="end" { (tick_text(tick, figure.is_share)) }
            }
            text x=(LEFT) y=(BOTTOM + 22.0) { (widgets::minute(oldest.created_at)) }
            text x=(RIGHT) y=(BOTTOM + 22.0) text-anchor="end" { (widgets::minute(newest.created_at)) }
            polyline points=(line.join(" ")) {}
            @for &(build, x, value) in &points {
                // The table of builds has the same links, so the keyboard need not stop at each point.
                a href=(link::build(&build.id)) tabindex="-1" {
                    title {
                        (widgets::build_name(&build.commit, &build.id)) " on " (build.branch) ": "
                        (figure.text(&build.metrics)) ", " (build.verdict.as_str())
                    }
                    circle.target cx=(x) cy=(y(value)) r=(2.5 * size) {}
                    (mark(build.verdict, x, y(value), size))
                }
            }
        }
    } }
}

#[cfg(test)]
mod tests {
    use super::ticks;

    #[test]
    fn an_axis_spans_its_values_and_no_share_is_above_all() {
        assert_eq!(ticks(100.0, 100.0, true), [98.0, 99.0, 100.0]);
        assert_eq!(ticks(0.0, 97.3, true), [0.0, 50.0, 100.0]);
        assert_eq!(ticks(94.2, 100.0, true), [90.0, 95.0, 100.0]);
        assert_eq!(ticks(0.0, 0.0, false), [0.0, 1.0, 2.0]);
        assert_eq!(ticks(1480.0, 9100.0, false), [0.0, 5000.0, 10000.0]);
    }
}
