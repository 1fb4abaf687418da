//! Turns rows into series: read each channel, split by panel and colour, aggregate, sort, stack.

mod categories;
pub mod export;
mod read;
mod stack;

use lazulite_dataset::{Column, Table, Value, Values};

pub use categories::Category;
pub use read::Domain;
use read::Reading;

use crate::columns::apply_aggregate;
use crate::design::{Design, Encoded};
use crate::error::refuse;
use crate::expression::Expression;
use crate::limits::{MAX_CATEGORIES, MAX_PANELS, MAX_POINTS, MAX_SERIES};
use crate::spec::{Aggregate, Labels};
use crate::{Error, Result};

/// A position on the dimension, and an amount on the measure. Categories count from zero. A NaN amount is a gap.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    pub at: f64,
    pub value: f64,
}

/// The points of one colour in one panel. Except in a scatter plot, they are in order of position.
#[derive(Debug, Default)]
pub struct Series {
    pub panel: usize,
    pub color: usize,
    pub points: Vec<Point>,
    /// Where each point's bar or area starts, if it is stacked on others.
    pub bases: Option<Vec<f64>>,
    /// The sum of its amounts, before stacking.
    pub total: f64,
}

/// Everything that a chart shows.
#[derive(Debug)]
pub struct Data {
    pub dimension: Domain,
    pub measure: Domain,
    pub colors: Vec<Category>,
    pub panels: Vec<Category>,
    /// In order of panel, then colour. None is empty.
    pub series: Vec<Series>,
}

pub fn require_rows(table: &Table) -> Result<()> {
    if table.rows() == 0 {
        refuse!(Data, "nothing to draw: the data has no rows");
    }
    Ok(())
}

/// The least and the greatest of the finite values.
pub fn extent(values: impl Iterator<Item = f64>) -> Option<[f64; 2]> {
    let [min, max] = values.filter(|value| value.is_finite()).fold([f64::MAX, f64::MIN], |[min, max], value| {
        [if value < min { value } else { min }, if value > max { value } else { max }]
    });
    (min <= max).then_some([min, max])
}

/// In rising order.
pub fn distinct_positions(series: &[Series]) -> Vec<f64> {
    let mut positions: Vec<f64> = series.iter().flat_map(|series| &series.points).map(|point| point.at).collect();
    positions.sort_by(f64::total_cmp);
    positions.dedup();
    positions
}

/// The series as they are drawn.
pub fn shape(design: &Design, table: &Table, notes: &mut Vec<String>) -> Result<Data> {
    let mut data = build_series(design, table, notes)?;
    stack::apply(design, &mut data.series)?;
    Ok(data)
}

/// The series before stacking.
pub fn build_series(design: &Design, table: &Table, notes: &mut Vec<String>) -> Result<Data> {
    let points = table.rows().saturating_mul(design.fold.len().max(1));
    if points > MAX_POINTS {
        refuse!(Data, "the chart has {points} points, which is over the limit of {MAX_POINTS}");
    }
    let mut read = |encoded: Option<&Encoded>, limit| read::channel(encoded, &design.fold, table, limit, notes);
    let panel = read(design.row.as_ref(), MAX_PANELS)?;
    let color = read(design.color.as_ref(), MAX_SERIES)?;
    let dimension = read(design.dimension.as_ref(), MAX_CATEGORIES)?;
    let measure = read(Some(&design.measure), MAX_CATEGORIES)?;

    let series = split([&panel, &color, &dimension, &measure], design.fold.len().max(1), table.rows());
    let (mut panels, mut colors) = (panel.domain, color.domain);
    let mut data =
        Data { dimension: dimension.domain, measure: measure.domain, colors: Vec::new(), panels: Vec::new(), series };
    for series in &mut data.series {
        if let Some(operation) = design.measure.channel.aggregate {
            aggregate(&mut series.points, operation);
        }
        series.total = series.points.iter().map(|point| point.value).filter(|value| !value.is_nan()).sum();
    }
    categories::arrange(design, &mut data, &mut panels, &mut colors);
    data.panels = panels.into_categories();
    data.colors = colors.into_categories();
    if let Some(labels) = design.row.as_ref().and_then(|row| row.channel.header.as_ref()) {
        replace_labels("encoding.row.header", labels, &mut data.panels)?;
    }
    if let Some(Some(labels)) = design.color.as_ref().and_then(|color| color.channel.legend.as_ref()) {
        replace_labels("encoding.color.legend", labels, &mut data.colors)?;
    }
    data.series.sort_by_key(|series| (series.panel, series.color));
    if !design.is_scatter() {
        data.series.iter_mut().for_each(|series| sort(&mut series.points));
    }
    drop_unloggable(design, &mut data.series, notes);
    data.series.retain(|series| series.points.iter().any(|point| !point.value.is_nan()));
    if data.series.is_empty() {
        let fields: Vec<_> = design.dimension.iter().chain([&design.measure]).map(Encoded::label).collect();
        refuse!(Data, "nothing to draw: no row has a value that can be shown for {fields:?}");
    }
    Ok(data)
}

/// Applies the `labelExpr` at the path `key`. A label for which it gives null stays as it is.
fn replace_labels(key: &str, labels: &Labels, categories: &mut [Category]) -> Result<()> {
    let current = Column::new("label", Values::Text(categories.iter().map(|category| &category.label).collect()));
    let replaced = Expression::parse(&labels.label_expr).and_then(|expression| expression.evaluate(&[&current], ""));
    let replaced = replaced.map_err(|cause| Error::Spec(format!("{key}.labelExpr: {cause}")))?;
    for (category, label) in categories.iter_mut().zip(replaced.iter()).filter(|(_, label)| *label != Value::Null) {
        category.label = crate::expression::format_key(label).into_owned();
    }
    Ok(())
}

/// Deals the rows of every folded part out to their series. A row with no position, colour or panel is dropped.
fn split([panel, color, dimension, measure]: [&Reading; 4], parts: usize, rows: usize) -> Vec<Series> {
    let colors = color.domain.len();
    let mut series: Vec<_> = (0..panel.domain.len() * colors)
        .map(|index| Series { panel: index / colors, color: index % colors, ..Series::default() })
        .collect();
    for part in 0..parts {
        let [panel, color, dimension, measure] = [panel, color, dimension, measure].map(|reading| reading.part(part));
        let point = |row| Point { at: dimension.get(row), value: measure.get(row) };
        if let (Some(panel), Some(color)) = (panel.constant(), color.constant()) {
            let points = &mut series[panel as usize * colors + color as usize].points;
            points.extend((0..rows).map(point));
            continue;
        }
        for row in 0..rows {
            let index = panel.get(row) * colors as f64 + color.get(row);
            if !index.is_nan() {
                series[index as usize].points.push(point(row));
            }
        }
    }
    for series in &mut series {
        series.points.retain(|point| !point.at.is_nan());
    }
    series.retain(|series| !series.points.is_empty());
    series
}

/// Sorts by position, and keeps the order of the rows within one.
fn sort(points: &mut [Point]) {
    if !points.is_sorted_by(|a, b| a.at <= b.at) {
        points.sort_by(|a, b| a.at.total_cmp(&b.at));
    }
}

/// Leaves one point at each position. Nulls are ignored, and a position with nothing else stays a gap.
fn aggregate(points: &mut Vec<Point>, operation: Aggregate) {
    sort(points);
    let mut values = Vec::new();
    let combine = |group: &[Point]| {
        values.clear();
        values.extend(group.iter().map(|point| point.value).filter(|value| !value.is_nan()));
        Point { at: group[0].at, value: apply_aggregate(operation, &mut values) }
    };
    *points = points.chunk_by(|a, b| a.at == b.at).map(combine).collect();
}

/// A log scale has no place for zero or less.
fn drop_unloggable(design: &Design, series: &mut [Series], notes: &mut Vec<String>) {
    let mut dropped = 0;
    for Series { points, .. } in series {
        if design.dimension.as_ref().is_some_and(Encoded::is_log) {
            dropped += points.extract_if(.., |point| point.at <= 0.0).count();
        }
        if design.measure.is_log() {
            dropped += points.iter_mut().filter(|point| point.value <= 0.0).map(|point| point.value = f64::NAN).count();
        }
    }
    if dropped > 0 {
        notes.push(format!("a log scale cannot show zero or less; values left out: {dropped}"));
    }
}
