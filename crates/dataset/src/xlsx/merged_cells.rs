//! Merged cells. A worksheet stores the value only in the top left cell of each range.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use calamine::Dimensions;

use crate::grid::{Cell, Row, is_year};
use crate::infer::is_number;

/// Copies each merged cell into the rows that it covers, as rows arrive in order.
pub(super) struct MergedCells<'a> {
    /// The ranges that have not started, with the first at the end.
    upcoming: Vec<Dimensions>,
    /// For each column in which a range is open, its last row index and its value.
    open: BTreeMap<usize, (u32, Cell<'a>)>,
}

impl<'a> MergedCells<'a> {
    pub fn new(mut ranges: Vec<Dimensions>) -> Self {
        ranges.sort_by_key(|range| Reverse(range.start));
        Self { upcoming: ranges, open: BTreeMap::new() }
    }

    /// Fills `row`, whose index is `row_index`. Only a range's first column is filled, so that no number counts twice
    /// in a row, and an empty row stays empty, so that a tall title is one row.
    pub fn fill_row(&mut self, row_index: u32, row: &mut Row<'a>) {
        if row.cells.is_empty() {
            return;
        }
        self.open.retain(|&column, (last_row_index, cell)| {
            let is_open = row_index <= *last_row_index;
            if is_open {
                row.cells.resize(row.cells.len().max(column + 1), Cell::default());
                row.cells[column] = cell.clone();
            }
            is_open
        });
        while let Some(range) = self.upcoming.pop_if(|range| range.start.0 <= row_index) {
            let column = range.start.1 as usize;
            let Some(cell) = row.cells.get_mut(column).filter(|_| range.start.0 == row_index) else { continue };
            if cell.text.is_empty() {
                continue;
            }
            cell.merged_width = u16::try_from(range.end.1.saturating_sub(range.start.1) + 1).unwrap_or(u16::MAX);
            // An amount that covers several rows counts once, as it does in Excel's sums. A key repeats.
            let is_amount = column > 0 && is_number(&cell.text) && !is_year(&cell.text);
            if range.end.0 > row_index && !is_amount {
                self.open.insert(column, (range.end.0, cell.clone()));
            }
        }
    }
}
