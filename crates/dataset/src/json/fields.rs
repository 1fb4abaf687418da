//! Maps the keys of rows to columns. A nested object's keys become columns such as `metrics.views`.

use std::collections::HashMap;

use super::scan::{self, each_member};
use crate::error::excerpt;
use crate::infer::Spelling;
use crate::sheet::Sheet;
use crate::{Error, Result, limits};

/// Objects with more nested keys than this, or with longer paths, are maps rather than records.
const MAX_NESTED_FIELDS: usize = 1000;
const MAX_PATH_BYTES: usize = 1024;
pub(super) const ROOT: usize = 0;

/// One key path.
#[derive(Default)]
struct Field {
    key: String,
    /// The keys from the root, joined by points.
    path: String,
    depth: usize,
    /// The column of its values that are not objects, once there is one.
    column: Option<usize>,
    /// Whether this is an OData annotation, which is not a column.
    is_annotation: bool,
    /// What the OData type annotations of its values say.
    declared_spelling: Option<Spelling>,
    children: HashMap<String, usize>,
    /// The field that came first in this object, and the one after this field, in the last row.
    first_child: Option<usize>,
    next_sibling: Option<usize>,
}

pub(super) struct Fields<'a> {
    pub sheet: Sheet<'a>,
    fields: Vec<Field>,
    /// Whether nested objects become columns, rather than JSON text.
    pub flattens: bool,
    nested_count: usize,
    /// Set if reading failed because flattening gives too many columns.
    pub is_too_wide: bool,
    /// The column to move to the front.
    pub first_column_name: Option<String>,
}

/// Whether `key` is `odata.etag`, `@odata.id`, `Day@odata.type` or the like.
pub(super) fn is_annotation(key: &str) -> bool {
    key.starts_with("odata.") || key.contains("@odata.")
}

impl<'a> Fields<'a> {
    pub fn new(text: &'a str, flattens: bool) -> Self {
        Self {
            sheet: Sheet::new(text),
            fields: vec![Field::default()],
            flattens,
            nested_count: 0,
            is_too_wide: false,
            first_column_name: None,
        }
    }

    /// Adds a top-level field and its column. A repeated `name` gets the column's position.
    pub fn add_column(&mut self, name: &str) -> Result<usize> {
        let field = self.add_field(ROOT, name)?;
        self.fields[field].is_annotation = false;
        self.ensure_column(field)?;
        Ok(field)
    }

    pub fn find_or_add(&mut self, parent: usize, key: &str) -> Result<usize> {
        match self.fields[parent].children.get(key) {
            Some(&field) => Ok(field),
            None => self.add_field(parent, key),
        }
    }

    fn add_field(&mut self, parent: usize, key: &str) -> Result<usize> {
        let depth = self.fields[parent].depth + 1;
        limits::check_depth(depth)?;
        let path = if parent == ROOT { key.to_owned() } else { format!("{}.{key}", self.fields[parent].path) };
        let field = self.fields.len();
        if parent != ROOT {
            self.nested_count += 1;
            let cell_count = self.sheet.rows().saturating_mul(self.sheet.columns.len() + 1);
            self.is_too_wide =
                self.nested_count > MAX_NESTED_FIELDS || path.len() > MAX_PATH_BYTES || cell_count > limits::MAX_CELLS;
            if self.is_too_wide {
                return Err(Error::new("nested objects have too many keys"));
            }
        }
        // Each column may have an annotation beside it.
        limits::check_shape(0, (field - self.nested_count) / 2)?;
        self.fields[parent].children.insert(key.to_owned(), field);
        self.fields.push(Field {
            key: key.to_owned(),
            path,
            depth,
            is_annotation: is_annotation(key),
            ..Field::default()
        });
        Ok(field)
    }

    #[inline]
    fn ensure_column(&mut self, field: usize) -> Result<usize> {
        self.fields[field].column.map_or_else(|| self.create_column(field), Ok)
    }

    #[cold]
    fn create_column(&mut self, field: usize) -> Result<usize> {
        let path = &self.fields[field].path;
        let name = self.sheet.create_unique_name(path);
        if name != *path {
            self.sheet.notes.push(format!(
                "two keys are named {:?}; the later is column {:?}",
                excerpt(path),
                excerpt(&name)
            ));
        }
        let column = self.sheet.add_column(&name, Spelling::Literal)?;
        self.fields[field].column = Some(column);
        Ok(column)
    }

    /// Sets the members of the object `json` in `row`, under the path of `parent`.
    #[inline]
    pub fn set_members(&mut self, row: usize, parent: usize, json: &str) -> Result<()> {
        let mut previous: Option<usize> = None;
        each_member(json, |(key, value)| {
            // Rows usually repeat one key order, which saves the hash lookup.
            let expected = previous.map_or(self.fields[parent].first_child, |field| self.fields[field].next_sibling);
            let field = match expected.filter(|&field| self.fields[field].key == key) {
                Some(field) => field,
                None => {
                    let field = self.find_or_add(parent, &key)?;
                    match previous {
                        Some(previous) => self.fields[previous].next_sibling = Some(field),
                        None => self.fields[parent].first_child = Some(field),
                    }
                    field
                }
            };
            previous = Some(field);
            if self.fields[field].is_annotation {
                return self.apply_annotation(parent, &key, value);
            }
            self.set_value(row, field, value)
        })
    }

    fn apply_annotation(&mut self, parent: usize, key: &str, value: &str) -> Result<()> {
        let Some(name) = key.strip_suffix("@odata.type").filter(|name| !name.is_empty()) else { return Ok(()) };
        let spelling = match value.trim_matches('"').trim_prefix('#').trim_prefix("Edm.") {
            "Int64" | "Int32" | "Int16" | "Byte" | "Double" | "Single" | "Decimal" | "Boolean" => Spelling::Literal,
            "String" | "Guid" | "Binary" => Spelling::Text,
            _ => Spelling::Quoted,
        };
        let field = self.find_or_add(parent, name)?;
        let declared = &mut self.fields[field].declared_spelling;
        *declared = Some(if declared.is_none_or(|other| other == spelling) { spelling } else { Spelling::Text });
        Ok(())
    }

    #[inline]
    pub fn set_value(&mut self, row: usize, field: usize, json: &str) -> Result<()> {
        let is_flattened = self.flattens && json.starts_with('{');
        if is_flattened && scan::first_inside(json) != Some(b'}') {
            return self.set_nested_members(row, field, json);
        }
        let column = self.ensure_column(field)?;
        let string = scan::string(json)?;
        match string.as_deref() {
            None if json == "null" || is_flattened => return Ok(()),
            None if json.starts_with(['[', '{']) => scan::check_depth(json)?,
            None | Some("" | "NaN" | "Infinity" | "-Infinity") => {}
            Some(_) => self.sheet.columns[column].spelling = Spelling::Quoted,
        }
        self.sheet.set_at(row, column, string.as_deref().unwrap_or(json))
    }

    /// Keeps the recursion out of the inlined path of flat rows.
    #[inline(never)]
    fn set_nested_members(&mut self, row: usize, field: usize, json: &str) -> Result<()> {
        self.set_members(row, field, json)
    }

    /// Sets an object's key as the value of `field`. Keys that are all integers become a column of integers.
    pub fn set_key(&mut self, row: usize, field: usize, key: &str) -> Result<()> {
        let column = self.ensure_column(field)?;
        if key.parse::<i64>().is_err() {
            self.sheet.columns[column].spelling = Spelling::Quoted;
        }
        self.sheet.set_at(row, column, key)
    }

    /// Applies the declared types, and removes the columns that held only the nulls in place of an object.
    pub fn into_sheet(mut self) -> Sheet<'a> {
        let mut is_kept = vec![true; self.sheet.columns.len()];
        for field in &self.fields {
            let Some(column) = field.column else { continue };
            let cells = &mut self.sheet.columns[column];
            cells.spelling = field.declared_spelling.unwrap_or(cells.spelling);
            is_kept[column] = field.children.is_empty() || cells.len() > 0;
        }
        let mut is_kept = is_kept.into_iter();
        self.sheet.columns.retain(|_| is_kept.next() == Some(true));
        self.sheet.columns.sort_by_key(|cells| Some(&cells.name) != self.first_column_name.as_ref());
        self.sheet
    }
}
