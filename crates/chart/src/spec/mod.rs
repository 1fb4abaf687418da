//! The chart spec: a strict subset of Vega-Lite, with no URLs.
//!
//! ```text
//! spec     = { mark, encoding, title?, transform?, resolve?, description?, $schema? }
//! mark     = type | { type, color?, opacity?, point?, size?, strokeWidth?, innerRadius? }
//! encoding = { x?, y?, color?, xOffset?, yOffset?, theta?, row? }, each a channel
//! channel  = { field?, type?, title?, aggregate?, bin?, timeUnit?, sort?, scale?, stack?, axis?, legend?, header? }
//! ```
//!
//! These types are the grammar. Their comments are the descriptions in the published JSON Schema.

mod channel;
mod field_name;
mod forms;
mod transform;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use channel::{
    Aggregate, Axis, AxisFormat, Bin, Channel, FieldType, Labels, Order, Scale, ScaleType, Sort, Stack, StackMode,
    TimeUnit,
};
pub(crate) use field_name::{escape_field, resolve_field, unescape_field};
pub(crate) use forms::from_name;
pub use forms::{Color, Literal, Shorthand};
pub use transform::{AggregatedField, OutputNames, Transform};

use crate::{Error, Result, json};

/// A chart, in a strict subset of Vega-Lite.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "ChartSpec")]
pub struct Spec {
    /// Never fetched.
    #[serde(rename = "$schema", skip_serializing_if = "Option::is_none")]
    pub schema: Option<String>,
    /// A comment, which is not drawn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<Shorthand<String, Title>>,
    pub mark: Shorthand<MarkType, Mark>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub transform: Vec<Transform>,
    pub encoding: Encoding,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resolve: Option<Resolve>,
}

impl Spec {
    /// Parses a spec. An error gives the path of the key at fault.
    pub fn from_json(json: &str) -> Result<Self> {
        json::from_slice(json.as_bytes()).map_err(Error::Spec)
    }

    /// The JSON Schema of a spec. To embed it in another, derive `schemars::JsonSchema` on a type that holds a `Spec`.
    pub fn json_schema() -> serde_json::Value {
        json::generate_schema::<Self>()
    }

    /// Replaces the title, and keeps any subtitle.
    pub fn set_title(&mut self, text: String) {
        match &mut self.title {
            Some(Shorthand::Full(title)) => title.text = text,
            title => *title = Some(Shorthand::Short(text)),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Title {
    pub text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subtitle: Option<String>,
}

impl From<String> for Title {
    fn from(text: String) -> Self {
        Self { text, subtitle: None }
    }
}

/// A histogram is a `bar` with a `bin`, and a pie is an `arc`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum MarkType {
    Line,
    Area,
    Bar,
    Point,
    Circle,
    Arc,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Mark {
    #[serde(rename = "type")]
    pub kind: MarkType,
    /// The colour, when there is no `color` channel.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub color: Option<Color>,
    /// From 0 to 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub opacity: Option<f64>,
    /// For a line: whether to put a dot on each value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub point: Option<bool>,
    /// For a point: the area of the square around it, in square pixels.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<f64>,
    /// For a line: its width in pixels.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stroke_width: Option<f64>,
    /// For an arc: the radius of the hole, in pixels.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inner_radius: Option<f64>,
}

impl From<MarkType> for Mark {
    fn from(kind: MarkType) -> Self {
        Self { kind, color: None, opacity: None, point: None, size: None, stroke_width: None, inner_radius: None }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Encoding {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub x: Option<Channel>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub y: Option<Channel>,
    /// One series for each value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub color: Option<Channel>,
    /// Sets upright bars side by side. It names the same field as `color`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub x_offset: Option<Channel>,
    /// Sets horizontal bars side by side. It names the same field as `color`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub y_offset: Option<Channel>,
    /// The size of an arc's slices.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub theta: Option<Channel>,
    /// One panel for each value, from top to bottom.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub row: Option<Channel>,
}

impl Encoding {
    /// Each channel that is present, with its key.
    pub(crate) fn iter_channels(&self) -> impl Iterator<Item = (&'static str, &Channel)> {
        let Self { x, y, color, x_offset, y_offset, theta, row } = self;
        let keys = ["x", "y", "color", "xOffset", "yOffset", "theta", "row"];
        let channels = [x, y, color, x_offset, y_offset, theta, row];
        keys.into_iter().zip(channels).filter_map(|(key, channel)| Some((key, channel.as_ref()?)))
    }
}

/// Whether the panels of `row` share one y scale.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Resolve {
    pub scale: ResolveScale,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ResolveScale {
    pub y: Sharing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Sharing {
    Shared,
    Independent,
}
