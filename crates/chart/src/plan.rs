//! A spec together with its table: checked, converted and transformed, and ready to draw.

use lazulite_dataset::{Field, Kind, ParsedColumn, Table, Value};

use crate::data::export::Marks;
use crate::design::Design;
use crate::error::refuse;
use crate::references::{Conversion, Reference, find_references};
use crate::{Hints, Options, Result, Spec, data, default_spec, draw, transform};

/// A finished chart.
#[derive(Clone, Debug)]
pub struct Chart {
    pub png: Vec<u8>,
    /// What its reader should know, such as columns or values that were left out. They start with the plan's notes.
    pub notes: Vec<String>,
}

/// The columns of `schema` that the chart reads, so that only those need be fetched.
pub fn select_columns(spec: Option<&Spec>, schema: &[Field]) -> Result<Vec<String>> {
    let Some(spec) = spec else { return Ok(default_spec::select_candidates(schema)) };
    let references = find_references(spec, &transform::parse_steps(&spec.transform)?, schema)?;
    Ok(references.into_iter().map(|reference| reference.column).collect())
}

/// A spec that is known to suit its table.
#[derive(Debug)]
pub struct Plan<'a> {
    spec: Spec,
    design: Design,
    table: &'a Table,
    transformed: Option<Table>,
    notes: Vec<String>,
}

impl<'a> Plan<'a> {
    /// Checks `spec` against `table`, or writes the default spec if there is none.
    ///
    /// Text columns that the chart reads as numbers or times, such as `$1,200` or `2024-01`, are converted in place.
    pub fn new(spec: Option<&Spec>, table: &'a mut Table, options: &Options) -> Result<Self> {
        match spec {
            Some(spec) => Self::build(spec.clone(), table, Vec::new(), Vec::new()),
            None => Self::from_hints(&Hints::default(), table, options),
        }
    }

    /// Writes a spec for a picture of the size in `options`, choosing whatever `hints` leaves open.
    pub fn from_hints(hints: &Hints, table: &'a mut Table, options: &Options) -> Result<Self> {
        options.check()?;
        data::require_rows(table)?;
        let default_spec::DefaultSpec { spec, notes, parsed_columns } = default_spec::build(hints, table, options)?;
        Self::build(spec, table, notes, parsed_columns)
    }

    fn build(spec: Spec, table: &'a mut Table, mut notes: Vec<String>, mut parsed: Vec<ParsedColumn>) -> Result<Self> {
        data::require_rows(table)?;
        let steps = transform::parse_steps(&spec.transform)?;
        let references = find_references(&spec, &steps, &table.schema())?;
        for reference in &references {
            notes.extend(convert_column(reference, table, &mut parsed)?);
        }
        let names: Vec<_> = references.into_iter().map(|reference| reference.column).collect();
        let transformed = transform::apply_steps(&steps, table, &names)?;
        let design = Design::new(&spec, &transformed.as_ref().unwrap_or(table).schema())?;
        Ok(Self { spec, design, table, transformed, notes })
    }

    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    /// How columns were chosen and read. For the user.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    pub fn render(&self, options: &Options) -> Result<Chart> {
        options.check()?;
        let mut notes = self.notes.clone();
        let data = data::shape(&self.design, self.get_rows(), &mut notes)?;
        let png = draw::chart(&self.design, &data, options, &mut notes)?.into_png(options.effort);
        Ok(Chart { png, notes })
    }

    /// The values that [`Self::render`] would draw, after aggregation and before stacking.
    pub fn compute_marks(&self) -> Result<Marks<'_>> {
        let mut notes = self.notes.clone();
        let data = data::build_series(&self.design, self.get_rows(), &mut notes)?;
        Ok(Marks::new(&self.design, data, notes))
    }

    fn get_rows(&self) -> &Table {
        self.transformed.as_ref().unwrap_or(self.table)
    }
}

/// Converts a text column as `reference` needs it, and returns the notes. `parsed` may have the result already.
fn convert_column(reference: &Reference, table: &mut Table, parsed: &mut Vec<ParsedColumn>) -> Result<Vec<String>> {
    let Reference { column: name, key, conversion } = reference;
    let column = table.column(name)?;
    let Some(conversion) = conversion.filter(|_| column.kind() == Kind::Text) else { return Ok(Vec::new()) };
    let cached = parsed.iter().position(|parsed| parsed.column.name() == name).map(|index| parsed.swap_remove(index));
    let (converted, expected) = match conversion {
        _ if cached.is_some() => (cached, ""),
        Conversion::Numbers => (table.parse_numbers(name)?, "numbers"),
        Conversion::Times => (table.parse_times(name)?, "dates"),
    };
    let Some(ParsedColumn { column, notes }) = converted else {
        let found = match column.iter().find(|value| !matches!(value, Value::Null | Value::Text(""))) {
            Some(value) => format!("text, such as {:?}", String::from_iter(value.to_string().chars().take(40))),
            None => "empty".to_owned(),
        };
        refuse!(
            Spec,
            "{key} needs {expected}, but column {name:?} is {found}; name another column, or use the type \"nominal\""
        );
    };
    table.replace_column(column);
    Ok(notes)
}
