//! The table: named columns of equal length.

use std::collections::HashSet;

use crate::infer::lenient::{self, Target};
use crate::infer::{self, ReadContext};
use crate::{Column, Error, Kind, ParsedColumn, ReadOptions, Result};

#[derive(Clone, Debug, Default)]
pub struct Table {
    name: Option<String>,
    columns: Vec<Column>,
    notes: Vec<String>,
    context: ReadContext,
}

/// Tables are equal whichever files they came from.
impl PartialEq for Table {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name && self.columns == other.columns && self.notes == other.notes
    }
}

impl Table {
    /// Fails if the columns differ in length, or two share a name.
    pub fn new(columns: Vec<Column>) -> Result<Self> {
        let mut names = HashSet::new();
        for column in &columns {
            if !names.insert(column.name()) {
                return Err(Error::new(format!("two columns are named {:?}", column.name())));
            }
            let first = &columns[0];
            if column.len() != first.len() {
                let (a, b) = (first.name(), column.name());
                let cause = format!("column {a:?} has {} values, but {b:?} has {}", first.len(), column.len());
                return Err(Error::new(cause));
            }
        }
        Ok(Self { columns, ..Self::default() })
    }

    pub fn with_name(self, name: Option<String>) -> Self {
        Self { name, ..self }
    }

    /// The name of the DataTable or worksheet that this came from.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    pub(crate) fn with_notes(self, notes: Vec<String>) -> Self {
        Self { notes, ..self }
    }

    pub(crate) fn with_context(self, context: ReadContext) -> Self {
        Self { context, ..self }
    }

    pub(crate) fn with_file_name(mut self, file_name: &str) -> Self {
        self.context.file_name = Some(file_name.to_owned());
        self
    }

    /// What the reader left out of the table, such as a title or a row of totals, or left as text. For the user.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    pub fn rows(&self) -> usize {
        self.columns.first().map_or(0, Column::len)
    }

    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// The column of this name. The error names the nearest real ones.
    pub fn column(&self, name: &str) -> Result<&Column> {
        let found = self.columns.iter().find(|column| column.name() == name);
        found.ok_or_else(|| Error::unknown_column(name, self.columns.iter().map(Column::name)))
    }

    /// Converts text column `name` to numbers. Currency and percent signs become its unit, and placeholders null.
    ///
    /// Returns `None` if the column is not text, is not mostly numbers, holds codes, or is named by
    /// [`ReadOptions::text`]. Fails if it is mostly numbers, but is ambiguous, mixes units or has many other values.
    pub fn parse_numbers(&self, name: &str) -> Result<Option<ParsedColumn>> {
        lenient::parse_column(self.column(name)?, &self.columns, Target::Numbers, &self.context)
    }

    /// As [`Self::parse_numbers`], for dates and times. A month, quarter or ISO week becomes its first day.
    pub fn parse_times(&self, name: &str) -> Result<Option<ParsedColumn>> {
        lenient::parse_column(self.column(name)?, &self.columns, Target::Times, &self.context)
    }

    /// Replaces the column of the same name. If it is no longer text, the note on why it was text is removed.
    ///
    /// # Panics
    /// If the table has no column of that name, or the lengths differ.
    pub fn replace_column(&mut self, column: Column) {
        assert_eq!(column.len(), self.rows(), "the column has one value for each row");
        if column.kind() != Kind::Text {
            let prefix = infer::format_text_note_prefix(column.name());
            self.notes.retain(|note| !note.starts_with(&prefix));
        }
        let existing = self.columns.iter_mut().find(|other| other.name() == column.name());
        *existing.expect("the table has a column of that name") = column;
    }

    /// Applies `text`, `numbers`, `decimal_mark`, `date_order` and `syntax` to a table from a typed format.
    ///
    /// Names in `options` that the table lacks are skipped. Errors carry `file_name`.
    pub fn apply_options(self, file_name: &str, options: &ReadOptions) -> Result<Self> {
        let mut table = self.with_context(ReadContext::new(options)).with_file_name(file_name);
        for column in &mut table.columns {
            let is_named = |names: &[String]| names.iter().any(|name| name == column.name());
            if is_named(&options.text) {
                *column = column.to_text();
            } else if is_named(&options.numbers) && !column.kind().is_numeric() {
                *column = lenient::force_numbers(column, &table.context, &mut table.notes)?;
            }
        }
        Ok(table)
    }

    pub fn schema(&self) -> Vec<Field> {
        self.columns.iter().map(|column| Field { name: column.name().to_owned(), kind: column.kind() }).collect()
    }
}

/// A column's name and type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    pub name: String,
    pub kind: Kind,
}
