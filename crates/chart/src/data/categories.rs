//! Categories: finding the distinct values of a channel, and putting them in order.

use std::hash::Hash;

use foldhash::{HashMap, HashSet};
use lazulite_dataset::{Column, Value};
use serde_json::Value as Json;

use super::{Data, Domain};
use crate::columns::{Identity, format_number, number_to_json, to_key_bits};
use crate::design::{Design, Encoded};
use crate::scale::calendar;
use crate::spec::{Literal, Order, Sort};
use crate::{Error, Result};

const BLANK: &str = "(blank)";

#[derive(Clone, Debug)]
pub struct Category {
    pub label: String,
    /// Its value in the data.
    pub value: Json,
    /// Its place in ascending order. Ties, which is all text, go by label.
    rank: f64,
}

impl Category {
    /// A category whose value is its label.
    pub fn new(label: String, rank: f64) -> Self {
        Self { value: label.clone().into(), label, rank }
    }

    pub fn from_number(number: f64) -> Self {
        Self { label: format_number(number), value: number_to_json(number), rank: number }
    }

    pub fn from_time(label: String, time: f64) -> Self {
        Self { label, value: calendar::format_iso(time, time % calendar::DAY != 0.0).into(), rank: time }
    }

    fn from_cell(cell: Value, rank: f64) -> Self {
        match cell {
            _ if Identity::of(cell) == Identity::Blank => {
                Self { label: BLANK.into(), value: Json::Null, rank: f64::INFINITY }
            }
            Value::Date(_) | Value::Timestamp { .. } => Self::from_time(calendar::label(rank), rank),
            Value::Float(number) => Self::from_number(number),
            Value::Decimal { scale: 1.., .. } => Self { label: cell.to_string(), ..Self::from_number(rank) },
            Value::Int(value) => Self { label: cell.to_string(), value: value.into(), rank },
            Value::Bool(value) => Self { label: cell.to_string(), value: value.into(), rank },
            _ => Self::new(cell.to_string().trim().to_owned(), rank),
        }
    }
}

/// Numbers each new value in order of appearance.
struct Coder<'a, K> {
    encoded: &'a Encoded,
    limit: usize,
    codes: HashMap<K, f64>,
    categories: Vec<Category>,
}

impl<'a, K: Eq + Hash> Coder<'a, K> {
    fn new(encoded: &'a Encoded, limit: usize) -> Self {
        Self { encoded, limit, codes: HashMap::default(), categories: Vec::new() }
    }

    fn code(&mut self, key: K, category: impl FnOnce() -> Category) -> Result<f64> {
        let code = *self.codes.entry(key).or_insert_with(|| {
            self.categories.push(category());
            (self.categories.len() - 1) as f64
        });
        if self.categories.len() > self.limit { Err(too_many(self.encoded, self.limit)) } else { Ok(code) }
    }
}

pub fn too_many(encoded: &Encoded, limit: usize) -> Error {
    let (channel, field) = (encoded.name, encoded.label());
    Error::Data(format!(
        "encoding.{channel}: {field:?} has over {limit} distinct values, which is too many to show; bin it, or name another field"
    ))
}

/// Codes the cells of `columns`. Nulls are a category of their own, which sorts last.
pub fn of_cells(encoded: &Encoded, columns: &[&Column], limit: usize) -> Result<(Vec<Vec<f64>>, Domain)> {
    let mut coder = Coder::new(encoded, limit);
    let mut parts = Vec::new();
    for column in columns {
        let ranks = column.to_f64();
        let codes = column.iter().enumerate().map(|(row, value)| {
            coder.code(Identity::of(value), || {
                Category::from_cell(value, ranks.as_ref().map_or(0.0, |ranks| ranks[row]))
            })
        });
        parts.push(codes.collect::<Result<_>>()?);
    }
    Ok((parts, Domain::Categories(coder.categories)))
}

/// Replaces numbers with codes. Nulls stay null.
pub fn of_numbers(
    encoded: &Encoded,
    parts: &mut [Vec<f64>],
    limit: usize,
    to_category: impl Fn(f64) -> Category,
) -> Result<Domain> {
    let mut coder = Coder::new(encoded, limit);
    for value in parts.iter_mut().flatten().filter(|value| !value.is_nan()) {
        *value = coder.code(to_key_bits(*value), || to_category(*value))?;
    }
    Ok(Domain::Categories(coder.categories))
}

/// Whether there are at most `limit` distinct numbers.
pub fn at_most(parts: &[Vec<f64>], limit: usize) -> bool {
    let mut seen = HashSet::default();
    parts
        .iter()
        .flatten()
        .filter(|value| !value.is_nan())
        .all(|&value| !seen.insert(to_key_bits(value)) || seen.len() <= limit)
}

/// Puts the categories of every channel in the order that the spec asks for, and drops what its domains leave out.
pub fn arrange(design: &Design, data: &mut Data, panels: &mut Domain, colors: &mut Domain) {
    let totals = data.series.iter().map(|series| (series.panel, series.total));
    if let Some(codes) = reorder(design.row.as_ref(), panels, totals) {
        data.series.retain_mut(|series| codes[series.panel].map(|code| series.panel = code).is_some());
    }
    let totals = data.series.iter().map(|series| (series.color, series.total));
    if let Some(codes) = reorder(design.color.as_ref(), colors, totals) {
        data.series.retain_mut(|series| codes[series.color].map(|code| series.color = code).is_some());
    }
    let totals = data.series.iter().flat_map(|series| &series.points).map(|point| (point.at as usize, point.value));
    if let Some(codes) = reorder(design.dimension.as_ref(), &mut data.dimension, totals) {
        for series in &mut data.series {
            series.points.retain_mut(|point| codes[point.at as usize].map(|code| point.at = code as f64).is_some());
        }
    }
    if let Some(codes) = reorder(Some(&design.measure), &mut data.measure, std::iter::empty()) {
        let points = data.series.iter_mut().flat_map(|series| &mut series.points);
        for point in points.filter(|point| !point.value.is_nan()) {
            point.value = codes[point.value as usize].map_or(f64::NAN, |code| code as f64);
        }
    }
}

/// Reorders the categories of `domain`, if it has any, and returns the new code for each old one.
fn reorder(
    encoded: Option<&Encoded>,
    domain: &mut Domain,
    amounts: impl Iterator<Item = (usize, f64)>,
) -> Option<Vec<Option<usize>>> {
    let (Some(encoded), Domain::Categories(categories)) = (encoded, domain) else { return None };
    if let Some(shown) = &encoded.scale.domain {
        let codes = places(shown, categories);
        let to_category =
            |literal: &Literal| Category { label: literal.to_string(), value: serde_json::json!(literal), rank: 0.0 };
        *categories = shown.iter().map(to_category).collect();
        return Some(codes);
    }
    let mut order: Vec<usize> = (0..categories.len()).collect();
    if encoded.channel.sort != Some(None) {
        let key = |&code: &usize| (categories[code].rank, &categories[code].label);
        order.sort_by(|a, b| key(a).0.total_cmp(&key(b).0).then_with(|| key(a).1.cmp(key(b).1)));
    }
    match encoded.channel.sort.as_ref().and_then(Option::as_ref) {
        None | Some(Sort::Order(Order::Ascending)) => {}
        Some(Sort::Order(Order::Descending)) => order.reverse(),
        Some(Sort::Order(by)) => {
            let sign = if matches!(by, Order::X | Order::Y | Order::Theta) { 1.0 } else { -1.0 };
            let mut totals = vec![0.0; categories.len()];
            amounts.filter(|(_, amount)| !amount.is_nan()).for_each(|(code, amount)| totals[code] += sign * amount);
            order.sort_by(|&a, &b| totals[a].total_cmp(&totals[b]));
        }
        Some(Sort::List(first)) => {
            let places = places(first, categories);
            order.sort_by_key(|&code| places[code].unwrap_or(usize::MAX));
        }
    }
    let mut codes = vec![None; order.len()];
    order.iter().enumerate().for_each(|(new, &old)| codes[old] = Some(new));
    *categories = order.into_iter().map(|old| categories[old].clone()).collect();
    Some(codes)
}

/// Where each category stands in `list`.
fn places(list: &[Literal], categories: &[Category]) -> Vec<Option<usize>> {
    let places: HashMap<_, _> = list.iter().map(|literal| literal.to_string().trim().to_owned()).zip(0..).collect();
    categories.iter().map(|category| places.get(&category.label).copied()).collect()
}
