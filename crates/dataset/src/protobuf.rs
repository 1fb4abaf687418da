//! Protobuf, by columns: delta-coded, scaled, and with a dictionary for text. `proto/table.proto` defines it.

use std::collections::HashMap;

use bytes::Bytes;
use prost::Message;

use crate::decimal::{as_decimal, power_of_ten};
use crate::limits::{self, MAX_DIGITS};
use crate::{Column, Error, ReadOptions, Result, Strings, Table, TimeUnit, Values, error::excerpt, options};

/// The tag of `version`. No text file starts with it.
pub(crate) const FIRST_BYTE: u8 = 0x08;
const VERSION: u32 = 1;

#[derive(Message)]
struct TableMessage {
    #[prost(uint32, tag = "1")]
    version: u32,
    #[prost(string, optional, tag = "2")]
    name: Option<String>,
    /// Each is a `ColumnMessage`, decoded only if it is wanted.
    #[prost(bytes = "bytes", repeated, tag = "3")]
    columns: Vec<Bytes>,
}

#[derive(Message)]
struct ColumnName {
    #[prost(string, tag = "1")]
    name: String,
}

#[derive(Message)]
struct ColumnMessage {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(enumeration = "Type", tag = "2")]
    r#type: i32,
    #[prost(bool, repeated, tag = "3")]
    nulls: Vec<bool>,
    #[prost(sint64, repeated, tag = "4")]
    integers: Vec<i64>,
    #[prost(bool, tag = "5")]
    delta: bool,
    #[prost(uint64, tag = "6")]
    step: u64,
    #[prost(uint32, tag = "7")]
    scale: u32,
    #[prost(double, repeated, tag = "8")]
    floats: Vec<f64>,
    #[prost(string, repeated, tag = "9")]
    strings: Vec<String>,
    #[prost(sint32, optional, tag = "10")]
    utc_offset: Option<i32>,
    #[prost(uint32, repeated, tag = "11")]
    negative_zeros: Vec<u32>,
    #[prost(sint32, repeated, tag = "12")]
    utc_offsets: Vec<i32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
#[repr(i32)]
enum Type {
    Unspecified = 0,
    Text = 1,
    Bool = 2,
    Int = 3,
    Decimal = 4,
    WideDecimal = 5,
    Float = 6,
    Date = 7,
    Timestamp = 8,
}

pub(crate) fn write(table: &Table) -> Vec<u8> {
    let columns = table.columns().iter().map(|column| encode(column).encode_to_vec().into()).collect();
    TableMessage { version: VERSION, name: table.name().map(str::to_owned), columns }.encode_to_vec()
}

fn encode(column: &Column) -> ColumnMessage {
    let nulls = column.nulls().unwrap_or_default().to_vec();
    let mut message = ColumnMessage { name: column.name().to_owned(), nulls, ..ColumnMessage::default() };
    let rows = (0..column.len()).filter(|&row| !column.is_null(row));
    let (kind, scale, integers) = match column.values() {
        Values::Text(strings) => (Type::Text, 0, message.intern(rows.map(|row| strings.get(row)))),
        Values::Bool(values) => (Type::Bool, 0, rows.map(|row| values[row].into()).collect()),
        Values::Int(values) => (Type::Int, 0, rows.map(|row| values[row]).collect()),
        Values::Decimal { units, scale } => (Type::Decimal, *scale, rows.map(|row| units[row]).collect()),
        Values::WideDecimal { units, scale } => (Type::WideDecimal, *scale, message.intern(rows.map(|row| units[row]))),
        Values::Float(values) => {
            let floats: Vec<_> = rows.map(|row| values[row]).collect();
            let zeros = (0..).zip(&floats).filter(|(_, float)| **float == 0.0 && float.is_sign_negative());
            message.negative_zeros = zeros.map(|(index, _)| index).collect();
            let (units, scale) = as_decimal(&floats).unwrap_or_else(|| {
                message.floats = floats;
                (Vec::new(), 0)
            });
            (Type::Float, scale, units)
        }
        Values::Date(days) => (Type::Date, 0, rows.map(|row| days[row].into()).collect()),
        Values::Timestamp { ticks, unit, offset } => {
            message.utc_offset = offset.map(i32::from);
            if let Some(offsets) = column.row_offsets() {
                message.utc_offsets = rows.clone().map(|row| offsets[row].into()).collect();
            }
            (Type::Timestamp, unit.per_second().ilog10() as u8, rows.map(|row| ticks[row]).collect())
        }
    };
    message.set_type(kind);
    message.scale = scale.into();
    message.shrink(integers);
    message
}

pub(crate) fn read(bytes: Bytes, options: &ReadOptions) -> Result<Table> {
    let table = TableMessage::decode(bytes).map_err(|_| invalid("it is corrupt, cut short or another message"))?;
    if table.version != VERSION {
        return Err(invalid(format!("its version is {}, not {VERSION}", table.version)));
    }
    limits::check_shape(0, table.columns.len())?;
    let names: Vec<_> = table
        .columns
        .iter()
        .map(|bytes| ColumnName::decode(&**bytes).map_err(|_| invalid("it is corrupt, cut short or another message")))
        .collect::<Result<_>>()?;
    let names: Vec<_> = names.iter().map(|column| column.name.as_str()).collect();
    options.check_column_names(&names)?;
    let selected = options::select(&names, options.columns.as_deref())?;
    let (mut columns, mut text_bytes) = (Vec::new(), 0);
    for (bytes, _) in table.columns.into_iter().zip(selected).filter(|(_, selected)| *selected) {
        let mut message =
            ColumnMessage::decode(bytes).map_err(|_| invalid("it is corrupt, cut short or another message"))?;
        limits::check_shape(
            message.nulls.len().max(message.integers.len()).max(message.floats.len()),
            columns.len() + 1,
        )?;
        let integers = message.expand();
        if message.r#type() == Type::Text {
            text_bytes += integers
                .iter()
                .flatten()
                .filter_map(|&index| message.string(index))
                .map(|text| text.len() as u64)
                .sum::<u64>();
            limits::check_bytes(text_bytes)?;
        }
        let values = integers.and_then(|integers| message.values(integers));
        let values = values
            .ok_or_else(|| invalid(format!("the values of column {:?} do not fit its type", excerpt(&message.name))))?;
        let row_offsets = message.take_row_offsets(&values)?;
        let column = Column::new(message.name, values).with_row_offsets(row_offsets);
        columns.push(if message.nulls.is_empty() { column } else { column.with_nulls(message.nulls) });
    }
    Ok(Table::new(columns)?.with_name(table.name))
}

fn invalid(cause: impl std::fmt::Display) -> Error {
    Error::new(format!(
        "the file is not a Lazulite Protobuf table: {cause}; write it with `lazulite pack`, or as table.proto defines"
    ))
}

impl ColumnMessage {
    /// Puts the distinct values in `strings`, and returns each value's index there.
    fn intern<T: std::hash::Hash + Eq + ToString>(&mut self, values: impl Iterator<Item = T>) -> Vec<i64> {
        let mut indexes = HashMap::new();
        let mut add = |value: &T| {
            self.strings.push(value.to_string());
            self.strings.len() as i64 - 1
        };
        values.map(|value| *indexes.entry(value).or_insert_with_key(&mut add)).collect()
    }

    /// Stores integers over their common factor, and as differences where those have fewer bits.
    fn shrink(&mut self, mut integers: Vec<i64>) {
        let step = integers.iter().fold(0, |step, value| if step == 1 { 1 } else { gcd(value.unsigned_abs(), step) });
        if let Ok(divisor @ 2..) = i64::try_from(step) {
            integers.iter_mut().for_each(|value| *value /= divisor);
            self.step = step;
        }
        let deltas: Vec<_> =
            integers.iter().scan(0, |last, &value| Some(value.wrapping_sub(std::mem::replace(last, value)))).collect();
        let bits = |values: &[i64]| {
            values.iter().map(|value| u64::from(64 - value.unsigned_abs().leading_zeros())).sum::<u64>()
        };
        // Differences of unordered values are a little smaller, but compress worse.
        self.delta = bits(&deltas) * 3 < bits(&integers) * 2;
        self.integers = if self.delta { deltas } else { integers };
    }

    /// Undoes [`Self::shrink`].
    fn expand(&mut self) -> Option<Vec<i64>> {
        let (step, mut sum) = (i64::try_from(self.step.max(1)).ok()?, 0_i64);
        let mut integers = std::mem::take(&mut self.integers);
        for value in &mut integers {
            sum = if self.delta { sum.wrapping_add(*value) } else { *value };
            *value = sum.checked_mul(step)?;
        }
        Some(integers)
    }

    /// Returns an offset for each row of `values`, if they are timestamps whose offsets differ.
    fn take_row_offsets(&mut self, values: &Values) -> Result<Option<Vec<i16>>> {
        let entries = std::mem::take(&mut self.utc_offsets);
        let Values::Timestamp { ticks, offset: None, .. } = values else { return Ok(None) };
        if entries.is_empty() {
            return Ok(None);
        }
        match self.spread(entries, |minutes| i16::try_from(minutes).ok()) {
            Some(offsets) if offsets.len() == ticks.len() => Ok(Some(offsets)),
            _ => Err(invalid(format!("the UTC offsets of column {:?} do not match its rows", excerpt(&self.name)))),
        }
    }

    fn string(&self, index: i64) -> Option<&str> {
        self.strings.get(usize::try_from(index).ok()?).map(String::as_str)
    }

    fn values(&self, integers: Vec<i64>) -> Option<Values> {
        let scale = u8::try_from(self.scale).ok().filter(|&scale| scale <= MAX_DIGITS)?;
        let wide = |index| {
            self.string(index)?
                .parse()
                .ok()
                .filter(|units: &i128| units.unsigned_abs() < 10_u128.pow(MAX_DIGITS.into()))
        };
        Some(match self.r#type() {
            Type::Unspecified => return None,
            Type::Text => Values::Text(Strings::from_iter(self.spread(integers, |index| self.string(index))?)),
            Type::Bool => Values::Bool(self.spread(integers, |value| Some(value != 0))?),
            Type::Int => Values::Int(self.spread(integers, Some)?),
            Type::Decimal => Values::Decimal { units: self.spread(integers, Some)?, scale },
            Type::WideDecimal => Values::WideDecimal { units: self.spread(integers, wide)?, scale },
            Type::Float if self.floats.is_empty() => {
                let power = power_of_ten(scale);
                let mut floats: Vec<_> = integers.into_iter().map(|units| units as f64 / power).collect();
                for &index in &self.negative_zeros {
                    *floats.get_mut(index as usize)? = -0.0;
                }
                Values::Float(self.spread(floats, Some)?)
            }
            Type::Float => Values::Float(self.spread(self.floats.clone(), Some)?),
            Type::Date => Values::Date(self.spread(integers, |days| days.try_into().ok())?),
            Type::Timestamp => Values::Timestamp {
                ticks: self.spread(integers, Some)?,
                unit: TimeUnit::ALL.into_iter().find(|unit| unit.per_second().ilog10() == self.scale)?,
                offset: self.utc_offset.map(i16::try_from).transpose().ok()?,
            },
        })
    }

    /// Converts the entries, and puts a default in each null row.
    fn spread<T, U: Default>(&self, entries: Vec<T>, convert: impl Fn(T) -> Option<U>) -> Option<Vec<U>> {
        let mut entries = entries.into_iter().map(convert);
        if self.nulls.is_empty() {
            return entries.collect();
        }
        let values = self.nulls.iter().map(|&null| if null { Some(U::default()) } else { entries.next()? }).collect();
        if entries.next().is_none() { values } else { None }
    }
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}
