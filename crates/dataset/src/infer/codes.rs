//! Identifiers that parse as numbers, but that would be merged or respelled as numbers: `1.10`, `12E3`, `007`.

use std::collections::HashSet;
use std::net::Ipv4Addr;

use super::Cells;

const VERSION_WORDS: [&str; 9] =
    ["version", "versions", "ver", "release", "revision", "rev", "firmware", "sdk", "semver"];
const IDENTIFIER_WORDS: [&str; 13] =
    ["build", "chapter", "clause", "code", "id", "item", "key", "paragraph", "ref", "section", "sku", "tag", "wbs"];
const AMOUNT_WORDS: [&str; 24] = [
    "amount", "average", "balance", "cost", "eur", "fee", "gbp", "height", "length", "mean", "percent", "price",
    "profit", "quantity", "rate", "ratio", "revenue", "sales", "score", "tax", "total", "usd", "value", "weight",
];

/// Whether the whole column is footnote marks or IP addresses, some of which would pass as numbers.
pub(super) fn are_labels(cells: &Cells) -> bool {
    let all = |test: fn(&str) -> bool| cells.values().flatten().all(test);
    all(|text| text.starts_with('(') && !text.contains(['.', ','])) || all(|text| text.parse::<Ipv4Addr>().is_ok())
}

/// Whether `text` is digits that no one writes as a quantity: `007`, `+15551234567`, `555-0100`, `1.2.10`.
pub(super) fn is_digit_code(text: &str) -> bool {
    let has_only_code_bytes = text.bytes().all(|byte| byte.is_ascii_digit() || b"+-.() ".contains(&byte));
    let has_leading_zero = matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..]);
    let is_international = text.starts_with('+');
    let is_version = text.matches('.').count() > 1;
    has_only_code_bytes && (has_leading_zero || is_international || is_version) && !super::is_number(text)
}

/// Returns the first row that shows a column of floats to be identifiers.
pub(super) fn find_code(cells: &Cells) -> Option<usize> {
    find_exponent_code(cells).or_else(|| find_version(cells))
}

/// Finds a value such as `12E3`, in a column with no fraction and no signed exponent.
fn find_exponent_code(cells: &Cells) -> Option<usize> {
    if cells.find(|text| text.contains(['.', ',', '+', '-'])).is_some() {
        return None;
    }
    // Programs that print an unsigned exponent normalize the mantissa and use lower case: `1e21`.
    cells.find(|text| text.contains('E') || text.find('e').is_some_and(|index| index > 1 || text.starts_with('0')))
}

/// Finds a value such as `1.10`, if the column's name or another value shows that its last zero is significant.
fn find_version(cells: &Cells) -> Option<usize> {
    let words = split_words(&cells.name);
    let noun = words.iter().map(String::as_str).rfind(|word| !matches!(*word, "no" | "nr" | "num" | "number"));
    let noun = noun.unwrap_or_default();
    if VERSION_WORDS.contains(&noun) {
        return cells.find(is_zero_padded);
    }
    if IDENTIFIER_WORDS.contains(&noun) {
        let mut widths = cells.values().flatten().map(|text| get_fraction(text).len());
        let first_width = widths.next()?;
        return cells.find(is_zero_padded).filter(|_| widths.any(|width| width != first_width));
    }
    if words.iter().any(|word| AMOUNT_WORDS.contains(&word.as_str())) {
        return None;
    }
    find_collision(cells)
}

/// Finds `1.10` in a column that also has `1.1`, and no value that only a quantity can be, such as `-2` or `1.05`.
fn find_collision(cells: &Cells) -> Option<usize> {
    let mut padded = HashSet::new();
    let mut has_integer = false;
    for text in cells.values().flatten() {
        match text.as_bytes() {
            [b'-', ..] | [.., b'.', b'0', _] | [.., b'.', b'0', _, _] | [.., b',', _] | [.., b',', _, _] => {
                return None;
            }
            [.., b'.', _] => {}
            _ if get_fraction(text).len() > 3 => return None,
            _ if is_zero_padded(text) => drop(padded.insert(text)),
            _ => has_integer |= !text.contains('.'),
        }
    }
    // Beside whole numbers, `1.5` and `1.50` are amounts typed freely. An outline reaches `1.10` first.
    padded.retain(|text| !has_integer || text.ends_with(".10"));
    if padded.is_empty() {
        return None;
    }
    let shortened: HashSet<_> = padded.iter().map(|text| text.trim_end_matches('0')).collect();
    let collisions: HashSet<_> = cells.values().flatten().filter(|text| shortened.contains(text)).collect();
    cells.find(|text| padded.contains(text) && collisions.contains(text.trim_end_matches('0')))
}

fn get_fraction(text: &str) -> &str {
    text.rsplit_once('.').map_or("", |(_, fraction)| fraction)
}

fn is_zero_padded(text: &str) -> bool {
    text.ends_with('0') && get_fraction(text).len() > 1 && !text.contains(['e', 'E'])
}

/// Splits `app_version`, `App Version` or `appVersion` into lower-case words.
fn split_words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut follows_lower_case = false;
    for c in name.chars() {
        if follows_lower_case && c.is_uppercase() {
            spaced.push(' ');
        }
        spaced.push(c);
        follows_lower_case = c.is_lowercase();
    }
    spaced.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}
