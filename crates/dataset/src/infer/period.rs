//! Months, quarters and ISO weeks, as the date of their first day.
//!
//! ```text
//! month   = YYYY ("-" | "/") MM | YYYY ["-" | " "] "M" M | M ("/" | "-") YYYY | YYYY ("-" | " ") name
//!         | name ("-" | " " | ", " | "/") YYYY | name "-" YY
//! quarter = YYYY [separator] "Q" DIGIT | "Q" DIGIT [separator] YYYY
//! week    = YYYY [separator] "W" WW
//! ```

use jiff::civil::{Date, ISOWeekDate, Weekday};

use super::time::parse_month_name;

const SEPARATORS: [char; 4] = ['-', '/', ' ', ','];

/// Rewrites a period as its first day, in a spelling that `time::parse` reads.
pub(super) fn format_first_day(text: &str) -> Option<String> {
    if let Some((month, year)) = split_short_year(text) {
        // The century is chosen for the whole column, so the year keeps its two digits.
        return Some(format!("1-{month}-{year:02}"));
    }
    let date = parse_year_first(text).or_else(|| parse_year_last(text))?;
    Some(date.to_string())
}

/// Whether values that parse as months are more probably something else: fiscal years or days of a month.
pub(super) fn are_false_months<'a>(values: impl Iterator<Item = &'a str> + Clone) -> bool {
    values.clone().all(is_fiscal_year) || are_days_of_month(values)
}

/// Whether `text` is two consecutive years, as in `2011-12`.
fn is_fiscal_year(text: &str) -> bool {
    let years = text.split_once(['-', '/']).and_then(|(start, end)| parse_digits(start, 4).zip(parse_digits(end, 2)));
    years.is_some_and(|(start, end)| (start + 1) % 100 == end)
}

/// Whether the number in values such as `Jan-24` is a valid day, and changes more often than the month.
fn are_days_of_month<'a>(values: impl Iterator<Item = &'a str>) -> bool {
    let mut previous = None;
    let mut month_changes = 0;
    let mut day_changes = 0;
    for text in values {
        let Some((month, number @ 1..=31)) = split_short_year(text) else { return false };
        match previous.replace((month, number)) {
            Some((previous_month, _)) if previous_month != month => month_changes += 1,
            Some((_, previous_number)) if previous_number != number => day_changes += 1,
            _ => {}
        }
    }
    day_changes > month_changes
}

fn split_short_year(text: &str) -> Option<(&str, i16)> {
    let (month, year) = text.split_once('-')?;
    parse_month_name(month)?;
    Some((month, parse_digits(year, 2)?))
}

fn parse_year_first(text: &str) -> Option<Date> {
    let (year, rest) = text.split_at_checked(4)?;
    let year = parse_digits(year, 4)?;
    let period = rest.trim_start_matches(SEPARATORS);
    if let Some(week) = period.strip_prefix(['W', 'w']) {
        return Some(ISOWeekDate::new(year, parse_index(week)?, Weekday::Monday).ok()?.date());
    }
    let is_numeric_month = rest.starts_with(['-', '/']) && period.len() == 2;
    let month = parse_named_period(period)
        .or_else(|| parse_index(period.strip_prefix(['M', 'm'])?))
        .or_else(|| parse_index(period).filter(|_| is_numeric_month))?;
    create_date(year, month)
}

fn parse_year_last(text: &str) -> Option<Date> {
    let (rest, year) = text.split_at_checked(text.len().checked_sub(4)?)?;
    let period = rest.trim_end_matches(SEPARATORS);
    let month = parse_named_period(period).or_else(|| parse_index(period).filter(|_| rest.ends_with(['-', '/'])))?;
    create_date(parse_digits(year, 4)?, month)
}

/// Returns the first month of `Q2` or `April`.
fn parse_named_period(text: &str) -> Option<i8> {
    match text.as_bytes() {
        [b'Q' | b'q', quarter @ b'1'..=b'4'] => Some((quarter - b'1') as i8 * 3 + 1),
        _ => parse_month_name(text),
    }
}

/// A year outside this range is more probably part of a code, such as `4711-01`.
fn create_date(year: i16, month: i8) -> Option<Date> {
    Date::new(year, month, 1).ok().filter(|_| (1500..2200).contains(&year))
}

fn parse_index(text: &str) -> Option<i8> {
    parse_digits(text, 1).or_else(|| parse_digits(text, 2)).map(|index| index as i8)
}

fn parse_digits(text: &str, digit_count: usize) -> Option<i16> {
    let is_valid = text.len() == digit_count && text.bytes().all(|byte| byte.is_ascii_digit());
    is_valid.then(|| text.parse().ok())?
}
