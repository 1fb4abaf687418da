//! Finds the table in rows of cells, as CSV files and worksheets hold them: under any titles, above any totals,
//! footnotes and further tables, beside any legend, and around empty rows.

mod body;
mod boundary;
mod header;
mod merged_header;
mod profile;
mod side_tables;

use std::borrow::Cow;

use self::body::Body;
use self::boundary::RowFilter;
pub(crate) use self::header::is_year;
use crate::syntax::OptionName;
use crate::{ReadOptions, Result, Unit, error::excerpt, sheet::Sheet};

/// How many rows are looked at to find the header.
pub(crate) const SAMPLE_ROWS: usize = 100;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Form {
    #[default]
    Bare,
    Quoted,
    /// A number that the file stores as a number.
    Number,
}

#[derive(Clone, Default)]
pub(crate) struct Cell<'a> {
    pub text: Cow<'a, str>,
    pub form: Form,
    /// How many columns a merged cell covers, or 0 if it is not merged.
    pub merged_width: u16,
    /// The unit that its number format gives it, as an index into the file's units.
    pub unit_index: Option<u16>,
}

impl<'a> Cell<'a> {
    #[inline]
    pub fn new(text: impl Into<Cow<'a, str>>, form: Form) -> Self {
        Self { text: text.into(), form, merged_width: 0, unit_index: None }
    }
}

#[derive(Clone, Default)]
pub(crate) struct Row<'a> {
    pub line: u32,
    pub cells: Vec<Cell<'a>>,
    /// Whether more empty rows come before this one than the file has between any two.
    after_gap: bool,
}

impl Row<'_> {
    /// The trimmed text of the cells that have any.
    pub fn filled(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().map(|cell| cell.text.trim()).filter(|text| !text.is_empty())
    }

    fn text(&self, index: usize) -> &str {
        self.cells.get(index).map_or("", |cell| cell.text.trim())
    }

    /// The number of cells up to the last filled one.
    fn extent(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.text.trim().is_empty()).map_or(0, |last| last + 1)
    }

    fn find_first_filled(&self) -> Option<usize> {
        self.cells.iter().position(|cell| !cell.text.trim().is_empty())
    }

    /// Whether the row is a line drawn under a header, as in `---|---`.
    pub fn is_rule(&self) -> bool {
        let is_line = |text: &str| text.bytes().all(|byte| b"-=+: ".contains(&byte));
        self.filled().all(is_line) && self.filled().any(|text| text.len() > 2)
    }

    /// A quoted empty cell is a value, unless the file quotes everything.
    #[inline]
    fn is_blank(&self, quotes_all: bool) -> bool {
        self.cells.iter().all(|cell| (quotes_all || cell.form != Form::Quoted) && cell.text.trim_start().is_empty())
    }

    fn note(&self, what: &str) -> String {
        format!("left out line {}, {what}: {:?}", self.line, excerpt(self.filled().next().unwrap_or_default()))
    }
}

/// Whether a CSV field must be quoted to be read back as it is, whatever the separator.
pub(crate) fn needs_quotes(text: &str) -> bool {
    let special = |byte| matches!(byte, b',' | b';' | b'\t' | b'|' | b'"' | b'\n' | b'\r');
    text.is_empty() || text.bytes().any(special) || text.trim() != text || text.starts_with('\u{feff}')
}

pub(crate) trait Source<'a> {
    /// Whether empty cells at the end of a row are left out, so that a short row is no fault.
    const SPARSE: bool;

    /// Replaces `row` with the next one, or returns false at the end.
    fn next(&mut self, row: &mut Row<'a>) -> Result<bool>;

    /// Whether a header that is one field shorter than each row of `data` may lack only the row names' column.
    fn may_omit_row_name_header(&self, _header: &Row, _data: &[Row]) -> bool {
        false
    }
}

/// Returns `rows` up to the first gap between them.
fn get_first_block<'r, 'a>(rows: &'r [Row<'a>]) -> &'r [Row<'a>] {
    let length = rows.iter().skip(1).position(|row| row.after_gap).map_or(rows.len(), |index| index + 1);
    &rows[..length]
}

/// The first rows that are not blank.
struct Sample<'a> {
    rows: Vec<Row<'a>>,
    /// How many blank rows the file has between any two, as when its lines end with CR CR LF.
    usual_blank_count: usize,
}

fn read_sample<'a>(source: &mut impl Source<'a>, options: &ReadOptions) -> Result<Sample<'a>> {
    const MIN_SPACED_ROWS: usize = 3;
    let mut rows = Vec::new();
    let mut blank_counts = Vec::new();
    let mut blank_count = 0;
    let mut row = Row::default();
    while rows.len() < SAMPLE_ROWS && source.next(&mut row)? {
        if row.line < options.header_line.unwrap_or(0) {
            continue;
        }
        if row.is_blank(rows.is_empty()) {
            blank_count += 1;
        } else {
            blank_counts.push(std::mem::take(&mut blank_count));
            rows.push(row.clone());
        }
    }
    let min_blank_count = blank_counts.iter().skip(1).copied().min();
    let usual_blank_count = min_blank_count.filter(|_| rows.len() >= MIN_SPACED_ROWS).unwrap_or(0);
    for (row, blank_count) in rows.iter_mut().zip(blank_counts) {
        row.after_gap = blank_count > usual_blank_count;
    }
    Ok(Sample { rows, usual_blank_count })
}

/// Reads the first table of `source` into `sheet`. The cells' `unit_index` refers to `units`.
pub(crate) fn read<'a, 's, S: Source<'a>>(
    mut source: S,
    mut sheet: Sheet<'s>,
    units: &[Unit],
    options: &ReadOptions,
) -> Result<Sheet<'s>> {
    let Sample { rows: mut sample, usual_blank_count } = read_sample(&mut source, options)?;
    merged_header::combine_rows(&mut sample, options);
    let layout = header::find(&sample, options)?;
    sheet.notes.extend(sample[..layout.titles].iter().map(|row| row.note("above the table")));
    let (above, data) = sample.split_at_mut(layout.data);
    if let Some(index) = layout.header {
        let block = get_first_block(data);
        if header::lacks_row_name_column(&above[index], block) && source.may_omit_row_name_header(&above[index], block)
        {
            sheet.notes.push(header::insert_row_name_column(&mut above[index]));
        }
    } else if options.header_line.is_none() {
        let line = data[0].line;
        let remedy = options.syntax.format_remedy(OptionName::HeaderLine, line);
        sheet.notes.push(format!("took line {line} as data; if it holds the names, {remedy}"));
    }

    let header = layout.header.map(|index| &above[index]);
    let body = Body::new(sheet, header, data, S::SPARSE, options)?;
    let quotes_all = body.quotes_all;
    let mut filter = RowFilter::new(body, header, data, options);
    for row in data.iter().filter(|row| !row.is_blank(quotes_all)) {
        if !filter.is_finished() {
            filter.push(row)?;
        }
    }
    let mut row = Row::default();
    let mut blank_count = 0;
    while !filter.is_finished() && source.next(&mut row)? {
        if row.is_blank(quotes_all) {
            blank_count += 1;
        } else {
            row.after_gap = std::mem::take(&mut blank_count) > usual_blank_count;
            filter.push(&row)?;
        }
    }
    Ok(filter.finish()?.finish(units))
}
