//! What a cell's number format says about its value: a currency, a percentage, or digits with leading zeros.

use std::collections::HashMap;

use calamine::Style;

use crate::Unit;
use crate::infer::amount::{is_currency_symbol, parse_unit};

#[derive(Clone, Default)]
pub(super) struct NumberFormat {
    /// An index into [`NumberFormats::units`].
    pub unit_index: Option<u16>,
    /// Zeros and separators, as in `00000` or `000-00-0000`.
    digit_pattern: Option<String>,
}

impl NumberFormat {
    /// Formats `value` as the digit pattern displays it, if there is one that holds it.
    pub fn format_digits(&self, value: i64) -> Option<String> {
        let pattern = self.digit_pattern.as_ref()?;
        let width = pattern.matches('0').count();
        let digits = format!("{:0width$}", u64::try_from(value).ok()?);
        if digits.len() > width {
            return None;
        }
        let mut digits = digits.chars();
        pattern.chars().map(|c| if c == '0' { digits.next() } else { Some(c) }).collect()
    }
}

/// The number formats of a workbook.
pub(super) struct NumberFormats {
    /// One for each style, by its index.
    pub formats: Vec<NumberFormat>,
    /// The distinct units.
    pub units: Vec<Unit>,
}

impl NumberFormats {
    pub fn new(styles: &[Style]) -> Self {
        let mut units = Vec::new();
        let mut indexes = HashMap::new();
        let convert_style = |style: &Style| {
            let code = style.number_format.as_ref().map_or("", |format| &format.format_code);
            let positive_section = code.split(';').next().unwrap_or_default();
            let unit_index = find_unit(positive_section).and_then(|unit| {
                let index = *indexes.entry(unit).or_insert_with_key(|unit| {
                    units.push(unit.clone());
                    units.len() - 1
                });
                u16::try_from(index).ok()
            });
            NumberFormat { unit_index, digit_pattern: find_digit_pattern(positive_section) }
        };
        let formats = styles.iter().map(convert_style).collect();
        Self { formats, units }
    }
}

fn find_digit_pattern(code: &str) -> Option<String> {
    const MAX_PATTERN_BYTES: usize = 32;
    let pattern = code.replace(['\\', '"'], "");
    let is_pattern = pattern.starts_with("00") && pattern.chars().all(|c| matches!(c, '0' | '-'));
    (is_pattern && pattern.len() <= MAX_PATTERN_BYTES).then_some(pattern)
}

/// Finds the unit in one section of a format code, such as `0.0%`, `"$"#,##0` or `#,##0\ [$€-407]`.
fn find_unit(code: &str) -> Option<Unit> {
    let mut literal = String::new();
    let mut chars = code.chars();
    while let Some(c) = chars.next() {
        match c {
            // An unquoted percent sign multiplies by 100. A quoted one is only displayed.
            '%' => return Some(Unit::Fraction),
            '"' => literal.extend(chars.by_ref().take_while(|&c| c != '"')),
            '\\' => literal.extend(chars.next()),
            // These reserve or fill space with the next character.
            '_' | '*' => drop(chars.next()),
            '[' => {
                let bracketed: String = chars.by_ref().take_while(|&c| c != ']').collect();
                let sign = bracketed.strip_prefix('$').and_then(|rest| rest.split('-').next()).unwrap_or_default();
                if !sign.trim().is_empty() {
                    return Some(Unit::Currency(sign.trim().to_owned()));
                }
            }
            _ if is_currency_symbol(c) || c.is_alphabetic() => literal.push(c),
            _ => literal.push(' '),
        }
    }
    literal.split_whitespace().find_map(parse_unit)
}
