//! A channel with its field found and its type settled.

use super::only_keys;
use crate::Result;
use crate::error::refuse;
use crate::limits::{MAX_BINS, MAX_COLORS};
use crate::spec::{Aggregate, Bin, Channel, FieldType, MarkType, Order, Scale, ScaleType, Shorthand, Sort};

#[derive(Clone, Debug)]
pub struct Encoded {
    pub name: &'static str,
    pub source: Source,
    pub kind: FieldType,
    pub bin: Option<Bin>,
    pub scale: Scale,
    pub channel: Channel,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    Column(String),
    FoldKey,
    FoldValue,
    /// The rows themselves, to be counted.
    Rows,
}

impl Encoded {
    pub fn is_discrete(&self) -> bool {
        matches!(self.kind, FieldType::Nominal | FieldType::Ordinal)
    }

    pub fn is_log(&self) -> bool {
        self.scale.kind == Some(ScaleType::Log)
    }

    pub(super) fn is_amount(&self) -> bool {
        self.kind == FieldType::Quantitative && self.bin.is_none()
    }

    pub fn same_field(&self, other: &Self) -> bool {
        self.source == other.source && self.channel.time_unit == other.channel.time_unit
    }

    /// The field's name, or else the channel's, for a message.
    pub fn label(&self) -> &str {
        self.channel.field.as_deref().unwrap_or(self.name)
    }

    /// The title of the axis or legend. Dates and folded columns explain themselves, so by default they have none.
    pub fn title(&self) -> Option<String> {
        if let Some(title) = &self.channel.title {
            return title.clone();
        }
        let field = self.label();
        let field = (matches!(self.source, Source::Column(_)) || !["key", "value"].contains(&field)).then_some(field);
        let operation = match self.channel.aggregate {
            None if self.kind == FieldType::Temporal || self.channel.time_unit.is_some() => return None,
            None => return field.map(str::to_owned),
            Some(Aggregate::Count) => return Some("Count".into()),
            Some(operation) => operation,
        };
        Some(field.map_or_else(|| format!("{operation:?}"), |field| format!("{operation:?} of {field}")))
    }

    /// Refuses settings that make no sense for this channel's role and type.
    pub(super) fn check(&self, measure: &Self, mark: MarkType) -> Result<()> {
        let path = format!("encoding.{}", self.name);
        let mut keys = vec!["field", "type", "title", "timeUnit"];
        keys.extend(match self.name {
            "xOffset" | "yOffset" => &[][..],
            "theta" => &["aggregate", "stack"],
            "color" => &["bin", "sort", "scale", "legend"],
            "row" => &["bin", "sort", "header"],
            name if name != measure.name => &["bin", "sort", "scale"],
            _ if matches!(mark, MarkType::Bar | MarkType::Area) => &["aggregate", "scale", "stack"],
            _ => &["aggregate", "sort", "scale"],
        });
        if matches!(self.name, "x" | "y") && self.kind == FieldType::Quantitative && !self.is_log() {
            keys.push("axis");
        }
        let bin = self.bin.map(Shorthand::Full);
        only_keys(&path, &Channel { bin, ..self.channel.clone() }, &keys)?;

        let on_axis = matches!(self.name, "x" | "y") && !self.is_discrete();
        let scale_keys: &[_] = match self.kind {
            _ if self.name == "color" && self.is_discrete() => &["domain", "range"],
            _ if self.name == "color" => &["range"],
            FieldType::Quantitative if self.bin.is_none() => &["type", "domain", "zero", "nice"],
            _ => &["domain"],
        };
        only_keys(&format!("{path}.scale"), &self.scale, scale_keys)?;
        if self.scale.range.as_ref().is_some_and(|range| !(1..=MAX_COLORS).contains(&range.len())) {
            refuse!(Spec, "{path}.scale.range: give from 1 to {MAX_COLORS} colours");
        }
        match &self.channel.sort {
            Some(Some(Sort::Order(Order::Ascending))) | None => {}
            Some(Some(_)) if on_axis => refuse!(Spec, "{path}.sort: only a nominal or ordinal axis can be sorted"),
            Some(Some(Sort::Order(order))) if order.channel().is_some_and(|name| name != measure.name) => {
                refuse!(Spec, "{path}.sort: the amounts to sort by are on `{}`", measure.name)
            }
            Some(_) => {}
        }
        let Bin { maxbins, step, extent } = self.bin.unwrap_or_default();
        if maxbins.is_some_and(|count| !(2..=MAX_BINS).contains(&(count as usize))) {
            refuse!(Spec, "{path}.bin.maxbins: must be from 2 to {MAX_BINS}");
        }
        if step.is_some_and(|step| step <= 0.0) || extent.is_some_and(|[min, max]| min >= max) {
            refuse!(Spec, "{path}.bin: `step` must be positive, and `extent` must rise");
        }
        Ok(())
    }
}
