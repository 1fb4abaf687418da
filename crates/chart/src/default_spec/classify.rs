//! Gives each column a role, from its name and its values.

use foldhash::HashSet;
use lazulite_dataset::{Column, Field, Kind, ParsedColumn, Table, Value};

use super::additivity::assign_additivity;
use super::identifier::{has_block_numbers, has_identifiers, has_serial_numbers, is_identifier_name, is_row_index};
use super::keywords;
use super::name::Name;
use super::profile::{Profile, Role};
use super::statistics::MAX_LEVELS;
use super::time::{TimeFormat, detect_time_format};

/// Columns past this are drawn only when they are named.
const MAX_CANDIDATES: usize = 200;
const SAMPLE_ROWS: usize = 5_000;

/// Whether a column can be chosen without being named. The others need not be fetched.
pub fn is_candidate(index: usize, field: &Field) -> bool {
    let is_free_text = field.kind == Kind::Text && Name::parse(&field.name).ends_with(keywords::FREE_TEXT);
    index == 0 || index < MAX_CANDIDATES && !is_free_text
}

/// The times or numbers in a text column. An error says why a column that mostly holds them cannot be read.
pub fn parse_text(table: &Table, column: &Column) -> Result<Option<ParsedColumn>, String> {
    let parse = || match table.parse_times(column.name())? {
        None if !is_identifier_name(&Name::parse(column.name())) => table.parse_numbers(column.name()),
        times => Ok(times),
    };
    parse().map_err(|error: lazulite_dataset::Error| error.cause().to_owned())
}

/// Sets the role and additivity of each profile whose role is still `Empty`.
pub fn classify_columns(profiles: &mut [Profile]) {
    let has_header = !profiles.iter().any(|profile| profile.column_name() == "column2");
    // After an index that pandas or R wrote, the table's own first column is the second.
    let has_index = profiles.len() > 2 && profiles[0].is_numeric() && is_row_index(&profiles[0], true, has_header);
    for (index, profile) in profiles.iter_mut().enumerate().filter(|(_, profile)| profile.role == Role::Empty) {
        let is_first = index <= usize::from(has_index);
        profile.role = match profile.typed_column().kind() {
            Kind::Text => classify_text(profile),
            _ if profile.summary.count == 0 => Role::Empty,
            Kind::Bool => Role::Category,
            Kind::Date | Kind::Timestamp => Role::Time(TimeFormat::Native),
            Kind::Int | Kind::Decimal | Kind::Float => classify_numbers(profile, is_first, has_header),
        };
    }
    // An index that pandas or R wrote has no name of its own for a title.
    if let Some(index) = profiles.first_mut().filter(|first| has_header && first.column_name() == "column1") {
        index.name = Name::parse(match index.role {
            Role::Time(TimeFormat::Year) => "year",
            Role::Time(_) => "date",
            _ => "row",
        });
    }
    reclassify_lone_coordinate(profiles);
    reclassify_guessed_years(profiles);
    reclassify_factors(profiles);
    restore_last_measure(profiles);
    assign_additivity(profiles);
}

fn has_measure_word(name: &Name) -> bool {
    use keywords::*;
    name.is_only(COUNT)
        || [STATISTIC, TOTAL, MEASURED, HEADLINE, FLOW, STOCK].into_iter().any(|list| name.has_word(list))
}

pub fn describe_unreadable(name: &str, example: &str) -> String {
    let example: String = example.chars().take(40).collect();
    let hint = if example.is_ascii() { "" } else { ", or name the file's encoding if a sign looks wrong" };
    format!(
        "column {name:?} has values such as {example:?}, which are not numbers; write them as numbers, with no other text{hint}"
    )
}

/// An example from a text column of quantities that cannot be read, such as `12 kg`, `1.2K` or a duration of `1:02:03`.
/// `has_label` says that each row is about one named thing, whose `time` is then a duration.
pub fn find_unreadable_quantity(profile: &Profile, has_label: bool) -> Option<String> {
    const MAX_SAMPLE_ROWS: usize = 50;
    const MAX_UNIT_CHARS: usize = 5;
    let is_result = has_label || profile.name.has_word("lap finish run total");
    let is_time_of_day = profile.name.has_word("time start end hour") && !is_result;
    let is_quantity = |text: &String| {
        let number = text.trim_start_matches(|sign: char| !sign.is_ascii_alphanumeric());
        let unit = number.trim_start_matches(|digit: char| digit.is_ascii_digit() || matches!(digit, '.' | ',' | ':'));
        let is_duration = number.contains(':') && !is_time_of_day && unit.is_empty();
        let is_ordinal = ["st", "nd", "rd", "th"].contains(&unit);
        let has_unit = (1..=MAX_UNIT_CHARS).contains(&unit.trim().len())
            && !unit.contains(|other: char| other.is_ascii_digit() || other == '+');
        unit.len() < number.len() && (is_duration || has_unit && !is_ordinal && !number.contains(':'))
    };
    if !profile.is_text() || profile.parsed.is_some() || is_identifier_name(&profile.name) {
        return None;
    }
    let cells = profile.source.iter().map(|cell| cell.to_string().trim().to_owned()).filter(|text| !text.is_empty());
    let sample: Vec<_> = cells.take(MAX_SAMPLE_ROWS).collect();
    let is_varied = HashSet::from_iter(&sample).len() * 2 > sample.len();
    let quantity_count = sample.iter().filter(|text| is_quantity(text)).count();
    let is_mostly_quantities = quantity_count * 2 > sample.len();
    sample.into_iter().find(is_quantity).filter(|_| is_varied && is_mostly_quantities)
}

fn classify_text(profile: &Profile) -> Role {
    let column = &*profile.source;
    let rows = (0..column.len()).step_by(column.len().div_ceil(SAMPLE_ROWS));
    let to_text = |row| if let Value::Text(text) = column.get(row) { Some(text.trim()) } else { None };
    let sample: Vec<&str> = rows.filter_map(to_text).filter(|text| !text.is_empty()).collect();
    if sample.is_empty() && column.iter().all(|value| matches!(value, Value::Null | Value::Text(""))) {
        return Role::Empty;
    }
    let distinct_count = HashSet::from_iter(&sample).len();
    let is_mostly_unique = distinct_count * 10 > sample.len() * 9;
    let has_digit = |text: &&&str| text.contains(|character: char| character.is_ascii_digit());
    let is_mostly_digits = sample.iter().filter(has_digit).count() * 2 > sample.len();
    let name = &profile.name;
    let is_band = name.ends_with("group band range bracket bucket bin class category tier type name age size time");
    let is_amount = has_measure_word(name) || name.is_only("value val y");
    if is_amount && is_mostly_digits && !is_band && !is_identifier_name(name) && distinct_count * 2 > sample.len() {
        return Role::Unreadable(describe_unreadable(column.name(), sample.iter().find(has_digit).unwrap_or(&"")));
    }
    let is_key = is_identifier_name(name) || name.ends_with(keywords::FREE_TEXT);
    // Grouping a large column of distinct texts would take much memory, for no useful category.
    if is_mostly_unique && (is_key || column.len() > SAMPLE_ROWS * 4) { Role::Identifier } else { Role::Category }
}

fn classify_numbers(profile: &Profile, is_first: bool, has_header: bool) -> Role {
    let Profile { name, summary, .. } = profile;
    if profile.typed_column().unit().is_some() {
        return Role::Measure;
    }
    let is_measure_name = has_measure_word(name);
    if let Some(format) = detect_time_format(profile, is_measure_name, is_identifier_name(name)) {
        return Role::Time(format);
    }
    let is_index_name = is_row_index(profile, is_first, has_header);
    let is_calendar_number =
        name.has_word("week month day quarter step trial round episode") && summary.is_within(0.0, 1e5);
    if is_index_name || has_identifiers(profile, is_first) {
        let has_repeats = !summary.is_increasing && profile.count_categories() * 3 <= summary.count * 2;
        return match (is_calendar_number, has_repeats) {
            (true, _) => Role::Axis,
            (false, true) if !is_index_name => Role::Category,
            _ => Role::Identifier,
        };
    }
    if name.has_word(keywords::LATITUDE) || name.has_word(keywords::LONGITUDE) {
        return Role::Coordinate;
    }
    if summary.is_whole && is_calendar_part(profile) {
        return Role::Axis;
    }
    let is_flag = summary.is_within(0.0, 1.0) && summary.has_levels(2, 5) && !is_measure_name;
    let max_code_count = if name.ends_with(keywords::CATEGORY_OR_MEASURE) { 10 } else { MAX_LEVELS };
    let is_code = name.ends_with_singular(keywords::CATEGORY) && summary.has_levels(max_code_count, 2);
    if summary.is_whole && (is_flag || is_code && (!is_measure_name || name.is_only(keywords::CATEGORY))) {
        return Role::Category;
    }
    let is_axis_name = name.ends_with_singular(keywords::AXIS) || name.has_word("time elapsed") && is_first;
    let is_grid = summary.is_evenly_spaced && summary.count > 2;
    let is_serial = summary.min >= 1000.0 && summary.is_consecutive();
    let is_first_grid = is_first && is_grid && !is_serial && (!is_measure_name || summary.count >= 10);
    // An axis that several series share repeats each value, or starts again for each series.
    let is_shared_axis = name.is_only(keywords::AXIS)
        && summary.descent_count * 5 <= summary.count
        && summary.min < summary.max
        && profile.count_categories() * 3 <= summary.count * 2;
    if is_axis_name && summary.is_increasing && (is_first || is_grid) || is_first_grid || is_shared_axis {
        return if name.ends_with_singular(keywords::CATEGORY) { Role::Identifier } else { Role::Axis };
    }
    let is_repeated_code = name.is_only(keywords::CATEGORY)
        && !name.is_only(keywords::CATEGORY_OR_MEASURE)
        && summary.is_whole
        && profile.count_categories() * 2 <= summary.count;
    if is_repeated_code || has_block_numbers(profile) && !is_measure_name && !name.is_plural() {
        return Role::Category;
    }
    if has_serial_numbers(profile) && !is_measure_name { Role::Identifier } else { Role::Measure }
}

/// Whether the column is a month, a quarter, a week, a day or an hour, as a number.
fn is_calendar_part(profile: &Profile) -> bool {
    let parts = [
        (keywords::QUARTER, 4.0),
        (keywords::MONTH, 12.0),
        (keywords::HOUR, 24.0),
        ("week", 53.0),
        (keywords::DAY, 366.0),
    ];
    let is_part = |(words, max)| profile.name.is_only(words) && profile.summary.is_within(0.0, max);
    parts.into_iter().any(is_part) || profile.name.is_only(keywords::YEAR)
}

/// Numbers around 2000 under a name that says nothing are years only beside a measure, and with no better time.
fn reclassify_guessed_years(profiles: &mut [Profile]) {
    let is_guess = |profile: &Profile| {
        let lists = [keywords::YEAR, keywords::DATE, keywords::SECONDARY_TIME, "time t start release model"];
        profile.role == Role::Time(TimeFormat::Year) && !lists.iter().any(|list| profile.name.has_word(list))
    };
    let has_measure = profiles.iter().any(|profile| profile.role == Role::Measure);
    let has_time = profiles.iter().any(|profile| matches!(profile.role, Role::Time(_)) && !is_guess(profile));
    // The first column is a table's key, and a measure follows it.
    for profile in profiles.iter_mut().skip(1).filter(|profile| is_guess(profile) && (has_time || !has_measure)) {
        profile.role = Role::Measure;
    }
}

/// `long` and `lat` are coordinates only together.
fn reclassify_lone_coordinate(profiles: &mut [Profile]) {
    let has_part =
        |words| profiles.iter().any(|profile| profile.role == Role::Coordinate && profile.name.has_word(words));
    if has_part(keywords::LATITUDE) && has_part(keywords::LONGITUDE) {
        return;
    }
    for profile in profiles.iter_mut().filter(|profile| profile.role == Role::Coordinate) {
        profile.role = Role::Measure;
    }
}

/// Turns numbers that repeat a few levels equally often into axes or categories, as long as a measure remains.
fn reclassify_factors(profiles: &mut [Profile]) {
    const MIN_AXIS_LEVELS: usize = 3;
    let mut measure_count = profiles.iter().filter(|profile| profile.role == Role::Measure).count();
    let last_measure = profiles.iter().rposition(|profile| profile.role == Role::Measure).unwrap_or_default();
    for (index, profile) in profiles.iter_mut().enumerate().filter(|(_, profile)| profile.role == Role::Measure) {
        let Profile { name, summary, .. } = &*profile;
        let level_count = summary.level_count.unwrap_or_default();
        let is_axis = name.is_only(keywords::AXIS)
            && !name.is_only("distance depth frequency position")
            && level_count >= MIN_AXIS_LEVELS;
        let is_factor = match is_axis {
            true => {
                summary.has_levels(MAX_LEVELS, if summary.is_balanced { 2 } else { 20 })
                    && (summary.is_balanced || !name.is_only("age"))
            }
            false => {
                summary.is_balanced
                    && summary.has_levels(MAX_LEVELS, 3)
                    && !has_measure_word(name)
                    && !name.is_plural()
                    && index < last_measure
            }
        };
        if is_factor && level_count > 1 && measure_count > 1 && profile.typed_column().unit().is_none() {
            profile.role = if is_axis { Role::Axis } else { Role::Category };
            measure_count -= 1;
        }
    }
}

/// A lone column that looks like an axis or a code, such as 1, 2, 3, is still what the table measures.
fn restore_last_measure(profiles: &mut [Profile]) {
    let column_count = profiles.len();
    let is_measure = |profile: &Profile| match profile.role {
        Role::Measure | Role::Unreadable(_) => true,
        Role::Empty => column_count <= 2,
        _ => false,
    };
    if profiles.iter().any(is_measure) {
        return;
    }
    let is_undecided = |profile: &&mut Profile| {
        let Profile { name, summary, .. } = &**profile;
        // `passenger_number` counts passengers if its values are neither in order nor of one length.
        let is_count = name.ends_with("number num") && !summary.is_increasing && summary.max >= summary.min * 2.0;
        let is_value = name.is_only("value val v y") || name.ends_with(keywords::CATEGORY_OR_MEASURE);
        match profile.role {
            Role::Axis => !is_calendar_part(profile),
            Role::Identifier => {
                profile.is_numeric()
                    && (is_value || is_count && name.has_word(keywords::FLOW) && !name.has_word(keywords::ENTITY))
            }
            Role::Category => profile.is_numeric() && is_value,
            _ => false,
        }
    };
    if let Some(profile) = profiles.iter_mut().rev().find(is_undecided) {
        profile.role = Role::Measure;
    }
}
