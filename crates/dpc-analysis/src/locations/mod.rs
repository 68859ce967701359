//! Writes locations as JSON, NDJSON, CSV or text.
//!
//! A kernel has far fewer attributions than instructions, so each attribution is formatted once and then copied.

mod parallel;
mod records;
mod text;

use dpc_core::table::ResolvedAddress;
pub use parallel::write_every_instruction;
pub use records::{RecordFormat, RecordWriter};
pub use text::TextWriter;

/// If `enabled`, joins each run of instructions that have one location into a range.
pub fn fold<'a>(
    addresses: impl Iterator<Item = ResolvedAddress<'a>>,
    enabled: bool,
) -> impl Iterator<Item = ResolvedAddress<'a>> {
    let mut addresses = addresses.peekable();
    std::iter::from_fn(move || {
        let mut range = addresses.next()?;
        while enabled && addresses.next_if(|next| range.extend(next)).is_some() {}
        Some(range)
    })
}
