//! Finds a file's separator, and how it escapes quotes.

use std::collections::HashMap;

use memchr::memmem;

use super::rows::{Dialect, Rows};
use crate::grid::{Form, Row, SAMPLE_ROWS, Source};
use crate::infer::{is_measurement, is_number, is_value};

/// The later wins a tie, since files with semicolons or tabs often have a comma on every line too.
const DELIMITERS: [u8; 4] = *b"|,;\t";
/// For a file of one column: a byte that UTF-8 never has.
const NO_DELIMITER: u8 = 0xff;
/// How many occurrences of `\"` decide what it means.
const SAMPLE_ESCAPES: usize = 200;

pub(super) struct Detector<'a> {
    text: &'a str,
    /// The offset of the last sampled `\"`, if the text has one.
    last_escape_offset: Option<usize>,
}

impl<'a> Detector<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, last_escape_offset: memmem::find_iter(text.as_bytes(), b"\\\"").take(SAMPLE_ESCAPES).last() }
    }

    /// Returns the dialect, and whether a file that it reads as one column may be separated by spaces.
    pub fn detect(&self, prefers_tabs: bool) -> (Dialect, bool) {
        let delimiter = self.find_delimiter(prefers_tabs);
        let dialect = self.detect_escapes(Dialect::new(delimiter));
        let rows = self.read_sample(dialect);
        let is_single_cell = |row: &Row| row.cells.len() == 1;
        if rows.first().is_some_and(|row| !is_single_cell(row)) {
            return (dialect, false);
        }
        match [2, 1].into_iter().find_map(|min_space_run| self.try_spaces(min_space_run)) {
            Some(spaced) => (spaced, false),
            None => (dialect, rows.iter().all(is_single_cell) && may_have_spaced_fields(&rows)),
        }
    }

    /// Sets `has_backslash_escapes` if that leaves fewer stray quotes than RFC 4180 does. `"C:\dir\"` leaves none.
    pub fn detect_escapes(&self, standard: Dialect) -> Dialect {
        let Some(end) = self.last_escape_offset else { return standard };
        let escaped = Dialect { has_backslash_escapes: true, ..standard };
        match self.count_stray_quotes(standard, end) {
            0 => standard,
            count if self.count_stray_quotes(escaped, end) < count => escaped,
            _ => standard,
        }
    }

    /// Counts the unquoted fields with a quote in the rows up to offset `end`. An unclosed quote outweighs them all.
    fn count_stray_quotes(&self, dialect: Dialect, end: usize) -> usize {
        let mut rows = Rows::new(self.text, 0, dialect);
        let mut row = Row::default();
        let mut count = 0;
        while rows.offset <= end {
            if rows.next(&mut row).is_err() {
                return usize::MAX;
            }
            count += row.cells.iter().filter(|cell| cell.form == Form::Bare && cell.text.contains('"')).count();
        }
        count
    }

    /// Returns the first rows that are neither blank nor `# ` comments.
    fn read_sample(&self, dialect: Dialect) -> Vec<Row<'a>> {
        let mut rows = Rows::new(self.text, 0, dialect);
        let mut row = Row::default();
        let mut sample = Vec::new();
        while sample.len() < SAMPLE_ROWS && rows.next(&mut row).unwrap_or(false) {
            if row.filled().next().is_some_and(|first| !first.starts_with("# ")) {
                sample.push(row.clone());
            }
        }
        sample
    }

    /// Returns the separator that gives the most rows the same number of fields.
    fn find_delimiter(&self, prefers_tabs: bool) -> u8 {
        let compute_score = |delimiter| {
            let standard = Dialect::new(delimiter);
            let escaped = self.last_escape_offset.map(|_| Dialect { has_backslash_escapes: true, ..standard });
            let dialects = escaped.into_iter().chain([standard]);
            dialects.map(|dialect| count_agreeing_rows(&self.read_sample(dialect))).max().unwrap_or(0)
        };
        let scores = DELIMITERS.map(|delimiter| (compute_score(delimiter), delimiter));
        let is_one_number_column = || match self.read_sample(Dialect::new(NO_DELIMITER)).as_slice() {
            [name, values @ ..] => {
                let is_amount =
                    |text: &str| is_number(text) || text.contains(['€', '$', '£', '%']) && is_measurement(text);
                !name.cells[0].text.contains(',') && values.iter().all(|row| is_amount(&row.cells[0].text))
            }
            [] => false,
        };
        match scores.into_iter().max_by_key(|&(score, _)| score) {
            _ if prefers_tabs && scores.iter().any(|&(score, delimiter)| delimiter == b'\t' && score > 0) => b'\t',
            Some((1.., b',')) if is_one_number_column() => NO_DELIMITER,
            Some((1.., delimiter)) => delimiter,
            _ if prefers_tabs => b'\t',
            _ => b',',
        }
    }

    /// Returns the dialect with runs of `min_space_run` spaces, if they clearly divide the sample into columns.
    fn try_spaces(&self, min_space_run: usize) -> Option<Dialect> {
        let dialect = self.detect_escapes(Dialect { min_space_run, ..Dialect::new(b' ') });
        let rows = self.read_sample(dialect);
        let (header, data) = rows.split_first()?;
        let data: Vec<_> = data.iter().filter(|row| !row.is_rule()).collect();
        let width = data.first()?.cells.len();
        let is_rectangular = width > 1
            && data.iter().all(|row| row.cells.len() == width)
            && (width - 1..=width).contains(&header.cells.len());
        if !is_rectangular {
            return None;
        }
        let lines = self.read_sample(Dialect::new(NO_DELIMITER));
        let lines = || lines.iter().skip(1).map(|line| &*line.cells[0].text);
        let is_value_column = |index: usize| data.iter().all(|row| is_value(&row.cells[index].text));
        let is_aligned = lines().any(|line| line.trim().contains("  "));
        let has_quoted_row_names = || data.iter().all(|row| row.cells[0].form == Form::Quoted);
        let is_quoted = min_space_run == 1
            && header.cells.iter().all(|cell| cell.form == Form::Quoted)
            && (header.cells.len() > 1 || has_quoted_row_names());
        let has_only_values = (0..width).all(is_value_column) && !lines().all(is_measurement);
        let has_evidence =
            is_aligned && (min_space_run > 1 && header.cells.len() == width || (0..width).any(is_value_column));
        (has_evidence || is_quoted || has_only_values).then_some(dialect)
    }
}

/// Returns how many of `rows` share a width above 1, or 0 if they are too few to be the table.
fn count_agreeing_rows(rows: &[Row]) -> usize {
    const MIN_TABLE_ROWS: usize = 3;
    let mut counts = HashMap::new();
    rows.iter().filter(|row| row.cells.len() > 1).for_each(|row| *counts.entry(row.cells.len()).or_insert(0) += 1);
    let max_count = counts.into_values().max().unwrap_or(0);
    let reaches_edge = [rows.first(), rows.last()].into_iter().flatten().any(|row| row.cells.len() > 1);
    // A short table between a title and long notes.
    let is_table = |run: &[Row]| {
        let has_value = |row: &Row| row.filled().any(is_measurement);
        run.len() >= MIN_TABLE_ROWS && run[0].cells.len() > 1 && !has_value(&run[0]) && run[1..].iter().all(has_value)
    };
    let has_table = || rows.chunk_by(|a, b| a.cells.len() == b.cells.len()).any(is_table);
    if max_count * 2 >= rows.len() || reaches_edge || has_table() { max_count } else { 0 }
}

/// Whether the name of a single column has several words, and most values have a number among theirs.
fn may_have_spaced_fields(rows: &[Row]) -> bool {
    let has_fields = |row: &&Row| {
        let line = row.cells[0].text.trim();
        line.contains("  ") || line.contains(' ') && !is_measurement(line) && line.split(' ').any(is_number)
    };
    let has_spaced_line = |row: &Row| row.cells[0].text.trim().contains(' ') && row.cells[0].form == Form::Bare;
    rows.iter().take(2).all(has_spaced_line) && rows.iter().skip(1).filter(has_fields).count() * 2 >= rows.len()
}
