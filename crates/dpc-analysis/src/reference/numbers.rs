//! Parses numbers as profilers print them and spreadsheets save them.

/// The characters that may stand between groups of digits.
const GROUP_SEPARATORS: [char; 9] = [',', '.', ' ', '\'', '’', '_', '\u{a0}', '\u{202f}', '\u{2009}'];

/// Each suffix that a weight may have, and the factor that it stands for.
const UNITS: [(&str, f64); 6] = [("%", 1.0), ("usec", 1e-6), ("ms", 1e-3), ("us", 1e-6), ("ns", 1e-9), ("s", 1.0)];

/// Numbers must be below this, which keeps every sum finite.
const NUMBER_LIMIT: f64 = 1e30;

/// A number whose decimal mark may be `.` or `,`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ParsedNumber {
    /// There is only one way to read it. `decimal_mark` is set if its spelling proves which mark that is.
    Certain { value: f64, decimal_mark: Option<char> },
    /// As in `1,234`: it is `value` if the mark groups digits, and a thousandth of that if it is the decimal mark.
    Ambiguous { value: f64, mark: char },
}

/// Whether a cell is empty, or holds a placeholder for no value.
pub fn is_missing(cell: &str) -> bool {
    let words = ["", "[unknown]", "[unknown source file]", "??", "?", "-", "na", "n/a", "#n/a", "nan", "null", "none"];
    words.iter().any(|word| cell.eq_ignore_ascii_case(word))
}

/// Parses an address as hex if it starts with `0x`, and otherwise in `default_radix`.
pub fn parse_address(cell: &str, default_radix: u32) -> Option<u64> {
    let (digits, radix) = match cell.strip_prefix("0x").or_else(|| cell.strip_prefix("0X")) {
        Some(digits) => (digits, 16),
        None => (cell, default_radix),
    };
    // A leading zero is how tools print bare hex, so it is never read as decimal.
    let may_be_bare_hex = radix == 10 && digits.len() > 1 && digits.starts_with('0');
    if may_be_bare_hex || digits.starts_with('+') {
        return None;
    }
    u64::from_str_radix(digits, radix).ok()
}

/// Parses a whole number, such as a line: `1399`, `1,399` or `1399.0`.
pub fn parse_whole(cell: &str) -> Option<u32> {
    let (ParsedNumber::Certain { value, .. } | ParsedNumber::Ambiguous { value, .. }) = parse_number(cell)?;
    (value.fract() == 0.0 && value <= u32::MAX.into()).then_some(value as u32)
}

/// Parses a number that may end in a unit. Times are converted to seconds.
pub fn parse_weight(cell: &str) -> Option<ParsedNumber> {
    let without_unit = UNITS.iter().find_map(|(unit, scale)| Some((cell.strip_suffix(unit)?.trim_end(), *scale)));
    let has_unit = without_unit.is_some();
    let (digits, scale) = without_unit.unwrap_or((cell, 1.0));
    Some(match parse_number(digits)? {
        ParsedNumber::Certain { value, decimal_mark } => ParsedNumber::Certain { value: value * scale, decimal_mark },
        // VTune prints times and percentages with a decimal point.
        ParsedNumber::Ambiguous { value, mark: '.' } if has_unit => {
            ParsedNumber::Certain { value: value * scale / 1000.0, decimal_mark: Some('.') }
        }
        ParsedNumber::Ambiguous { value, mark } => ParsedNumber::Ambiguous { value: value * scale, mark },
    })
}

fn parse_number(cell: &str) -> Option<ParsedNumber> {
    if let Ok(value) = cell.parse::<u64>() {
        return Some(ParsedNumber::Certain { value: value as f64, decimal_mark: None });
    }
    let (digits, exponent) = match cell.split_once(['e', 'E']) {
        Some((digits, exponent)) => (digits, Some(exponent.parse::<i8>().ok()?)),
        None => (cell, None),
    };
    let without_fraction = || value_from_parts(digits, "", exponent);

    let Some(last_mark_at) = digits.rfind(['.', ',']) else {
        return Some(ParsedNumber::Certain { value: without_fraction()?, decimal_mark: None });
    };
    let mark = char::from(digits.as_bytes()[last_mark_at]);
    let before = &digits[..last_mark_at];
    let after = &digits[last_mark_at + 1..];

    // A mark that occurs twice groups digits, so the other mark is the decimal one.
    if before.contains(mark) {
        let other_mark = if mark == ',' { '.' } else { ',' };
        return Some(ParsedNumber::Certain { value: without_fraction()?, decimal_mark: Some(other_mark) });
    }
    let may_group_digits =
        exponent.is_none() && after.len() == 3 && (1..=3).contains(&before.len()) && !before.starts_with('0');
    if may_group_digits {
        return Some(ParsedNumber::Ambiguous { value: without_fraction()?, mark });
    }
    Some(ParsedNumber::Certain { value: value_from_parts(before, after, exponent)?, decimal_mark: Some(mark) })
}

/// Puts a number together. Only the digits of `whole` may be grouped.
fn value_from_parts(whole: &str, fraction: &str, exponent: Option<i8>) -> Option<f64> {
    if !is_all_digits(fraction) {
        return None;
    }
    let text = format!("{}.{fraction}e{}", remove_grouping(whole)?, exponent.unwrap_or(0));
    text.parse::<f64>().ok().filter(|value| *value < NUMBER_LIMIT)
}

/// Returns the digits alone, or `None` if their groups are not well formed.
fn remove_grouping(text: &str) -> Option<String> {
    let groups: Vec<&str> = text.split(GROUP_SEPARATORS).collect();
    let is_well_formed = match groups[..] {
        // In India, the groups before the last have two digits.
        [first, ref middle @ .., last] => {
            (1..=3).contains(&first.len()) && last.len() == 3 && middle.iter().all(|group| matches!(group.len(), 2 | 3))
        }
        _ => true,
    };
    let digits = groups.concat();
    (is_well_formed && is_all_digits(&digits)).then_some(digits)
}

/// Whether `text` holds nothing but ASCII digits. It may be empty.
pub fn is_all_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}
