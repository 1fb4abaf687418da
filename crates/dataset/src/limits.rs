//! What the readers refuse.

use crate::{Error, Result};

/// A file's size, before and after decompression, and the text in a table.
pub const MAX_BYTES: usize = 1 << 30;
pub const MAX_ROWS: usize = 50_000_000;
pub const MAX_COLUMNS: usize = 16_384;
/// Rows times columns.
pub const MAX_CELLS: usize = 100_000_000;
/// Levels of XML elements, JSON values or Parquet groups.
pub const MAX_DEPTH: usize = 64;
/// Digits in an exact decimal.
pub const MAX_DIGITS: u8 = 38;

pub(crate) fn check_bytes(bytes: u64) -> Result<()> {
    check(bytes <= MAX_BYTES as u64, MAX_BYTES >> 20, "MiB")
}

pub(crate) fn check_expanded(bytes: u64) -> Result<()> {
    check_bytes(bytes).map_err(|error| Error::new(format!("once decompressed, {error}")))
}

#[inline]
pub(crate) fn check_shape(rows: usize, columns: usize) -> Result<()> {
    check(rows <= MAX_ROWS, MAX_ROWS, "rows")?;
    check(columns <= MAX_COLUMNS, MAX_COLUMNS, "columns")?;
    check_cells(rows.saturating_mul(columns))
}

#[inline]
pub(crate) fn check_cells(cells: usize) -> Result<()> {
    check(cells <= MAX_CELLS, MAX_CELLS, "cells")
}

pub(crate) fn check_depth(depth: usize) -> Result<()> {
    check(depth <= MAX_DEPTH, MAX_DEPTH, "levels of nesting")
}

#[inline]
fn check(within: bool, limit: usize, unit: &str) -> Result<()> {
    within.ok_or_else(|| Error::new(format!("the data is over the limit of {limit} {unit}; split or reduce it")))
}
