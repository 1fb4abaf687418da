//! Which columns of a table hold values, and how a later row compares with that.

use std::collections::HashSet;

use super::header::is_year;
use super::{Form, Row};
use crate::infer::lenient::is_placeholder;
use crate::infer::{is_measurement, is_value};

/// How many of the first data rows are profiled.
const PROFILE_ROWS: usize = 20;
const TOTAL_LABELS: [&str; 4] = ["total", "totals", "grand total", "sum"];
const STATISTIC_LABELS: [&str; 8] = ["average", "avg", "mean", "median", "min", "max", "minimum", "maximum"];
const HEADINGS: [&str; 12] = [
    "legend",
    "key",
    "note",
    "notes",
    "footnote",
    "footnotes",
    "source",
    "sources",
    "summary",
    "abbreviations",
    "definitions",
    "codes",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum RowKind {
    /// Has a value in a value column.
    Data,
    /// One cell of text that introduces a legend or notes.
    Heading,
    /// Any other single cell of text.
    Note,
    Total,
    /// A row such as `Average`.
    Statistic,
    /// Distinct names that do not fit the columns, as in the header of another table.
    Names,
    /// Has text in a value column, or another number of fields.
    Mismatch,
    /// Fits the columns, but has no value that shows it to be data.
    Inconclusive,
}

pub(super) struct Profile {
    /// The indexes of the columns that mostly hold numbers, dates or booleans.
    pub value_columns: Vec<usize>,
    /// The index of the table's first column that is not empty.
    pub first_column: usize,
    /// The number of cells up to the last named or filled one.
    width: usize,
    /// The fewest cells that a row may have.
    min_cell_count: usize,
    names: Vec<String>,
    has_year_values: bool,
    /// Whether the data starts with a single cell of text, as when titles divide it into sections.
    pub has_section_titles: bool,
}

impl Profile {
    pub fn new(header: Option<&Row>, data: &[Row], min_cell_count: usize) -> Self {
        let rows = super::get_first_block(data);
        let rows = &rows[..rows.len().min(PROFILE_ROWS)];
        let all_rows = || header.into_iter().chain(rows);
        let width = all_rows().map(Row::extent).max().unwrap_or(0);
        let is_value_column = |&index: &usize| {
            let texts = || rows.iter().map(|row| row.text(index)).filter(|text| !is_placeholder(text));
            texts().filter(|text| is_measurement(text)).count() * 2 > texts().count()
        };
        Self {
            value_columns: (0..width).filter(is_value_column).collect(),
            first_column: all_rows().filter_map(Row::find_first_filled).min().unwrap_or(0),
            width,
            min_cell_count,
            has_year_values: rows.iter().any(|row| row.filled().filter(|text| is_year(text)).count() > 1),
            has_section_titles: rows.first().is_some_and(|row| row.filled().count() == 1),
            names: header.map_or_else(Vec::new, |row| (0..row.extent()).map(|index| row.text(index).into()).collect()),
        }
    }

    /// Whether the first column holds numbers or dates, so that a word there is not data.
    pub fn is_keyed_by_value(&self) -> bool {
        self.value_columns.first() == Some(&self.first_column)
    }

    /// A fast test that most data rows pass, and that no comment, total, heading or header does.
    #[inline]
    pub fn is_plain_data(&self, row: &Row) -> bool {
        let get_text = |index: usize| row.cells.get(index).map_or("", |cell| &*cell.text);
        let label = get_text(self.first_column).trim_ascii();
        let has_value = |&index: &usize| {
            let text = get_text(index);
            text.bytes().any(|byte| byte.is_ascii_digit()) && index != self.first_column || is_boolean(text)
        };
        match label.as_bytes() {
            [b'#', ..] | [0xef, 0xbb, 0xbf, ..] => false,
            _ if self.names.get(self.first_column).is_some_and(|name| name == label) => false,
            [b'0'..=b'9', ..] | [b'-', b'0'..=b'9', ..] => true,
            _ if matches_any(label, &TOTAL_LABELS) => false,
            _ if self.value_columns.is_empty() => row.cells.len() >= self.min_cell_count,
            _ => self.value_columns.iter().any(has_value),
        }
    }

    pub fn is_repeated_header(&self, row: &Row) -> bool {
        // Concatenation leaves each file's byte-order mark, and with it the quotes, on the first name.
        let is_name = |(index, name): (usize, &String)| match row.text(index).strip_prefix('\u{feff}') {
            Some(text) => text.trim_matches('"') == name,
            None => row.text(index) == name,
        };
        let is_distinctive = self.names.len() > 1 || !self.value_columns.is_empty();
        is_distinctive
            && self.names.iter().enumerate().all(is_name)
            && row.extent() == self.names.len()
            && !self.names.iter().all(|name| is_value(name))
    }

    /// Whether `row` starts with `#` and could not be data, as `#fff,3` or `#N/A,3` could.
    pub fn is_comment(&self, row: &Row) -> bool {
        let label = row.text(0);
        if !label.starts_with('#') || row.cells[0].form != Form::Bare || is_value(label) {
            return false;
        }
        let has_other_width = self.has_other_width(row);
        let lacks_values = !self.value_columns.is_empty() && self.count_values(row) == 0;
        self.is_keyed_by_value()
            || row.cells.len() == 1 && has_other_width
            || label.starts_with("# ") && (has_other_width || lacks_values)
    }

    pub fn classify(&self, row: &Row) -> RowKind {
        let label = row.filled().next().unwrap_or_default();
        let filled_count = row.filled().count();
        let key = row.text(self.first_column);
        if matches_any(key, &TOTAL_LABELS) {
            return RowKind::Total;
        }
        if filled_count == 1 && is_name(label) {
            return if is_heading(label) { RowKind::Heading } else { RowKind::Note };
        }
        if matches_any(key, &STATISTIC_LABELS) && self.count_values(row) > 0 {
            return RowKind::Statistic;
        }
        let has_other_width = self.has_other_width(row);
        let conflict_count = self.count_conflicts(row);
        let is_mismatch = has_other_width || conflict_count > 0;
        let are_names = || row.filled().all(is_name) && row.filled().collect::<HashSet<_>>().len() == filled_count;
        let repeats_first_name = self.names.get(self.first_column).is_some_and(|name| name == label && is_name(name));
        let has_year_names = !self.has_year_values && is_name(label) && are_consecutive_years(row.filled().skip(1));
        let is_header =
            is_mismatch && are_names() || (repeats_first_name || has_year_names) && !self.value_columns.is_empty();
        if filled_count > 1 && is_header {
            return RowKind::Names;
        }
        let has_invalid_key = self.is_keyed_by_value() && is_name(key);
        match self.count_values(row) {
            value_count @ 1.. if !has_other_width && !has_invalid_key && value_count >= conflict_count => RowKind::Data,
            _ if is_mismatch => RowKind::Mismatch,
            _ => RowKind::Inconclusive,
        }
    }

    fn has_other_width(&self, row: &Row) -> bool {
        row.cells.len() < self.min_cell_count || row.extent() > self.width
    }

    fn count_values(&self, row: &Row) -> usize {
        self.value_columns.iter().filter(|&&index| is_measurement(row.text(index))).count()
    }

    /// Counts the value columns in which `row` has other text.
    pub fn count_conflicts(&self, row: &Row) -> usize {
        self.value_columns.iter().filter(|&&index| is_name(row.text(index))).count()
    }
}

/// Whether `text` is neither a value nor a placeholder for one. `x` is more often a name.
fn is_name(text: &str) -> bool {
    !is_measurement(text) && (!is_placeholder(text) || text.eq_ignore_ascii_case("x"))
}

#[inline]
fn is_boolean(text: &str) -> bool {
    text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false")
}

fn are_consecutive_years<'t>(texts: impl Iterator<Item = &'t str>) -> bool {
    let years: Option<Vec<u16>> = texts.map(|text| text.parse().ok().filter(|_| is_year(text))).collect();
    years.is_some_and(|years| years.len() > 1 && years.array_windows().all(|&[first, second]| first + 1 == second))
}

#[inline]
fn matches_any(label: &str, words: &[&str]) -> bool {
    let label = label.trim_suffix(':');
    words.iter().any(|word| word.eq_ignore_ascii_case(label))
}

/// Whether `label` is `Legend`, `Notes:`, `Source: the shop` or the like.
pub(super) fn is_heading(label: &str) -> bool {
    matches_any(label.split(':').next().unwrap_or_default().trim(), &HEADINGS)
}
