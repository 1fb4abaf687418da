//! A header of several worksheet rows, in which a merged cell names a group of columns.

use super::header::is_year;
use super::{Cell, Form, Row};
use crate::ReadOptions;
use crate::infer::is_measurement;

/// Replaces such header rows in `rows` by one row of names such as `2024 Q1`.
pub(super) fn combine_rows(rows: &mut Vec<Row>, options: &ReadOptions) {
    if options.header_line == Some(0) {
        return;
    }
    let Some(index) = rows.array_windows().position(|[upper, lower]| is_group_row(upper, lower)) else { return };
    let is_data = |row: &Row| row.filled().count() > 1 && row.filled().any(is_measurement);
    let is_below_data = rows[..index].last().is_some_and(is_data) && !rows[index].after_gap;
    if is_below_data || index > 0 && options.header_line.is_some() {
        return;
    }
    while let [upper, lower, ..] = &mut rows[index..]
        && is_group_row(upper, lower)
        && options.data_line.is_none_or(|line| line > lower.line)
    {
        upper.cells = combine_cells(upper, lower);
        rows.remove(index + 1);
    }
    // pandas writes the name of the index in a row of its own.
    if let [header, next, ..] = &mut rows[index..]
        && header.cells.iter().any(|cell| cell.form == Form::Quoted)
        && header.text(0).is_empty()
        && next.extent() == 1
        && !is_measurement(next.text(0))
        && options.data_line.is_none()
    {
        header.cells[0] = next.cells[0].clone();
        rows.remove(index + 1);
    }
}

/// Whether `upper` has merged cells that each stand above several names in `lower`, and is not a title.
fn is_group_row(upper: &Row, lower: &Row) -> bool {
    let groups: Vec<_> = upper.cells.iter().enumerate().filter(|(_, cell)| cell.merged_width > 1).collect();
    let Some(&(first_start, _)) = groups.first() else { return false };
    let count_names = |start: usize, cell: &Cell| {
        let cells = lower.cells.iter().skip(start).take(cell.merged_width.into());
        cells.filter(|cell| !cell.text.trim().is_empty()).count()
    };
    let covers_first_name = lower.find_first_filled().is_some_and(|first| first_start <= first);
    // A title starts at the table's left edge, and has no name beside it.
    let is_column_name = |index: usize| {
        let text = upper.text(index);
        index != first_start && !text.is_empty() && !is_measurement(text)
    };
    let is_title = groups.len() == 1 && covers_first_name && !(0..lower.extent()).any(is_column_name);
    !is_title
        && !lower.after_gap
        && groups.iter().any(|&(start, cell)| count_names(start, cell) > 1)
        && lower.filled().all(|text| !is_measurement(text) || is_year(text))
}

fn combine_cells<'a>(upper: &Row, lower: &Row) -> Vec<Cell<'a>> {
    let mut group = "";
    let mut group_end = 0;
    let combine_cell = |index: usize| {
        if index >= group_end {
            group = upper.text(index);
            group_end = index + usize::from(upper.cells.get(index).map_or(0, |cell| cell.merged_width));
        }
        let name = match lower.text(index) {
            name if name == group || group.is_empty() => name.to_owned(),
            "" if upper.text(index).is_empty() => String::new(),
            "" => group.to_owned(),
            name => format!("{group} {name}"),
        };
        let merged_width = lower.cells.get(index).map_or(0, |cell| cell.merged_width);
        // A quoted cell is never taken for a value, even if it is a year.
        let form = if name.is_empty() { Form::Bare } else { Form::Quoted };
        Cell { text: name.into(), form, merged_width, unit_index: None }
    };
    (0..upper.cells.len().max(lower.cells.len())).map(combine_cell).collect()
}
