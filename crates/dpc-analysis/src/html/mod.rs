//! The parts of pages that the dashboard and the reports in files share.

pub mod table;
pub mod widgets;

pub const STYLE: &str = include_str!("style.css");
