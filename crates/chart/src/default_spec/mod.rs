//! Writes a spec for someone who gave none, or only a few hints.
//!
//! Each column gets a role (`classify`). The measures are ranked and an x is chosen (`context`, `choose`). One of
//! `trend`, `category` and `scatter` fills in a `Draft`, which becomes the spec. docs/charts.md has the rules.

mod additivity;
mod category;
mod choose;
mod classify;
mod context;
mod density;
mod draft;
mod encoding;
mod identifier;
mod keywords;
mod labels;
mod measures;
mod name;
mod order;
mod period_columns;
mod profile;
mod scatter;
mod series;
mod statistics;
mod time;
mod titles;
mod totals;
mod trend;

use std::str::FromStr;

use lazulite_dataset::{Field, ParsedColumn, Table};
use serde::Deserialize;

use self::context::Context;
use self::profile::{Profile, Role};
use crate::spec::{self, Aggregate};
use crate::{Error, Options, Result, Spec};

/// As much of a chart as its user cares to say. Errors name each hint as a flag.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Hints {
    pub style: Option<Style>,
    pub x: Option<String>,
    pub y: Vec<String>,
    pub color: Option<String>,
    /// How to combine rows, in place of summing what adds up and averaging the rest.
    pub aggregate: Option<Aggregate>,
    pub title: Option<String>,
}

/// A kind of chart, by its everyday name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Style {
    Line,
    Area,
    Bar,
    Point,
    Histogram,
    Pie,
}

impl FromStr for Style {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        spec::from_name(name)
    }
}

pub struct DefaultSpec {
    pub spec: Spec,
    pub notes: Vec<String>,
    /// The text columns that hold numbers or times, so that they are not parsed again.
    pub parsed_columns: Vec<ParsedColumn>,
}

/// The columns that [`build`] considers when it has no hints.
pub fn select_candidates(schema: &[Field]) -> Vec<String> {
    let candidates = schema.iter().enumerate().filter(|(index, field)| classify::is_candidate(*index, field));
    candidates.map(|(_, field)| field.name.clone()).collect()
}

pub fn build(hints: &Hints, table: &Table, options: &Options) -> Result<DefaultSpec> {
    let mut names = select_candidates(&table.schema());
    for (flag, given) in [("--x", hints.x.as_slice()), ("--y", &hints.y), ("--color", hints.color.as_slice())] {
        for name in given {
            table.column(name).map_err(|error| Error::Options(format!("{flag}: {error}")))?;
            if !names.contains(name) {
                names.push(name.clone());
            }
        }
    }
    let columns = names.iter().map(|name| table.column(name)).collect::<Result<Vec<_>, _>>()?;
    let parsed: Vec<_> = columns.iter().map(|column| classify::parse_text(table, column)).collect();
    let mut profiles = Vec::new();
    for (column, parsed) in columns.iter().zip(&parsed) {
        let mut profile =
            Profile::new(column, parsed.as_ref().ok().and_then(Option::as_ref).map(|parsed| &parsed.column));
        if let Err(cause) = parsed {
            profile.role = Role::Unreadable(cause.clone());
        }
        profiles.push(profile);
    }
    classify::classify_columns(&mut profiles);
    let exclusions = measures::remove_totals(&mut profiles, hints);

    let context = Context::new(&profiles, hints, options)?;
    let (spec, notes) = choose::choose_chart(&context)?.into_spec(&context, exclusions);
    Ok(DefaultSpec { spec, notes, parsed_columns: parsed.into_iter().flatten().flatten().collect() })
}
