//! Reads one channel as numbers: amounts, milliseconds, the middles of bins, or the codes of categories.

use lazulite_dataset::{Column, Table};

use super::categories::{self, Category};
use super::extent;
use crate::Result;
use crate::design::{Encoded, Source};
use crate::error::refuse;
use crate::limits::{MAX_BINS, MAX_MAGNITUDE};
use crate::scale::{Notation, calendar, round_step};
use crate::spec::{Bin, FieldType};

const DEFAULT_BINS: u32 = 10;
/// A quantitative colour with no more values than this shows each; one with more shows this many ranges at most.
const SHADES: u32 = 8;

/// What a channel's numbers mean.
#[derive(Debug)]
pub enum Domain {
    Numbers,
    Times,
    Bins { step: f64 },
    Categories(Vec<Category>),
}

impl Domain {
    /// The number of categories.
    pub fn len(&self) -> usize {
        if let Self::Categories(categories) = self { categories.len() } else { 0 }
    }

    pub fn into_categories(self) -> Vec<Category> {
        if let Self::Categories(categories) = self { categories } else { Vec::new() }
    }
}

/// A channel's number in each row. NaN is null.
#[derive(Debug)]
pub enum Part {
    Constant(f64),
    Rows(Vec<f64>),
}

impl Part {
    pub fn get(&self, row: usize) -> f64 {
        match self {
            Self::Constant(value) => *value,
            Self::Rows(values) => values[row],
        }
    }

    pub fn constant(&self) -> Option<f64> {
        if let Self::Constant(value) = self { Some(*value) } else { None }
    }
}

/// A channel's numbers: one part for each folded column, or one that they all share. So a fold copies no rows.
#[derive(Debug)]
pub struct Reading {
    parts: Vec<Part>,
    pub domain: Domain,
}

impl Reading {
    pub fn part(&self, index: usize) -> &Part {
        self.parts.get(index).unwrap_or(&self.parts[0])
    }
}

/// Reads a channel with at most `limit` categories. An absent channel has one, which holds every row.
pub fn channel(
    encoded: Option<&Encoded>,
    fold: &[String],
    table: &Table,
    limit: usize,
    notes: &mut Vec<String>,
) -> Result<Reading> {
    let named = |labels: &[String]| {
        let parts = (0..labels.len()).map(|code| Part::Constant(code as f64)).collect();
        let categories = labels.iter().zip(0..).map(|(label, code)| Category::new(label.clone(), f64::from(code)));
        Reading { parts, domain: Domain::Categories(categories.collect()) }
    };
    let Some(encoded) = encoded else { return Ok(named(&[String::new()])) };
    let names = match &encoded.source {
        Source::Rows => return Ok(Reading { parts: vec![Part::Constant(1.0)], domain: Domain::Numbers }),
        Source::FoldKey if fold.len() > limit => return Err(categories::too_many(encoded, limit)),
        Source::FoldKey => return Ok(named(fold)),
        Source::FoldValue => fold,
        Source::Column(name) => std::slice::from_ref(name),
    };
    let columns = names.iter().map(|name| table.column(name)).collect::<Result<Vec<_>, _>>()?;
    let (parts, domain) = if encoded.is_discrete() && encoded.bin.is_none() && encoded.channel.time_unit.is_none() {
        categories::of_cells(encoded, &columns, limit)?
    } else {
        let mut parts = columns.iter().map(|column| numbers(column, notes)).collect::<Result<Vec<_>>>()?;
        let domain = group(encoded, &mut parts, limit)?;
        (parts, domain)
    };
    Ok(Reading { parts: parts.into_iter().map(Part::Rows).collect(), domain })
}

/// A column's values, with infinities turned to nulls.
fn numbers(column: &Column, notes: &mut Vec<String>) -> Result<Vec<f64>> {
    let name = column.name();
    let Some(mut values) = column.to_f64() else { refuse!(Data, "column {name:?} is text, not numbers") };
    if values.iter().fold(false, |found, value| found | (value.abs() > MAX_MAGNITUDE)) {
        let count =
            values.iter_mut().filter(|value| value.abs() > MAX_MAGNITUDE).map(|value| *value = f64::NAN).count();
        notes
            .push(format!("column {name:?} has values that are infinite or over {MAX_MAGNITUDE:e}; left out: {count}"));
    }
    Ok(values)
}

/// Applies the channel's time unit or bins, and makes categories of the result where the channel needs them.
fn group(encoded: &Encoded, parts: &mut [Vec<f64>], limit: usize) -> Result<Domain> {
    let discrete = encoded.is_discrete() || matches!(encoded.name, "color" | "row");
    let unit = encoded.channel.time_unit;
    if encoded.kind == FieldType::Temporal || unit.is_some() {
        if parts.iter().any(|part| part.iter().fold(false, |found, &time| found | calendar::out_of_range(time))) {
            refuse!(Data, "{:?} has a date outside the years 0 to 9999", encoded.label());
        }
        if let Some(unit) = unit {
            parts.iter_mut().flatten().filter(|time| !time.is_nan()).for_each(|time| *time = unit.apply(*time));
        }
        let to_category = |time| match unit {
            Some(unit) if unit.is_cyclic() => Category::new(unit.label(time), time),
            Some(unit) => Category::from_time(unit.label(time), time),
            None => Category::from_time(calendar::label(time), time),
        };
        return if discrete { categories::of_numbers(encoded, parts, limit, to_category) } else { Ok(Domain::Times) };
    }
    let shaded = encoded.name == "color" && !categories::at_most(parts, SHADES as usize);
    match encoded.bin.or(shaded.then_some(Bin { maxbins: Some(SHADES), ..Bin::default() })) {
        None if discrete => categories::of_numbers(encoded, parts, limit, Category::from_number),
        None => Ok(Domain::Numbers),
        Some(bin) => {
            let (step, notation) = into_bins(encoded, bin, parts)?;
            let range = |middle| {
                Category::new([-0.5, 0.5].map(|side| notation.format(middle + side * step)).join(" to "), middle)
            };
            if discrete { categories::of_numbers(encoded, parts, limit, range) } else { Ok(Domain::Bins { step }) }
        }
    }
}

/// Moves each value to the middle of its bin. Bins hold their lower edge; the last holds its upper edge too.
fn into_bins(encoded: &Encoded, bin: Bin, parts: &mut [Vec<f64>]) -> Result<(f64, Notation)> {
    // Keeps 0.3 out of the bin below it, though 0.3 / 0.1 is a hair under 3.
    const HAIR: f64 = 1e-9;
    let [min, max] = bin.extent.or_else(|| extent(parts.iter().flatten().copied())).unwrap_or([0.0, 1.0]);
    let span = if min < max { max - min } else { 1.0 };
    let rough = (span / f64::from(bin.maxbins.unwrap_or(DEFAULT_BINS))).max(min.abs() * 1e-12);
    let step = bin.step.unwrap_or_else(|| round_step(rough));
    let start = if bin.extent.is_some() && bin.step.is_some() { min } else { (min / step + HAIR).floor() * step };
    let count = ((max - start) / step - HAIR).ceil().max(1.0);
    if count > (MAX_BINS + 1) as f64 || !start.is_finite() || step > MAX_MAGNITUDE {
        refuse!(Data, "encoding.{}.bin: a step of {step:e} makes over {MAX_BINS} bins, or is too wide", encoded.name);
    }
    for value in parts.iter_mut().flatten() {
        let index = ((*value - start) / step + HAIR).floor().clamp(0.0, count - 1.0);
        *value = if (min..=max).contains(value) { start + (index + 0.5) * step } else { f64::NAN };
    }
    Ok((step, Notation::new(start, start + count * step, step / 100.0)))
}
