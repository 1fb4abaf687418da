//! Decompresses a page into the room that its data turns out to need, whatever its header says.

use bytes::Bytes;
use lz4_flex::block::DecompressError;
use parquet::basic::Compression;
use zstd::zstd_safe::{find_frame_compressed_size, get_frame_content_size};

use super::footer::damaged;
use crate::compression::expand;
use crate::{Error, Result, limits};

pub(super) fn decompress(compression: Compression, page: &Bytes) -> Result<Bytes> {
    let input = &page[..];
    match compression {
        _ if input.is_empty() => Ok(Bytes::new()),
        Compression::UNCOMPRESSED => Ok(page.clone()),
        Compression::SNAPPY => snappy(input),
        Compression::ZSTD(_) => zstd(input),
        Compression::GZIP(_) => expand("gzip", input.len(), || Ok(flate2::bufread::MultiGzDecoder::new(input))),
        Compression::BROTLI(_) => expand("Brotli", input.len(), || Ok(brotli::Decompressor::new(input, 4096))),
        Compression::LZ4_RAW => lz4_block(input).map(Bytes::from),
        // Writers have put three different things under this name.
        Compression::LZ4 if input.starts_with(b"\x04\x22\x4d\x18") => {
            expand("LZ4", input.len(), || Ok(lz4_flex::frame::FrameDecoder::new(input)))
        }
        Compression::LZ4 => lz4_of_hadoop(input).map_or_else(|| lz4_block(input), Ok).map(Bytes::from),
        Compression::LZO => Err(Error::new("the file is compressed with LZO, which is not read")),
    }
}

fn snappy(input: &[u8]) -> Result<Bytes> {
    /// Its densest element copies 64 bytes, and takes three.
    const MAX_RATIO: usize = 22;
    let size = snap::raw::decompress_len(input).map_err(|_| damaged("a page cannot be decompressed"))?;
    if size / MAX_RATIO > input.len() {
        return Err(damaged(format!("a page of {} bytes claims to hold {size}", input.len())));
    }
    limits::check_expanded(size as u64)?;
    snap::raw::Decoder::new()
        .decompress_vec(input)
        .map(Bytes::from)
        .map_err(|_| damaged("a page cannot be decompressed"))
}

fn zstd(input: &[u8]) -> Result<Bytes> {
    /// A page of a usual size that states it is read in one pass.
    const USUAL_BYTES: u64 = 16 << 20;
    match get_frame_content_size(input) {
        Ok(Some(size @ ..=USUAL_BYTES)) if find_frame_compressed_size(input) == Ok(input.len()) => {
            zstd::bulk::decompress(input, size as usize)
                .map(Bytes::from)
                .map_err(|_| damaged("a page cannot be decompressed"))
        }
        _ => expand("zstd", input.len(), || zstd::Decoder::with_buffer(input)),
    }
}

/// A block does not state its size, so it gets more room until it fits.
fn lz4_block(input: &[u8]) -> Result<Vec<u8>> {
    let mut room = 4 * input.len();
    loop {
        match lz4_flex::block::decompress(input, room.min(limits::MAX_BYTES)) {
            Err(DecompressError::OutputTooSmall { expected, .. }) => {
                limits::check_expanded(expected as u64)?;
                room = 2 * expected;
            }
            outcome => return outcome.map_err(|_| damaged("a page cannot be decompressed")),
        }
    }
}

/// Blocks that each follow their size and their stored size, as big-endian `u32`.
fn lz4_of_hadoop(mut input: &[u8]) -> Option<Vec<u8>> {
    let mut output = Vec::new();
    while !input.is_empty() {
        let mut number = || Some(u32::from_be_bytes(input.split_off(..4)?.try_into().ok()?) as usize);
        let (size, stored) = (number()?, number()?);
        limits::check_expanded((output.len() + size) as u64).ok()?;
        output.extend(lz4_block(input.split_off(..stored)?).ok().filter(|block| block.len() == size)?);
    }
    Some(output)
}
