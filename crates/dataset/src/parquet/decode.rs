//! Parquet column chunks to typed columns.

use base64::prelude::{BASE64_STANDARD, Engine};
use parquet::basic::{ConvertedType, LogicalType, TimeUnit as ParquetUnit, Type};
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::{
    BoolType, ByteArrayType, DataType, DoubleType, FixedLenByteArrayType, FloatType, Int32Type, Int64Type, Int96,
    Int96Type,
};
use parquet::file::metadata::ParquetMetaData;
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor};

use super::footer::damaged;
use super::offsets;
use super::pages::Pages;
use super::parts::Parts;
use crate::limits::{self, MAX_DIGITS};
use crate::{Column, Error, Kind, Result, Strings, TimeUnit, Values, value};

/// Byte arrays are decoded this many at a time, since each takes 32 bytes until it is copied.
const BATCH_ROWS: usize = 8192;

/// What a column's physical values stand for.
#[derive(Clone, Copy, PartialEq)]
enum Meaning {
    Plain,
    Unsigned,
    Decimal,
    Date,
    Time(TimeUnit),
    Timestamp { unit: TimeUnit, utc: bool },
    Uuid,
    Interval,
    Half,
}

fn meaning(column: &ColumnDescriptor) -> Meaning {
    let unit = |unit: &ParquetUnit| match unit {
        ParquetUnit::MILLIS => TimeUnit::Milli,
        ParquetUnit::MICROS => TimeUnit::Micro,
        ParquetUnit::NANOS => TimeUnit::Nano,
    };
    match (column.logical_type_ref(), column.converted_type()) {
        (Some(LogicalType::Timestamp(time)), _) => {
            Meaning::Timestamp { unit: unit(&time.unit), utc: time.is_adjusted_to_u_t_c }
        }
        (Some(LogicalType::Time(time)), _) => Meaning::Time(unit(&time.unit)),
        (Some(LogicalType::Uuid), _) => Meaning::Uuid,
        (Some(LogicalType::Float16), _) => Meaning::Half,
        (_, ConvertedType::DECIMAL) => Meaning::Decimal,
        (_, ConvertedType::INTERVAL) => Meaning::Interval,
        (_, ConvertedType::DATE) => Meaning::Date,
        (_, ConvertedType::UINT_32 | ConvertedType::UINT_64) => Meaning::Unsigned,
        (_, ConvertedType::TIME_MILLIS) => Meaning::Time(TimeUnit::Milli),
        (_, ConvertedType::TIME_MICROS) => Meaning::Time(TimeUnit::Micro),
        (_, ConvertedType::TIMESTAMP_MILLIS) => Meaning::Timestamp { unit: TimeUnit::Milli, utc: true },
        (_, ConvertedType::TIMESTAMP_MICROS) => Meaning::Timestamp { unit: TimeUnit::Micro, utc: true },
        _ => Meaning::Plain,
    }
}

/// The kind that a column decodes to. An unsigned one becomes a decimal if a value needs all 64 bits.
pub(super) fn kind(column: &ColumnDescriptor) -> Kind {
    match (meaning(column), column.physical_type()) {
        _ if column.max_rep_level() > 0 => Kind::Text,
        (Meaning::Decimal, _) => Kind::Decimal,
        (Meaning::Date, _) => Kind::Date,
        (Meaning::Timestamp { .. }, _) | (_, Type::INT96) => Kind::Timestamp,
        (Meaning::Half, _) | (_, Type::FLOAT | Type::DOUBLE) => Kind::Float,
        (Meaning::Time(_), _) | (_, Type::BYTE_ARRAY | Type::FIXED_LEN_BYTE_ARRAY) => Kind::Text,
        (_, Type::BOOLEAN) => Kind::Bool,
        (_, Type::INT32 | Type::INT64) => Kind::Int,
    }
}

/// Decodes one column from every row group. `text_bytes` counts the text that the table holds so far.
pub(super) fn column(
    metadata: &ParquetMetaData,
    index: usize,
    rows: usize,
    parts: &Parts,
    text_bytes: &mut u64,
    list_remedy: &str,
) -> Result<Column> {
    let descriptor = metadata.file_metadata().schema_descr().column(index);
    let name = descriptor.path().string();
    if descriptor.max_rep_level() > 0 {
        let list = &descriptor.path().parts()[0];
        return Err(Error::new(format!("column {list:?} holds lists or maps, which are not read; {list_remedy}")));
    }
    let mut decoder =
        Decoder { metadata, index, rows, parts, descriptor, nulls: Vec::new(), row_offsets: None, text_bytes };
    let values = decoder.values(&name)?;
    let column = Column::new(name, values).with_row_offsets(decoder.row_offsets);
    Ok(if decoder.nulls.is_empty() { column } else { column.with_nulls(decoder.nulls) })
}

struct Decoder<'a> {
    metadata: &'a ParquetMetaData,
    index: usize,
    rows: usize,
    parts: &'a Parts,
    descriptor: ColumnDescPtr,
    /// Empty for a required column.
    nulls: Vec<bool>,
    row_offsets: Option<Vec<i16>>,
    text_bytes: &'a mut u64,
}

impl Decoder<'_> {
    fn values(&mut self, name: &str) -> Result<Values> {
        let physical = self.descriptor.physical_type();
        Ok(match (meaning(&self.descriptor), physical) {
            (_, Type::BOOLEAN) => Values::Bool(self.all::<BoolType>()?),
            (_, Type::DOUBLE) => Values::Float(self.all::<DoubleType>()?),
            (_, Type::FLOAT) => Values::Float(self.map::<FloatType, _>(|&value| Ok(value.into()))?),
            (_, Type::INT96) => int96(&self.all::<Int96Type>()?, &self.nulls),
            (Meaning::Date, _) => Values::Date(self.all::<Int32Type>()?),
            (Meaning::Decimal, _) => self.decimals(name)?,
            (Meaning::Timestamp { unit, utc }, _) => self.timestamps(name, unit, utc)?,
            (Meaning::Time(unit), _) => {
                let ticks = self.integers()?;
                let text = |(row, &ticks)| {
                    if self.nulls.get(row) == Some(&true) { String::new() } else { value::clock(ticks, unit) }
                };
                Values::Text(ticks.iter().enumerate().map(text).collect())
            }
            (Meaning::Unsigned, Type::INT32) => {
                Values::Int(self.map::<Int32Type, _>(|value| Ok(value.cast_unsigned().into()))?)
            }
            (meaning, Type::INT32 | Type::INT64) => match self.integers()? {
                values if meaning == Meaning::Unsigned && values.iter().any(|&value| value < 0) => {
                    Values::WideDecimal {
                        units: values.iter().map(|value| value.cast_unsigned().into()).collect(),
                        scale: 0,
                    }
                }
                values => Values::Int(values),
            },
            (Meaning::Half, _) => Values::Float(self.map::<FixedLenByteArrayType, _>(|value| {
                Ok(half::f16::from_le_bytes(
                    value.data().try_into().map_err(|_| damaged("a column cannot be decoded"))?,
                )
                .into())
            })?),
            (Meaning::Uuid, _) => self
                .text(|bytes| Some(uuid::Uuid::from_slice(bytes).ok()?.to_string().into()))?
                .ok_or_else(|| damaged("a UUID is not 16 bytes"))?,
            (Meaning::Interval, _) => self
                .text(|bytes| interval(bytes).map(Into::into))?
                .ok_or_else(|| damaged("an interval is not 12 bytes"))?,
            _ => match self.text(|bytes| str::from_utf8(bytes).ok().map(Into::into))? {
                Some(text) => text,
                None if self.descriptor.converted_type() == ConvertedType::UTF8 => {
                    return Err(damaged(format!("column {name:?} is not UTF-8")));
                }
                None => self
                    .text(|bytes| Some(BASE64_STANDARD.encode(bytes).into()))?
                    .expect("any bytes have a base64 form"),
            },
        })
    }

    fn integers(&mut self) -> Result<Vec<i64>> {
        match self.descriptor.physical_type() {
            Type::INT32 => Ok(self.all::<Int32Type>()?.into_iter().map(i64::from).collect()),
            _ => self.all::<Int64Type>(),
        }
    }

    fn decimals(&mut self, name: &str) -> Result<Values> {
        let too_wide = || Error::new(format!("column {name:?} has decimals of more than {MAX_DIGITS} digits"));
        let scale = u8::try_from(self.descriptor.type_scale())
            .ok()
            .filter(|&scale| scale <= MAX_DIGITS)
            .ok_or_else(too_wide)?;
        let units = |bytes: &[u8]| {
            let sign = -i128::from(bytes.first().is_some_and(|&first| first >= 0x80));
            let units = bytes.iter().try_fold(sign, |units, &byte| Some(units.checked_mul(256)? | i128::from(byte)));
            units.filter(|units| units.unsigned_abs() < 10_u128.pow(MAX_DIGITS.into())).ok_or_else(too_wide)
        };
        Ok(match self.descriptor.physical_type() {
            Type::BYTE_ARRAY => Values::decimal(self.map::<ByteArrayType, _>(|value| units(value.data()))?, scale),
            Type::FIXED_LEN_BYTE_ARRAY => {
                Values::decimal(self.map::<FixedLenByteArrayType, _>(|value| units(value.data()))?, scale)
            }
            _ => Values::Decimal { units: self.integers()?, scale },
        })
    }

    fn timestamps(&mut self, name: &str, unit: TimeUnit, utc: bool) -> Result<Values> {
        let mut ticks = self.integers()?;
        if !utc {
            return Ok(Values::Timestamp { ticks, unit, offset: None });
        }
        let pairs = self.metadata.file_metadata().key_value_metadata();
        let find_value = |key: String| pairs?.iter().find(|pair| pair.key == key)?.value.as_deref();
        let minutes = find_value(super::offset_key(name)).and_then(|value| value.parse().ok()).unwrap_or(0);
        self.row_offsets = find_value(offsets::format_key(name)).and_then(|value| offsets::decode(value, &ticks, unit));
        if minutes != 0 || self.row_offsets.is_some() {
            for (row, tick) in ticks.iter_mut().enumerate().filter(|(row, _)| self.nulls.get(*row) != Some(&true)) {
                let minutes = self.row_offsets.as_ref().map_or(minutes, |offsets| offsets[row]);
                *tick = tick
                    .checked_add(i64::from(minutes) * 60 * unit.per_second())
                    .ok_or_else(|| damaged("a time is out of range"))?;
            }
        }
        let offset = self.row_offsets.is_none().then_some(minutes);
        Ok(Values::Timestamp { ticks, unit, offset })
    }

    /// Byte arrays as text, or `None` if `convert` refuses one.
    fn text(&mut self, convert: fn(&[u8]) -> Option<std::borrow::Cow<'_, str>>) -> Result<Option<Values>> {
        let (mut strings, mut total, mut refused) = (Strings::default(), *self.text_bytes, false);
        let mut push = |bytes: Option<&[u8]>| {
            let text = bytes.map_or(Some("".into()), convert);
            refused |= text.is_none();
            let text = text.unwrap_or_default();
            total += text.len() as u64;
            limits::check_bytes(total).map(|()| strings.push(&text))
        };
        match self.descriptor.physical_type() {
            Type::BYTE_ARRAY => self.each::<ByteArrayType>(|value| push(value.map(|value| value.data())))?,
            _ => self.each::<FixedLenByteArrayType>(|value| push(value.map(|value| value.data())))?,
        }
        *self.text_bytes = total;
        Ok((!refused).then_some(Values::Text(strings)))
    }

    /// Every row's value, decoded straight into the result.
    fn all<T: DataType<T: Copy>>(&mut self) -> Result<Vec<T::T>> {
        let mut values = Vec::with_capacity(self.rows);
        self.batches::<T>(usize::MAX, &mut values, |_, _| Ok(()))?;
        let mut present = values.len();
        if present < self.rows {
            // Spread the values out from the back, to leave a place for each null.
            values.resize(self.rows, T::T::default());
            for row in (0..self.rows).rev() {
                present -= usize::from(!self.nulls[row]);
                values[row] = if self.nulls[row] { T::T::default() } else { values[present] };
            }
        }
        Ok(values)
    }

    fn map<T: DataType, U: Default>(&mut self, convert: impl Fn(&T::T) -> Result<U>) -> Result<Vec<U>> {
        let mut converted = Vec::with_capacity(self.rows);
        self.each::<T>(|value| value.map_or_else(|| Ok(U::default()), &convert).map(|value| converted.push(value)))?;
        Ok(converted)
    }

    fn each<T: DataType>(&mut self, mut visit: impl FnMut(Option<&T::T>) -> Result<()>) -> Result<()> {
        self.batches::<T>(BATCH_ROWS, &mut Vec::new(), |values, nulls| {
            let mut present = values.iter();
            match nulls {
                [] => present.try_for_each(|value| visit(Some(value)))?,
                _ => nulls.iter().try_for_each(|&null| visit(if null { None } else { present.next() }))?,
            }
            values.clear();
            Ok(())
        })
    }

    /// Appends the values that are not null to `values`, and calls `take` with each batch's null flags.
    fn batches<T: DataType>(
        &mut self,
        batch_rows: usize,
        values: &mut Vec<T::T>,
        mut take: impl FnMut(&mut Vec<T::T>, &[bool]) -> Result<()>,
    ) -> Result<()> {
        let (defined, mut levels) = (self.descriptor.max_def_level(), Vec::new());
        self.nulls.clear();
        for group in self.metadata.row_groups().iter().filter(|group| group.num_rows() > 0) {
            let (chunk, mut left) = (group.column(self.index), group.num_rows() as usize);
            let pages = Pages::read(self.parts, chunk, left)?;
            let batch_rows = batch_rows.min(pages.batch_rows());
            let mut reader = ColumnReaderImpl::<T>::new(self.descriptor.clone(), Box::new(pages));
            while left > 0 {
                levels.clear();
                let (rows, ..) = reader
                    .read_records(left.min(batch_rows), Some(&mut levels), None, values)
                    .map_err(|_| damaged("a column cannot be decoded"))?;
                left = left
                    .checked_sub(rows)
                    .filter(|_| rows > 0)
                    .ok_or_else(|| damaged("a column is shorter than its table"))?;
                let start = self.nulls.len();
                self.nulls.extend(levels.iter().map(|&level| level != defined));
                take(values, &self.nulls[start..])?;
            }
        }
        Ok(())
    }
}

/// Months, days and milliseconds, as an ISO 8601 duration.
fn interval(bytes: &[u8]) -> Option<String> {
    let (&[months, days, millis], []) = bytes.as_chunks() else { return None };
    let [months, days, millis] = [months, days, millis].map(u32::from_le_bytes);
    Some(format!("P{months}M{days}DT{}.{:03}S", millis / 1000, millis % 1000))
}

/// The timestamps of Impala and Spark: in nanoseconds, unless a date is beyond their range.
fn int96(values: &[Int96], nulls: &[bool]) -> Values {
    const MAX_NANO_SECONDS: u64 = i64::MAX as u64 / 1_000_000_000;
    let rows = || values.iter().enumerate().map(|(row, value)| (nulls.get(row) != Some(&true)).then_some(value));
    let (unit, ticks): (_, fn(&Int96) -> i64) =
        match rows().flatten().all(|value| value.to_seconds().unsigned_abs() < MAX_NANO_SECONDS) {
            true => (TimeUnit::Nano, Int96::to_nanos),
            false => (TimeUnit::Micro, Int96::to_micros),
        };
    Values::Timestamp { ticks: rows().map(|value| value.map_or(0, ticks)).collect(), unit, offset: None }
}
