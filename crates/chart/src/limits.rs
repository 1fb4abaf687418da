//! The limits of a chart. Work past any of them is refused before it starts.

pub const MIN_WIDTH_PIXELS: u32 = 240;
pub const MIN_HEIGHT_PIXELS: u32 = 160;
/// For either side, after scaling.
pub const MAX_SIDE_PIXELS: u32 = 8_192;
pub const MAX_SCALE: u32 = 4;

/// Rows, times the number of folded columns.
pub const MAX_POINTS: usize = 50_000_000;
/// Distinct values on a nominal or ordinal axis.
pub const MAX_CATEGORIES: usize = 100_000;
/// Distinct values of `color`, and columns in a `fold`.
pub const MAX_SERIES: usize = 1_000;
/// Distinct values of `row`.
pub const MAX_PANELS: usize = 24;
pub const MAX_BINS: usize = 10_000;
/// Colours in a `range` or along an ordered ramp.
pub const MAX_COLORS: usize = 24;
/// The largest magnitude on an axis, and the inverse of the smallest. It leaves room to add and to round outwards.
pub const MAX_MAGNITUDE: f64 = 1e290;

pub const MAX_STROKE_PIXELS: f64 = 15.0;
pub const MAX_POINT_SQUARE_PIXELS: f64 = 2_500.0;
/// Longer text is cut short, not refused.
pub const MAX_LABEL_CHARS: usize = 400;

pub const MAX_TRANSFORMS: usize = 64;
/// Operands in one expression, which also bounds its depth.
pub const MAX_EXPRESSION_NODES: usize = 200;
/// Rows, times the operands and fields of all transforms.
pub const MAX_TRANSFORM_OPERATIONS: usize = 2_000_000_000;
/// The text that one `calculate` makes.
pub const MAX_CALCULATED_TEXT_BYTES: usize = 256 << 20;
