//! Numbers as profilers print them and spreadsheets save them.

/// What a cell's digits mean.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    /// With the decimal mark that its spelling proves, if it proves one.
    Sure(f64, Option<char>),
    /// As in `1,234`: this value if the mark groups digits, and a thousandth of it if it is the decimal mark.
    Either(f64, char),
}

pub fn is_missing(cell: &str) -> bool {
    let words = ["", "[unknown]", "[unknown source file]", "??", "?", "-", "na", "n/a", "#n/a", "nan", "null", "none"];
    words.iter().any(|word| cell.eq_ignore_ascii_case(word))
}

/// `0x` hex, or else in `radix`.
pub fn address(cell: &str, radix: u32) -> Option<u64> {
    let hex = cell.strip_prefix("0x").or_else(|| cell.strip_prefix("0X"));
    // A leading zero is how tools print bare hex, so it is never read as decimal.
    let is_bare_hex = radix == 10 && hex.is_none() && cell.len() > 1 && cell.starts_with('0');
    let digits = Some(hex.unwrap_or(cell)).filter(|digits| !digits.starts_with('+') && !is_bare_hex)?;
    u64::from_str_radix(digits, if hex.is_some() { 16 } else { radix }).ok()
}

/// A whole number, such as a line: `1399`, `1,399` or `1399.0`.
pub fn whole(cell: &str) -> Option<u32> {
    let (Number::Sure(value, _) | Number::Either(value, _)) = number(cell)?;
    (value.fract() == 0.0 && value <= u32::MAX.into()).then_some(value as u32)
}

/// A number that may end in a unit. Times come out in seconds.
pub fn weight(cell: &str) -> Option<Number> {
    let units = [("%", 1.0), ("usec", 1e-6), ("ms", 1e-3), ("us", 1e-6), ("ns", 1e-9), ("s", 1.0)];
    let unit = units.iter().find_map(|(unit, scale)| Some((cell.strip_suffix(unit)?.trim_end(), *scale)));
    let (digits, scale) = unit.unwrap_or((cell, 1.0));
    Some(match number(digits)? {
        Number::Sure(value, mark) => Number::Sure(value * scale, mark),
        // VTune prints times and shares with a decimal point.
        Number::Either(value, '.') if unit.is_some() => Number::Sure(value * scale / 1000.0, Some('.')),
        Number::Either(value, mark) => Number::Either(value * scale, mark),
    })
}

fn number(cell: &str) -> Option<Number> {
    if let Ok(value) = cell.parse::<u64>() {
        return Some(Number::Sure(value as f64, None));
    }
    let (digits, exponent) = match cell.split_once(['e', 'E']) {
        Some((digits, exponent)) => (digits, Some(exponent.parse::<i8>().ok()?)),
        None => (cell, None),
    };
    let value = |whole: &str, fraction: &str| {
        let text = format!("{}.{fraction}e{}", ungrouped(whole)?, exponent.unwrap_or(0));
        // The bound keeps every sum finite.
        text.parse::<f64>().ok().filter(|value| *value < 1e30 && fraction.bytes().all(|byte| byte.is_ascii_digit()))
    };
    let Some(at) = digits.rfind(['.', ',']) else { return Some(Number::Sure(value(digits, "")?, None)) };
    let (head, mark, tail) = (&digits[..at], char::from(digits.as_bytes()[at]), &digits[at + 1..]);
    if head.contains(mark) {
        return Some(Number::Sure(value(digits, "")?, Some(if mark == ',' { '.' } else { ',' })));
    }
    if exponent.is_none() && tail.len() == 3 && (1..=3).contains(&head.len()) && !head.starts_with('0') {
        return Some(Number::Either(value(digits, "")?, mark));
    }
    Some(Number::Sure(value(head, tail)?, Some(mark)))
}

/// The digits alone, if their groups are well formed. Groups of two, before the last, are India's.
fn ungrouped(text: &str) -> Option<String> {
    let groups: Vec<&str> = text.split([',', '.', ' ', '\'', '’', '_', '\u{a0}', '\u{202f}', '\u{2009}']).collect();
    let is_grouped = match groups[..] {
        [first, ref middle @ .., last] => {
            (1..=3).contains(&first.len()) && last.len() == 3 && middle.iter().all(|group| matches!(group.len(), 2 | 3))
        }
        _ => true,
    };
    Some(groups.concat()).filter(|digits| is_grouped && digits.bytes().all(|byte| byte.is_ascii_digit()))
}
