//! The fields that channels can name: the table's columns, and the two that a fold adds.

use lazulite_dataset::{Field, Kind};

use super::{Encoded, Source};
use crate::error::refuse;
use crate::spec::{Aggregate, Bin, Channel, FieldType, Shorthand, Spec, Transform, resolve_field};
use crate::transform::get_fold_names;
use crate::{Error, Result};

pub(super) struct Fields<'a> {
    schema: &'a [Field],
    pub fold: Vec<&'a Field>,
    /// The fold's key and value, or nothing.
    fold_names: Vec<&'a str>,
}

impl<'a> Fields<'a> {
    pub fn new(spec: &'a Spec, schema: &'a [Field]) -> Result<Self> {
        let mut fields = Self { schema, fold: Vec::new(), fold_names: Vec::new() };
        let Some(Transform { fold: Some(fold), names, .. }) = spec.transform.last() else { return Ok(fields) };
        let key = format!("transform[{}].fold", spec.transform.len() - 1);
        fields.fold = fold.iter().map(|name| fields.column(&key, name)).collect::<Result<_>>()?;
        fields.fold_names = get_fold_names(names.as_ref()).into();
        Ok(fields)
    }

    /// The column that `field` names. `key` is its path in the spec.
    fn column(&self, key: &str, field: &str) -> Result<&'a Field> {
        let names = self.schema.iter().map(|column| column.name.as_str());
        let name = resolve_field(field, names).map_err(|error| Error::Spec(format!("{key}: {error}")))?;
        Ok(self.schema.iter().find(|column| column.name == name).expect("the name is from the schema"))
    }

    pub fn encode(&self, name: &'static str, channel: &Option<Channel>) -> Result<Option<Encoded>> {
        let Some(channel) = channel else { return Ok(None) };
        let key = format!("encoding.{name}.field");
        let (source, columns) = match channel.field.as_deref() {
            field if channel.aggregate == Some(Aggregate::Count) => {
                field
                    .filter(|field| !self.fold_names.contains(field))
                    .map(|field| self.column(&key, field))
                    .transpose()?;
                (Source::Rows, Vec::new())
            }
            None => refuse!(Spec, "encoding.{name}: the key \"field\" is required; add it"),
            Some(field) => match self.fold_names.iter().position(|&made| made == field) {
                Some(0) => (Source::FoldKey, Vec::new()),
                Some(_) => (Source::FoldValue, self.fold.clone()),
                None => self.column(&key, field).map(|column| (Source::Column(column.name.clone()), vec![column]))?,
            },
        };
        let bin = match channel.bin {
            None | Some(Shorthand::Short(false)) => None,
            Some(Shorthand::Short(true)) => Some(Bin::default()),
            Some(Shorthand::Full(bin)) => Some(bin),
        };
        let kind = field_type(name, channel, bin.is_some(), &source, &columns)?;
        let scale = channel.scale.clone().unwrap_or_default();
        Ok(Some(Encoded { name, source, kind, bin, scale, channel: channel.clone() }))
    }
}

/// The channel's type, once its columns are known to hold what that type and its operations need.
fn field_type(name: &str, channel: &Channel, binned: bool, source: &Source, columns: &[&Field]) -> Result<FieldType> {
    let computed = binned || channel.aggregate.is_some();
    let is_time = !columns.is_empty() && columns.iter().all(|column| column.kind.is_temporal());
    let kind = match channel.time_unit {
        Some(_) if computed => refuse!(Spec, "encoding.{name}: `timeUnit` cannot go with `bin` or `aggregate`"),
        Some(unit) if unit.is_cyclic() => FieldType::Ordinal,
        _ if is_time && computed => refuse!(Spec, "encoding.{name}: dates are grouped by `timeUnit`, and not summed"),
        _ if channel.aggregate.is_some() => FieldType::Quantitative,
        unit => match channel.kind {
            Some(FieldType::Quantitative) | None if is_time || unit.is_some() => FieldType::Temporal,
            Some(kind) => kind,
            None if binned || columns.first().is_some_and(|column| column.kind.is_numeric()) => FieldType::Quantitative,
            None => FieldType::Nominal,
        },
    };
    let expected = match kind {
        _ if kind == FieldType::Temporal || channel.time_unit.is_some() => "dates",
        _ if kind == FieldType::Quantitative || binned => "numbers",
        _ => return Ok(kind),
    };
    let text = columns.iter().find(|column| column.kind == Kind::Text).map(|column| column.name.as_str());
    match text.or(channel.field.as_deref().filter(|_| *source == Source::FoldKey)) {
        Some(field) => {
            refuse!(Spec, "encoding.{name} needs {expected}, but field {field:?} is text; name another field")
        }
        None => Ok(kind),
    }
}
