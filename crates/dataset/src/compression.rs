//! gzip and zstd around a whole file.

use std::io::{self, Read, Write};

use bytes::Bytes;

use crate::limits::{self, MAX_BYTES};
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    None,
    Gzip,
    Zstd,
}

impl Compression {
    /// The compression that a file name ends with, and the rest of the name, in lower case.
    pub(crate) fn split_name(name: &str) -> (String, Self) {
        let name = name.to_ascii_lowercase();
        match name.rsplit_once('.') {
            Some((rest, "gz" | "gzip")) => (rest.to_owned(), Self::Gzip),
            Some((rest, "zst" | "zstd")) => (rest.to_owned(), Self::Zstd),
            _ => (name, Self::None),
        }
    }

    pub fn compress(self, bytes: Vec<u8>) -> Result<Vec<u8>> {
        const ZSTD_LEVEL: i32 = 9;
        match self {
            Self::None => Ok(bytes),
            Self::Gzip => {
                let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
                encoder.write_all(&bytes).and_then(|()| encoder.finish())
            }
            Self::Zstd => zstd::bulk::Compressor::new(ZSTD_LEVEL).and_then(|mut compressor| {
                compressor.include_checksum(true)?;
                compressor.compress(&bytes)
            }),
        }
        .map_err(Error::new)
    }
}

/// Undoes the compression that the first bytes announce, if any.
pub(crate) fn decompress(bytes: Bytes) -> Result<Bytes> {
    match *bytes {
        [0x1f, 0x8b, ..] => expand("gzip", bytes.len(), || Ok(flate2::bufread::MultiGzDecoder::new(&*bytes))),
        // The second is a skippable frame, which parallel compressors put first.
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50, 0x2a, 0x4d, 0x18, ..] => {
            expand("zstd", bytes.len(), || zstd::Decoder::with_buffer(&*bytes))
        }
        _ => Ok(bytes),
    }
}

/// Reads all of what `open` gives, from `size` bytes of compressed data.
pub(crate) fn expand<R: Read>(codec: &str, size: usize, open: impl Fn() -> io::Result<R>) -> Result<Bytes> {
    /// Data that grows more than this is measured before it is kept, so a bomb is refused in little memory.
    const USUAL_RATIO: usize = 100;
    let damaged = |_| Error::new(format!("the {codec} data is damaged or cut short; copy or compress the file again"));
    let usual = size.saturating_mul(USUAL_RATIO).min(MAX_BYTES / 2);
    let (mut decoder, mut expanded) = (open().map_err(damaged)?, Vec::new());
    decoder.by_ref().take(usual as u64).read_to_end(&mut expanded).map_err(damaged)?;
    let rest = io::copy(&mut decoder.take(MAX_BYTES as u64), &mut io::sink()).map_err(damaged)?;
    if rest > 0 {
        let total = expanded.len() as u64 + rest;
        limits::check_expanded(total)?;
        expanded = Vec::with_capacity(total as usize);
        open().and_then(|mut decoder| decoder.read_to_end(&mut expanded)).map_err(damaged)?;
    }
    Ok(expanded.into())
}
