//! Which of a table's columns a spec reads, and as what.

use lazulite_dataset::Field;

use crate::spec::{Aggregate, Channel, FieldType, Shorthand, Spec, resolve_field, unescape_field};
use crate::transform::Step;
use crate::{Error, Result};

/// What a column of text must be converted to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Conversion {
    Numbers,
    Times,
}

pub struct Reference {
    pub column: String,
    /// The path of the key that needs the conversion, or else of the first that names the column.
    pub key: String,
    pub conversion: Option<Conversion>,
}

/// Each column once. A spec that only counts rows gets the first column, to count them by.
pub fn find_references(spec: &Spec, steps: &[Step], schema: &[Field]) -> Result<Vec<Reference>> {
    let mut finder = Finder { schema, derived: Vec::new(), references: Vec::new() };
    for (index, step) in steps.iter().enumerate() {
        finder.add_step(&format!("transform[{index}]"), step, spec)?;
    }
    for (name, channel) in spec.encoding.iter_channels() {
        if let Some(field) = &channel.field {
            finder.add_field(&format!("encoding.{name}.field"), field, get_conversion(channel))?;
        }
    }
    if let (true, Some(first)) = (finder.references.is_empty(), schema.first()) {
        finder.references.push(Reference { column: first.name.clone(), key: String::new(), conversion: None });
    }
    Ok(finder.references)
}

fn get_conversion(channel: &Channel) -> Option<Conversion> {
    let is_binned = !matches!(channel.bin, None | Some(Shorthand::Short(false)));
    if channel.aggregate == Some(Aggregate::Count) {
        None
    } else if channel.time_unit.is_some() || channel.kind == Some(FieldType::Temporal) {
        Some(Conversion::Times)
    } else if is_binned || channel.aggregate.is_some() || channel.kind == Some(FieldType::Quantitative) {
        Some(Conversion::Numbers)
    } else {
        None
    }
}

struct Finder<'a> {
    schema: &'a [Field],
    /// The fields that earlier transforms made.
    derived: Vec<&'a str>,
    references: Vec<Reference>,
}

impl<'a> Finder<'a> {
    fn add_step(&mut self, key: &str, step: &'a Step, spec: &Spec) -> Result<()> {
        match *step {
            Step::Calculate { ref expression, name } => {
                expression.fields().iter().try_for_each(|field| self.add_field(key, field, None))?;
                self.derived.push(name);
            }
            Step::Filter(ref expression) => {
                expression.fields().iter().try_for_each(|field| self.add_field(key, field, None))?;
            }
            Step::TimeUnit { field, name, .. } => {
                self.add_field(key, field, Some(Conversion::Times))?;
                self.derived.push(name);
            }
            Step::Aggregate { outputs, groupby } => {
                groupby.iter().try_for_each(|field| self.add_field(key, field, None))?;
                for output in outputs.iter().filter(|output| output.op != Aggregate::Count) {
                    output.field.iter().try_for_each(|field| self.add_field(key, field, Some(Conversion::Numbers)))?;
                }
                self.derived.extend(outputs.iter().map(|output| output.name.as_str()));
            }
            Step::Fold { fields, names } => {
                let channels = spec.encoding.iter_channels().map(|(_, channel)| channel);
                let conversion =
                    channels.filter(|channel| channel.field.as_deref() == Some(names[1])).find_map(get_conversion);
                fields.iter().try_for_each(|field| self.add_field(key, field, conversion))?;
                self.derived.extend(names);
            }
        }
        Ok(())
    }

    fn add_field(&mut self, key: &str, field: &str, conversion: Option<Conversion>) -> Result<()> {
        if self.derived.contains(&field) || self.derived.contains(&&*unescape_field(field)) {
            return Ok(());
        }
        let names = self.schema.iter().map(|column| column.name.as_str()).chain(self.derived.iter().copied());
        let column = resolve_field(field, names).map_err(|error| Error::Spec(format!("{key}: {error}")))?;
        let reference = Reference { column: column.to_owned(), key: key.to_owned(), conversion };
        match self.references.iter_mut().find(|known| known.column == column) {
            Some(known) if known.conversion.is_none() && conversion.is_some() => *known = reference,
            Some(_) => {}
            None => self.references.push(reference),
        }
        Ok(())
    }
}
