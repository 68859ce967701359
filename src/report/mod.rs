//! Tables in; reports out. Each report is a value, which the command line, the API and the pages render.

pub mod escape;
pub mod grid;
pub mod kernels;
pub mod listing;
mod listing_text;
pub mod locations;
mod locations_text;
pub mod quality;

/// `part` ÷ `whole` to six places, or `None` where there is nothing to judge.
pub fn share(part: u64, whole: u64) -> Option<f64> {
    (whole > 0).then(|| (part as f64 / whole as f64 * 1e6).round() / 1e6)
}

pub fn percent(share: Option<f64>) -> String {
    share.map_or_else(|| "-".into(), |share| format!("{:.1}%", share * 100.0))
}
