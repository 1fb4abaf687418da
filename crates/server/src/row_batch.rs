//! Splits work over any number of rows into transactions of bounded size.

use bytes::Bytes;
use lazulite_store::{Row, successor};

use crate::error::Result;

/// These two limits bound a batch's memory, and the time for which its transaction delays other writes.
pub const MAX_BATCH_ROWS: usize = 500;
const MAX_BATCH_BYTES: usize = 2 << 20;

pub struct RowBatch {
    pub rows: Vec<Row>,
    /// The key at which the next batch starts, or `None` if no row is left.
    pub next_key: Option<Bytes>,
}

impl RowBatch {
    /// Takes the first rows of a scan, up to [`MAX_BATCH_ROWS`] and until they total [`MAX_BATCH_BYTES`].
    pub fn read(scan: impl Iterator<Item = lazulite_store::Result<Row>>) -> Result<Self> {
        let mut rows: Vec<Row> = Vec::new();
        let mut batch_bytes = 0;
        for row in scan {
            let (key, value) = row?;
            batch_bytes += key.len() + value.len();
            // A scanned key shares the buffer of its values, and the key of a delete stays in memory long after them.
            rows.push((Bytes::copy_from_slice(&key), value));
            if rows.len() == MAX_BATCH_ROWS || batch_bytes >= MAX_BATCH_BYTES {
                return Ok(Self { rows, next_key: Some(successor(&key)) });
            }
        }
        Ok(Self { rows, next_key: None })
    }
}
