//! A column before it has a type. Cells point into the file's text, so a large file is in memory only once.

use super::{Spelling, Typed, is_missing, trim};
use crate::error::excerpt;
use crate::{Column, Unit, Values};

pub(crate) struct Cells<'a> {
    pub name: String,
    pub spelling: Spelling,
    /// The unit of the values, if they turn out to be numbers.
    pub unit: Option<Unit>,
    file: &'a str,
    /// Text that is not in the file as it stands, such as unescaped strings. Its offsets follow the file's.
    extra: String,
    /// Each cell's start and end. The limits on a file and on its cells' text keep both within 32 bits.
    spans: Vec<[u32; 2]>,
}

const NULL: [u32; 2] = [u32::MAX; 2];

impl<'a> Cells<'a> {
    pub fn new(name: &str, spelling: Spelling, file: &'a str) -> Self {
        Self { name: name.to_owned(), spelling, unit: None, file, extra: String::new(), spans: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.spans.len()
    }

    #[inline]
    pub fn push(&mut self, text: &str) {
        let mut start = text.as_ptr().addr().wrapping_sub(self.file.as_ptr().addr());
        if start >= self.file.len() {
            start = self.file.len() + self.extra.len();
            self.extra.push_str(text);
        }
        self.spans.push([start as u32, (start + text.len()) as u32]);
    }

    /// Adds nulls up to `rows`.
    #[inline]
    pub fn pad(&mut self, rows: usize) {
        if self.len() < rows {
            self.spans.resize(rows, NULL);
        }
    }

    pub fn is_set(&self, row: usize) -> bool {
        self.spans.get(row).is_some_and(|&span| span != NULL)
    }

    pub fn count_values(&self) -> usize {
        self.values().flatten().count()
    }

    /// Keeps the rows whose flag in `is_kept` is true.
    pub fn retain_rows(&mut self, is_kept: &[bool]) {
        let mut is_kept = is_kept.iter();
        self.spans.retain(|_| is_kept.next() == Some(&true));
    }

    /// A cell as it was written. A null is empty.
    #[inline]
    pub(super) fn get(&self, row: usize) -> &str {
        let [start, end] = self.spans[row].map(|offset| offset as usize);
        match start.checked_sub(self.file.len()) {
            None => &self.file[start..end],
            Some(_) if start == end => "",
            Some(extra) => &self.extra[extra..extra + end - start],
        }
    }

    /// Each cell as a typed column sees it: trimmed, or `None` where it holds no value.
    pub(super) fn values(&self) -> impl ExactSizeIterator<Item = Option<&str>> {
        (0..self.len()).map(|row| self.to_value(self.get(row)))
    }

    #[inline]
    fn to_value<'t>(&self, text: &'t str) -> Option<&'t str> {
        let text = trim(text);
        let has_null_markers = matches!(self.spelling, Spelling::Free | Spelling::FreeWithPoint);
        if text.is_empty() || has_null_markers && is_missing(text) { None } else { Some(text) }
    }

    /// Every value parsed, with a default for each null, or `None` as soon as one does not parse.
    pub(super) fn parse<T: Default>(&self, mut parse: impl FnMut(&str) -> Option<T>) -> Option<Vec<T>> {
        const LIKELY_AFTER_ROWS: usize = 1024;
        let mut parsed = Vec::new();
        for value in self.values() {
            parsed.push(value.map_or_else(|| Some(T::default()), &mut parse)?);
            if parsed.len() == LIKELY_AFTER_ROWS {
                parsed.reserve_exact(self.len() - parsed.len());
            }
        }
        Some(parsed)
    }

    /// The first row whose value passes `test`.
    pub(super) fn find(&self, test: impl Fn(&str) -> bool) -> Option<usize> {
        self.values().position(|value| value.is_some_and(&test))
    }

    /// Each cell as it was written.
    pub(super) fn texts(&self) -> impl Iterator<Item = &str> {
        (0..self.len()).map(|row| self.get(row))
    }

    /// Creates the column, and appends to `notes` what its values assume.
    pub(super) fn into_column(self, typed: Typed, notes: &mut Vec<String>) -> Column {
        notes.extend(typed.note.map(|note| format!("column {:?} {note}", excerpt(&self.name))));
        // No marker of a missing value starts with a digit, which spares most cells the full test.
        let is_null = |row| {
            let text = self.get(row);
            !matches!(text.as_bytes(), [b'0'..=b'9' | b'-', ..]) && self.to_value(text).is_none()
        };
        let nulls = (0..self.len()).map(is_null).collect();
        let column = Column::new(self.name, typed.values).with_nulls(nulls).with_row_offsets(typed.row_offsets);
        let unit = self.unit.filter(|_| column.kind().is_numeric());
        column.with_unit(unit)
    }

    pub(super) fn into_text(self) -> Column {
        let text = Values::Text((0..self.len()).map(|row| self.get(row)).collect());
        Column::new(self.name, text).with_nulls(self.spans.iter().map(|&span| span == NULL).collect())
    }
}
