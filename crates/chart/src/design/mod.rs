//! Checks a spec against a table's columns, and settles what it leaves implicit.
//!
//! Later stages think not in x and y but in a *dimension* (the dates or categories) and a *measure* (the amounts), so
//! that horizontal charts need no code of their own.

mod encoded;
mod fields;

use lazulite_dataset::Field;
use serde::Serialize;

pub use self::encoded::{Encoded, Source};
use self::fields::Fields;
use crate::Result;
use crate::error::refuse;
use crate::limits::{MAX_POINT_SQUARE_PIXELS, MAX_SIDE_PIXELS, MAX_STROKE_PIXELS};
use crate::spec::{Mark, MarkType, Sharing, Shorthand, Spec, Stack, StackMode, Title};

/// A spec that is known to suit its table.
#[derive(Clone, Debug)]
pub struct Design {
    pub title: Title,
    pub mark: Mark,
    /// The folded columns, or none.
    pub fold: Vec<String>,
    pub dimension: Option<Encoded>,
    pub measure: Encoded,
    pub color: Option<Encoded>,
    pub row: Option<Encoded>,
    /// Whether the measure runs along x.
    pub horizontal: bool,
    /// Whether bars of different colours stand side by side.
    pub grouped: bool,
    pub stack: Option<StackMode>,
    pub independent_panels: bool,
}

impl Design {
    pub fn is_scatter(&self) -> bool {
        matches!(self.mark.kind, MarkType::Point | MarkType::Circle)
    }

    pub fn new(spec: &Spec, schema: &[Field]) -> Result<Self> {
        let mark = spec.mark.full();
        check_mark(&mark)?;
        let fields = Fields::new(spec, schema)?;
        let encoding = &spec.encoding;
        let (dimension, measure) = positions(spec, mark.kind, &fields)?;
        let horizontal = measure.name == "x";
        let color = fields.encode("color", &encoding.color)?;
        let row = fields.encode("row", &encoding.row)?;
        let offset = if horizontal { ("yOffset", &encoding.y_offset) } else { ("xOffset", &encoding.x_offset) };
        let offset = fields.encode(offset.0, offset.1)?;
        let positions: &[_] = match mark.kind {
            MarkType::Arc => &["theta", "color"],
            MarkType::Bar if horizontal => &["x", "y", "color", "row", "yOffset"],
            MarkType::Bar => &["x", "y", "color", "row", "xOffset"],
            _ => &["x", "y", "color", "row"],
        };
        only_keys("encoding", encoding, positions)?;
        if offset.as_ref().is_some_and(|offset| color.as_ref().is_none_or(|color| !offset.same_field(color))) {
            refuse!(Spec, "encoding: an offset must have the same field and timeUnit as `color`");
        }
        for encoded in dimension.iter().chain([&measure]).chain(&color).chain(&row).chain(&offset) {
            encoded.check(&measure, mark.kind)?;
        }
        Ok(Self {
            title: spec.title.as_ref().map_or_default(Shorthand::full),
            stack: stack_mode(mark.kind, &measure),
            independent_panels: spec.resolve.is_some_and(|resolve| resolve.scale.y == Sharing::Independent),
            grouped: offset.is_some(),
            fold: fields.fold.iter().map(|field| field.name.clone()).collect(),
            mark,
            dimension,
            measure,
            color,
            row,
            horizontal,
        })
    }
}

/// Decides which positional channel is the dimension and which the measure.
fn positions(spec: &Spec, mark: MarkType, fields: &Fields) -> Result<(Option<Encoded>, Encoded)> {
    let encoding = &spec.encoding;
    let (dimension, measure) = match (mark, fields.encode("x", &encoding.x)?, fields.encode("y", &encoding.y)?) {
        (MarkType::Arc, ..) => match fields.encode("theta", &encoding.theta)? {
            Some(theta) => (None, theta),
            None => refuse!(Spec, "encoding: an arc needs `theta`"),
        },
        (_, Some(x), Some(y)) => {
            let aggregated = |encoded: &Encoded| encoded.channel.aggregate.is_some();
            let horizontal = !aggregated(&y) && (aggregated(&x) || (x.is_amount() && !y.is_amount()));
            if horizontal { (Some(y), x) } else { (Some(x), y) }
        }
        (MarkType::Line | MarkType::Area, ..) | (_, None, None) => {
            refuse!(Spec, "encoding: this mark needs `x` and `y`")
        }
        (_, Some(only), None) | (_, None, Some(only)) => (None, only),
    };
    if matches!(mark, MarkType::Area | MarkType::Bar | MarkType::Arc) && !measure.is_amount() {
        let name = measure.name;
        refuse!(Spec, r#"encoding.{name}: this mark needs a quantitative field, or {{"aggregate": "count"}}"#);
    }
    Ok((dimension, measure))
}

fn stack_mode(mark: MarkType, measure: &Encoded) -> Option<StackMode> {
    match measure.channel.stack {
        Some(None | Some(Stack::Enabled(false))) => None,
        Some(Some(Stack::Mode(mode))) => Some(mode),
        _ => matches!(mark, MarkType::Bar | MarkType::Area | MarkType::Arc).then_some(StackMode::Zero),
    }
}

fn check_mark(mark: &Mark) -> Result<()> {
    let own: &[_] = match mark.kind {
        MarkType::Line => &["point", "strokeWidth"],
        MarkType::Point | MarkType::Circle => &["size"],
        MarkType::Arc => &["innerRadius"],
        MarkType::Area | MarkType::Bar => &[],
    };
    only_keys("mark", mark, &[&["type", "color", "opacity"], own].concat())?;
    let ranges = [
        ("opacity", mark.opacity, 1.0),
        ("size", mark.size, MAX_POINT_SQUARE_PIXELS),
        ("strokeWidth", mark.stroke_width, MAX_STROKE_PIXELS),
        ("innerRadius", mark.inner_radius, MAX_SIDE_PIXELS.into()),
    ];
    for (key, value, max) in ranges {
        if value.is_some_and(|value| !(0.0..=max).contains(&value)) {
            refuse!(Spec, "mark.{key}: must be from 0 to {max}");
        }
    }
    Ok(())
}

/// Refuses a key that is in the grammar but would have no effect where it stands.
fn only_keys(path: &str, object: &impl Serialize, allowed: &[&str]) -> Result<()> {
    let object = serde_json::to_value(object).unwrap_or_default();
    match object.as_object().and_then(|object| object.keys().find(|key| !allowed.contains(&key.as_str()))) {
        Some(key) => refuse!(Spec, "{path}: `{key}` does not apply here, only `{}`", allowed.join("`, `")),
        None => Ok(()),
    }
}
