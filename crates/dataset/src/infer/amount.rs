//! Numbers with a currency or percent sign before or after them: `-$5`, `($5.00)`, `1.200,50 €`, `USD 12`, `12%`.

use std::borrow::Cow;

use crate::Unit;

/// ISO 4217 codes in common use. Accepting any three capitals would read `SKU 12` as an amount.
const CURRENCY_CODES: [&str; 56] = [
    "AED", "ARS", "AUD", "BDT", "BGN", "BRL", "BTC", "CAD", "CHF", "CLP", "CNY", "COP", "CZK", "DKK", "EGP", "EUR",
    "GBP", "GHS", "HKD", "HRK", "HUF", "IDR", "ILS", "INR", "ISK", "JPY", "KES", "KRW", "KWD", "KZT", "LKR", "MAD",
    "MXN", "MYR", "NGN", "NOK", "NZD", "PEN", "PHP", "PKR", "PLN", "QAR", "RMB", "RON", "RSD", "RUB", "SAR", "SEK",
    "SGD", "THB", "TRY", "TWD", "UAH", "USD", "VND", "ZAR",
];
const CURRENCY_ABBREVIATIONS: [&str; 15] =
    ["kr", "Kr", "zł", "Kč", "Ft", "Fr", "lei", "Rs", "Rp", "RM", "TL", "руб", "грн", "円", "元"];
const MAX_SIGN_BYTES: usize = 8;

/// Whether `c` is in Unicode's category of currency symbols.
pub(crate) fn is_currency_symbol(c: char) -> bool {
    matches!(c, '$' | '¢'..='¥' | '֏' | '৳' | '฿' | '៛' | '\u{20a0}'..='\u{20cf}' | '﷼' | '＄' | '￡' | '￥' | '￦')
}

/// Returns the unit that `sign` stands for, if it is a percent sign or a currency.
pub(crate) fn parse_unit(sign: &str) -> Option<Unit> {
    match sign {
        "%" | "％" => Some(Unit::Percent),
        _ => is_unit(sign).then(|| Unit::Currency(sign.to_owned())),
    }
}

fn is_unit(sign: &str) -> bool {
    if sign.is_empty() || sign.len() > MAX_SIGN_BYTES {
        return false;
    }
    // `US$`, `R$` and `$CA` qualify a symbol with a country.
    let mut symbol = sign.trim_matches(|c: char| c.is_ascii_uppercase()).chars();
    let is_symbol = symbol.next().is_some_and(is_currency_symbol) && symbol.next().is_none();
    is_symbol
        || matches!(sign, "%" | "％")
        || CURRENCY_CODES.contains(&sign)
        || CURRENCY_ABBREVIATIONS.contains(&sign.trim_end_matches('.'))
}

/// Splits trimmed `text` into the number and its currency or percent sign. Without a sign, `text` is returned as is.
pub(super) fn split_sign(text: &str) -> (Cow<'_, str>, Option<&str>) {
    let is_padding = |c: char| c.is_whitespace() || matches!(c, '(' | ')' | '-' | '+' | '−' | '–' | '—');
    let is_boundary = |c: char| c.is_ascii_digit() || is_padding(c);
    let inner = text.trim_matches(is_padding);
    let prefix = inner.split(is_boundary).next().unwrap_or_default();
    let suffix = inner.rsplit(is_boundary).next().unwrap_or_default();
    // In `$.50` the point belongs to the number, and in `kr. 50` to the sign.
    let bare_prefix = prefix.trim_end_matches(['.', ',']);
    let Some(sign) = [prefix, bare_prefix, suffix].into_iter().find(|sign| is_unit(sign)) else {
        return (text.into(), None);
    };
    let start = sign.as_ptr().addr() - text.as_ptr().addr();
    let before = text[..start].trim_end();
    let after = text[start + sign.len()..].trim_start();
    let number = match (before, after) {
        ("", number) | (number, "") => number.into(),
        _ => [before, after].concat().into(),
    };
    (number, Some(sign))
}
