//! Where the data ends: at totals, footnotes, a legend or a second table. Comments and repeated headers are skipped.
//!
//! A row that may start such a trailer is held back with those after it, until a data row or the end shows what it is.

use super::Row;
use super::body::Body;
use super::profile::{Profile, RowKind};
use crate::error::excerpt;
use crate::infer::{self, is_measurement};
use crate::syntax::OptionName;
use crate::{ReadOptions, Result};

/// The most rows that are held back.
const MAX_PENDING_ROWS: usize = 50;

/// Lines of one kind that were skipped inside the table.
#[derive(Default)]
struct SkippedLines {
    count: usize,
    first_note: Option<String>,
}

impl SkippedLines {
    fn insert(&mut self, row: &Row, description: &str) {
        self.count += 1;
        self.first_note.get_or_insert_with(|| row.note(description));
    }

    fn into_note(self) -> Option<String> {
        let note = self.first_note?;
        Some(if self.count > 1 { format!("{note}, and {} more like it", self.count - 1) } else { note })
    }
}

/// Passes the rows of the first table to a [`Body`].
pub(super) struct RowFilter<'a, 's, 'o> {
    body: Body<'s, 'o>,
    profile: Profile,
    options: &'o ReadOptions,
    first_data_line: u32,
    pending: Vec<(RowKind, Row<'a>)>,
    comments: SkippedLines,
    repeated_headers: SkippedLines,
    /// Says what follows the table, once its end is certain.
    end_note: Option<String>,
    /// The first line after a gap that nothing shows to be data or a trailer.
    unverified_line: Option<u32>,
}

impl<'a, 's, 'o> RowFilter<'a, 's, 'o> {
    pub fn new(body: Body<'s, 'o>, header: Option<&Row>, data: &[Row], options: &'o ReadOptions) -> Self {
        let data = &data[data.partition_point(|row| row.line < options.data_line.unwrap_or(0))..];
        Self {
            profile: Profile::new(header, data, body.min_cell_count),
            body,
            options,
            first_data_line: data.first().map_or(0, |row| row.line),
            pending: Vec::new(),
            comments: SkippedLines::default(),
            repeated_headers: SkippedLines::default(),
            end_note: None,
            unverified_line: None,
        }
    }

    pub fn is_finished(&self) -> bool {
        self.end_note.is_some()
    }

    /// Takes the next row that is not blank.
    #[inline]
    pub fn push(&mut self, row: &Row<'a>) -> Result<()> {
        if row.line < self.options.data_line.unwrap_or(0) {
            return Ok(());
        }
        if !row.after_gap && self.pending.is_empty() && self.profile.is_plain_data(row) {
            return self.body.add_row(row);
        }
        self.push_unusual(row)
    }

    fn push_unusual(&mut self, row: &Row<'a>) -> Result<()> {
        let has_rows = self.body.sheet.rows() > 0;
        let is_set_apart = has_rows && (row.after_gap || !self.pending.is_empty());
        let keeps_all_rows = self.options.data_line.is_some();
        if self.profile.is_repeated_header(row) {
            if is_set_apart && !keeps_all_rows {
                self.end_at_table(row.line, row.filled().next().unwrap_or_default());
            } else {
                self.repeated_headers.insert(row, "a repeat of the header");
            }
            return Ok(());
        }
        if keeps_all_rows {
            return self.body.add_row(row);
        }
        if self.profile.is_comment(row) {
            self.comments.insert(row, "a comment");
            return Ok(());
        }
        if !has_rows {
            return self.body.add_row(row);
        }
        let kind = self.profile.classify(row);
        if self.ends_table(kind, row) {
            return Ok(());
        }
        let is_held = if is_set_apart { self.continues_trailer(kind, row) } else { self.starts_trailer(kind, row) };
        if is_held && self.pending.len() < MAX_PENDING_ROWS {
            self.pending.push((kind, row.clone()));
            return Ok(());
        }
        if is_held && self.is_trailer() {
            self.end_at_trailer();
            return Ok(());
        }
        let is_after_title = self.pending.iter().any(|(kind, row)| *kind == RowKind::Note && row.after_gap);
        if is_set_apart && self.profile.value_columns.is_empty() || is_after_title && !self.profile.has_section_titles {
            self.unverified_line.get_or_insert(row.line);
        }
        self.flush_pending()?;
        self.body.add_row(row)
    }

    /// Ends the table if `row` shows that the pending rows start another one, or a legend.
    fn ends_table(&mut self, kind: RowKind, row: &Row) -> bool {
        let has_values = kind != RowKind::Names && row.filled().any(is_measurement);
        if has_values && let Some((RowKind::Names, names)) = self.pending.last() {
            let line = names.line;
            let first_name = names.filled().next().unwrap_or_default().to_owned();
            self.end_at_table(line, &first_name);
        } else if kind == RowKind::Data && self.pending.iter().any(|(kind, row)| self.is_title(*kind, row)) {
            self.end_at_trailer();
        }
        self.is_finished()
    }

    /// Whether the pending `row` is the title of what follows it, rather than a data row of nulls or a remark.
    fn is_title(&self, kind: RowKind, row: &Row) -> bool {
        let text = row.filled().next().unwrap_or_default();
        let is_short = row.cells.len() < self.body.min_cell_count;
        let is_unlike_data =
            is_short || self.body.sheet.columns.len() > 2 || self.profile.is_keyed_by_value() || text.ends_with(':');
        match kind {
            RowKind::Heading => row.after_gap && !text.contains(": "),
            RowKind::Note => row.after_gap && is_unlike_data && !self.profile.has_section_titles,
            _ => false,
        }
    }

    /// Whether `row`, which directly follows data, may be the first of a trailer.
    fn starts_trailer(&self, kind: RowKind, row: &Row) -> bool {
        let is_short = row.cells.len() < self.body.min_cell_count;
        let has_value_columns = !self.profile.value_columns.is_empty();
        let is_wide_table = self.body.sheet.columns.len() > 1;
        match kind {
            RowKind::Total => is_wide_table,
            RowKind::Heading => is_wide_table && (is_short || has_value_columns),
            RowKind::Note => {
                let text = row.text(self.profile.first_column);
                let is_footnote = text.starts_with(['*', '†']) || text.contains(" = ");
                is_short && text.starts_with(['*', '(', '`']) || is_footnote && is_wide_table && has_value_columns
            }
            RowKind::Statistic => self.profile.is_keyed_by_value(),
            RowKind::Names => self.profile.count_conflicts(row) >= self.profile.value_columns.len().max(2),
            RowKind::Data | RowKind::Mismatch | RowKind::Inconclusive => false,
        }
    }

    /// Whether `row`, which follows a gap or a pending row, may belong to a trailer.
    fn continues_trailer(&self, kind: RowKind, row: &Row) -> bool {
        let is_short = row.cells.len() < self.body.min_cell_count;
        let has_evidence = is_short || !self.profile.value_columns.is_empty() || !self.pending.is_empty();
        match kind {
            RowKind::Data => false,
            RowKind::Heading | RowKind::Names | RowKind::Mismatch => true,
            RowKind::Note => has_evidence || self.body.sheet.columns.len() > 1 && row.text(0).contains(": "),
            RowKind::Total | RowKind::Statistic | RowKind::Inconclusive => has_evidence,
        }
    }

    /// Whether the pending rows are a trailer, given that no data row follows them.
    fn is_trailer(&self) -> bool {
        let Some((first_kind, first)) = self.pending.first() else { return false };
        match first_kind {
            RowKind::Total => first.after_gap || self.profile.is_keyed_by_value() || self.is_sum_of_column(first),
            RowKind::Statistic => first.after_gap || self.profile.is_keyed_by_value(),
            RowKind::Names => first.after_gap,
            // A malformed row of values is an error, not a footnote.
            RowKind::Mismatch => self.profile.count_conflicts(first) > 0 || !first.filled().any(is_measurement),
            RowKind::Inconclusive => !self.profile.is_keyed_by_value() && self.pending.len() > 1,
            RowKind::Heading | RowKind::Note => true,
            RowKind::Data => false,
        }
    }

    fn is_sum_of_column(&self, total: &Row) -> bool {
        let columns = &self.body.sheet.columns;
        let is_sum = |&index: &usize| columns.get(index).is_some_and(|cells| infer::is_sum(cells, total.text(index)));
        self.profile.value_columns.iter().any(is_sum)
    }

    fn flush_pending(&mut self) -> Result<()> {
        self.pending.drain(..).try_for_each(|(_, row)| self.body.add_row(&row))
    }

    fn end_at_table(&mut self, header_line: u32, first_name: &str) {
        let first_line = self.pending.first().map_or(header_line, |(_, row)| row.line);
        let read_it = self.options.syntax.format_setting(OptionName::HeaderLine, header_line);
        self.end_note = Some(format!(
            "left out the lines from {first_line} on, a second table that starts with {:?}; {read_it} reads it, and {}",
            excerpt(first_name),
            self.format_keep_remedy()
        ));
    }

    fn end_at_trailer(&mut self) {
        let (_, first) = &self.pending[0];
        let text = excerpt(first.filled().next().unwrap_or_default());
        let mut remedy = self.format_keep_remedy();
        if let Some((_, row)) = self.pending.iter().find(|(_, row)| row.filled().count() > 1) {
            let read_them = self.options.syntax.format_setting(OptionName::HeaderLine, row.line);
            remedy = format!("{read_them} reads them as a table, and {remedy}");
        }
        self.end_note = Some(format!("left out the lines from {} on, below the table: {text:?}; {remedy}", first.line));
    }

    fn format_keep_remedy(&self) -> String {
        format!("{} keeps every row", self.options.syntax.format_setting(OptionName::DataLine, self.first_data_line))
    }

    /// Decides the pending rows, and notes the lines that were left out.
    pub fn finish(mut self) -> Result<Body<'s, 'o>> {
        // A row that turns out to be data may be followed by a trailer.
        while !self.is_finished() && !self.pending.is_empty() && !self.is_trailer() {
            let (_, row) = self.pending.remove(0);
            self.body.add_row(&row)?;
        }
        let is_tabular =
            |(kind, _): &(RowKind, Row)| matches!(kind, RowKind::Names | RowKind::Mismatch | RowKind::Inconclusive);
        if !self.is_finished() && self.pending.iter().any(is_tabular) {
            self.end_at_trailer();
        }
        let mut notes = Vec::new();
        notes.extend(self.comments.into_note());
        notes.extend(self.repeated_headers.into_note());
        let syntax = self.options.syntax;
        notes.extend(self.unverified_line.map(|line| {
            let remedy = syntax.format_setting(OptionName::HeaderLine, line);
            format!(
                "kept the rows from line {line} on, which an empty line sets apart; if they are a second table, {remedy} reads it"
            )
        }));
        match self.end_note {
            Some(note) => notes.push(note),
            None => notes.extend(self.pending.iter().map(|(_, row)| row.note("below the table"))),
        }
        self.body.sheet.notes.extend(notes);
        Ok(self.body)
    }
}
