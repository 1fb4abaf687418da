//! Numbers, read exactly.
//!
//! ```text
//! number   = [sign] unsigned | "(" unsigned ")" | unsigned "-"      the last two only in free style
//! unsigned = (whole [mark digits] | mark digits) [("e" | "E") [sign] digits]
//! whole    = digits | 1*3DIGIT *(group 2*3DIGIT) group 3DIGIT       groups only in free style
//! group    = the other mark, a space of any width, or an apostrophe
//! ```
//!
//! A leading zero (`007`) or a plus before many digits (`+15551234567`) makes an identifier, not a number.

use super::Cells;
use crate::decimal::power_of_ten;
use crate::limits::MAX_DIGITS;
use crate::{DecimalMark, Values};

const MAX_UNITS: u128 = 10_u128.pow(MAX_DIGITS as u32) - 1;
const PHONE_NUMBER_DIGITS: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Style {
    /// A schema says that these are numbers, so none is an identifier.
    Declared,
    Plain,
    Free(DecimalMark),
}

/// `units / 10^scale`.
#[derive(Clone, Copy, Default)]
pub(super) struct Number {
    units: u128,
    scale: i32,
    negative: bool,
    /// Written with neither a fraction nor an exponent.
    integer: bool,
}

/// The first of integers, floats and decimals that holds every value exactly.
pub(super) fn column(cells: &Cells, style: Style) -> Option<Values> {
    let float = |text: &str| parse(text, style).map_or_else(|| non_finite(text), Number::to_float);
    integers(cells, style).or_else(|| cells.parse(float).map(Values::Float)).or_else(|| decimals(cells, style))
}

pub(super) fn integers(cells: &Cells, style: Style) -> Option<Values> {
    let wide = |text: &str| parse(text, style).filter(|number| number.integer)?.at_scale(0);
    let narrow = cells.parse(|text| wide(text)?.try_into().ok());
    narrow.map(Values::Int).or_else(|| Some(Values::WideDecimal { units: cells.parse(wide)?, scale: 0 }))
}

pub(super) fn decimals(cells: &Cells, style: Style) -> Option<Values> {
    let scale = cells.values().flatten().try_fold(0, |scale, text| Some(parse(text, style)?.scale.max(scale)))?;
    let narrow = u8::try_from(scale).ok().filter(|&scale| scale <= MAX_DIGITS)?;
    Some(Values::decimal(cells.parse(|text| parse(text, style)?.at_scale(scale))?, narrow))
}

fn non_finite(text: &str) -> Option<f64> {
    text.parse().ok().filter(|_| text.ends_with(char::is_alphabetic))
}

#[inline]
pub(super) fn parse(text: &str, style: Style) -> Option<Number> {
    let free = matches!(style, Style::Free(_));
    let (negative, unsigned) = match text.as_bytes() {
        [b'-', rest @ ..] | [0xe2, 0x88, 0x92, rest @ ..] => (true, rest),
        [b'+', rest @ ..] if style != Style::Declared && is_phone_number(rest) => return None,
        [b'+', rest @ ..] => (false, rest),
        [b'(', rest @ .., b')'] | [rest @ .., b'-'] if free => (true, rest),
        all => (false, all),
    };
    let mark = if style == Style::Free(DecimalMark::Comma) { b',' } else { b'.' };
    let mut digits = Digits { rest: unsigned, units: 0 };
    let whole = digits.run()?;
    let leading_zero = unsigned.first() == Some(&b'0');
    if leading_zero && whole > 1 && style != Style::Declared {
        return None;
    }
    if free && !leading_zero && (1..=3).contains(&whole) && digits.rest.first().is_some_and(|&next| next != mark) {
        digits.groups(mark)?;
    }
    let integer = digits.rest.is_empty();
    let mut scale = 0;
    if let [first, rest @ ..] = digits.rest
        && *first == mark
    {
        digits.rest = rest;
        scale = i32::try_from(digits.run()?).ok().filter(|&count| count > 0)?;
    }
    if whole == 0 && scale == 0 {
        return None;
    }
    match digits.rest {
        [] => {}
        [b'e' | b'E', exponent @ ..] => scale -= i32::from(str::from_utf8(exponent).ok()?.parse::<i16>().ok()?),
        _ => return None,
    }
    Some(Number { units: digits.units, scale, negative, integer })
}

fn is_phone_number(digits: &[u8]) -> bool {
    digits.len() >= PHONE_NUMBER_DIGITS && digits.iter().all(|&byte| byte.is_ascii_digit() || byte == b' ')
}

/// Gathers runs of digits into one integer.
struct Digits<'a> {
    rest: &'a [u8],
    units: u128,
}

impl Digits<'_> {
    /// Takes a run of digits, and returns its length.
    #[inline]
    fn run(&mut self) -> Option<usize> {
        let before = self.rest.len();
        while let [digit @ b'0'..=b'9', rest @ ..] = self.rest {
            if self.units > MAX_UNITS / 10 {
                return None;
            }
            (self.units, self.rest) = (self.units * 10 + u128::from(digit - b'0'), rest);
        }
        Some(before - self.rest.len())
    }

    /// Takes any groups of thousands. Only commas may group in twos, as in India.
    fn groups(&mut self, mark: u8) -> Option<()> {
        const SEPARATORS: [&str; 8] = [",", ".", " ", "\u{a0}", "\u{202f}", "\u{2009}", "'", "\u{2019}"];
        let mut separators = SEPARATORS.iter().map(|separator| separator.as_bytes());
        let Some(separator) = separators.find(|separator| separator[0] != mark && self.rest.starts_with(separator))
        else {
            return Some(());
        };
        let mut length = 0;
        while let Some(rest) = self.rest.strip_prefix(separator) {
            self.rest = rest;
            length = self.run().filter(|&length| length == 3 || length == 2 && separator == b",")?;
        }
        (length == 3).then_some(())
    }
}

impl Number {
    #[inline]
    fn at_scale(self, scale: i32) -> Option<i128> {
        let units = match u32::try_from(scale - self.scale).ok()? {
            0 => self.units,
            shift => self.units.checked_mul(10_u128.checked_pow(shift)?).filter(|&units| units <= MAX_UNITS)?,
        };
        Some(if self.negative { -(units as i128) } else { units as i128 })
    }

    /// The float that prints as this number, if there is one.
    #[inline]
    pub fn to_float(self) -> Option<f64> {
        let float = if self.units < 10_u128.pow(15) && (0..=22).contains(&self.scale) {
            self.units as u64 as f64 / power_of_ten(self.scale as u8)
        } else {
            let text = format!("{}e{}", self.units, -self.scale);
            let float = text.parse().ok()?;
            let printed = parse(ryu::Buffer::new().format(float), Style::Plain)?;
            (printed.reduced() == self.reduced()).then_some(float)?
        };
        Some(if self.negative { -float } else { float })
    }

    /// Units and scale with no trailing zeros.
    fn reduced(self) -> (u128, i32) {
        let (mut units, mut scale) = (self.units, self.scale);
        while units != 0 && units.is_multiple_of(10) {
            (units, scale) = (units / 10, scale - 1);
        }
        (units, if units == 0 { 0 } else { scale })
    }
}
