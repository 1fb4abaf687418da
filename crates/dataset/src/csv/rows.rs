//! Splits text into rows, borrowing each field that needs no unescaping.

use crate::error::excerpt;
use crate::grid::{Cell, Form, Row, Source};
use crate::limits::{self, MAX_COLUMNS};
use crate::text::Lines;
use crate::{Error, Result};
use csv_core::ReadFieldResult;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Dialect {
    pub delimiter: u8,
    /// If not 0, fields are separated by a run of at least this many spaces, and `delimiter` is a space.
    pub min_space_run: usize,
    /// Whether a quoted field has `\"` for a quote and `\\` for a backslash, as Spark writes them.
    pub has_backslash_escapes: bool,
}

impl Dialect {
    pub fn new(delimiter: u8) -> Self {
        Self { delimiter, min_space_run: 0, has_backslash_escapes: false }
    }
}

pub(super) struct Rows<'a> {
    text: &'a str,
    pub offset: usize,
    dialect: Dialect,
    lines: Lines<'a>,
    parser: csv_core::Reader,
}

impl<'a> Rows<'a> {
    pub fn new(text: &'a str, offset: usize, dialect: Dialect) -> Self {
        let escape = dialect.has_backslash_escapes.then_some(b'\\');
        let parser = csv_core::ReaderBuilder::new().delimiter(dialect.delimiter).escape(escape).build();
        Self { text, offset, dialect, lines: Lines::new(text), parser }
    }

    /// Reads a field, and stops at the separator or line end after it.
    #[inline]
    fn read_field(&mut self) -> Result<Cell<'a>> {
        let delimiter = self.dialect.delimiter;
        let rest = &self.text[self.offset..];
        let padding = rest.bytes().take_while(|&byte| byte == b' ' && byte != delimiter).count();
        if rest.as_bytes().get(padding) == Some(&b'"') {
            self.offset += padding;
            return self.read_quoted_field();
        }
        let end = rest.bytes().position(|byte| byte == delimiter || byte == b'\n' || byte == b'\r');
        let text = &rest[..end.unwrap_or(rest.len())];
        self.offset += text.len();
        // Python escapes a quote without quoting its field.
        if self.dialect.has_backslash_escapes
            && text.contains("\\\"")
            && let Some(unescaped) = unescape_backslashes(text)
        {
            return Ok(Cell::new(unescaped, Form::Quoted));
        }
        Ok(Cell::new(text, Form::Bare))
    }

    fn read_quoted_field(&mut self) -> Result<Cell<'a>> {
        let rest = &self.text[self.offset..];
        let mut length = 0;
        self.parser.reset();
        while length < rest.len() {
            let (result, read, _) = self.parser.read_field(&rest.as_bytes()[length..], &mut [0; 64]);
            length += read;
            if let ReadFieldResult::Field { .. } = result {
                length -= 1;
                break;
            }
        }
        let raw = &rest[..length];
        let inner = raw[1..].trim_end_matches(' ').strip_suffix('"');
        let cell = match inner {
            Some(inner) if self.dialect.has_backslash_escapes && inner.contains('\\') => {
                unescape_backslashes(inner).map(|text| Cell::new(text, Form::Quoted))
            }
            Some(inner) if !inner.contains('"') => Some(Cell::new(inner, Form::Quoted)),
            Some(inner) if !inner.replace("\"\"", "").contains('"') => {
                Some(Cell::new(inner.replace("\"\"", "\""), Form::Quoted))
            }
            _ => None,
        };
        let cell = match cell {
            Some(cell) => cell,
            // As in `"Jaws" (1975)`: the quotes are part of the text.
            None if raw.matches('"').count().is_multiple_of(2) && !raw.contains(['\n', '\r']) => {
                Cell::new(raw, Form::Bare)
            }
            None => {
                let start = excerpt(raw).lines().next().unwrap_or_default();
                let cause = format!(
                    "a quote opens a field here and does not close it: {start}; close it, and double each quote inside it"
                );
                return Err(Error::new(cause).at_line(self.lines.at(self.offset).into()));
            }
        };
        self.offset += length;
        Ok(cell)
    }

    /// Reads the fields of a line that runs of spaces separate, and stops at the line end.
    fn read_spaced_fields(&mut self, row: &mut Row<'a>) -> Result<()> {
        let separator = &b"  "[..self.dialect.min_space_run];
        loop {
            let rest = self.text[self.offset..].trim_start_matches(' ');
            self.offset = self.text.len() - rest.len();
            let bytes = rest.as_bytes();
            match bytes.first() {
                None | Some(b'\n' | b'\r') => return Ok(()),
                Some(b'"') => row.cells.push(self.read_quoted_field()?),
                Some(_) => {
                    let is_comment = row.cells.is_empty() && rest.starts_with("# ");
                    let is_end = |&index: &usize| {
                        matches!(bytes[index], b'\n' | b'\r') || !is_comment && bytes[index..].starts_with(separator)
                    };
                    let length = (0..bytes.len()).find(is_end).unwrap_or(bytes.len());
                    row.cells.push(Cell::new(rest[..length].trim_end_matches(' '), Form::Bare));
                    self.offset += length;
                }
            }
            check_width(row)?;
        }
    }

    fn read_delimited_fields(&mut self, row: &mut Row<'a>) -> Result<()> {
        loop {
            row.cells.push(self.read_field()?);
            check_width(row)?;
            if self.text.as_bytes().get(self.offset) != Some(&self.dialect.delimiter) {
                return Ok(());
            }
            self.offset += 1;
        }
    }
}

#[inline]
fn check_width(row: &Row) -> Result<()> {
    if row.cells.len() <= MAX_COLUMNS {
        return Ok(());
    }
    limits::check_shape(0, row.cells.len()).map_err(|error| error.at_line(row.line.into()))
}

/// Returns `None` if a quote in `inner` is not escaped, or if the closing quote after it is.
fn unescape_backslashes(inner: &str) -> Option<String> {
    let mut text = String::with_capacity(inner.len());
    let mut chars = inner.chars();
    while let Some(c) = chars.next() {
        match c {
            '\\' => match chars.next()? {
                escaped @ ('"' | '\\') => text.push(escaped),
                other => text.extend([c, other]),
            },
            '"' => text.push(chars.next().filter(|&next| next == '"')?),
            _ => text.push(c),
        }
    }
    Some(text)
}

impl<'a> Source<'a> for Rows<'a> {
    const SPARSE: bool = false;

    #[inline]
    fn next(&mut self, row: &mut Row<'a>) -> Result<bool> {
        if self.offset >= self.text.len() {
            return Ok(false);
        }
        row.line = self.lines.at(self.offset);
        row.cells.clear();
        match self.dialect.min_space_run {
            0 => self.read_delimited_fields(row)?,
            _ => self.read_spaced_fields(row)?,
        }
        self.offset += if self.text.as_bytes()[self.offset..].starts_with(b"\r\n") { 2 } else { 1 };
        Ok(true)
    }

    fn may_omit_row_name_header(&self, header: &Row, data: &[Row]) -> bool {
        // With commas, an extra field is more often an unquoted `1,200`.
        let is_quoted = |row: &Row| row.cells.first().is_some_and(|cell| cell.form == Form::Quoted);
        self.dialect.delimiter != b',' || is_quoted(header) && data.iter().all(is_quoted)
    }
}
