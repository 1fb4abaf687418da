//! Gathers a JSON file's values into a sheet.

use std::borrow::Cow;

use super::SHORT_NAMES_VERSION;
use super::fields::{Fields, ROOT};
use super::layout::{self, Layout};
use super::scan::{self, Member, each_member, first_inside, members};
use crate::infer::is_date;
use crate::sheet::Sheet;
use crate::syntax::OptionName;
use crate::text::{Lines, error_at};
use crate::{Error, ReadOptions, Result, error::excerpt};

/// The column of the keys that name rows, as pandas calls it.
const INDEX_COLUMN: &str = "index";

pub(crate) fn read<'a>(text: &'a str, is_json_lines: bool, options: &ReadOptions) -> Result<Sheet<'a>> {
    let mut reader = Reader::new(text, true, options);
    let mut result = reader.read_document(is_json_lines);
    if reader.fields.is_too_wide {
        reader = Reader::new(text, false, options);
        reader.fields.sheet.notes.push("kept nested objects as JSON text, since they have too many keys".to_owned());
        result = reader.read_document(is_json_lines);
    }
    // Parsing an array as a sequence first would take a second pass over every ordinary file.
    if result.is_err()
        && text.trim_start().starts_with('[')
        && scan::values(text).nth(1).is_some_and(|second| second.is_ok())
    {
        reader = Reader::new(text, reader.fields.flattens, options);
        result = reader.read_array_sequence();
    }
    result.map(|()| reader.fields.into_sheet())
}

struct Reader<'a, 'o> {
    text: &'a str,
    options: &'o ReadOptions,
    lines: Lines<'a>,
    fields: Fields<'a>,
    /// The field of each position in a row that is an array.
    positions: Vec<usize>,
}

impl<'a, 'o> Reader<'a, 'o> {
    fn new(text: &'a str, flattens: bool, options: &'o ReadOptions) -> Self {
        Self { text, options, lines: Lines::new(text), fields: Fields::new(text, flattens), positions: Vec::new() }
    }

    fn read_document(&mut self, is_json_lines: bool) -> Result<()> {
        if !self.text.trim_start().starts_with('{') {
            return self.read_rows(self.text);
        }
        let mut values = scan::values(self.text);
        let first = values.next().expect("the text is not empty")?;
        match values.next() {
            None => self.read_object(first, is_json_lines),
            Some(second) => [Ok(first), second].into_iter().chain(values).try_for_each(|row| self.read_row(row?)),
        }
    }

    /// Reads arrays that follow one another: pages of objects, or one row each.
    fn read_array_sequence(&mut self) -> Result<()> {
        scan::values(self.text).try_for_each(|value| {
            let json = value?;
            let is_page = json.starts_with('[') && matches!(first_inside(json), Some(b'{' | b']'));
            if is_page { self.read_rows(json) } else { self.read_row(json) }
        })
    }

    fn read_object(&mut self, json: &'a str, is_json_lines: bool) -> Result<()> {
        let located = layout::find(json, is_json_lines, self.options)?;
        self.fields.sheet.name = located.path;
        self.fields.sheet.notes.extend(located.notes);
        match located.layout {
            Layout::ShortNames { version, names, rows } => self.read_short_names(version, names, rows),
            Layout::Split { names, rows, index } => self.read_split(names, rows, index),
            Layout::Rows(rows) => self.read_rows(rows),
            Layout::Columns(columns) => self.read_columns(&columns),
            Layout::KeyedRows(rows) => self.read_keyed_rows(&rows),
            Layout::Record(row) => self.read_row(row),
        }
    }

    fn read_short_names(&mut self, version: &str, names: &'a str, rows: &'a str) -> Result<()> {
        if version != SHORT_NAMES_VERSION {
            return Err(Error::new(format!("short-name JSON of version {} needs a newer Lazulite", excerpt(version))));
        }
        let names = members(names)?;
        self.fields.flattens = false;
        names.iter().try_for_each(|(key, _)| self.fields.add_column(key).map(drop))?;
        self.read_rows(rows)?;
        for (cells, (key, name)) in self.fields.sheet.columns.iter_mut().zip(names) {
            let create_error =
                || Error::new(format!("\"names\" maps {:?} to {}; expected a string", excerpt(&key), excerpt(name)));
            cells.name = scan::string(name)?.ok_or_else(create_error)?.into_owned();
        }
        Ok(())
    }

    fn read_split(&mut self, names: &'a str, rows: &'a str, index: Option<&'a str>) -> Result<()> {
        self.read_header(names)?;
        self.read_rows(rows)?;
        let Some(index) = index else { return Ok(()) };
        let keys = members(index)?;
        if keys.len() != self.fields.sheet.rows() {
            self.fields.sheet.notes.push("left out \"index\", which does not have one key for each row".to_owned());
        } else if !is_row_numbering(keys.iter().map(|&(_, key)| key)) {
            self.add_index_column(|fields, field| {
                keys.iter().enumerate().try_for_each(|(row, (_, key))| fields.set_value(row, field, key))
            })?;
        }
        Ok(())
    }

    /// Adds a first column of row keys, which `fill` sets. It is added last, so that no data column is renamed.
    fn add_index_column(&mut self, fill: impl FnOnce(&mut Fields<'a>, usize) -> Result<()>) -> Result<()> {
        let name = self.fields.sheet.create_unique_name(INDEX_COLUMN);
        let field = self.fields.add_column(&name)?;
        self.fields.first_column_name = Some(name);
        fill(&mut self.fields, field)
    }

    fn add_row_keys<'k>(&mut self, keys: impl Iterator<Item = &'k str> + Clone) -> Result<()> {
        if is_row_numbering(keys.clone()) {
            return Ok(());
        }
        self.add_index_column(|fields, field| {
            keys.enumerate().try_for_each(|(row, key)| fields.set_key(row, field, key))
        })
    }

    fn read_keyed_rows(&mut self, rows: &[Member<'a>]) -> Result<()> {
        for &(_, json) in rows {
            if json.starts_with('[') {
                let row = self.add_row(json)?;
                self.set_lone_value(row, json)?;
            } else {
                self.read_row(json)?;
            }
        }
        self.add_row_keys(rows.iter().map(|(key, _)| &**key))
    }

    /// Reads columns that are arrays, or objects keyed by row.
    fn read_columns(&mut self, columns: &[Member<'a>]) -> Result<()> {
        let mut keys: Vec<Cow<str>> = Vec::new();
        for (index, (name, json)) in columns.iter().enumerate() {
            let field = self.fields.add_column(name)?;
            let is_keyed = json.starts_with('{');
            let mut row = 0;
            let create_mismatch_error = |row: usize| {
                Error::new(format!(
                    "columns {:?} and {:?} do not have the same rows, from row {}; give each the same, with null for no value",
                    excerpt(&columns[0].0),
                    excerpt(name),
                    row + 1
                ))
            };
            let result = each_member(json, |(key, value)| {
                if index == 0 {
                    self.add_row(value)?;
                    keys.extend(is_keyed.then_some(key));
                } else if row == self.fields.sheet.rows() || is_keyed && keys.get(row) != Some(&key) {
                    return Err(create_mismatch_error(row));
                }
                row += 1;
                self.fields.set_value(row - 1, field, value)
            });
            let result =
                result.and_then(|()| (row == self.fields.sheet.rows()).ok_or_else(|| create_mismatch_error(row)));
            result.map_err(|error| error_at(self.text, self.get_offset(json), error))?;
        }
        self.add_row_keys(keys.iter().map(|key| &**key))
    }

    fn read_rows(&mut self, json: &'a str) -> Result<()> {
        each_member(json, |(_, row)| self.read_row(row))
    }

    /// Starts a row at the line of `json`, and returns its index.
    #[inline]
    fn add_row(&mut self, json: &str) -> Result<usize> {
        let line = self.lines.at(self.get_offset(json));
        self.fields.sheet.add_row(line)?;
        Ok(self.fields.sheet.rows() - 1)
    }

    fn read_row(&mut self, json: &'a str) -> Result<()> {
        // Lines that the parser counts within one row are not the file's.
        self.read_row_values(json)
            .map_err(|error| error_at(self.text, self.get_offset(json), Error::new(error.cause())))
    }

    fn read_row_values(&mut self, json: &'a str) -> Result<()> {
        if json.starts_with('[') {
            return self.read_array_row(json);
        }
        let row = self.add_row(json)?;
        match json {
            "null" => Ok(()),
            _ if json.starts_with('{') => self.fields.set_members(row, ROOT, json),
            _ => self.set_lone_value(row, json),
        }
    }

    fn set_lone_value(&mut self, row: usize, json: &str) -> Result<()> {
        let field = self.fields.find_or_add(ROOT, "value")?;
        self.fields.set_value(row, field, json)
    }

    fn read_array_row(&mut self, json: &'a str) -> Result<()> {
        let values = members(json)?;
        if self.fields.sheet.columns.is_empty() {
            let is_name = |(_, value): &Member| value.starts_with('"') && !is_date(value.trim_matches('"'));
            let starts_with_name = values.first().is_none_or(is_name);
            let has_header = starts_with_name && values.iter().all(|(_, value)| value.starts_with('"'));
            if self.options.header_line.map_or(has_header, |line| line > 0) {
                return self.read_header(json);
            }
            for position in 1..=values.len() {
                self.positions.push(self.fields.add_column(&format!("column{position}"))?);
            }
            if self.options.header_line.is_none() {
                let remedy = self.options.syntax.format_remedy(OptionName::HeaderLine, 1);
                self.fields.sheet.notes.push(format!("took the first array as data; if it holds the names, {remedy}"));
            }
        }
        if values.len() != self.positions.len() {
            return Err(Error::new(format!(
                "the row {} has {} values, but the table has {} columns; give every row one shape, with null for no value",
                excerpt(json),
                values.len(),
                self.positions.len()
            )));
        }
        let row = self.add_row(json)?;
        values.iter().zip(&self.positions).try_for_each(|((_, value), &field)| self.fields.set_value(row, field, value))
    }

    fn read_header(&mut self, json: &'a str) -> Result<()> {
        scan::check_depth(json)?;
        each_member(json, |(_, name)| {
            self.positions.push(self.fields.add_column(&parse_column_name(name)?)?);
            Ok(())
        })
    }

    fn get_offset(&self, json: &str) -> usize {
        json.as_ptr().addr() - self.text.as_ptr().addr()
    }
}

/// Returns the name that a header entry gives: a string, a number, an array of levels, or an object with a `name`.
fn parse_column_name(json: &str) -> Result<Cow<'_, str>> {
    if json.starts_with('[') {
        let levels = members(json)?.into_iter().map(|(_, level)| parse_column_name(level));
        return Ok(levels.collect::<Result<Vec<_>>>()?.join(" ").trim().to_owned().into());
    }
    if json.starts_with('{') {
        let name = members(json)?.into_iter().find(|(key, _)| key.eq_ignore_ascii_case("name"));
        let create_error = || Error::new(format!("the column {} has no \"name\"; add one", excerpt(json)));
        return parse_column_name(name.ok_or_else(create_error)?.1);
    }
    Ok(scan::string(json)?.unwrap_or(json.into()))
}

/// Whether `keys` are 0, 1, 2 and so on, which say nothing that the row order does not.
fn is_row_numbering<'k>(keys: impl Iterator<Item = &'k str>) -> bool {
    keys.enumerate().all(|(row, key)| key.parse() == Ok(row) && (row == 0) == key.starts_with('0'))
}
