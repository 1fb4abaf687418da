//! Writes a chart's values as JSON Lines: an object for each mark, or each point of a line.

use std::io::{self, Write};

use serde_json::Value as Json;

use super::{Data, Domain, Point};
use crate::columns::number_to_json;
use crate::design::Design;
use crate::scale::calendar;
use crate::spec::MarkType;

/// The values of a chart's marks, in the units of the data.
#[derive(Debug)]
pub struct Marks<'a> {
    design: &'a Design,
    data: Data,
    pub notes: Vec<String>,
}

impl<'a> Marks<'a> {
    pub(crate) fn new(design: &'a Design, data: Data, notes: Vec<String>) -> Self {
        Self { design, data, notes }
    }

    /// The keys are the channels and `layer`. A bin has both its edges, as `x` and `x2`. A gap in a line is null.
    pub fn write_json_lines(&self, output: &mut impl Write) -> io::Result<()> {
        let Self { design, data, .. } = self;
        let iter_points = || data.series.iter().flat_map(|series| &series.points);
        let new_channel = |name, domain, get_value: fn(&Point) -> f64| {
            let has_time = matches!(domain, &Domain::Times)
                && iter_points().any(|point| (get_value(point) % calendar::DAY).abs() > 0.0);
            ChannelWriter { name, domain, has_time }
        };
        let dimension =
            design.dimension.as_ref().map(|encoded| new_channel(encoded.name, &data.dimension, |point| point.at));
        let measure = new_channel(design.measure.name, &data.measure, |point| point.value);
        let shows_gaps = matches!(design.mark.kind, MarkType::Line | MarkType::Area);
        let offset_key = if design.horizontal { "yOffset" } else { "xOffset" };
        for series in &data.series {
            let color = &data.colors[series.color].value;
            let series_keys = [
                design.color.is_some().then_some(("color", color)),
                design.grouped.then_some((offset_key, color)),
                design.row.is_some().then_some(("row", &data.panels[series.panel].value)),
            ];
            let suffix: String =
                series_keys.into_iter().flatten().map(|(key, value)| format!("\"{key}\":{value},")).collect();
            for point in series.points.iter().filter(|point| shows_gaps || !point.value.is_nan()) {
                output.write_all(b"{")?;
                if let Some(dimension) = &dimension {
                    dimension.write_value(output, point.at)?;
                }
                measure.write_value(output, point.value)?;
                writeln!(output, "{suffix}\"layer\":0}}")?;
            }
        }
        Ok(())
    }
}

struct ChannelWriter<'a> {
    name: &'static str,
    domain: &'a Domain,
    /// Whether any of its times is not at midnight.
    has_time: bool,
}

impl ChannelWriter<'_> {
    fn write_value(&self, output: &mut impl Write, value: f64) -> io::Result<()> {
        let name = self.name;
        let json = match *self.domain {
            _ if value.is_nan() => Json::Null,
            Domain::Numbers => number_to_json(value),
            Domain::Times => calendar::format_iso(value, self.has_time).into(),
            Domain::Categories(ref categories) => categories[value as usize].value.clone(),
            Domain::Bins { step } => {
                let [start, end] = [-0.5, 0.5].map(|side| number_to_json(round_edge(value + side * step, step)));
                return write!(output, "\"{name}\":{start},\"{name}2\":{end},");
            }
        };
        write!(output, "\"{name}\":{json},")
    }
}

/// Removes the rounding error that going to a bin's middle and back adds to its edge.
fn round_edge(edge: f64, step: f64) -> f64 {
    let decimals = (6.0 - step.log10().floor()).clamp(0.0, 330.0) as usize;
    format!("{edge:.decimals$}").parse().unwrap_or(edge)
}
