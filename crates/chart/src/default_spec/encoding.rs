//! A draft's channels, and the transforms that join its measures into one of them.

use super::context::Context;
use super::draft::{Draft, build_calculate};
use super::name::capitalize;
use super::profile::Profile;
use super::titles::get_adjective;
use super::{Style, scatter};
use crate::expression::{format_field, format_lookup};
use crate::spec::{
    Aggregate, AggregatedField, Axis, AxisFormat, Channel, Encoding, FieldType, Labels, OutputNames, Scale, Transform,
    escape_field, unescape_field,
};

impl Draft<'_> {
    pub fn build_encoding(&mut self, context: &Context) -> Encoding {
        let mut encoding =
            Encoding { color: self.color.as_ref().map(|color| color.channel.clone()), ..Encoding::default() };
        let mut y = match self.measures[..] {
            [] => {
                Channel { aggregate: Some(Aggregate::Count), title: Some(Some("Count".into())), ..Channel::default() }
            }
            [measure] => Channel {
                aggregate: self.get_common_aggregate(context),
                title: Some(Some(capitalize(&self.format_aggregated(context, measure, &measure.format_label())))),
                ..measure.build_channel(FieldType::Quantitative)
            },
            _ => self.fold_measures(context, &mut encoding),
        };
        y.kind = Some(FieldType::Quantitative);
        if !self.measures.is_empty()
            && self.measures.iter().all(|measure| measure.is_fraction())
            && self.style != Style::Pie
        {
            y.axis = Some(Axis { format: AxisFormat::Percent });
        }
        let is_total = self.measures.iter().all(|measure| self.get_aggregate(context, measure) == Aggregate::Sum);
        if self.has_log_y {
            scatter::apply_log_scale(&mut y, self.measures[0]);
        } else if matches!(self.style, Style::Line | Style::Point)
            && (self.is_scatter || !is_total || !self.is_aggregated)
        {
            y.scale = Some(Scale { zero: Some(false), ..Scale::default() });
        }
        if self.has_color_panels {
            let color = encoding.color.as_ref();
            encoding.row = color.map(|color| Channel { scale: None, ..color.clone() });
        }

        let has_overlap = encoding.color.as_ref().is_some_and(|color| {
            ![Some(&self.x.channel), encoding.row.as_ref()]
                .into_iter()
                .flatten()
                .any(|other| other.field == color.field)
        });
        let is_stackable = is_total
            && (self.color.is_some()
                || self.style == Style::Area && !self.measures.iter().any(|measure| measure.name.has_word("total")));
        let is_continuous_color =
            encoding.color.as_ref().is_some_and(|color| color.kind == Some(FieldType::Quantitative));
        let mut offset = None;
        match self.style {
            _ if !has_overlap || is_stackable && self.stacks_colors => {}
            Style::Bar if !is_continuous_color => {
                offset =
                    encoding.color.as_ref().map(|color| Channel { field: color.field.clone(), ..Channel::default() })
            }
            Style::Bar | Style::Area => y.stack = Some(None),
            _ => {}
        }
        let x = std::mem::take(&mut self.x.channel);
        match (self.style, self.is_horizontal) {
            (Style::Pie, _) => Encoding {
                color: Some(Channel { kind: Some(FieldType::Nominal), ..x }),
                theta: Some(y),
                ..Encoding::default()
            },
            (_, true) => Encoding { x: Some(y), y: Some(x), y_offset: offset, ..encoding },
            (_, false) => Encoding { x: Some(x), y: Some(y), x_offset: offset, ..encoding },
        }
    }

    /// Folds the measures into one field, tells them apart by x, colour or panel, and returns the y channel.
    fn fold_measures(&mut self, context: &Context, encoding: &mut Encoding) -> Channel {
        let [key, value] = ["key", "value"].map(|name| context.create_field_name(name));
        let aggregate = self.get_common_aggregate(context);
        if !self.measures.iter().all(|measure| measure.is_fraction()) {
            // One axis format cannot be percent for some measures only.
            for measure in self.measures.iter().filter(|measure| measure.is_fraction()) {
                let field = format_field(measure.column_name());
                self.transforms
                    .push(build_calculate(format!("isValid({field}) ? {field} * 100 : null"), measure.column_name()));
            }
        }
        if self.is_aggregated && aggregate.is_none() {
            self.aggregate_before_fold(context);
        }
        let fold = self.measures.iter().map(|measure| escape_field(measure.column_name())).collect();
        let names = Some(OutputNames::Two([key.clone(), value.clone()]));
        self.transforms.push(Transform { fold: Some(fold), names, ..Transform::default() });

        let unit =
            self.measures[0].unit().filter(|&unit| self.measures.iter().all(|measure| measure.unit() == Some(unit)));
        let format_label = |measure: &Profile| match self.use_panels || aggregate.is_none() && unit.is_none() {
            true => self.format_aggregated(context, measure, &measure.format_label()),
            false if unit.is_none() => measure.format_label(),
            false if aggregate.is_none() => self.format_aggregated(context, measure, &measure.name.phrase),
            false => measure.name.phrase.clone(),
        };
        let entries = self.measures.iter().map(|measure| (measure.column_name(), capitalize(&format_label(measure))));
        let labels = Labels { label_expr: format_lookup(entries, "datum.label") };
        let key = Channel {
            field: Some(key),
            kind: Some(FieldType::Nominal),
            title: Some(None),
            sort: Some(None),
            ..Channel::default()
        };
        if self.has_columns_as_x {
            let is_sequence = matches!(self.style, Style::Line | Style::Area);
            self.x.channel =
                Channel { kind: Some(if is_sequence { FieldType::Ordinal } else { FieldType::Nominal }), ..key };
        } else if self.use_panels {
            encoding.row = Some(Channel { header: Some(labels), ..key.clone() });
            encoding.color.get_or_insert(Channel { legend: Some(None), ..key });
        } else {
            encoding.color = Some(Channel { legend: Some(Some(labels)), ..key });
        }
        let title = match (aggregate.map(get_adjective), unit) {
            _ if self.use_panels => None,
            (Some(adjective), Some(unit)) => Some(format!("{} ({unit})", capitalize(adjective))),
            (adjective, unit) => adjective.map(capitalize).or(unit.map(str::to_owned)),
        };
        Channel { field: Some(value), aggregate, title: Some(title), ..Channel::default() }
    }

    /// A channel has one aggregate, so measures that need different ones are aggregated by a transform.
    fn aggregate_before_fold(&mut self, context: &Context) {
        let x = &mut self.x.channel;
        let field = x.field.clone().unwrap_or_default();
        let name = unescape_field(&field);
        if let Some(unit) = x.time_unit {
            let names = Some(OutputNames::One(name));
            self.transforms.push(Transform {
                time_unit: Some(unit),
                field: Some(field.clone()),
                names,
                ..Transform::default()
            });
        } else if x.bin.take().is_some() {
            let (value, step) = (format_field(&name), self.bin_step);
            let middle = format!("isValid({value}) ? (floor({value} / {step}) + 0.5) * {step} : null");
            self.transforms.push(build_calculate(middle, &name));
            x.scale = Some(Scale { zero: Some(false), ..Scale::default() });
        }
        let color_field = self.color.as_ref().and_then(|color| color.channel.field.clone());
        let groupby = [field.clone()].into_iter().chain(color_field.filter(|color| *color != field)).collect();
        let aggregate_measure = |measure: &&Profile| AggregatedField {
            op: self.get_aggregate(context, measure),
            field: Some(escape_field(measure.column_name())),
            name: measure.column_name().to_owned(),
        };
        let aggregate = Some(self.measures.iter().map(aggregate_measure).collect());
        self.transforms.push(Transform { aggregate, groupby: Some(groupby), ..Transform::default() });
    }
}
