//! Structured message bodies, which carry checksums among the content. Numbers are little-endian.
//!
//! ```text
//! message = version:1 length:8 flags:2 segments:2 segment* crc:8
//! segment = number:2 size:8 content crc:8          numbers start at 1, and each CRC is CRC-64/NVME
//! ```

use bytes::{Buf, BufMut, Bytes, BytesMut};
use crc_fast::{CrcAlgorithm, Digest};
use futures_util::{StreamExt, TryStreamExt, stream};
use lazulite_wire::ErrorCode::{Crc64Mismatch, InvalidInput};

use crate::error::{Error, Result, ensure};
use crate::request::Request;
use crate::response::ByteStream;

pub const HEADER: &str = "x-ms-structured-body";
pub const FORMAT: &str = "XSM/1.0; properties=crc64";
const MESSAGE_HEAD_BYTES: usize = 13;
const SEGMENT_HEAD_BYTES: usize = 10;
const CRC_BYTES: usize = 8;
const VERSION: u8 = 1;
const HAS_CRC: u16 = 1;
const SEGMENT_BYTES: u64 = 4 << 20;

pub fn is_requested(request: &Request) -> Result<bool> {
    Ok(request.header_choice(HEADER, &[(FORMAT, ())])?.is_some())
}

pub fn crc64() -> Digest {
    Digest::new(CrcAlgorithm::Crc64Nvme)
}

/// The length of a message that holds `content_length` bytes in `segment_count` segments.
fn get_message_length(content_length: u64, segment_count: u16) -> u64 {
    let framing = MESSAGE_HEAD_BYTES + CRC_BYTES + usize::from(segment_count) * (SEGMENT_HEAD_BYTES + CRC_BYTES);
    content_length.saturating_add(framing as u64)
}

pub fn get_max_message_length(content_length: u64) -> u64 {
    get_message_length(content_length, u16::MAX)
}

fn build_content_length_error() -> Error {
    InvalidInput.because("The message's content does not have the length in x-ms-structured-content-length.").into()
}

fn malformed() -> Error {
    InvalidInput.because("The body is not a valid structured message.").into()
}

/// Takes a message apart as its pieces arrive. It never returns more content than was declared.
pub struct Decoder {
    length: u64,
    /// The declared content that no segment's head has announced yet.
    unassigned: u64,
    expecting: Field,
    /// The start of a field that a piece's end has cut.
    partial: Vec<u8>,
    segments: u16,
    number: u16,
    crcs: [Digest; 2],
}

#[derive(Clone, Copy, PartialEq)]
enum Field {
    MessageHead,
    SegmentHead,
    Content(u64),
    SegmentCrc,
    MessageCrc,
    Nothing,
}

impl Decoder {
    /// For a message of `length` bytes in all, which is declared to hold `content_length` bytes of content.
    pub fn new(length: u64, content_length: u64) -> Self {
        Self {
            length,
            unassigned: content_length,
            expecting: Field::MessageHead,
            partial: Vec::new(),
            segments: 0,
            number: 0,
            crcs: [crc64(), crc64()],
        }
    }

    /// Consumes `input` up to the end of its next run of content, and returns that.
    pub fn next_content(&mut self, input: &mut Bytes) -> Result<Option<Bytes>> {
        while !input.is_empty() {
            let size = match self.expecting {
                Field::Content(left) => {
                    let content = input.split_to(left.min(input.len() as u64) as usize);
                    self.crcs.iter_mut().for_each(|crc| crc.update(&content));
                    let left = left - content.len() as u64;
                    self.expecting = if left == 0 { Field::SegmentCrc } else { Field::Content(left) };
                    return Ok(Some(content));
                }
                Field::MessageHead => MESSAGE_HEAD_BYTES,
                Field::SegmentHead => SEGMENT_HEAD_BYTES,
                Field::SegmentCrc | Field::MessageCrc => CRC_BYTES,
                Field::Nothing => return Err(malformed()),
            };
            self.partial.put(input.split_to(input.len().min(size - self.partial.len())));
            if self.partial.len() == size {
                let field = std::mem::take(&mut self.partial);
                self.expecting = self.read_field(&field)?;
            }
        }
        Ok(None)
    }

    pub fn finish(&self) -> Result<()> {
        (self.expecting == Field::Nothing).ok_or_else(malformed)
    }

    /// Returns the field that follows.
    fn read_field(&mut self, mut field: &[u8]) -> Result<Field> {
        match self.expecting {
            Field::MessageHead
                if (field.get_u8(), field.get_u64_le(), field.get_u16_le()) == (VERSION, self.length, HAS_CRC) =>
            {
                self.segments = field.get_u16_le();
                if get_message_length(self.unassigned, self.segments) != self.length {
                    return Err(build_content_length_error());
                }
            }
            Field::SegmentHead if field.get_u16_le() == self.number + 1 => {
                self.number += 1;
                let segment_size = field.get_u64_le();
                self.unassigned = self.unassigned.checked_sub(segment_size).ok_or_else(build_content_length_error)?;
                return Ok(Field::Content(segment_size));
            }
            Field::SegmentCrc => ensure(field.get_u64_le() == self.crcs[0].finalize_reset(), Crc64Mismatch)?,
            Field::MessageCrc => {
                return ensure(field.get_u64_le() == self.crcs[1].finalize(), Crc64Mismatch).map(|()| Field::Nothing);
            }
            _ => return Err(malformed()),
        }
        Ok(if self.number < self.segments { Field::SegmentHead } else { Field::MessageCrc })
    }
}

/// Wraps `size` bytes of content as a message, and returns its length with it.
pub fn encode(size: u64, content: ByteStream) -> (u64, ByteStream) {
    let segment_size = SEGMENT_BYTES.max(size.div_ceil(u16::MAX.into()));
    let segments = size.div_ceil(segment_size).max(1) as u16;
    let length = get_message_length(size, segments);
    let mut encoder = Encoder { segment_size, unassigned: size, left: 0, number: 0, crcs: [crc64(), crc64()] };
    let mut head = BytesMut::new();
    head.put_u8(VERSION);
    head.put_u64_le(length);
    head.put_u16_le(HAS_CRC);
    head.put_u16_le(segments);
    encoder.begin_segment(&mut head);
    if size == 0 {
        encoder.end_segment(&mut head);
    }
    let pieces = content.map_ok(move |piece| stream::iter(encoder.wrap(piece)).map(Ok)).try_flatten();
    (length, stream::iter([Ok(head.freeze())]).chain(pieces).boxed())
}

struct Encoder {
    segment_size: u64,
    /// The content that no segment's head has announced yet.
    unassigned: u64,
    /// What the current segment still needs.
    left: u64,
    number: u16,
    crcs: [Digest; 2],
}

impl Encoder {
    fn wrap(&mut self, mut piece: Bytes) -> Vec<Bytes> {
        let mut out = Vec::new();
        while !piece.is_empty() && self.left > 0 {
            let content = piece.split_to(self.left.min(piece.len() as u64) as usize);
            self.crcs.iter_mut().for_each(|crc| crc.update(&content));
            self.left -= content.len() as u64;
            out.push(content);
            if self.left == 0 {
                let mut between = BytesMut::new();
                self.end_segment(&mut between);
                out.push(between.freeze());
            }
        }
        out
    }

    fn begin_segment(&mut self, out: &mut BytesMut) {
        self.left = self.segment_size.min(self.unassigned);
        self.unassigned -= self.left;
        self.number += 1;
        out.put_u16_le(self.number);
        out.put_u64_le(self.left);
    }

    fn end_segment(&mut self, out: &mut BytesMut) {
        out.put_u64_le(self.crcs[0].finalize_reset());
        if self.unassigned > 0 { self.begin_segment(out) } else { out.put_u64_le(self.crcs[1].finalize()) }
    }
}
