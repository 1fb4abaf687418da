//! A table while its cells are still text. The readers of text formats fill one row by row.

use std::collections::HashMap;

use crate::infer::{self, Cells, ReadContext, Spelling};
use crate::syntax::OptionName;
use crate::{Error, Kind, OptionSyntax, ReadOptions, Result, Table, error::excerpt, limits};

#[derive(Default)]
pub(crate) struct Sheet<'a> {
    file: &'a str,
    pub name: Option<String>,
    pub notes: Vec<String>,
    /// The marks that the format implies are used as in `1,234.5`, where no cell shows otherwise.
    pub usual_marks: &'static [char],
    pub columns: Vec<Cells<'a>>,
    indexes: HashMap<String, usize>,
    /// The line on which each row starts.
    lines: Vec<u32>,
    bytes: usize,
}

impl<'a> Sheet<'a> {
    /// A sheet whose cells are mostly slices of `file`.
    pub fn new(file: &'a str) -> Self {
        Self { file, usual_marks: &['.'], ..Self::default() }
    }

    pub fn rows(&self) -> usize {
        self.lines.len()
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        self.indexes.get(name).copied()
    }

    /// As [`Self::find`], but quick when the column is at `guess`, as it is when rows repeat one order.
    #[inline]
    pub fn find_near(&self, name: &str, guess: usize) -> Option<usize> {
        self.columns.get(guess).filter(|cells| cells.name == name).map(|_| guess).or_else(|| self.find(name))
    }

    /// Returns `name`, with the next column's position appended if another column has it.
    pub fn create_unique_name(&self, name: &str) -> String {
        let mut name = name.to_owned();
        while self.find(&name).is_some() {
            name = format!("{name}_{}", self.columns.len() + 1);
        }
        name
    }

    /// Removes the rows in which every column is null.
    pub fn remove_empty_rows(&mut self) {
        let is_kept: Vec<_> = (0..self.rows()).map(|row| self.columns.iter().any(|cells| cells.is_set(row))).collect();
        self.columns.iter_mut().for_each(|cells| cells.retain_rows(&is_kept));
        let mut is_kept = is_kept.into_iter();
        self.lines.retain(|_| is_kept.next() == Some(true));
    }

    pub fn add_column(&mut self, name: &str, spelling: Spelling) -> Result<usize> {
        limits::check_shape(self.rows(), self.columns.len() + 1)?;
        self.indexes.insert(name.to_owned(), self.columns.len());
        self.columns.push(Cells::new(name, spelling, self.file));
        Ok(self.columns.len() - 1)
    }

    /// Starts a row in which every cell is null.
    #[inline]
    pub fn add_row(&mut self, line: u32) -> Result<()> {
        self.lines.push(line);
        limits::check_shape(self.rows(), self.columns.len())
    }

    /// Sets a cell of the last row.
    #[inline]
    pub fn set(&mut self, column: usize, text: &str) -> Result<()> {
        self.set_at(self.rows() - 1, column, text)
    }

    /// Sets a cell below all those that its column has so far.
    #[inline]
    pub fn set_at(&mut self, row: usize, column: usize, text: &str) -> Result<()> {
        self.bytes += text.len();
        limits::check_bytes(self.bytes as u64)?;
        let cells = &mut self.columns[column];
        if cells.len() > row {
            return Err(Error::new(format!(
                "one row has two values for {:?}, the second being {:?}; remove or rename one",
                excerpt(&cells.name),
                excerpt(text)
            )));
        }
        cells.pad(row);
        cells.push(text);
        Ok(())
    }

    /// Tells the user of tables that the file has besides this one.
    pub fn note_tables<'n>(&mut self, names: impl IntoIterator<Item = &'n str>, syntax: OptionSyntax) {
        let option = syntax.format_name(OptionName::Table);
        self.notes
            .extend(names.into_iter().map(|name| format!("left out table {:?}; {option} reads it", excerpt(name))));
    }

    pub fn into_table(mut self, options: &ReadOptions) -> Result<Table> {
        self.columns.iter_mut().for_each(|cells| cells.pad(self.lines.len()));
        let mut context = ReadContext { lines: self.lines, usual_marks: self.usual_marks, ..ReadContext::new(options) };
        let columns = infer::infer_columns(self.columns, options, &mut context, &mut self.notes)?;
        // Only the conversion of a text column reports lines later.
        if columns.iter().all(|column| column.kind() != Kind::Text) {
            context.lines = Vec::new();
        }
        Ok(Table::new(columns)?.with_name(self.name).with_notes(self.notes).with_context(context))
    }
}
