//! What an axis must cover, and where its ticks go.

use super::{Tick, calendar, number, round_step};
use crate::Result;
use crate::data::{Data, Domain, Series, distinct_positions, extent};
use crate::design::{Design, Encoded};
use crate::error::refuse;
use crate::limits::MAX_MAGNITUDE;
use crate::spec::{AxisFormat, FieldType, Literal, MarkType, StackMode, TimeUnit};

/// With no more positions than this, a reader looks for each one on the axis.
const FEW_POSITIONS: usize = 60;
/// Bars that are spread over more slots than this are too thin and uneven to carry the axis's only dates.
const MOST_DATED_SLOTS: f64 = 100.0;

#[derive(Clone, Copy, Debug)]
pub struct Axis<'a> {
    pub domain: &'a Domain,
    pub log: bool,
    /// Whether categories have an order, so that a reader can infer the labels that are skipped.
    pub ordered: bool,
    /// The width of a bar's slot, in the units of the data.
    pub slot: f64,
    range: [f64; 2],
    nice: bool,
    format: Option<AxisFormat>,
    /// Ticks closer than this would fall between the values, like half a count.
    finest_step: f64,
    /// Bars that are labelled with their own dates. A round tick would put "2025" under the bar of 2024-12-31.
    dated_bars: Option<&'a [Series]>,
}

impl<'a> Axis<'a> {
    /// The axis of positions for `series`.
    pub fn dimension(design: &Design, data: &'a Data, series: &'a [Series]) -> Result<Self> {
        let mark = design.mark.kind;
        let scatter = design.is_scatter();
        let positions = || series.iter().flat_map(|series| &series.points).map(|point| point.at);
        let ends = series.iter().flat_map(|series| [series.points.first(), series.points.last()]).flatten();
        let range = if scatter { extent(positions()) } else { extent(ends.map(|point| point.at)) };
        let mut axis = Self::new(design.dimension.as_ref(), &data.dimension, range, positions());
        axis.nice &= scatter;
        let few = series.iter().all(|series| series.points.len() <= FEW_POSITIONS);
        let distinct = if few || mark == MarkType::Bar { distinct_positions(series) } else { Vec::new() };
        let least_gap = distinct.windows(2).map(|pair| pair[1] - pair[0]).min_by(f64::total_cmp);
        match data.dimension {
            Domain::Categories(_) => return Ok(axis),
            Domain::Bins { step } => (axis.slot, axis.finest_step) = (step, step),
            _ if mark == MarkType::Bar && !axis.log => axis.slot = least_gap.unwrap_or(axis.finest_step.max(1.0)),
            _ => {}
        }
        if matches!(data.dimension, Domain::Times) && (1..=FEW_POSITIONS).contains(&distinct.len()) {
            if distinct.len() > 1 && distinct.iter().all(|&time| TimeUnit::YearMonth.apply(time) == time) {
                axis.finest_step = least_gap.unwrap_or_default();
            } else if mark == MarkType::Bar && axis.range[1] - axis.range[0] <= axis.slot * MOST_DATED_SLOTS {
                axis.dated_bars = Some(series);
            }
        }
        axis.range = [axis.range[0] - axis.slot / 2.0, axis.range[1] + axis.slot / 2.0];
        design.dimension.as_ref().map_or(Ok(axis), |encoded| axis.finish(encoded, scatter))
    }

    /// The axis of amounts for `series`.
    pub fn measure(design: &Design, data: &'a Data, series: &[Series]) -> Result<Self> {
        let values = || series.iter().flat_map(|series| &series.points).map(|point| point.value);
        let mut axis = Self::new(Some(&design.measure), &data.measure, extent(values()), values());
        if design.stack == Some(StackMode::Normalize) {
            axis.format = Some(AxisFormat::Percent);
            axis.finest_step = 0.0;
        }
        if axis.log && matches!(design.mark.kind, MarkType::Bar | MarkType::Area) {
            // Leaves the smallest bar some length.
            axis.range[0] *= 0.9;
        }
        if matches!(data.measure, Domain::Categories(_)) { Ok(axis) } else { axis.finish(&design.measure, true) }
    }

    fn new(
        encoded: Option<&Encoded>,
        domain: &'a Domain,
        range: Option<[f64; 2]>,
        values: impl Iterator<Item = f64>,
    ) -> Self {
        let mut values = values.filter(|value| !value.is_nan());
        let mut multiples_of = |unit: f64| if values.all(|value| is_whole(value / unit)) { unit } else { 0.0 };
        let mut axis = Self {
            domain,
            log: encoded.is_some_and(Encoded::is_log),
            ordered: encoded.is_some_and(|encoded| encoded.kind == FieldType::Ordinal),
            slot: 0.0,
            range: range.unwrap_or([1.0, 1.0]),
            nice: matches!(domain, Domain::Numbers),
            format: encoded.and_then(|encoded| encoded.channel.axis).map(|axis| axis.format),
            finest_step: 0.0,
            dated_bars: None,
        };
        match domain {
            Domain::Numbers if axis.format == Some(AxisFormat::Integer) => axis.finest_step = 1.0,
            Domain::Numbers if axis.format == Some(AxisFormat::Percent) => {}
            Domain::Numbers => axis.finest_step = multiples_of(1.0),
            Domain::Times => axis.finest_step = multiples_of(calendar::DAY),
            Domain::Bins { .. } => {}
            Domain::Categories(categories) => (axis.range, axis.slot) = ([-0.5, categories.len() as f64 - 0.5], 1.0),
        }
        axis
    }

    /// Applies the spec's `scale`, and gives a range of one value some width.
    fn finish(mut self, encoded: &Encoded, zero_by_default: bool) -> Result<Self> {
        let is_time = matches!(self.domain, Domain::Times);
        self.nice = encoded.scale.nice.unwrap_or(self.nice && encoded.scale.domain.is_none());
        if let Some(ends) = &encoded.scale.domain {
            self.range = given_range(encoded, ends, is_time)?;
        } else if matches!(self.domain, Domain::Numbers) && !self.log && encoded.scale.zero.unwrap_or(zero_by_default) {
            self.range = [self.range[0].min(0.0), self.range[1].max(0.0)];
        }
        let [min, max] = self.range;
        let magnitude = min.abs().max(max.abs());
        if is_time && max - min < 1.0 {
            self.range = [min - calendar::DAY, max + calendar::DAY];
        } else if magnitude < 1.0 / MAX_MAGNITUDE && !self.log {
            self.range = [0.0, 1.0];
        } else if max - min <= magnitude * 1e-14 && !is_time {
            let margin = if self.log { magnitude / 2.0 } else { (magnitude / 100.0).max(self.finest_step) };
            self.range = [min - margin, max + margin];
        }
        if self.log {
            self.range = [self.range[0].max(0.1 / MAX_MAGNITUDE), self.range[1].max(1.0 / MAX_MAGNITUDE)];
        }
        Ok(self)
    }

    /// At most about `count` ticks, and the range to draw, which a nice axis widens to the outer ones.
    pub fn ticks(&self, count: usize) -> ([f64; 2], Vec<Tick>) {
        let count = count.max(1);
        match self.domain {
            Domain::Categories(categories) => {
                let shown = categories.iter().enumerate().step_by(categories.len().div_ceil(count).max(1));
                let ticks = shown.map(|(code, category)| Tick::new(code as f64, category.label.clone()));
                (self.range, ticks.collect())
            }
            Domain::Times => match self.dated_bars.map(distinct_positions) {
                Some(mut times) => {
                    times.retain(|time| (self.range[0]..=self.range[1]).contains(time));
                    (self.range, calendar::ticks_at(&times, count))
                }
                None => (self.range, calendar::ticks(self.range, count, self.finest_step)),
            },
            _ if self.log => number::log_ticks(self.range, count, self.nice),
            _ => {
                let rough = ((self.range[1] - self.range[0]) / count as f64).max(self.finest_step);
                let mut step = round_step(rough);
                if self.finest_step > 0.0 && !is_whole((step / self.finest_step * 1e6).round() / 1e6) {
                    // Ticks must fall on the edges of bins.
                    step = self.finest_step * round_step(rough / self.finest_step);
                }
                number::linear_ticks(self.range, step, self.nice, self.format)
            }
        }
    }
}

fn is_whole(value: f64) -> bool {
    value as i64 as f64 == value
}

fn given_range(encoded: &Encoded, ends: &[Literal], is_time: bool) -> Result<[f64; 2]> {
    let number = |literal: &Literal| {
        let value = match literal {
            Literal::Number(number) => number.as_f64(),
            Literal::Text(text) if is_time => calendar::parse(text),
            _ => None,
        };
        value.filter(|&value| if is_time { !calendar::out_of_range(value) } else { value.abs() <= MAX_MAGNITUDE })
    };
    match ends.iter().map(number).collect::<Vec<_>>()[..] {
        [Some(min), Some(max)] if min < max && (min > 0.0 || !encoded.is_log()) => Ok([min, max]),
        _ => {
            let kind = match () {
                _ if is_time => "dates like \"2025-01-31\"",
                _ if encoded.is_log() => "positive numbers",
                _ => "numbers",
            };
            refuse!(Spec, "encoding.{}.scale.domain: give two {kind}, the lower first", encoded.name)
        }
    }
}
