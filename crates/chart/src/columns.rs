//! Operations on columns that transforms, series and the default spec share.

use std::hash::Hash;

use foldhash::{HashMap, HashSet};
use lazulite_dataset::{Column, Value, Values};

use crate::spec::Aggregate;

/// A cell as a map key. It is exact, so that large identifiers stay apart. Spaces around text do not count.
#[derive(PartialEq, Eq, Hash)]
pub enum Identity<'a> {
    Blank,
    Text(&'a str),
    Number(i128, u8),
}

impl<'a> Identity<'a> {
    #[inline]
    pub fn of(value: Value<'a>) -> Self {
        match value {
            Value::Null => Self::Blank,
            Value::Text(text) => Some(text.trim()).filter(|text| !text.is_empty()).map_or(Self::Blank, Self::Text),
            Value::Bool(value) => Self::Number(value.into(), 0),
            Value::Int(value) | Value::Timestamp { ticks: value, .. } => Self::Number(value.into(), 0),
            Value::Date(days) => Self::Number(days.into(), 0),
            Value::Decimal { units, scale } => Self::Number(units, scale),
            Value::Float(value) => Self::Number(to_key_bits(value).into(), u8::MAX),
        }
    }
}

/// Adding zero makes -0 and 0 one value.
pub fn to_key_bits(value: f64) -> u64 {
    (value + 0.0).to_bits()
}

/// Rows, grouped by a key. Groups are numbered in order of appearance.
#[derive(Clone, Debug)]
pub struct Groups {
    /// The group of each row.
    pub codes: Vec<u32>,
    /// The first row of each group.
    pub first_rows: Vec<usize>,
}

impl Groups {
    pub fn from_keys<K: Eq + Hash>(keys: impl Iterator<Item = K>) -> Self {
        let mut known = HashMap::default();
        let mut first_rows = Vec::new();
        let encode = |(row, key)| {
            *known.entry(key).or_insert_with(|| {
                first_rows.push(row);
                first_rows.len() as u32 - 1
            })
        };
        let codes = keys.enumerate().map(encode).collect();
        Self { codes, first_rows }
    }

    pub fn from_column(column: &Column) -> Self {
        Self::from_keys(column.iter().map(Identity::of))
    }

    pub fn from_numbers(numbers: &[f64]) -> Self {
        if !numbers.is_sorted() {
            return Self::from_keys(numbers.iter().copied().map(to_key_bits));
        }
        let mut groups = Self { codes: Vec::with_capacity(numbers.len()), first_rows: Vec::new() };
        for run in numbers.chunk_by(|a, b| a == b) {
            let code = groups.count() as u32;
            groups.first_rows.push(groups.codes.len());
            groups.codes.extend(std::iter::repeat_n(code, run.len()));
        }
        groups
    }

    pub fn count(&self) -> usize {
        self.first_rows.len()
    }

    /// Whether every group has one row.
    pub fn is_unique(&self) -> bool {
        self.count() == self.codes.len()
    }

    /// The groups of the rows that are together in both.
    pub fn intersect(&self, other: &Self) -> Self {
        Self::from_keys(self.codes.iter().zip(&other.codes))
    }

    /// Whether no two rows are together in both. It stops at the first two that are.
    pub fn is_unique_with(&self, other: &Self) -> bool {
        let mut seen = HashSet::default();
        let has_enough_pairs = self.count().saturating_mul(other.count()) >= self.codes.len();
        self.is_unique() || has_enough_pairs && self.codes.iter().zip(&other.codes).all(|pair| seen.insert(pair))
    }

    /// The sum and the count of each group's finite values.
    pub fn sum_values(&self, values: &[f64]) -> Vec<(f64, usize)> {
        let mut sums = vec![(0.0, 0); self.count()];
        for (&code, value) in self.codes.iter().zip(values).filter(|(_, value)| value.is_finite()) {
            let (sum, count) = &mut sums[code as usize];
            *sum += value;
            *count += 1;
        }
        sums
    }
}

/// The aggregate of `values`, which it may reorder. With no values it is NaN.
pub fn apply_aggregate(operation: Aggregate, values: &mut [f64]) -> f64 {
    let count = values.len();
    match operation {
        _ if count == 0 => f64::NAN,
        Aggregate::Count => count as f64,
        Aggregate::Sum => values.iter().sum(),
        Aggregate::Mean | Aggregate::Average => values.iter().sum::<f64>() / count as f64,
        Aggregate::Min => values.iter().copied().fold(f64::MAX, f64::min),
        Aggregate::Max => values.iter().copied().fold(f64::MIN, f64::max),
        Aggregate::Median => {
            let mut select = |index| *values.select_nth_unstable_by(index, f64::total_cmp).1;
            f64::midpoint(select((count - 1) / 2), select(count / 2))
        }
    }
}

pub fn find_column<'a>(columns: &[&'a Column], name: &str) -> Result<&'a Column, String> {
    let found = columns.iter().find(|column| column.name() == name).copied();
    found.ok_or_else(|| {
        lazulite_dataset::Error::unknown_column(name, columns.iter().map(|column| column.name())).to_string()
    })
}

/// A column of these rows, in this order.
pub fn take_rows(column: &Column, rows: &[usize]) -> Column {
    fn take<T: Copy>(values: &[T], rows: &[usize]) -> Vec<T> {
        rows.iter().map(|&row| values[row]).collect()
    }
    let values = match *column.values() {
        Values::Text(ref strings) => Values::Text(rows.iter().map(|&row| strings.get(row)).collect()),
        Values::Bool(ref values) => Values::Bool(take(values, rows)),
        Values::Int(ref values) => Values::Int(take(values, rows)),
        Values::Decimal { ref units, scale } => Values::Decimal { units: take(units, rows), scale },
        Values::WideDecimal { ref units, scale } => Values::WideDecimal { units: take(units, rows), scale },
        Values::Float(ref values) => Values::Float(take(values, rows)),
        Values::Date(ref days) => Values::Date(take(days, rows)),
        Values::Timestamp { ref ticks, unit, offset } => Values::Timestamp { ticks: take(ticks, rows), unit, offset },
    };
    let nulls = rows.iter().map(|&row| column.is_null(row)).collect();
    Column::new(column.name(), values).with_nulls(nulls).with_unit(column.unit().cloned())
}

/// A column of floats, in which NaN is null.
pub fn build_number_column(name: &str, mut numbers: Vec<f64>) -> Column {
    let nulls = numbers.iter().map(|number| number.is_nan()).collect();
    numbers.iter_mut().filter(|number| number.is_nan()).for_each(|number| *number = 0.0);
    Column::new(name, Values::Float(numbers)).with_nulls(nulls)
}

/// A column of timestamps from milliseconds since 1970, in which NaN is null.
pub fn build_time_column(name: &str, times: &[f64]) -> Column {
    let ticks = times.iter().map(|&time| time as i64).collect();
    let values = Values::Timestamp { ticks, unit: lazulite_dataset::TimeUnit::Milli, offset: None };
    Column::new(name, values).with_nulls(times.iter().map(|time| time.is_nan()).collect())
}

/// A number as JavaScript prints it.
pub fn format_number(number: f64) -> String {
    if number == 0.0 || (1e-6..1e21).contains(&number.abs()) { number.to_string() } else { format!("{number:e}") }
}

/// A whole number has no fraction, and NaN is null.
pub fn number_to_json(number: f64) -> serde_json::Value {
    const MAX_EXACT_INTEGER: f64 = (1_u64 << 53) as f64;
    if number.fract() == 0.0 && number.abs() <= MAX_EXACT_INTEGER { (number as i64).into() } else { number.into() }
}
