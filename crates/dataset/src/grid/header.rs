//! Which of a file's first rows holds the column names.

use std::collections::HashSet;

use super::{Cell, Form, Row, get_first_block};
use crate::infer::{is_date, is_measurement, is_number, is_value};
use crate::syntax::OptionName;
use crate::{Error, ReadOptions, Result};

/// Positions among the sampled rows.
pub(super) struct Layout {
    /// How many rows come before the table.
    pub titles: usize,
    pub header: Option<usize>,
    pub data: usize,
}

pub(super) fn find(rows: &[Row], options: &ReadOptions) -> Result<Layout> {
    if rows.is_empty() {
        return Err(Error::new(match options.header_line {
            Some(line @ 1..) => format!("there is nothing at or after line {line}"),
            _ => "the file is empty".to_owned(),
        }));
    }
    let (titles, named) = match options.header_line {
        Some(line) => (0, line > 0),
        None => {
            let comments = count_comment_rows(rows);
            let rest = &rows[comments..];
            let titles = (1..rest.len()).find(|&index| is_header_below_preamble(rest, index));
            let titles = comments + titles.unwrap_or_else(|| lone_titles(rest));
            (titles, !is_data(&rows[titles], rows.get(titles + 1)))
        }
    };
    let is_underlined = named && options.data_line.is_none() && rows.get(titles + 1).is_some_and(Row::is_rule);
    let data = titles + usize::from(named) + usize::from(is_underlined);
    if named
        && options.data_line.is_none()
        && let [units, later @ ..] = &rows[data..]
        // pandas writes the name of the index in a row of its own.
        && let Some(first) = later.iter().take(2).find(|row| row.extent() > 1 || units.extent() == 1)
        && are_units(&rows[titles], units, first)
    {
        let (line, next) = (units.line, first.line);
        let skip = options.syntax.format_remedy(OptionName::DataLine, next);
        let keep = options.syntax.format_setting(OptionName::DataLine, line);
        let use_names = options.syntax.format_setting(OptionName::HeaderLine, line);
        let cause = format!(
            "this row looks like units or a second header; {skip} to skip it, {keep} to keep it, \
             or {use_names} if it holds the names"
        );
        return Err(Error::new(cause).at_line(line.into()));
    }
    Ok(Layout { titles, header: named.then_some(titles), data })
}

/// Whether this is a full row of names with values under it, and only narrower rows or comments above.
fn is_header_below_preamble(rows: &[Row], index: usize) -> bool {
    let (above, row, below) = (&rows[..index], &rows[index], &rows[index + 1..]);
    let names = row.filled().count();
    let is_preamble = |other: &Row| {
        let (filled, label) = (other.filled().count(), other.text(0));
        // A header that lacks one name is usually that of a table with an index column.
        filled + 2 <= names || label.starts_with("# ") || label.ends_with(':') || row.after_gap && filled < names
    };
    // Years can be names too, as in `Region,2023,2024`, where an empty row sets them apart.
    let may_name_years =
        row.after_gap && !is_value(row.text(0)) && row.filled().filter(|text| is_year(text)).count() > 1;
    let is_data_cell = |text: &str| is_value(text) && !(may_name_years && is_year(text));
    above.iter().all(is_preamble)
        && !row.text(0).starts_with("# ")
        && !row.text(0).ends_with(':')
        && !row.filled().any(is_data_cell)
        && below.first().is_some_and(|next| next.filled().any(is_value))
        && get_first_block(below).iter().all(|other| other.filled().count() <= names)
        && !above.chunk_by(|_, next| !next.after_gap).any(|block| is_table(block, get_first_block(below).len()))
}

/// Whether `block` is a table of its own, rather than export details above one of `later_row_count` rows.
fn is_table(block: &[Row], later_row_count: usize) -> bool {
    const MIN_LONG_TABLE_ROWS: usize = 4;
    let Some(start) = block.iter().position(|row| row.filled().count() > 1) else { return false };
    let header = &block[start];
    let data = &block[start + 1..];
    let is_uniform = |index: usize| {
        let all = |test: fn(&str) -> bool| data.iter().all(|row| test(row.text(index)));
        all(is_date) || all(|text| !is_date(text) && is_measurement(text))
    };
    let is_large = data.len() >= later_row_count.min(MIN_LONG_TABLE_ROWS) || header.filled().count() > 2;
    data.len() > 1
        && is_large
        && !header.filled().any(|text| is_value(text) || text.ends_with(':'))
        && (0..header.extent()).any(is_uniform)
}

/// Counts the leading rows that start with `#`, except a last one that names the columns, as `#id,name` does.
fn count_comment_rows(rows: &[Row]) -> usize {
    let is_comment =
        |row: &&Row| row.text(0).starts_with('#') && row.cells[0].form == Form::Bare && !is_value(row.text(0));
    let count = rows.iter().take_while(is_comment).count();
    let (Some(last), [next, later @ ..]) = (rows[..count].last(), &rows[count..]) else { return 0 };
    let has_values = |row: &Row| row.filled().any(is_measurement);
    let is_next_header = !has_values(next) && later.first().is_some_and(has_values);
    let is_last_header = last.cells.len() == next.cells.len() && last.extent() >= next.extent() && !is_next_header;
    // In a column of colours, every row starts with `#`.
    let are_all_table_rows = rows[0].cells.len() == next.cells.len();
    match is_last_header {
        true if are_all_table_rows => 0,
        true => count - 1,
        false => count,
    }
}

/// Whether each row of `data` has one field more than `header`, and a distinct first field, as R writes row names.
pub(super) fn lacks_row_name_column(header: &Row, data: &[Row]) -> bool {
    let width = header.cells.len() + 1;
    let mut row_names = HashSet::new();
    data.iter().all(|row| row.cells.len() == width && !row.text(0).is_empty() && row_names.insert(row.text(0)))
        && data.iter().filter(|row| row.extent() == width).count() * 2 > data.len()
}

/// Names the column of row names, and returns a note that says so.
pub(super) fn insert_row_name_column(header: &mut Row) -> String {
    let mut name = "row".to_owned();
    while header.filled().any(|other| other == name) {
        name.push_str("_1");
    }
    let note = format!("the header is one field short, so the first column holds row names; it is named {name:?}");
    header.cells.insert(0, Cell::new(name, header.cells[0].form));
    note
}

/// How many rows of one cell stand above a wider table.
fn lone_titles(rows: &[Row]) -> usize {
    let is_title =
        |row: &Row| row.filled().count() == 1 && (row.extent() != 2 || rows.iter().any(|other| other.extent() > 2));
    let titles = rows.iter().take_while(|row| is_title(row)).count();
    match &rows[titles..] {
        // R writes one column as `"name"` above `"row" 1`.
        [first, ..]
            if titles == 1
                && rows[0].cells.len() == 1
                && is_row_name_and_number(first)
                && rows[0].cells[0].form == Form::Quoted =>
        {
            0
        }
        [header, _, ..] if header.after_gap || !header.filled().all(is_value) => titles,
        [header] if header.after_gap => titles,
        _ => 0,
    }
}

fn is_row_name_and_number(row: &Row) -> bool {
    matches!(&row.cells[..], [name, value] if name.form == Form::Quoted && value.form == Form::Bare && is_number(&value.text))
}

pub(crate) fn is_year(text: &str) -> bool {
    text.parse().is_ok_and(|year: u16| (1900..=2100).contains(&year))
}

/// Whether the first row of the table is data, so that the columns have no names.
fn is_data(row: &Row, next: Option<&Row>) -> bool {
    let years = row.filled().all(is_year) && !next.is_some_and(|next| next.filled().all(is_year));
    let values = row.filled().all(|text| is_number(text) || is_date(text)) && !years;
    let dated = is_date(row.text(0)) && next.is_some_and(|next| is_date(next.text(0)));
    // As in `North,120.5`. Names that are numbers are years, positions, or several in order.
    let classify = |text: &str| (is_number(text), is_date(text));
    let is_like =
        |next: &Row| (0..row.cells.len()).all(|index| classify(row.text(index)) == classify(next.text(index)));
    let numbers: Vec<_> = row.filled().filter(|text| is_number(text)).collect();
    let is_ascending =
        numbers.len() > 1 && numbers.iter().map(|text| text.parse::<f64>().ok()).is_sorted_by(|a, b| a < b);
    let are_names = is_ascending || numbers.iter().all(|text| is_year(text) || *text == "0");
    let is_record = next.is_some_and(is_like) && (!are_names || row.filled().any(is_date));
    (values || dated || is_record) && !row.text(0).is_empty() && row.cells[0].form != Form::Quoted
}

/// Whether a row is only words that stand above values, at least two of them, or in brackets, or
/// that name a column which `header` leaves unnamed.
fn are_units(header: &Row, row: &Row, next: &Row) -> bool {
    let bracketed = |text: &str| text.starts_with(['(', '[']) && text.ends_with([')', ']']);
    let columns = || (0..row.cells.len()).filter(|&index| !row.text(index).is_empty());
    let misfit = |index: &usize| is_value(next.text(*index)) && row.cells[*index].form != Form::Quoted;
    let names_unnamed_column =
        columns().any(|index| index > 0 && index < header.extent() && header.text(index).is_empty());
    let misfits = columns().filter(misfit).count();
    !row.filled().any(|text| {
        is_value(text) || text.parse::<f64>().is_ok() || text.starts_with(|first: char| first.is_ascii_digit())
    }) && (misfits >= 2 && misfits == columns().count()
        || misfits >= 1 && (names_unnamed_column || row.filled().all(bracketed)))
}
