//! Picks numbers, ranges and strings out of dwarfdump's text.

use std::ops::Range;

use memchr::memmem;

use crate::decoders::query::parse_hex;

/// The text before and after the first `separator`.
pub fn split_once<'a>(text: &'a [u8], separator: &[u8]) -> Option<(&'a [u8], &'a [u8])> {
    let start = memchr::memchr_iter(separator[0], text).find(|&start| text[start..].starts_with(separator))?;
    Some((&text[..start], &text[start + separator.len()..]))
}

/// The text before the first `separator`, or all of it if there is none.
pub fn before<'a>(text: &'a [u8], separator: &[u8]) -> &'a [u8] {
    split_once(text, separator).map_or(text, |(before, _)| before)
}

/// The text after the first `separator`.
pub fn after<'a>(text: &'a [u8], separator: &[u8]) -> Option<&'a [u8]> {
    split_once(text, separator).map(|(_, after)| after)
}

/// The hex number that `text` starts with.
pub fn leading_hex(text: &[u8]) -> Option<u64> {
    let digits = text.get(2..)?.iter().take_while(|byte| byte.is_ascii_hexdigit()).count();
    parse_hex(&text[..2 + digits])
}

/// The last hex number in `text`. An indexed or relative address is printed with the address that it comes to, last.
pub fn last_hex(text: &[u8]) -> Option<u64> {
    leading_hex(&text[memmem::rfind(text, b"0x")?..])
}

/// The hex or decimal number that `text` starts with.
pub fn leading_number(text: &[u8]) -> Option<u32> {
    let text = text.trim_ascii_start();
    if text.starts_with(b"0x") {
        return leading_hex(text)?.try_into().ok();
    }
    let digits = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    str::from_utf8(&text[..digits]).ok()?.parse().ok()
}

/// Parses a range list.
///
/// Its items are like `[ 0] range entry 0xd8 0x220`, which counts from `base`, or like DWARF 5's
/// `[ 0] start,end 0x10d8 0x1220`.
pub fn range_list(list: &[u8], mut base: u64) -> Option<Vec<Range<u64>>> {
    let mut ranges = Vec::new();
    for item in list.split(|&byte| byte == b']').skip(1).map(<[u8]>::trim_ascii_start) {
        let mut values = memmem::find_iter(item, b"0x").filter_map(|at| leading_hex(&item[at..]));
        if item.starts_with(b"range entry") {
            ranges.push(base.wrapping_add(values.next()?)..base.wrapping_add(values.next()?));
        } else if item.starts_with(b"start,end") {
            ranges.push(values.next()?..values.next()?);
        } else if item.starts_with(b"addr selection") {
            base = values.nth(1)?;
        }
    }
    Some(ranges)
}

/// Undoes the escapes with which dwarfdump writes some bytes, as in a URI.
pub fn unescape(text: &[u8]) -> String {
    percent_encoding::percent_decode(text).decode_utf8_lossy().into_owned()
}
