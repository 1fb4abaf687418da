//! One channel of a spec's `encoding`: which field it shows, and how.

use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::forms::{Color, Literal, Shorthand, from_name, nullable};

/// Which field a channel shows, and how.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Channel {
    /// A column, or a field that a transform makes. Only a `count` needs none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    /// By default it follows the column's type.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub kind: Option<FieldType>,
    /// The axis's or legend's title. Null hides it.
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "Option::is_none")]
    pub title: Option<Option<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub aggregate: Option<Aggregate>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bin: Option<Shorthand<bool, Bin>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_unit: Option<TimeUnit>,
    /// The order of categories. Null keeps the order of the data.
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "Option::is_none")]
    pub sort: Option<Option<Sort>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scale: Option<Scale>,
    /// Bars and areas are stacked unless this is null or false.
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "Option::is_none")]
    pub stack: Option<Option<Stack>>,
    // Null would hide the axis, which is not implemented, so it is rejected.
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Axis")]
    pub axis: Option<Axis>,
    /// Null hides the legend.
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "Option::is_none")]
    pub legend: Option<Option<Labels>>,
    /// The headings of the panels of `row`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub header: Option<Labels>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Axis {
    pub format: AxisFormat,
}

/// `%` labels 0.12 as 12%, and `d` labels whole numbers with no separators.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum AxisFormat {
    #[serde(rename = "%")]
    Percent,
    #[serde(rename = "d")]
    Integer,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Labels {
    /// An expression that gives the label to draw in place of `datum.label`.
    pub label_expr: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum FieldType {
    Quantitative,
    Temporal,
    Ordinal,
    Nominal,
}

/// How to combine the rows that share a position, colour and panel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Aggregate {
    Count,
    Sum,
    Mean,
    Average,
    Median,
    Min,
    Max,
}

impl FromStr for Aggregate {
    type Err = crate::Error;

    fn from_str(name: &str) -> crate::Result<Self> {
        from_name(name)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Bin {
    /// About how many bins to make at most. The default is 10.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub maxbins: Option<u32>,
    /// The exact width of a bin.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step: Option<f64>,
    /// The range to bin. Values outside it are left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extent: Option<[f64; 2]>,
}

/// Units that start with `year` round a time down. The rest keep one part of it; `day` is the day of the week.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum TimeUnit {
    Year,
    YearQuarter,
    YearMonth,
    YearWeek,
    YearMonthDate,
    YearMonthDateHours,
    YearMonthDateHoursMinutes,
    YearMonthDateHoursMinutesSeconds,
    Quarter,
    Month,
    Date,
    Day,
    Hours,
    Minutes,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(
    untagged,
    expecting = r#"expected "ascending", "descending", "x", "-x", "y", "-y", "theta", "-theta", a list or null"#
)]
pub enum Sort {
    Order(Order),
    /// These come first, in this order.
    List(Vec<Literal>),
}

/// By the categories themselves, or by their totals on another channel. A minus sign puts the largest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Order {
    Ascending,
    Descending,
    X,
    #[serde(rename = "-x")]
    MinusX,
    Y,
    #[serde(rename = "-y")]
    MinusY,
    Theta,
    #[serde(rename = "-theta")]
    MinusTheta,
}

impl Order {
    /// The channel whose totals decide the order, if one does.
    pub(crate) fn channel(self) -> Option<&'static str> {
        match self {
            Self::Ascending | Self::Descending => None,
            Self::X | Self::MinusX => Some("x"),
            Self::Y | Self::MinusY => Some("y"),
            Self::Theta | Self::MinusTheta => Some("theta"),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Scale {
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub kind: Option<ScaleType>,
    /// The two ends of an axis, as numbers or ISO 8601 dates; or the categories to show, in order.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub domain: Option<Vec<Literal>>,
    /// Whether the axis must reach zero.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub zero: Option<bool>,
    /// Whether the axis ends on round numbers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nice: Option<bool>,
    /// For `color`: the colours to use, in order.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub range: Option<Vec<Color>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ScaleType {
    Linear,
    Log,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = r#"expected "zero", "normalize", true, false or null"#)]
pub enum Stack {
    Enabled(bool),
    Mode(StackMode),
}

/// `normalize` scales each stack to 100%.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum StackMode {
    Zero,
    Normalize,
}
