//! What a read established about its file. A table keeps it, so that a later conversion reads values the same way.

use super::{Cells, Inference, Typed};
use crate::error::excerpt;
use crate::syntax::OptionName;
use crate::{DateOrder, DecimalMark, Error, OptionSyntax, ReadOptions, Result};

/// A locale convention of the file's writer that a column's values depend on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Convention {
    Order(DateOrder),
    Mark(DecimalMark),
}

#[derive(Clone, Debug)]
pub(crate) struct ReadContext {
    pub file_name: Option<String>,
    pub syntax: OptionSyntax,
    /// The columns that [`ReadOptions::text`] names.
    pub text_columns: Vec<String>,
    /// The line on which each row starts. Empty if the format has no lines.
    pub lines: Vec<u32>,
    /// The marks that the format implies are used as in `1,234.5`, where no cell shows otherwise.
    pub usual_marks: &'static [char],
    /// The conventions that the options set.
    pub configured: Vec<Convention>,
    /// The conventions without which some column of the file could not be read.
    pub proven: Vec<Convention>,
}

impl Default for ReadContext {
    fn default() -> Self {
        Self {
            file_name: None,
            syntax: OptionSyntax::default(),
            text_columns: Vec::new(),
            lines: Vec::new(),
            usual_marks: &['.', ','],
            configured: Vec::new(),
            proven: Vec::new(),
        }
    }
}

impl ReadContext {
    pub fn new(options: &ReadOptions) -> Self {
        let order = options.date_order.map(Convention::Order);
        let mark = options.decimal_mark.map(Convention::Mark);
        Self {
            syntax: options.syntax,
            text_columns: options.text.clone(),
            configured: order.into_iter().chain(mark).collect(),
            ..Self::default()
        }
    }

    /// Returns the column's values. An ambiguous column is resolved by the options, then by `proven`, then by
    /// `usual_marks`, and is otherwise an error.
    pub(super) fn resolve(
        &self,
        cells: &Cells,
        inference: Inference,
        proven: &[Convention],
        usual_marks: &[char],
    ) -> Result<Typed> {
        let (candidates, row) = match inference {
            Inference::Certain(typed, _) => return Ok(typed),
            Inference::Ambiguous(candidates, row) => (candidates, row),
        };
        let [(first_convention, first), (second_convention, second)] = *candidates;
        let has_usual_mark = cells.get(row).contains(usual_marks);
        let usual = has_usual_mark.then_some(Convention::Mark(DecimalMark::Point));
        for evidence in [&self.configured[..], proven, usual.as_slice()] {
            match (evidence.contains(&first_convention), evidence.contains(&second_convention)) {
                (true, false) => return Ok(first),
                (false, true) => return Ok(second),
                _ => {}
            }
        }
        let (doubt, option, values) = match first_convention {
            Convention::Order(_) => ("the day or the month first", OptionName::DateOrder, ["dmy", "mdy"]),
            Convention::Mark(_) => ("a decimal mark or a thousands separator", OptionName::Decimal, ["point", "comma"]),
        };
        let remedy = self.syntax.format_remedy(option, values[0]);
        let alternative = self.syntax.format_setting(option, values[1]);
        let problem = format!("is ambiguous: it could have {doubt}; {remedy} or {alternative}");
        Err(self.create_cell_error(&cells.name, row, cells.get(row), &problem))
    }

    /// Creates the error `"VALUE" in column "NAME" PROBLEM`, with the file and the line or row.
    pub(super) fn create_cell_error(&self, column_name: &str, row: usize, value: &str, problem: &str) -> Error {
        let subject = format!("{:?} in column {:?}", excerpt(value), excerpt(column_name));
        let error = match self.lines.get(row) {
            Some(&line) => Error::new(format!("{subject} {problem}")).at_line(line.into()),
            None => Error::new(format!("{subject}, row {}, {problem}", row + 1)),
        };
        match &self.file_name {
            Some(file_name) => error.in_file(file_name),
            None => error,
        }
    }

    /// Formats the position of `row` for a note: `on line 3`, or `in row 2` if the format has no lines.
    pub(super) fn format_position(&self, row: usize) -> String {
        match self.lines.get(row) {
            Some(line) => format!("on line {line}"),
            None => format!("in row {}", row + 1),
        }
    }
}
