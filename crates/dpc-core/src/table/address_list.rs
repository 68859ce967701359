//! Addresses as people type them, or save them from a spreadsheet.

use std::io::Read;

use crate::{Code, Diagnostic, Error, Result, RuntimeAddress};

/// What the column of addresses may be called, in lower case and without punctuation.
const HEADINGS: [&str; 9] =
    ["address", "addresses", "addr", "ip", "ips", "pc", "offset", "kerneloffset", "codelocation"];

fn bad(message: impl Into<String>) -> Error {
    Error::invalid(Code::BadAddress, message)
}

fn quoted(text: &str) -> String {
    format!("`{}`", text.chars().take(40).collect::<String>().replace(char::is_control, " "))
}

/// `0x` hex or decimal.
pub fn parse_address(text: &str) -> Result<u64> {
    let trimmed = text.trim();
    let hex = trimmed.strip_prefix("0x").or(trimmed.strip_prefix("0X"));
    let digits = hex.unwrap_or(trimmed);
    // A leading zero is how tools print bare hex, and reading it as decimal would be a silent misread.
    let is_plain = !digits.starts_with('+') && (hex.is_some() || digits == "0" || !digits.starts_with('0'));
    let value = u64::from_str_radix(digits, if hex.is_some() { 16 } else { 10 }).ok().filter(|_| is_plain);
    value.ok_or_else(|| bad(format!("{} is not an address; write hex as 0x9b0 or decimal as 2480", quoted(trimmed))))
}

pub fn parse_runtime_address(text: &str) -> Result<RuntimeAddress> {
    parse_address(text).map(RuntimeAddress)
}

/// The addresses of flags or fields.
pub struct TypedAddresses {
    pub addresses: Vec<u64>,
    /// Set where commas may group the thousands of one number, as in `2,480`. They were read as separators.
    doubtful: Option<String>,
}

impl TypedAddresses {
    /// Each text may hold several addresses, with commas or spaces between them.
    pub fn parse<'a>(texts: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        let mut typed = Self { addresses: Vec::new(), doubtful: None };
        for text in texts {
            let mut parts: Vec<&str> = text.split([',', ' ']).filter(|part| !part.is_empty()).collect();
            if parts.is_empty() {
                parts.push(text);
            }
            for part in parts {
                // In `1,024`, the thousands are the cause, and not the leading zero.
                typed.addresses.push(parse_address(part).or_else(|error| refuse_thousands(text).and(Err(error)))?);
            }
            if typed.doubtful.is_none() {
                typed.doubtful = find_thousands(text).map(str::to_owned);
            }
        }
        Ok(typed)
    }

    /// The addresses, unless they are doubtful.
    pub fn refuse_doubt(self) -> Result<Vec<u64>> {
        refuse_thousands(self.doubtful.as_deref().unwrap_or(""))?;
        Ok(self.addresses)
    }

    /// What to tell a user whose doubtful addresses are answered.
    pub fn warning(&self) -> Option<Diagnostic> {
        let text = quoted(self.doubtful.as_ref()?);
        let message = format!("{text} was read as several addresses; if it is one number, remove the commas");
        Some(Diagnostic::warning(Code::DoubtfulAddress, message))
    }
}

/// Addresses separated by lines, spaces, commas or semicolons, or the address column of a table with a header.
/// `#` starts a comment, and a title may come first.
pub fn parse_address_list(bytes: &[u8]) -> Result<Vec<u64>> {
    let mut text = String::new();
    let mut decoder = encoding_rs_io::DecodeReaderBytesBuilder::new().strip_bom(true).build(bytes);
    decoder.read_to_string(&mut text).map_err(|_| bad("the address list is not text"))?;
    let (mut addresses, mut layout) = (Vec::new(), Layout::Unknown);
    for (index, line) in text.replace("\r\n", "\n").split(['\n', '\r']).enumerate() {
        let is_blank = words(line).next().is_none() || line.trim_start().starts_with("```");
        if is_blank {
            continue;
        }
        match layout {
            Layout::Unknown | Layout::UnnamedColumns if addresses.is_empty() && is_prose(line) => {
                layout = Layout::under(line);
            }
            _ => layout.read(line, &mut addresses).map_err(|error| error.about(format_args!("line {}", index + 1)))?,
        }
    }
    if addresses.is_empty() {
        return Err(bad("the list holds no address; write one on each line, such as 0x9b0"));
    }
    Ok(addresses)
}

/// What the last line above the addresses says of them.
#[derive(Clone, Copy)]
enum Layout {
    Unknown,
    /// There is a single heading, which names addresses.
    List,
    /// The separator, and the position of the addresses.
    Column(char, usize),
    UnnamedColumns,
}

impl Layout {
    fn under(line: &str) -> Self {
        let separator = ['\t', ';', ','].into_iter().find(|&separator| line.contains(separator));
        let is_heading =
            |cell: &str| HEADINGS.contains(&&*cell.to_lowercase().replace(|c: char| !c.is_alphanumeric(), ""));
        match (separator, cells(line, separator.unwrap_or(',')).position(is_heading)) {
            (Some(separator), Some(column)) => Self::Column(separator, column),
            (Some(_), None) => Self::UnnamedColumns,
            (None, Some(_)) => Self::List,
            (None, None) => Self::Unknown,
        }
    }

    fn read(self, line: &str, addresses: &mut Vec<u64>) -> Result<()> {
        if let Self::Column(separator, column) = self {
            let cell = cells(line, separator).nth(column).unwrap_or("");
            addresses.push(parse_address(uncommented(cell).trim().trim_matches('"'))?);
            return Ok(());
        }
        let first = addresses.len();
        for word in words(line) {
            addresses.push(parse_address(word)?);
        }
        let (count, in_hex) = (addresses.len() - first, words(line).filter(|word| word.contains(['x', 'X'])).count());
        if count > 1 && (matches!(self, Self::UnnamedColumns) || (1..count).contains(&in_hex)) {
            return Err(bad(
                "this looks like several columns; keep only the addresses, or head their column `Address`",
            ));
        }
        refuse_thousands(uncommented(line))
    }
}

/// For text that a person typed, where `2,480` may be one number.
fn refuse_thousands(line: &str) -> Result<()> {
    match find_thousands(line) {
        Some(text) => {
            Err(bad(format!("{} may be one number or several; remove the commas, or add spaces", quoted(text))))
        }
        None => Ok(()),
    }
}

fn uncommented(line: &str) -> &str {
    line.split('#').next().unwrap_or("")
}

fn words(line: &str) -> impl Iterator<Item = &str> {
    // A spreadsheet's error, such as #REF! or #N/A, stands where an address was.
    let is_error = line.starts_with('#')
        && line.ends_with(['!', '?', 'A'])
        && !line.contains(|c: char| c.is_lowercase() || c == ' ');
    let text = if is_error { line } else { uncommented(line) };
    text.split([' ', '\t', ',', ';', '"']).filter(|word| !word.trim().is_empty())
}

/// A separator between quotes is text.
fn cells(line: &str, separator: char) -> impl Iterator<Item = &str> {
    let mut is_quoted = false;
    line.split(move |c| {
        is_quoted ^= c == '"';
        c == separator && !is_quoted
    })
}

/// Whether the line is a title or header, as against an address that may be badly written.
fn is_prose(line: &str) -> bool {
    let is_number = |word: &str| {
        word.trim_start_matches(['-', '+']).starts_with(char::is_numeric) || word.chars().all(|c| c.is_ascii_hexdigit())
    };
    !words(line).next().is_some_and(is_number) && !words(line).any(|word| word.to_lowercase().starts_with("0x"))
}

fn find_thousands(line: &str) -> Option<&str> {
    line.split([' ', '\t', ';', '"']).find(|text| has_thousands(text))
}

fn has_thousands(text: &str) -> bool {
    let is_digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    text.trim_end_matches(',').split_once(',').is_some_and(|(first, rest)| {
        let leads = (1..=3).contains(&first.len()) && is_digits(first) && first != "0";
        leads && rest.split(',').all(|group| group.len() == 3 && is_digits(group))
    })
}

#[cfg(test)]
mod tests {
    use super::parse_address_list;

    #[test]
    fn only_the_address_column_of_a_table_is_read() {
        for text in [
            "Address,Count\n0x9b0,12\n16,7\n",
            "Hot spots, March\n\nKernel;\"IP\"\n\"f;{lambda()#1}\";2480\nk;16\n",
            "n\tKernel Offset\n1\t2480\n\t\n2\t16 # entry\n",
            "```\n2480,16\n```\n",
        ] {
            assert_eq!(parse_address_list(text.as_bytes()).unwrap(), [2480, 16], "{text}");
        }
    }

    #[test]
    fn a_doubtful_line_is_named_and_never_skipped_or_split() {
        for (text, message) in [
            ("Address\n\"2,480\"\n16\n", "line 2: `2,480` may be one number or several"),
            ("0x9b0,12\n", "line 1: this looks like several columns"),
            ("Where,Count\n2480,12\n", "line 2: this looks like several columns"),
            ("Address\nn/a\n16\n", "line 2: `n/a` is not an address"),
            ("16\n#REF!\n", "line 2: `#REF!` is not an address"),
            ("2.48E+03\n16\n", "line 1: `2.48E+03` is not an address"),
            ("２４８０\n16\n", "line 1: `２４８０` is not an address"),
            ("2\u{a0}480\n", "line 1: `2\u{a0}480` is not an address"),
        ] {
            let error = parse_address_list(text.as_bytes()).unwrap_err();
            assert!(error.message.starts_with(message), "{error}");
        }
    }
}
