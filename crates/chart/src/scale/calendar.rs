//! Times, as wall-clock milliseconds since 1970: time units, ticks and labels.

use jiff::SignedDuration;
use jiff::civil::{Date, DateTime, date};

use super::{Tick, round_step};
use crate::spec::TimeUnit;

pub const SECOND: f64 = 1000.0;
pub const MINUTE: f64 = 60.0 * SECOND;
pub const HOUR: f64 = 60.0 * MINUTE;
pub const DAY: f64 = 24.0 * HOUR;
pub const WEEK: f64 = 7.0 * DAY;
pub const YEAR: f64 = 365.25 * DAY;
pub const MONTH: f64 = YEAR / 12.0;
const EPOCH: DateTime = date(1970, 1, 1).at(0, 0, 0, 0);
/// The first Sunday of 1970. Vega-Lite's weeks start on Sunday.
const SUNDAY: f64 = 3.0 * DAY;

/// Whether a time is outside the years 0 to 9999. Null is not.
pub fn out_of_range(time: f64) -> bool {
    !(-719_528.0 * DAY..=2_932_897.0 * DAY).contains(&time) && !time.is_nan()
}

fn civil(time: f64) -> DateTime {
    EPOCH.saturating_add(SignedDuration::from_millis(time.floor() as i64))
}

fn milliseconds(time: DateTime) -> f64 {
    time.duration_since(EPOCH).as_millis() as f64
}

/// The start of a month, counted from January of the year 0.
fn month_start(months: i32) -> Option<f64> {
    let first = Date::new(months.div_euclid(12).try_into().ok()?, months.rem_euclid(12) as i8 + 1, 1).ok()?;
    Some(milliseconds(first.into()))
}

fn month_number(time: f64) -> i32 {
    let time = civil(time);
    i32::from(time.year()) * 12 + i32::from(time.month()) - 1
}

fn format(time: f64, pattern: &str) -> String {
    civil(time).strftime(pattern).to_string()
}

/// Reads an ISO 8601 date, with or without a time.
pub fn parse(text: &str) -> Option<f64> {
    text.trim_end_matches('Z').parse().ok().map(milliseconds)
}

/// The time of a year, a month from 0, a day, hours, minutes and seconds. A part past its range carries over.
pub fn from_parts(parts: [f64; 6]) -> Option<f64> {
    let [year, month, day, hours, minutes, seconds] = parts.map(f64::trunc);
    // JavaScript's rule for years of two digits.
    let year = if (0.0..100.0).contains(&year) { year + 1900.0 } else { year };
    let months = Some(year * 12.0 + month).filter(|months| months.is_finite())?;
    let time = month_start(months as i32)? + (day - 1.0) * DAY + hours * HOUR + minutes * MINUTE + seconds * SECOND;
    (time.is_finite() && !out_of_range(time)).then_some(time)
}

/// A time in ISO 8601, or only its date.
pub fn format_iso(time: f64, with_time: bool) -> String {
    format(time, if with_time { "%Y-%m-%dT%H:%M:%S%.f" } else { "%Y-%m-%d" })
}

/// A time in full, without the parts at its end that are zero.
pub fn label(time: f64) -> String {
    let pattern = match () {
        _ if time % DAY == 0.0 => "%Y-%m-%d",
        _ if time % MINUTE == 0.0 => "%Y-%m-%d %H:%M",
        _ => "%Y-%m-%d %H:%M:%S%.f",
    };
    format(time, pattern)
}

impl TimeUnit {
    /// Whether the unit repeats, like the months of any year.
    pub(crate) fn is_cyclic(self) -> bool {
        matches!(self, Self::Quarter | Self::Month | Self::Date | Self::Day | Self::Hours | Self::Minutes)
    }

    /// The start of the period that holds `time`. A cyclic unit gives that period in one fixed cycle.
    pub(crate) fn apply(self, time: f64) -> f64 {
        let floor = |time: f64, length: f64| (time / length).floor() * length;
        let months = |number: i32, length: i32| month_start(number - number.rem_euclid(length)).unwrap_or(f64::NAN);
        match self {
            Self::Year => months(month_number(time), 12),
            Self::YearQuarter => months(month_number(time), 3),
            Self::YearMonth => months(month_number(time), 1),
            Self::YearWeek => floor(time - SUNDAY, WEEK) + SUNDAY,
            Self::YearMonthDate => floor(time, DAY),
            Self::YearMonthDateHours => floor(time, HOUR),
            Self::YearMonthDateHoursMinutes => floor(time, MINUTE),
            Self::YearMonthDateHoursMinutesSeconds => floor(time, SECOND),
            Self::Quarter => months(month_number(time) % 12, 3),
            Self::Month => months(month_number(time) % 12, 1),
            Self::Date => f64::from(civil(time).day() - 1) * DAY,
            Self::Day => floor((time - SUNDAY).rem_euclid(WEEK), DAY) + SUNDAY,
            Self::Hours => floor(time.rem_euclid(DAY), HOUR),
            Self::Minutes => floor(time.rem_euclid(HOUR), MINUTE),
        }
    }

    /// Names a period that [`Self::apply`] gave.
    pub(crate) fn label(self, time: f64) -> String {
        let pattern = match self {
            Self::Year => "%Y",
            Self::YearQuarter => "Q%q %Y",
            Self::YearMonth => "%b %Y",
            Self::YearWeek | Self::YearMonthDate => "%b %-d, %Y",
            Self::YearMonthDateHours | Self::YearMonthDateHoursMinutes => "%b %-d, %Y %H:%M",
            Self::YearMonthDateHoursMinutesSeconds => "%b %-d, %Y %H:%M:%S",
            Self::Quarter => "Q%q",
            Self::Month => "%b",
            Self::Date => "%-d",
            Self::Day => "%a",
            Self::Hours => "%H:00",
            Self::Minutes => ":%M",
        };
        format(time, pattern)
    }
}

/// At most about `count` ticks on round times, no closer than `finest`.
pub fn ticks([min, max]: [f64; 2], count: usize, finest: f64) -> Vec<Tick> {
    // Months and years vary in length, so a step may be a little longer than its name.
    let rough = ((max - min) / count as f64).max(finest * 0.99).max(1.0);
    let pick = |unit: f64, counts: &[f64]| counts.iter().map(|count| count * unit).find(|&step| step >= rough);
    let every = |step: f64, origin: f64| -> Vec<f64> {
        let [first, last] = [((min - origin) / step).ceil(), ((max - origin) / step).floor()].map(|index| index as i64);
        (first..=last).map(|index| index as f64 * step + origin).collect()
    };
    let months = |step: f64| {
        let step = (step / MONTH).round() as i32;
        (month_number(min) / step..=month_number(max) / step).filter_map(move |index| month_start(index * step))
    };
    let (day, year) = ("%b %-d, %Y", "%Y");
    let (times, label, context) = if rough <= SECOND / 2.0 {
        (every(round_step(rough), 0.0), "%H:%M:%S%.3f", day)
    } else if let Some(step) = pick(SECOND, &[1.0, 2.0, 5.0, 10.0, 15.0, 30.0]) {
        (every(step, 0.0), "%H:%M:%S", day)
    } else if let Some(step) =
        pick(MINUTE, &[1.0, 2.0, 5.0, 10.0, 15.0, 30.0]).or(pick(HOUR, &[1.0, 2.0, 3.0, 6.0, 12.0]))
    {
        (every(step, 0.0), "%H:%M", day)
    } else if let Some(step) = pick(DAY, &[1.0, 2.0, 3.0, 7.0]) {
        (every(step, SUNDAY), "%b %-d", year)
    } else if rough <= 15.0 * DAY {
        (months(MONTH).flat_map(|first| [first, first + 14.0 * DAY]).collect(), "%b %-d", year)
    } else if let Some(step) = pick(MONTH * 1.01, &[1.0, 2.0, 3.0, 6.0]) {
        (months(step).collect(), "%b", year)
    } else {
        (months(round_step((rough / YEAR).max(1.0)) * YEAR).collect(), year, "")
    };
    let ticks = labelled(times.into_iter().filter(|time| (min..=max).contains(time)), label, context);
    if ticks.is_empty() { ticks_at(&[min], 1) } else { ticks }
}

/// Ticks on at most `count` of `times`.
pub fn ticks_at(times: &[f64], count: usize) -> Vec<Tick> {
    let (label, context) = match () {
        _ if times.iter().all(|time| time % DAY == 0.0) => ("%b %-d", "%Y"),
        _ if times.iter().all(|time| time % MINUTE == 0.0) => ("%H:%M", "%b %-d, %Y"),
        _ => ("%H:%M:%S%.f", "%b %-d, %Y"),
    };
    labelled(times.iter().copied().step_by(times.len().div_ceil(count).max(1)), label, context)
}

fn labelled(times: impl Iterator<Item = f64>, label: &str, context: &str) -> Vec<Tick> {
    let mut previous = String::new();
    let tick = |value| {
        let context = format(value, context);
        let changed = std::mem::replace(&mut previous, context.clone()) != context;
        Tick { value, label: format(value, label), context: changed.then_some(context) }
    };
    times.map(tick).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_fall_on_round_times_and_say_when_the_year_or_day_changes() {
        let axis = |from, to, count| {
            let ticks = ticks([parse(from).unwrap(), parse(to).unwrap()], count, 0.0);
            let text =
                |tick: Tick| tick.context.map_or(tick.label.clone(), |context| format!("{} ({context})", tick.label));
            ticks.into_iter().map(text).collect::<Vec<_>>().join(", ")
        };
        assert_eq!(axis("2001-01-02", "2001-02-20", 5), "Jan 15 (2001), Feb 1, Feb 15");
        assert_eq!(axis("1969-10-20", "1970-02-02", 5), "Nov (1969), Dec, Jan (1970), Feb");
        assert_eq!(axis("2024-02-29T17:00", "2024-03-01T07:00", 3), "18:00 (Feb 29, 2024), 00:00 (Mar 1, 2024), 06:00");
        assert_eq!(axis("0001-01-01", "9999-12-31", 5), "2000, 4000, 6000, 8000");
    }

    #[test]
    fn time_units_name_the_period_that_holds_a_time() {
        let time = parse("1969-08-20T17:45:10").unwrap();
        let cases = [
            (TimeUnit::Year, "1969"),
            (TimeUnit::YearQuarter, "Q3 1969"),
            (TimeUnit::YearMonth, "Aug 1969"),
            (TimeUnit::YearWeek, "Aug 17, 1969"),
            (TimeUnit::YearMonthDate, "Aug 20, 1969"),
            (TimeUnit::YearMonthDateHours, "Aug 20, 1969 17:00"),
            (TimeUnit::YearMonthDateHoursMinutes, "Aug 20, 1969 17:45"),
            (TimeUnit::Quarter, "Q3"),
            (TimeUnit::Month, "Aug"),
            (TimeUnit::Date, "20"),
            (TimeUnit::Day, "Wed"),
            (TimeUnit::Hours, "17:00"),
            (TimeUnit::Minutes, ":45"),
        ];
        for (unit, expected) in cases {
            assert_eq!(unit.label(unit.apply(time)), expected);
        }
    }
}
