//! Makes reports of kernel tables. Each report is a value, which the command line, the API and the pages render.

pub mod alignment;
pub mod build;
pub mod comparison;
pub mod escape;
pub mod grid;
pub mod hot;
pub mod kernels;
pub mod listing;
pub mod locations;
pub mod profile;
pub mod quality;
pub mod reference;
pub mod scorecard;

/// `part` ÷ `whole` to six places, or `None` where there is nothing to judge.
pub fn share(part: u64, whole: u64) -> Option<f64> {
    weighted_share(part as f64, whole as f64)
}

pub fn weighted_share(part: f64, whole: f64) -> Option<f64> {
    let rounded = (part / whole * 1e6).round() / 1e6;
    // Rounding must not hide a difference.
    (whole > 0.0).then_some(if part < whole && rounded == 1.0 { 0.999_999 } else { rounded })
}

/// A weight or a count, with no more decimals than it needs.
pub fn amount(value: f64) -> String {
    format!("{value:.9}").trim_end_matches('0').trim_end_matches('.').into()
}

/// A name or a path that fits a table's cell. Both ends stay, since either may tell it from its neighbours.
pub fn shortened(text: &str) -> String {
    const END: usize = 50;
    match text.chars().count().checked_sub(END).filter(|rest| *rest > END + 1) {
        Some(rest) => text.chars().take(END).chain(['…']).chain(text.chars().skip(rest)).collect(),
        None => text.into(),
    }
}

/// Only all is 100.0%, and only none is 0.0%.
pub fn percent(share: Option<f64>) -> String {
    let visible = |share: f64| if share > 0.0 && share < 1.0 { share.clamp(0.001, 0.999) } else { share };
    share.map_or_else(|| "-".into(), |share| format!("{:.1}%", visible(share) * 100.0))
}
