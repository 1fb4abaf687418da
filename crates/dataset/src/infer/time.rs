//! Dates and times, in their usual spellings.
//!
//! ```text
//! moment = [weekday [","] " "] date [("T" | " " | ", ") time] [zone] | "/Date(" milliseconds [zone] ")/"
//! date   = YYYY s M s D | D s M s year | M s D s year          s is "-", "/" or "."
//!        | D s month s year | month " " D [","] " " year       here s may be a space; English names, whole or short
//! year   = YYYY | YY                                           `century` chooses the century of YY
//! time   = H ":" MM [":" SS [("." | ",") 1*9DIGIT]] [[" "] ("AM" | "PM")]
//! zone   = [" "] ("Z" | "UTC" | "GMT" | ("+" | "-") HH [[":"] MM])
//! ```

use jiff::civil::{Date, date};

use super::century::{DEFAULT_FIRST_YEAR, expand_year};
use crate::DateOrder;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Moment {
    /// Wall-clock seconds since 1970.
    pub seconds: i64,
    pub nanoseconds: u32,
    pub has_time: bool,
    /// Minutes ahead of UTC.
    pub offset: Option<i16>,
    pub year: u16,
    /// Whether the year was written with two digits.
    pub has_short_year: bool,
}

pub(super) fn depends_on_order(text: &str) -> bool {
    text.bytes().take(4).any(|byte| !byte.is_ascii_digit())
        && parse(text, DateOrder::DayFirst) != parse(text, DateOrder::MonthFirst)
}

/// Returns the number, from 1, of the month that `text` names or abbreviates.
pub(super) fn parse_month_name(text: &str) -> Option<i8> {
    let mut cursor = Cursor::new(text, DEFAULT_FIRST_YEAR);
    cursor.name(&MONTHS).filter(|_| cursor.rest.is_empty()).map(|month| month as i8)
}

pub(super) fn parse(text: &str, order: DateOrder) -> Option<Moment> {
    parse_in_window(text, order, DEFAULT_FIRST_YEAR)
}

/// Parses `text`, with a two-digit year in the hundred years from `first_year`.
pub(super) fn parse_in_window(text: &str, order: DateOrder, first_year: u32) -> Option<Moment> {
    if let Some(rest) = text.strip_prefix("/Date(") {
        return dotnet_json(rest.strip_suffix(")/")?);
    }
    let mut cursor = Cursor::new(text, first_year);
    let day = cursor.date(order)?;
    let seconds = day.duration_since(date(1970, 1, 1)).as_secs();
    let mut moment =
        Moment { seconds, year: day.year() as u16, has_short_year: cursor.has_short_year, ..Moment::default() };
    if cursor.eat("T") || cursor.eat(" ") || cursor.eat(", ") {
        let (seconds, nanoseconds) = cursor.time()?;
        moment = Moment { seconds: moment.seconds + seconds, nanoseconds, has_time: true, ..moment };
        if !cursor.rest.is_empty() {
            moment.offset = Some(cursor.zone()?);
        }
    }
    cursor.rest.is_empty().then_some(moment)
}

/// UTC milliseconds, and perhaps the writer's offset.
fn dotnet_json(text: &str) -> Option<Moment> {
    let (milliseconds, zone) = text.split_at(text.rfind(['+', '-']).filter(|&at| at > 0).unwrap_or(text.len()));
    let milliseconds: i64 = milliseconds.parse().ok()?;
    let mut zone = Cursor::new(zone, DEFAULT_FIRST_YEAR);
    let offset = if zone.rest.is_empty() { 0 } else { zone.zone().filter(|_| zone.rest.is_empty())? };
    Some(Moment {
        seconds: milliseconds.div_euclid(1000) + i64::from(offset) * 60,
        nanoseconds: milliseconds.rem_euclid(1000) as u32 * 1_000_000,
        has_time: true,
        offset: Some(offset),
        ..Moment::default()
    })
}

struct Cursor<'a> {
    rest: &'a [u8],
    first_year: u32,
    has_short_year: bool,
}

impl<'a> Cursor<'a> {
    fn new(text: &'a str, first_year: u32) -> Self {
        Self { rest: text.as_bytes(), first_year, has_short_year: false }
    }

    #[inline]
    fn eat(&mut self, word: &str) -> bool {
        let found =
            self.rest.split_at_checked(word.len()).filter(|(head, _)| head.eq_ignore_ascii_case(word.as_bytes()));
        found.inspect(|(_, rest)| self.rest = rest).is_some()
    }

    #[inline]
    fn one_of(&mut self, bytes: &[u8]) -> Option<u8> {
        let (first, rest) = self.rest.split_first().filter(|(first, _)| bytes.contains(first))?;
        self.rest = rest;
        Some(*first)
    }

    /// From `least` to `most` digits: their value, and how many there were.
    #[inline]
    fn digits(&mut self, least: u32, most: u32) -> Option<(u32, u32)> {
        let (mut value, mut count) = (0, 0);
        while count < most
            && let [digit @ b'0'..=b'9', rest @ ..] = self.rest
        {
            (value, count, self.rest) = (value * 10 + u32::from(digit - b'0'), count + 1, rest);
        }
        (count >= least).then_some((value, count))
    }

    #[inline]
    fn number(&mut self, least: u32, most: u32) -> Option<u32> {
        self.digits(least, most).map(|(value, _)| value)
    }

    /// The position, from 1, of the name that the next word spells or abbreviates.
    fn name(&mut self, names: &[&str]) -> Option<u32> {
        let (word, rest) = self.rest.split_at(self.rest.iter().take_while(|byte| byte.is_ascii_alphabetic()).count());
        let abbreviates = |name: &&str| {
            word.len() >= 3 && name.as_bytes().get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word))
        };
        let index = names.iter().position(abbreviates)?;
        self.rest = rest.trim_prefix(b".");
        Some(index as u32 + 1)
    }

    fn year(&mut self, short_allowed: bool) -> Option<u32> {
        match self.digits(2, 4)? {
            (year, 4) => Some(year),
            (year, 2) if short_allowed => {
                self.has_short_year = true;
                Some(expand_year(year, self.first_year))
            }
            _ => None,
        }
    }

    fn ordinal_suffix(&mut self) {
        let _ = self.eat("st") || self.eat("nd") || self.eat("rd") || self.eat("th");
    }

    #[inline]
    fn date(&mut self, order: DateOrder) -> Option<Date> {
        let (year, month, day) = match self.digits(1, 4) {
            Some((year, 4)) => {
                let separator = self.one_of(b"-/.")?;
                // `2024.1.2` is a version number.
                let least = if separator == b'.' { 2 } else { 1 };
                let month = self.number(least, 2).or_else(|| self.name(&MONTHS))?;
                self.one_of(&[separator])?;
                (year, month, self.number(least, 2)?)
            }
            Some((_, 3)) => return None,
            Some(first) => self.after_day_or_month(first, order)?,
            None => self.after_name(order)?,
        };
        Date::new(year as i16, month as i8, day as i8).ok()
    }

    fn after_day_or_month(&mut self, (first, width): (u32, u32), order: DateOrder) -> Option<(u32, u32, u32)> {
        self.ordinal_suffix();
        let separator = if self.eat(". ") { b' ' } else { self.one_of(b"-/. ")? };
        if let Some(month) = self.name(&MONTHS) {
            self.eat(",");
            self.one_of(&[separator])?;
            return Some((self.year(true)?, month, first));
        }
        let (second, second_width) = self.digits(1, 2).filter(|_| separator != b' ')?;
        self.one_of(&[separator])?;
        // `1.2.10` is a version number, and `10-11-12` as likely a code or a date that starts with its year.
        let year = self.year(separator == b'/' || separator == b'.' && width + second_width == 4)?;
        Some(if order == DateOrder::DayFirst { (year, second, first) } else { (year, first, second) })
    }

    fn after_name(&mut self, order: DateOrder) -> Option<(u32, u32, u32)> {
        if self.name(&WEEKDAYS).is_some() {
            self.eat(",");
            self.one_of(b" ")?;
            if let Some(first) = self.digits(1, 2) {
                return self.after_day_or_month(first, order);
            }
        }
        let month = self.name(&MONTHS)?;
        let separator = self.one_of(b" -")?;
        let day = self.number(1, 2)?;
        self.ordinal_suffix();
        self.eat(",");
        self.one_of(&[separator])?;
        Some((self.year(true)?, month, day))
    }

    /// Seconds since midnight, and nanoseconds.
    #[inline]
    fn time(&mut self) -> Option<(i64, u32)> {
        let mut hour = self.number(1, 2)?;
        self.one_of(b":")?;
        let minute = self.number(2, 2)?;
        let (mut second, mut nanoseconds) = (0, 0);
        if self.eat(":") {
            second = self.number(2, 2)?;
            if self.one_of(b".,").is_some() {
                let (fraction, count) = self.digits(1, 9)?;
                nanoseconds = fraction * 10_u32.pow(9 - count);
            }
        }
        let _ = self.eat(" ") || self.eat("\u{202f}");
        let afternoon = self.eat("pm");
        if afternoon || self.eat("am") {
            hour = Some(hour).filter(|hour| (1..=12).contains(hour))? % 12 + if afternoon { 12 } else { 0 };
            self.eat(" ");
        }
        (hour < 24 && minute < 60 && second < 60)
            .then_some((i64::from(hour * 3600 + minute * 60 + second), nanoseconds))
    }

    fn zone(&mut self) -> Option<i16> {
        if self.eat("Z") || self.eat("UTC") || self.eat("GMT") {
            return Some(0);
        }
        let sign = if self.one_of(b"+-")? == b'-' { -1 } else { 1 };
        let hours = self.number(2, 2)?;
        let minutes = if self.eat(":") || !self.rest.is_empty() { self.number(2, 2)? } else { 0 };
        (hours < 24 && minutes < 60).then_some(sign * (hours * 60 + minutes) as i16)
    }
}
