//! A column: one flat vector of a single type, and which of its rows are null.

use crate::decimal::power_of_ten;
use crate::{Strings, TimeUnit, Value};

/// A column's type, whatever its width, scale or unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Text,
    Bool,
    Int,
    Decimal,
    Float,
    Date,
    Timestamp,
}

impl Kind {
    pub fn is_numeric(self) -> bool {
        matches!(self, Self::Int | Self::Decimal | Self::Float)
    }

    pub fn is_temporal(self) -> bool {
        matches!(self, Self::Date | Self::Timestamp)
    }
}

/// A column's values, one for each row. A null row holds zero, false or the empty string.
#[derive(Clone, Debug, PartialEq)]
pub enum Values {
    Text(Strings),
    Bool(Vec<bool>),
    Int(Vec<i64>),
    /// Each value is exactly `units / 10^scale`.
    Decimal {
        units: Vec<i64>,
        scale: u8,
    },
    /// The same, for integers and decimals of up to 38 digits that 64 bits cannot hold.
    WideDecimal {
        units: Vec<i128>,
        scale: u8,
    },
    Float(Vec<f64>),
    /// Days since 1970-01-01.
    Date(Vec<i32>),
    /// Wall-clock time since 1970-01-01T00:00. Where the clock is known, it is `offset` minutes ahead of UTC.
    Timestamp {
        ticks: Vec<i64>,
        unit: TimeUnit,
        offset: Option<i16>,
    },
}

impl Values {
    /// Decimals in the narrower of the two forms that holds them.
    pub(crate) fn decimal(units: Vec<i128>, scale: u8) -> Self {
        match units.iter().map(|&units| i64::try_from(units)).collect() {
            Ok(units) => Self::Decimal { units, scale },
            Err(_) => Self::WideDecimal { units, scale },
        }
    }

    fn len(&self) -> usize {
        match self {
            Self::Text(values) => values.len(),
            Self::Bool(values) => values.len(),
            Self::Int(values) | Self::Decimal { units: values, .. } | Self::Timestamp { ticks: values, .. } => {
                values.len()
            }
            Self::WideDecimal { units, .. } => units.len(),
            Self::Float(values) => values.len(),
            Self::Date(values) => values.len(),
        }
    }
}

/// What a column's numbers measure, where the file says so.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Unit {
    /// The sign or code as written, such as `$`, `R$`, `CHF` or `zł`.
    Currency(String),
    /// 12 means 12%.
    Percent,
    /// 0.12 is displayed as 12%.
    Fraction,
}

/// A name, values, and which of them are null.
#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    name: String,
    values: Values,
    nulls: Option<Vec<bool>>,
    unit: Option<Unit>,
    row_offsets: Option<Vec<i16>>,
}

impl Column {
    /// A column with no nulls.
    pub fn new(name: impl Into<String>, values: Values) -> Self {
        Self { name: name.into(), values, nulls: None, unit: None, row_offsets: None }
    }

    /// Marks as null each row whose flag is true.
    ///
    /// # Panics
    /// Unless there is one flag for each row.
    pub fn with_nulls(self, nulls: Vec<bool>) -> Self {
        assert_eq!(nulls.len(), self.len(), "one null flag for each row");
        Self { nulls: nulls.contains(&true).then_some(nulls), ..self }
    }

    pub fn with_name(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    pub fn with_unit(self, unit: Option<Unit>) -> Self {
        Self { unit, ..self }
    }

    pub fn unit(&self) -> Option<&Unit> {
        self.unit.as_ref()
    }

    pub(crate) fn with_row_offsets(self, row_offsets: Option<Vec<i16>>) -> Self {
        debug_assert!(row_offsets.as_ref().is_none_or(|offsets| offsets.len() == self.len()));
        Self { row_offsets, ..self }
    }

    /// For timestamps whose UTC offsets differ, each row's offset in minutes. The values' own `offset` is then `None`.
    pub fn row_offsets(&self) -> Option<&[i16]> {
        self.row_offsets.as_deref()
    }

    /// Returns a text column with each value as it displays.
    pub(crate) fn to_text(&self) -> Self {
        let strings = match &self.values {
            Values::Text(strings) => strings.clone(),
            _ => self.iter().map(|value| value.to_string()).collect(),
        };
        Self { nulls: self.nulls.clone(), ..Self::new(self.name.clone(), Values::Text(strings)) }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn values(&self) -> &Values {
        &self.values
    }

    /// A flag for each row, or `None` when no row is null.
    pub fn nulls(&self) -> Option<&[bool]> {
        self.nulls.as_deref()
    }

    pub fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls[row])
    }

    pub fn len(&self) -> usize {
        self.values.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn kind(&self) -> Kind {
        match self.values {
            Values::Text(_) => Kind::Text,
            Values::Bool(_) => Kind::Bool,
            Values::Int(_) => Kind::Int,
            Values::Decimal { .. } | Values::WideDecimal { .. } => Kind::Decimal,
            Values::Float(_) => Kind::Float,
            Values::Date(_) => Kind::Date,
            Values::Timestamp { .. } => Kind::Timestamp,
        }
    }

    /// One cell. For bulk work, use [`Self::values`] or [`Self::to_f64`].
    pub fn get(&self, row: usize) -> Value<'_> {
        if self.is_null(row) {
            return Value::Null;
        }
        match self.values {
            Values::Text(ref values) => Value::Text(values.get(row)),
            Values::Bool(ref values) => Value::Bool(values[row]),
            Values::Int(ref values) => Value::Int(values[row]),
            Values::Decimal { ref units, scale } => Value::Decimal { units: units[row].into(), scale },
            Values::WideDecimal { ref units, scale } => Value::Decimal { units: units[row], scale },
            Values::Float(ref values) => Value::Float(values[row]),
            Values::Date(ref days) => Value::Date(days[row]),
            Values::Timestamp { ref ticks, unit, offset } => {
                let offset = self.row_offsets.as_ref().map(|offsets| offsets[row]).or(offset);
                Value::Timestamp { ticks: ticks[row], unit, offset }
            }
        }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = Value<'_>> + Clone {
        (0..self.len()).map(|row| self.get(row))
    }

    /// The column as positions on an axis, or `None` for text.
    ///
    /// Nulls are NaN, booleans 0 and 1, and dates and timestamps wall-clock milliseconds since 1970.
    /// Times with different offsets are on the first row's clock, if that orders them better and changes no day.
    pub fn to_f64(&self) -> Option<Vec<f64>> {
        let divided = |values: &[i64], divisor: f64| values.iter().map(|&value| value as f64 / divisor).collect();
        let mut floats: Vec<f64> = match &self.values {
            Values::Text(_) => return None,
            Values::Bool(values) => values.iter().map(|&value| f64::from(value)).collect(),
            Values::Int(ticks) | Values::Timestamp { ticks, unit: TimeUnit::Milli, .. } => {
                ticks.iter().map(|&value| value as f64).collect()
            }
            Values::Decimal { units, scale } => divided(units, power_of_ten(*scale)),
            Values::WideDecimal { units, scale } => {
                units.iter().map(|&value| value as f64 / power_of_ten(*scale)).collect()
            }
            Values::Float(values) => values.clone(),
            Values::Date(days) => days.iter().map(|&day| f64::from(day) * 86_400_000.0).collect(),
            Values::Timestamp { ticks, unit, .. } => divided(ticks, (unit.per_second() / 1000) as f64),
        };
        for (float, _) in floats.iter_mut().zip(self.nulls().unwrap_or_default()).filter(|(_, null)| **null) {
            *float = f64::NAN;
        }
        Some(self.row_offsets().and_then(|offsets| align_clocks(&floats, offsets)).unwrap_or(floats))
    }
}

/// The wall-clock `times` on the clock of the first, if they would otherwise merge or reorder instants.
fn align_clocks(times: &[f64], offsets: &[i16]) -> Option<Vec<f64>> {
    const MILLISECONDS_PER_DAY: f64 = 86_400_000.0;
    let first_offset = offsets[times.iter().position(|time| !time.is_nan())?];
    let align = |(time, offset): (&f64, &i16)| time + f64::from(first_offset - offset) * 60_000.0;
    let aligned: Vec<f64> = times.iter().zip(offsets).map(align).collect();
    let mut pairs: Vec<(f64, f64)> =
        aligned.iter().copied().zip(times.iter().copied()).filter(|(time, _)| !time.is_nan()).collect();
    let get_day = |time: f64| (time / MILLISECONDS_PER_DAY).floor();
    if pairs.iter().any(|&(aligned, written)| get_day(aligned) != get_day(written)) {
        return None;
    }
    pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
    let is_order_kept = pairs.windows(2).all(|pair| pair[0].0.total_cmp(&pair[1].0) == pair[0].1.total_cmp(&pair[1].1));
    (!is_order_kept).then_some(aligned)
}
