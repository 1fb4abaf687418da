//! Times that are written as numbers, or split over several columns.

use super::keywords;
use super::order::find_positions;
use super::profile::{Profile, Role};
use crate::expression::{format_field, format_lookup};

/// The days from Excel's day zero, 1899-12-30, to 1970-01-01.
const EXCEL_DAYS_TO_1970: u32 = 25_569;
/// 1980 to 2100, in seconds since 1970. Earlier times are too like ordinary amounts.
const UNIX_SECONDS: [f64; 2] = [3.15e8, 4.1e9];
/// 1954 to 2100.
const EXCEL_DAYS: [f64; 2] = [20_000.0, 73_050.0];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TimeFormat {
    /// A date or timestamp column, or text that parses as one.
    Native,
    Year,
    /// `202412`
    MonthKey,
    /// `20241231`
    DayKey,
    ExcelSerial,
    /// Ticks since 1970, of which a second has `ticks_per_second`.
    Unix {
        ticks_per_second: f64,
        unit: &'static str,
    },
}

/// What a numeric column's name says about whether it holds times.
struct NameEvidence {
    is_year: bool,
    is_date: bool,
    is_instant: bool,
    /// It names neither a measure nor an identifier.
    is_neutral: bool,
}

pub fn detect_time_format(profile: &Profile, is_measure_name: bool, is_identifier_name: bool) -> Option<TimeFormat> {
    let name = &profile.name;
    // `sales_last_year` and `year_to_date` are amounts.
    let is_relative = name.has_word("per to last this next prior previous prev");
    let names =
        |list| if is_measure_name { name.ends_with_singular(list) } else { name.has_word(list) && !name.is_plural() };
    let is_event = name.ends_with("at on") || name.is_only("t index");
    let evidence = NameEvidence {
        is_year: names(keywords::YEAR) && !is_relative,
        is_date: names(keywords::DATE) && !is_relative && !name.is_only("data"),
        is_instant: names(keywords::INSTANT) && !name.has_word("per to") || is_event,
        is_neutral: !is_measure_name && !is_identifier_name && !name.is_plural() && !is_relative,
    };
    if is_year(profile, &evidence) {
        return Some(TimeFormat::Year);
    }
    let summary = &profile.summary;
    let is_serial_name = evidence.is_date || name.is_only("time") && summary.is_increasing && !summary.is_whole;
    let is_serial = is_serial_name && summary.is_within(EXCEL_DAYS[0], EXCEL_DAYS[1]);
    detect_date_key(profile, &evidence)
        .or(is_serial.then_some(TimeFormat::ExcelSerial))
        .or_else(|| detect_unix_time(profile, &evidence))
}

fn is_year(profile: &Profile, evidence: &NameEvidence) -> bool {
    let summary = &profile.summary;
    if evidence.is_year {
        summary.is_within(1000.0, 2999.0)
    } else if evidence.is_date || profile.name.is_only("time t") {
        summary.is_within(1700.0, 2100.0)
    } else {
        evidence.is_neutral && summary.is_whole && summary.is_within(1850.0, 2050.0) && summary.max >= 1900.0
    }
}

fn detect_date_key(profile: &Profile, evidence: &NameEvidence) -> Option<TimeFormat> {
    let NameEvidence { is_year, is_date, is_instant, is_neutral } = *evidence;
    if !profile.summary.is_whole || !(is_year || is_date || is_instant || is_neutral) {
        return None;
    }
    let is_month = |key: i64| (1900..=2100).contains(&(key / 100)) && (1..=12).contains(&(key % 100));
    let is_day = |key: i64| is_month(key / 100) && (1..=31).contains(&(key % 100));
    let are_all = |test: &dyn Fn(i64) -> bool| {
        test(profile.summary.min as i64) && profile.read_numbers().iter().all(|&key| key.is_nan() || test(key as i64))
    };
    if are_all(&is_day) { Some(TimeFormat::DayKey) } else { are_all(&is_month).then_some(TimeFormat::MonthKey) }
}

fn detect_unix_time(profile: &Profile, evidence: &NameEvidence) -> Option<TimeFormat> {
    let units = [(1.0, "seconds"), (1e3, "milliseconds"), (1e6, "microseconds"), (1e9, "nanoseconds")];
    let is_in_range =
        |(ticks, _): &(f64, _)| profile.summary.is_within(UNIX_SECONDS[0] * ticks, UNIX_SECONDS[1] * ticks);
    let (ticks_per_second, unit) = units.into_iter().find(is_in_range)?;
    let is_midnight = |ticks: &f64| ticks.is_nan() || ticks % (86_400.0 * ticks_per_second) == 0.0;
    let is_unix = evidence.is_instant || evidence.is_neutral && profile.read_numbers().iter().all(is_midnight);
    is_unix.then_some(TimeFormat::Unix { ticks_per_second, unit })
}

impl TimeFormat {
    /// The expression that turns the column `name` into times, unless it needs none.
    pub fn format_expression(self, name: &str) -> Option<String> {
        let field = format_field(name);
        let time = match self {
            Self::Native | Self::Year => return None,
            Self::MonthKey => format!("datetime(floor({field} / 100), {field} % 100 - 1)"),
            Self::DayKey => format!("datetime(floor({field} / 10000), floor({field} / 100) % 100 - 1, {field} % 100)"),
            Self::ExcelSerial => format!("round(({field} - {EXCEL_DAYS_TO_1970}) * 86400) * 1000"),
            Self::Unix { ticks_per_second: 1.0, .. } => format!("round({field} * 1000)"),
            Self::Unix { ticks_per_second, .. } => format!("round({field} / {})", ticks_per_second / 1000.0),
        };
        Some(format!("{field} > 0 ? {time} : null"))
    }

    /// How numbers were read, where they do not look like times.
    pub fn describe(self) -> Option<String> {
        match self {
            Self::ExcelSerial => Some("Excel serial dates (days since 1899-12-30)".into()),
            Self::Unix { unit, .. } => Some(format!("Unix times ({unit} since 1970, in UTC)")),
            _ => None,
        }
    }
}

/// The expression that joins `year` with a column of quarters or ISO weeks, or columns of months, days and hours, and those columns.
pub fn join_date_parts<'p>(year: &Profile, profiles: &[&'p Profile<'p>]) -> Option<(String, Vec<&'p Profile<'p>>)> {
    let find_part = |words: &str, labels: &[&str], max: f64| {
        let format_part = |profile: &'p Profile<'p>| match profile.role {
            Role::Axis if profile.name.is_only(words) && profile.summary.is_within(0.0, max) => {
                Some((format_field(profile.column_name()), profile))
            }
            Role::Category if profile.is_text() && !labels.is_empty() && profile.count_categories() <= 24 => {
                let known = profile.list_category_labels();
                let numbers = labels
                    .iter()
                    .find_map(|list| find_positions(&known, list))?
                    .into_iter()
                    .map(|position| position + 1);
                let numbers: Vec<_> = numbers.collect();
                let aliases =
                    profile.get_categories().aliases.iter().map(|(alias, code)| (alias.clone(), numbers[*code]));
                let entries = known
                    .into_iter()
                    .zip(numbers.iter().copied())
                    .chain(aliases)
                    .filter(|(label, _)| !label.is_empty());
                Some((format_lookup(entries, &profile.format_key_expression()), profile))
            }
            _ => None,
        };
        profiles.iter().copied().find_map(format_part)
    };
    let year = format_field(year.column_name());
    let Some((month, month_profile)) = find_part(keywords::MONTH, &keywords::MONTH_NAMES, 12.0) else {
        if let Some((week, profile)) = find_part("week", &[], 53.0) {
            // Week 1 has 4 January. That day of each week is within three days of the week's middle.
            return Some((
                format!("{year} > 0 && {week} > 0 ? datetime({year}, 0, {week} * 7 - 3) : null"),
                vec![profile],
            ));
        }
        let (quarter, profile) = find_part(keywords::QUARTER, &[keywords::QUARTER_NAMES], 4.0)?;
        let expression = format!("{year} > 0 && {quarter} > 0 ? datetime({year}, ({quarter} - 1) * 3) : null");
        return Some((expression, vec![profile]));
    };
    let mut condition = format!("{year} > 0 && {month} > 0");
    let mut arguments = format!("{year}, {month} - 1");
    let mut parts = vec![month_profile];
    if let Some((day, profile)) = find_part(keywords::DAY, &[], 31.0) {
        condition += &format!(" && {day} > 0");
        let hour = find_part(keywords::HOUR, &[], 24.0);
        for (argument, profile) in std::iter::once((day, profile)).chain(hour) {
            arguments += &format!(", {argument}");
            parts.push(profile);
        }
    }
    Some((format!("{condition} ? datetime({arguments}) : null"), parts))
}
