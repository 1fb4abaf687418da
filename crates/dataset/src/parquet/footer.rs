//! A Parquet file's footer, and reading columns from just the parts of the file that hold them.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use bytes::Bytes;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, ParquetMetaDataReader};

use super::{decode, nesting, parts::Parts};
use crate::{Error, Field, Result, Table, limits, options};

const MAGIC: &[u8] = b"PAR1";
/// The footer's length and the magic.
const TRAILER_BYTES: usize = 8;
pub(super) const MAX_FOOTER_BYTES: usize = 64 << 20;

/// What the last bytes of a Parquet file gave.
#[derive(Debug)]
pub enum Tail {
    Footer(Box<ParquetFooter>),
    /// The footer is longer: parse again with this many bytes from the end.
    Need(u64),
}

/// The schema of a Parquet file, and where each column lies. It does no I/O.
///
/// ```
/// # use lazulite_dataset::*;
/// # let table = read_bytes("a.csv", "x,y\n1,2\n", &ReadOptions::default())?;
/// # let blob = bytes::Bytes::from(write(&table, Format::SmallestParquet, Compression::None)?);
/// # let size = blob.len() as u64;
/// # let fetch = |range: std::ops::Range<u64>| blob.slice(range.start as usize..range.end as usize);
/// let tail = fetch(size.saturating_sub(ParquetFooter::TAIL_BYTES)..size);
/// let Tail::Footer(footer) = ParquetFooter::parse("a.parquet", &tail, size)? else { panic!("fetch more") };
/// let columns = [footer.schema()[1].name.clone()];
/// let parts: Vec<_> = footer.ranges(&columns, 4096)?.into_iter().map(|range| (range.start, fetch(range))).collect();
/// assert_eq!(footer.decode(&columns, &parts)?.column("y")?.to_f64(), Some(vec![2.0]));
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug)]
pub struct ParquetFooter {
    name: String,
    metadata: ParquetMetaData,
    fields: Vec<Field>,
    rows: usize,
}

impl ParquetFooter {
    /// A tail that holds the footer of a small table of up to about twenty columns.
    pub const TAIL_BYTES: u64 = 2048;

    /// Parses `tail`, the last bytes of a file of `size` bytes. Errors carry `name`.
    pub fn parse(name: &str, tail: &[u8], size: u64) -> Result<Tail> {
        guarded(name, || {
            if tail.len() < TRAILER_BYTES && size >= TRAILER_BYTES as u64 {
                return Ok(Tail::Need(Self::TAIL_BYTES.min(size)));
            }
            let Some((rest, length)) = tail.strip_suffix(MAGIC).and_then(<[u8]>::split_last_chunk) else {
                return Err(Error::new(
                    "the file does not end as Parquet does: it is cut short, encrypted or of another format; copy or write it again",
                ));
            };
            let length = u32::from_le_bytes(*length) as usize;
            let needed = (length + TRAILER_BYTES) as u64;
            if needed > size || length > MAX_FOOTER_BYTES {
                return Err(damaged(format!("its footer claims {length} bytes")));
            }
            let Some(start) = rest.len().checked_sub(length) else { return Ok(Tail::Need(needed)) };
            nesting::check(&rest[start..])?;
            let metadata = ParquetMetaDataReader::decode_metadata(&rest[start..])
                .map_err(|_| damaged("its footer cannot be decoded"))?;
            Ok(Tail::Footer(Box::new(Self::new(name, metadata, size)?)))
        })
    }

    fn new(name: &str, metadata: ParquetMetaData, size: u64) -> Result<Self> {
        let mut rows = 0_usize;
        for group in metadata.row_groups() {
            rows = rows.saturating_add(
                usize::try_from(group.num_rows()).map_err(|_| damaged("its footer cannot be decoded"))?,
            );
            if !group.columns().iter().all(|chunk| range(chunk).is_some_and(|range| range.end <= size)) {
                return Err(damaged("a column lies outside it"));
            }
        }
        let columns = metadata.file_metadata().schema_descr().columns();
        limits::check_shape(0, columns.len())?;
        let fields =
            columns.iter().map(|column| Field { name: column.path().string(), kind: decode::kind(column) }).collect();
        Ok(Self { name: name.to_owned(), metadata, fields, rows })
    }

    pub fn schema(&self) -> &[Field] {
        &self.fields
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The byte ranges that hold these columns, in order. Those at most `max_gap` bytes apart are joined.
    pub fn ranges(&self, columns: &[String], max_gap: u64) -> Result<Vec<Range<u64>>> {
        let selected = self.select(Some(columns)).map_err(|error| error.in_file(&self.name))?;
        let mut ranges: Vec<_> = self.chunks(&selected).filter_map(range).filter(|range| !range.is_empty()).collect();
        ranges.sort_by_key(|range| range.start);
        ranges.dedup_by(|next, kept| {
            let near = next.start <= kept.end.saturating_add(max_gap);
            if near {
                kept.end = kept.end.max(next.end);
            }
            near
        });
        Ok(ranges)
    }

    /// Decodes these columns, in the file's order. Each part is an offset in the file and the bytes found there.
    ///
    /// Together the parts must cover [`Self::ranges`]. They may come in any order, overlap, and split a range.
    pub fn decode(&self, columns: &[String], parts: &[(u64, Bytes)]) -> Result<Table> {
        self.read(Some(columns), parts, "use the other columns")
    }

    /// `list_remedy` ends the error for a column of lists or maps.
    pub(super) fn read(&self, columns: Option<&[String]>, parts: &[(u64, Bytes)], list_remedy: &str) -> Result<Table> {
        guarded(&self.name, || {
            let (parts, mut text_bytes) = (Parts::new(parts), 0);
            let decode =
                |index: usize| decode::column(&self.metadata, index, self.rows, &parts, &mut text_bytes, list_remedy);
            Table::new(self.select(columns)?.into_iter().map(decode).collect::<Result<_>>()?)
        })
    }

    /// The indexes of these columns, if they are within the limits.
    fn select(&self, columns: Option<&[String]>) -> Result<Vec<usize>> {
        let names: Vec<_> = self.fields.iter().map(|field| field.name.as_str()).collect();
        let selected = options::select(&names, columns)?;
        let selected: Vec<_> = (0..names.len()).filter(|&index| selected[index]).collect();
        limits::check_shape(self.rows, selected.len())?;
        let size = |chunk: &ColumnChunkMetaData| chunk.uncompressed_size().max(chunk.compressed_size()) as u64;
        limits::check_bytes(self.chunks(&selected).map(size).fold(0, u64::saturating_add))?;
        Ok(selected)
    }

    fn chunks(&self, selected: &[usize]) -> impl Iterator<Item = &ColumnChunkMetaData> {
        self.metadata.row_groups().iter().flat_map(move |group| selected.iter().map(move |&index| group.column(index)))
    }
}

/// Where a chunk lies, unless the footer gives negative numbers.
pub(super) fn range(chunk: &ColumnChunkMetaData) -> Option<Range<u64>> {
    let start = u64::try_from(chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset())).ok()?;
    Some(start..start + u64::try_from(chunk.compressed_size()).ok()?)
}

pub(super) fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::new(format!("the Parquet file is damaged: {cause}; copy or write it again"))
}

/// Names the file in errors. The parquet crate panics on some damaged pages, and one bad blob must not end a worker.
fn guarded<T>(name: &str, read: impl FnOnce() -> Result<T>) -> Result<T> {
    let result = catch_unwind(AssertUnwindSafe(read)).unwrap_or_else(|_| Err(damaged("it cannot be decoded")));
    result.map_err(|error| error.in_file(name))
}
