//! The pages of a column chunk. The parquet crate allocates whatever a page claims, so each is checked here first.

use std::collections::VecDeque;
use std::sync::Arc;

use parquet::basic::{Compression, Encoding, Type};
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::ParquetError;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;

use super::footer::{damaged, range};
use super::parts::Parts;
use super::{codec, varint};
use crate::{Result, limits};

/// How much text that shares its prefixes may be spelled out at a time.
const BATCH_BYTES: usize = 64 << 20;

pub(super) struct Pages(VecDeque<Page>);

impl Pages {
    /// Decompresses the pages that hold a chunk's `rows`.
    pub fn read(parts: &Parts, chunk: &ColumnChunkMetaData, rows: usize) -> Result<Self> {
        let stored = Arc::new(parts.get(range(chunk).expect("checked with the footer"))?);
        let as_is = chunk
            .clone()
            .into_builder()
            .set_compression(Compression::UNCOMPRESSED)
            .build()
            .map_err(|_| damaged("a page cannot be decoded"))?;
        let mut reader =
            SerializedPageReader::new(stored, &as_is, rows, None).map_err(|_| damaged("a page cannot be decoded"))?;
        let (mut pages, mut values, mut bytes) = (VecDeque::new(), 0, 0);
        while values < rows
            && let Some(mut page) = reader.get_next_page().map_err(|_| damaged("a page cannot be decoded"))?
        {
            decompress(&mut page, chunk.compression())?;
            bytes += page.buffer().len() + size_of::<Page>();
            limits::check_expanded(bytes as u64)?;
            if !is_plausible(&page, chunk, rows) {
                return Err(damaged("a page claims more than its column can hold"));
            }
            values += if page.is_data_page() { page.num_values() as usize } else { 0 };
            pages.push_back(page);
        }
        Ok(Self(pages))
    }

    /// How many rows may be decoded at once. Each value that repeats a prefix can be as long as its whole page.
    pub fn batch_rows(&self) -> usize {
        let sharing = self.0.iter().filter(|page| page.encoding() == Encoding::DELTA_BYTE_ARRAY);
        sharing.map(|page| BATCH_BYTES.div_ceil(page.buffer().len().max(1))).min().unwrap_or(usize::MAX)
    }
}

fn decompress(page: &mut Page, compression: Compression) -> Result<()> {
    match page {
        Page::DataPage { buf, .. } | Page::DictionaryPage { buf, .. } => *buf = codec::decompress(compression, buf)?,
        Page::DataPageV2 { is_compressed: false, .. } => {}
        Page::DataPageV2 { buf, def_levels_byte_len, rep_levels_byte_len, .. } => {
            let levels = *def_levels_byte_len as usize + *rep_levels_byte_len as usize;
            let plain = buf.get(..levels).ok_or_else(|| damaged("a page is shorter than its levels"))?;
            *buf = [plain, &codec::decompress(compression, &buf.slice(levels..))?].concat().into();
        }
    }
    Ok(())
}

fn is_plausible(page: &Page, chunk: &ColumnChunkMetaData, rows: usize) -> bool {
    // Delta-coded text starts with runs of lengths, for which room is made before they are read.
    let runs = match (page, page.encoding()) {
        (Page::DictionaryPage { buf, num_values, .. }, _) => {
            let least_bytes = if chunk.column_type() == Type::BYTE_ARRAY { size_of::<u32>() } else { 1 };
            return *num_values as usize <= limits::MAX_ROWS.min(buf.len() / least_bytes);
        }
        (_, Encoding::DELTA_LENGTH_BYTE_ARRAY) => 1,
        (_, Encoding::DELTA_BYTE_ARRAY) => 2,
        _ => return true,
    };
    let values = after_levels(page, chunk.column_descr().max_def_level());
    values.is_some_and(|mut rest| (0..runs).all(|_| rest.is_empty() || skip_run(&mut rest, rows as u64).is_some()))
}

fn after_levels(page: &Page, max_level: i16) -> Option<&[u8]> {
    let levels = match page {
        Page::DataPageV2 { def_levels_byte_len, rep_levels_byte_len, .. } => {
            *def_levels_byte_len as usize + *rep_levels_byte_len as usize
        }
        _ if max_level == 0 => 0,
        Page::DataPage { def_level_encoding: Encoding::RLE, buf, .. } => {
            size_of::<u32>() + u32::from_le_bytes(*buf.first_chunk()?) as usize
        }
        _ => (page.num_values() as usize * (max_level.ilog2() + 1) as usize).div_ceil(8),
    };
    page.buffer().get(levels..)
}

/// Passes over delta-coded integers, unless there are more than `most` of them.
///
/// ```text
/// run   = block_values miniblocks count first block*      all four are varints
/// block = least_delta (width:1){miniblocks} miniblock*     only as many miniblocks as the values fill
/// ```
fn skip_run(rest: &mut &[u8], most: u64) -> Option<()> {
    let (block_values, miniblocks, count, _first) = (varint(rest)?, varint(rest)?, varint(rest)?, varint(rest)?);
    let miniblock_values = block_values.checked_div(miniblocks).filter(|&values| values > 0 && count <= most)?;
    let mut left = count.saturating_sub(1);
    while left > 0 {
        varint(rest)?;
        for &width in rest.split_off(..usize::try_from(miniblocks).ok()?)? {
            let bytes = if left > 0 { miniblock_values.checked_mul(width.into())? / 8 } else { 0 };
            // Some writers do not pad the last miniblock.
            *rest = rest.get(usize::try_from(bytes).ok()?..).unwrap_or_default();
            left = left.saturating_sub(miniblock_values);
        }
    }
    Some(())
}

impl PageReader for Pages {
    fn get_next_page(&mut self) -> Result<Option<Page>, ParquetError> {
        Ok(self.0.pop_front())
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>, ParquetError> {
        Ok(self.0.front().map(|page| {
            let values = page.is_data_page().then_some(page.num_values() as usize);
            PageMetadata { num_rows: values, num_levels: values, is_dict: page.is_dictionary_page() }
        }))
    }

    fn skip_next_page(&mut self) -> Result<(), ParquetError> {
        self.get_next_page().map(drop)
    }
}

impl Iterator for Pages {
    type Item = Result<Page, ParquetError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}
