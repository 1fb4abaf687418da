//! The natural order of category labels: months, weekdays, scales and numeric ranges.

use lazulite_dataset::{Column, Table, Values};

use super::keywords::{MONTH_NAMES, ORDINAL_SCALES, QUARTER_NAMES, WEEKDAY_NAMES};

pub struct NaturalOrder {
    /// The indexes of the labels, in order.
    pub indexes: Vec<usize>,
    /// Whether the labels are times, so that a line may join them.
    pub is_temporal: bool,
}

pub fn find_natural_order(labels: &[String]) -> Option<NaturalOrder> {
    let mut indexes: Vec<usize> = (0..labels.len()).collect();
    for cycle in MONTH_NAMES.into_iter().chain([WEEKDAY_NAMES, QUARTER_NAMES]) {
        let Some(positions) = find_positions(labels, cycle) else { continue };
        // A fiscal year starts in any month, and a week on Sunday or Monday.
        let length = cycle.split(' ').count();
        let is_in_sequence = positions.windows(2).all(|pair| (pair[0] + 1) % length == pair[1]);
        if !is_in_sequence {
            indexes.sort_by_key(|&index| positions[index]);
        }
        return Some(NaturalOrder { indexes, is_temporal: true });
    }
    if let Some(positions) = ORDINAL_SCALES.iter().find_map(|scale| find_positions(labels, scale)) {
        indexes.sort_by_key(|&index| positions[index]);
        return Some(NaturalOrder { indexes, is_temporal: false });
    }
    let parse_version =
        |label: &String| label.trim_prefix('v').split('.').map(|part| part.parse().ok()).collect::<Option<Vec<u32>>>();
    if let Some(versions) = labels
        .iter()
        .map(parse_version)
        .collect::<Option<Vec<_>>>()
        .filter(|all| all.iter().any(|parts| parts.len() > 1))
    {
        indexes.sort_by_key(|&index| &versions[index]);
        return Some(NaturalOrder { indexes, is_temporal: false });
    }
    let keys: Vec<_> = labels.iter().map(|label| parse_leading_number(label)).collect();
    if keys.iter().flatten().count() * 4 < labels.len() * 3 {
        return None;
    }
    indexes.sort_by(|&a, &b| {
        keys[a].unwrap_or(f64::MAX).total_cmp(&keys[b].unwrap_or(f64::MAX)).then(labels[a].cmp(&labels[b]))
    });
    let is_clock_time = |label: &String| label.find(':').is_some_and(|index| index <= 2);
    let is_year_span = keys.iter().all(|key| key.is_some_and(|key| (1800.0..2200.0).contains(&key)));
    Some(NaturalOrder { indexes, is_temporal: is_year_span || labels.iter().all(is_clock_time) })
}

/// The position in `list` of the word that each label spells or abbreviates. Blank labels come last.
pub fn find_positions(labels: &[String], list: &str) -> Option<Vec<usize>> {
    let find_position = |label: &String| {
        let word = label.trim_end_matches('.').to_lowercase().replace(' ', "_");
        let is_abbreviation = |entry: &str| word.len() >= 3 && !list.contains('_') && entry.starts_with(&word);
        let position = list.split(' ').position(|entry| entry == word || is_abbreviation(entry));
        position.or(word.is_empty().then_some(list.len()))
    };
    labels.iter().map(find_position).collect::<Option<_>>().filter(|_| labels.iter().any(|label| !label.is_empty()))
}

/// The lower bound of a label such as `18-24`, `<$10k`, `65+` or `2 PM`.
fn parse_leading_number(label: &str) -> Option<f64> {
    let label = label.to_lowercase();
    let is_upper_bound = ["<", "≤", "under ", "less than ", "below "].iter().any(|prefix| label.starts_with(prefix));
    let prefixes = ["under ", "less than ", "below ", "over ", "more than ", "above ", "week ", "day ", "fy"];
    let rest = prefixes.iter().find_map(|prefix| label.strip_prefix(prefix)).unwrap_or(&label);
    let rest = rest.trim_start_matches(['<', '>', '=', '≤', '≥', '(', '[', '$', '€', '£', ' ']);
    let is_numeral = |(index, character): (usize, char)| {
        character.is_ascii_digit() || matches!(character, '.' | ',') || index == 0 && character == '-'
    };
    let (digits, suffix) = rest.split_at(rest.char_indices().take_while(|&entry| is_numeral(entry)).count());
    let number: f64 = digits.replace(',', "").parse().ok()?;
    // Text such as `7-Eleven` or `221b Baker Street` is a name.
    let has_word = suffix.split(|character: char| !character.is_alphabetic()).any(|word| word.len() > 5);
    let number = match suffix.trim_start().as_bytes() {
        _ if has_word => return None,
        [.., b'a', b'm'] => number % 12.0,
        [.., b'p', b'm'] => number % 12.0 + 12.0,
        [b'k', ..] => number * 1e3,
        _ => number,
    };
    Some(if is_upper_bound { number.next_down() } else { number })
}

/// Whether a column is named for a year, a month or a day. `Q1` is as likely a survey's question.
pub fn is_period_name(name: &str) -> bool {
    let is_year = name.parse().is_ok_and(|year: u16| (1700..=2200).contains(&year));
    let is_date = || {
        let table = Table::new(vec![Column::new("name", Values::Text([name].into_iter().collect()))]);
        // A date such as 1/2/20 is ambiguous by itself, which is an error.
        !matches!(table.and_then(|table| table.parse_times("name")), Ok(None))
    };
    let labels = [name.to_owned()];
    let is_temporal = find_natural_order(&labels).is_some_and(|order| order.is_temporal);
    is_year || is_temporal && find_positions(&labels, QUARTER_NAMES).is_none() || is_date()
}
