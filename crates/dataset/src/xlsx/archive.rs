//! One pass over a workbook's zip archive, which checks its size and finds which features it uses.

use std::io::{self, Cursor, Read};

use memchr::memmem;

use super::create_corruption_error;
use crate::{Error, Result, limits, unsupported};

const CHUNK_BYTES: u64 = 64 << 10;
/// How much of a chunk is searched again with the next, in case a tag spans both.
const OVERLAP_BYTES: usize = 16;

/// Whether any worksheet may use each feature. Listing merged cells takes a second parse of the worksheet.
#[derive(Default)]
pub(super) struct Features {
    pub has_merged_cells: bool,
    pub has_formulas: bool,
}

/// Fails if the archive is not a workbook, or expands past the limit or past the sizes that it declares.
pub(super) fn scan(bytes: &[u8]) -> Result<Features> {
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(|_| create_corruption_error())?;
    if archive.index_for_name("xl/workbook.bin").is_some() {
        return Err(unsupported::create_error("an Excel binary workbook (.xlsb)", unsupported::SAVE_AS_XLSX));
    }
    let mut features = Features::default();
    let mut total_size = 0_u64;
    for index in 0..archive.len() {
        let entry = archive.by_index(index).map_err(|_| create_corruption_error())?;
        let declared_size = entry.size();
        total_size = total_size.saturating_add(declared_size);
        limits::check_expanded(total_size)?;
        if features.scan_part(entry.take(declared_size + 1)).map_err(|_| create_corruption_error())? > declared_size {
            return Err(Error::new("a part of the workbook is larger than its archive declares; save it again"));
        }
    }
    Ok(features)
}

impl Features {
    /// Searches `part` for tags, and returns its size.
    fn scan_part(&mut self, mut part: impl Read) -> io::Result<u64> {
        let mut buffer = Vec::new();
        let mut size = 0;
        loop {
            buffer.drain(..buffer.len().saturating_sub(OVERLAP_BYTES));
            match part.by_ref().take(CHUNK_BYTES).read_to_end(&mut buffer)? {
                0 => return Ok(size),
                byte_count => size += byte_count as u64,
            }
            self.has_merged_cells |= memmem::find(&buffer, b"mergeCells").is_some();
            self.has_formulas |= memmem::find(&buffer, b"</f>").is_some();
        }
    }
}
