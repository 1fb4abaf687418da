//! Writes Parquet with zstd, choosing each column's encoding by trying them all on a sample.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{
    Compression, Encoding, LogicalType, Repetition, TimeUnit as ParquetUnit, Type as Physical, ZstdLevel,
};
use parquet::column::writer::{ColumnCloseResult, ColumnWriter, get_column_writer};
use parquet::data_type::ByteArray;
use parquet::errors::Result;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::{SerializedFileWriter, SerializedPageWriter, TrackedWrite};
use parquet::schema::types::{ColumnDescPtr, Type};

use super::offsets;
use crate::decimal::as_decimal;
use crate::limits::MAX_DIGITS;
use crate::{Column, Error, Strings, Table, TimeUnit, Values};

const GROUP_ROWS: usize = 1 << 20;
const PAGE_ROWS: usize = 1 << 17;
const SAMPLE_ROWS: usize = 1 << 15;
/// The best zstd level is slow, so only tables up to this size get it.
const SMALL_TABLE_CELLS: usize = 500_000;
const BEST_LEVEL: i32 = 15;
const FAST_LEVEL: i32 = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Goal {
    /// Plain and dictionary encodings only: fastparquet misreads delta-coded integers, silently.
    Portable,
    Smallest,
}

pub(crate) fn write(table: &Table, goal: Goal) -> crate::Result<Vec<u8>> {
    write_file(table, goal).map_err(Error::new)
}

fn write_file(table: &Table, goal: Goal) -> Result<Vec<u8>> {
    let columns: Vec<_> = table.columns().iter().map(|column| Stored::new(column, goal)).collect();
    let fields = columns.iter().map(|column| column.field().map(Arc::new)).collect::<Result<_>>()?;
    let schema = Type::group_type_builder("schema").with_fields(fields).build()?;
    let offsets: Vec<_> = columns.iter().filter_map(Stored::offset).collect();
    let properties = WriterProperties::builder()
        .set_created_by(concat!("lazulite version ", env!("CARGO_PKG_VERSION")).to_owned())
        .set_offset_index_disabled(true)
        .set_key_value_metadata((!offsets.is_empty()).then_some(offsets));
    let mut file = SerializedFileWriter::new(Vec::new(), Arc::new(schema), Arc::new(properties.build()))?;
    let descriptors = file.schema_descr().columns().to_vec();
    let small = table.rows() * columns.len() <= SMALL_TABLE_CELLS;
    let level = if goal == Goal::Smallest && small { BEST_LEVEL } else { FAST_LEVEL };
    for start in (0..table.rows()).step_by(GROUP_ROWS) {
        let mut group = file.next_row_group()?;
        for (column, descriptor) in columns.iter().zip(&descriptors) {
            let (bytes, summary) =
                column.smallest_chunk(descriptor, start..table.rows().min(start + GROUP_ROWS), level)?;
            group.append_column(&bytes, summary)?;
        }
        group.close()?;
    }
    file.into_inner()
}

/// A column's values in the form that Parquet stores.
enum Data<'a> {
    Bool(&'a [bool]),
    Int32(Vec<i32>),
    Int64(Cow<'a, [i64]>),
    Int128(Cow<'a, [i128]>),
    Double(&'a [f64]),
    Text(Cow<'a, Strings>),
}

struct Stored<'a> {
    column: &'a Column,
    goal: Goal,
    data: Data<'a>,
    logical: Option<LogicalType>,
    /// The footer value for offsets that differ between rows.
    encoded_offsets: Option<String>,
}

impl<'a> Stored<'a> {
    fn new(column: &'a Column, goal: Goal) -> Self {
        let encoded_offsets = offsets::encode(column);
        let are_offsets_storable = column.row_offsets().is_none() || encoded_offsets.is_some();
        let (data, logical) = match column.values() {
            Values::Text(strings) => (Data::Text(Cow::Borrowed(strings)), Some(LogicalType::String)),
            Values::Bool(values) => (Data::Bool(values), None),
            Values::Int(values) => (integers(values.into(), i32::MAX as u64, goal), None),
            Values::Decimal { units, scale } => decimals(units.into(), *scale, goal),
            Values::WideDecimal { units, scale } => wide_decimals(units.into(), *scale),
            Values::Float(values) => match (goal == Goal::Smallest).then(|| as_decimal(values)).flatten() {
                Some((units, scale)) => decimals(units.into(), scale, goal),
                None => (Data::Double(values), None),
            },
            Values::Date(days) => (Data::Int32(days.clone()), Some(LogicalType::Date)),
            Values::Timestamp { ticks, unit, offset } => timestamps(ticks, *unit, *offset, column.row_offsets())
                .filter(|_| are_offsets_storable)
                .unwrap_or_else(|| {
                    (
                        Data::Text(Cow::Owned(column.iter().map(|value| value.to_string()).collect())),
                        Some(LogicalType::String),
                    )
                }),
        };
        Self { column, goal, data, logical, encoded_offsets }
    }

    fn field(&self) -> Result<Type> {
        let (physical, length) = match self.data {
            Data::Bool(_) => (Physical::BOOLEAN, -1),
            Data::Int32(_) => (Physical::INT32, -1),
            Data::Int64(_) => (Physical::INT64, -1),
            Data::Int128(_) => (Physical::FIXED_LEN_BYTE_ARRAY, 16),
            Data::Double(_) => (Physical::DOUBLE, -1),
            Data::Text(_) => (Physical::BYTE_ARRAY, -1),
        };
        let mut field = Type::primitive_type_builder(self.column.name(), physical)
            .with_repetition(if self.column.nulls().is_some() { Repetition::OPTIONAL } else { Repetition::REQUIRED })
            .with_length(length)
            .with_logical_type(self.logical.clone());
        if let Some(LogicalType::Decimal(decimal)) = &self.logical {
            field = field.with_precision(decimal.precision).with_scale(decimal.scale);
        }
        field.build()
    }

    fn offset(&self) -> Option<KeyValue> {
        if let Some(value) = &self.encoded_offsets {
            return Some(KeyValue::new(offsets::format_key(self.column.name()), value.clone()));
        }
        let Values::Timestamp { offset: Some(minutes), .. } = self.column.values() else { return None };
        (*minutes != 0).then(|| KeyValue::new(super::offset_key(self.column.name()), minutes.to_string()))
    }

    fn encodings(&self) -> &'static [Encoding] {
        use Encoding::*;
        match (&self.data, self.goal) {
            (Data::Bool(_), _) => &[PLAIN],
            (Data::Int32(_) | Data::Int64(_), Goal::Smallest) => &[DELTA_BINARY_PACKED, PLAIN, RLE_DICTIONARY],
            (Data::Text(_), Goal::Smallest) => &[PLAIN, RLE_DICTIONARY, DELTA_LENGTH_BYTE_ARRAY, DELTA_BYTE_ARRAY],
            _ => &[PLAIN, RLE_DICTIONARY],
        }
    }

    fn smallest_chunk(
        &self,
        descriptor: &ColumnDescPtr,
        rows: Range<usize>,
        level: i32,
    ) -> Result<(Bytes, ColumnCloseResult)> {
        let sample = rows.start..rows.end.min(rows.start + SAMPLE_ROWS);
        let trial = |&encoding| Ok((encoding, self.chunk(descriptor, sample.clone(), encoding, FAST_LEVEL)?));
        let trials = self.encodings().iter().map(trial).collect::<Result<Vec<_>>>()?;
        let (encoding, chunk) =
            trials.into_iter().min_by_key(|(_, (bytes, _))| bytes.len()).expect("there is an encoding");
        if sample == rows && level == FAST_LEVEL { Ok(chunk) } else { self.chunk(descriptor, rows, encoding, level) }
    }

    fn chunk(
        &self,
        descriptor: &ColumnDescPtr,
        rows: Range<usize>,
        encoding: Encoding,
        level: i32,
    ) -> Result<(Bytes, ColumnCloseResult)> {
        let dictionary = encoding == Encoding::RLE_DICTIONARY;
        let properties = WriterProperties::builder()
            .set_compression(Compression::ZSTD(ZstdLevel::try_new(level)?))
            .set_dictionary_enabled(dictionary)
            .set_encoding(if dictionary { Encoding::PLAIN } else { encoding })
            .set_data_page_row_count_limit(PAGE_ROWS)
            .set_statistics_enabled(if self.goal == Goal::Smallest {
                EnabledStatistics::None
            } else {
                EnabledStatistics::Chunk
            })
            .set_offset_index_disabled(true);
        let mut sink = TrackedWrite::new(Vec::new());
        let pages = Box::new(SerializedPageWriter::new(&mut sink));
        let mut writer = get_column_writer(descriptor.clone(), Arc::new(properties.build()), pages);
        for start in rows.clone().step_by(PAGE_ROWS) {
            self.write_rows(&mut writer, start..rows.end.min(start + PAGE_ROWS))?;
        }
        let summary = writer.close()?;
        Ok((sink.into_inner()?.into(), summary))
    }

    fn write_rows(&self, writer: &mut ColumnWriter, rows: Range<usize>) -> Result<usize> {
        let levels: Option<Vec<_>> =
            self.column.nulls().map(|nulls| nulls[rows.clone()].iter().map(|&null| i16::from(!null)).collect());
        let (levels, present) = (levels.as_deref(), rows.filter(|&row| !self.column.is_null(row)));
        macro_rules! write_each {
            ($writer:expr, $value:expr) => {
                $writer.write_batch(&present.map($value).collect::<Vec<_>>(), levels, None)
            };
        }
        match (writer, &self.data) {
            (ColumnWriter::BoolColumnWriter(writer), Data::Bool(values)) => write_each!(writer, |row| values[row]),
            (ColumnWriter::Int32ColumnWriter(writer), Data::Int32(values)) => write_each!(writer, |row| values[row]),
            (ColumnWriter::Int64ColumnWriter(writer), Data::Int64(values)) => write_each!(writer, |row| values[row]),
            (ColumnWriter::DoubleColumnWriter(writer), Data::Double(values)) => write_each!(writer, |row| values[row]),
            (ColumnWriter::FixedLenByteArrayColumnWriter(writer), Data::Int128(values)) => {
                write_each!(writer, |row| values[row].to_be_bytes().to_vec().into())
            }
            (ColumnWriter::ByteArrayColumnWriter(writer), Data::Text(values)) => {
                write_each!(writer, |row| ByteArray::from(values.get(row)))
            }
            _ => unreachable!("the writer was made from this column's type"),
        }
    }
}

/// 32 bits where that is wanted and no value is past `narrow_limit`; otherwise 64.
fn integers(values: Cow<'_, [i64]>, narrow_limit: u64, goal: Goal) -> Data<'_> {
    if goal == Goal::Smallest && values.iter().all(|value| value.unsigned_abs() <= narrow_limit) {
        Data::Int32(values.iter().map(|&value| value as i32).collect())
    } else {
        Data::Int64(values)
    }
}

fn decimals(units: Cow<'_, [i64]>, scale: u8, goal: Goal) -> (Data<'_>, Option<LogicalType>) {
    if scale > 18 || units.iter().any(|units| units.unsigned_abs() >= 10_u64.pow(18)) {
        return wide_decimals(units.iter().map(|&units| units.into()).collect(), scale);
    }
    let data = if scale <= 9 { integers(units, 999_999_999, goal) } else { Data::Int64(units) };
    let precision = if matches!(data, Data::Int32(_)) { 9 } else { 18 };
    (data, Some(LogicalType::decimal(scale.into(), precision)))
}

fn wide_decimals(units: Cow<'_, [i128]>, scale: u8) -> (Data<'_>, Option<LogicalType>) {
    // fastparquet rounds decimals to floats, but keeps unsigned integers exact.
    if scale == 0
        && let Ok(unsigned) = units.iter().map(|&units| u64::try_from(units).map(u64::cast_signed)).collect()
    {
        return (Data::Int64(Cow::Owned(unsigned)), Some(LogicalType::integer(64, false)));
    }
    (Data::Int128(units), Some(LogicalType::decimal(scale.into(), MAX_DIGITS.into())))
}

/// `None` if no unit of Parquet's has both the precision and the range.
fn timestamps<'a>(
    ticks: &'a [i64],
    unit: TimeUnit,
    offset: Option<i16>,
    row_offsets: Option<&[i16]>,
) -> Option<(Data<'a>, Option<LogicalType>)> {
    let (stored_unit, factor) = match unit {
        TimeUnit::Milli => (ParquetUnit::MILLIS, 1),
        TimeUnit::Micro => (ParquetUnit::MICROS, 1),
        TimeUnit::HundredNano | TimeUnit::Nano => (ParquetUnit::NANOS, unit.nanoseconds()),
    };
    let to_utc = |(row, tick): (usize, &i64)| {
        let minutes = row_offsets.map_or(offset.unwrap_or(0), |offsets| offsets[row]);
        tick.checked_sub(i64::from(minutes) * 60 * unit.per_second())?.checked_mul(factor)
    };
    let stored = match (offset, row_offsets, factor) {
        (None | Some(0), None, 1) => Cow::Borrowed(ticks),
        _ => ticks.iter().enumerate().map(to_utc).collect::<Option<_>>()?,
    };
    let is_utc = offset.is_some() || row_offsets.is_some();
    Some((Data::Int64(stored), Some(LogicalType::timestamp(is_utc, stored_unit))))
}
