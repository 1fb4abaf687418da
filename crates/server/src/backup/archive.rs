//! The bytes of an archive. Numbers are big-endian.
//!
//! ```text
//! archive = header frame*
//! header  = "LAZULITE" format:4 taken:8 checksum:8    in every format; `taken` is in ticks since 1970
//! frame   = length:4 ~length:4 record* checksum:8     the length and the checksum are the records'
//! record  = kind:1 length:4 body
//! row     = key-length:2 key value                    the body of ROW and of ROW_WITH_CONTENT
//! ```
//!
//! Checksums are CRC-64/NVME. A frame's is mixed with the header's and with its own offset, so that a frame from
//! another place or another archive fails too. Only an archive that stops at its END record is whole.

use std::io::Read;

use bytes::{Buf, BufMut, Bytes};
use crc_fast::crc64_nvme;
use lazulite_store::FORMAT_VERSION;
use lazulite_wire::Timestamp;
use serde::Serialize;

use super::{Error, Result};

const MAGIC: &[u8; 8] = b"LAZULITE";
const HEADER_BYTES: usize = 28;
const LENGTH_BYTES: usize = 8;
const CHECKSUM_BYTES: usize = 8;
/// A frame ends with the record that takes it past this size.
const FRAME_BYTES: usize = 512 << 10;
/// No record is near this size. It bounds a reader's memory.
const MAX_FRAME_BYTES: usize = 64 << 20;

const ROW: u8 = 1;
const ROW_WITH_CONTENT: u8 = 2;
const DATA: u8 = 3;
const END: u8 = 4;
const LOST: u8 = 5;
const DAMAGE: u8 = 6;
const ABANDONED: u8 = 7;

pub enum Record<'a> {
    /// Rows come in key order. Content follows the first row that names it, and no other.
    Row {
        key: &'a [u8],
        value: &'a [u8],
        has_content: bool,
    },
    /// The next piece of the last row's content.
    Data(&'a [u8]),
    End(Totals),
    /// The rest of the last row's content is damaged on the server.
    Lost,
    /// Something that is damaged on the server, in users' terms.
    Damage(&'a str),
    /// Why the server could not go on.
    Abandoned(&'a str),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Totals {
    pub rows: u64,
    pub content_bytes: u64,
}

impl Totals {
    pub(super) fn count(&mut self, record: &Record) {
        match record {
            Record::Row { .. } => self.rows += 1,
            Record::Data(data) => self.content_bytes += data.len() as u64,
            _ => {}
        }
    }
}

impl<'a> Record<'a> {
    fn encode(&self, frame: &mut Vec<u8>) {
        let mut put = |kind: u8, parts: &[&[u8]]| {
            frame.put_u8(kind);
            frame.put_u32(parts.iter().map(|part| part.len() as u32).sum());
            parts.iter().for_each(|part| frame.extend_from_slice(part));
        };
        match *self {
            Self::Row { key, value, has_content } => {
                put(if has_content { ROW_WITH_CONTENT } else { ROW }, &[&(key.len() as u16).to_be_bytes(), key, value])
            }
            Self::Data(data) => put(DATA, &[data]),
            Self::End(totals) => put(END, &[&totals.rows.to_be_bytes(), &totals.content_bytes.to_be_bytes()]),
            Self::Lost => put(LOST, &[]),
            Self::Damage(text) => put(DAMAGE, &[text.as_bytes()]),
            Self::Abandoned(text) => put(ABANDONED, &[text.as_bytes()]),
        }
    }

    fn decode(rest: &mut &'a [u8]) -> Option<Self> {
        let (kind, length) = (rest.try_get_u8().ok()?, rest.try_get_u32().ok()?);
        let mut body = rest.split_off(..length as usize)?;
        Some(match kind {
            ROW | ROW_WITH_CONTENT => {
                let key_length = body.try_get_u16().ok()?;
                let (key, value) = body.split_at_checked(key_length.into())?;
                Self::Row { key, value, has_content: kind == ROW_WITH_CONTENT }
            }
            DATA => Self::Data(body),
            END => Self::End(Totals { rows: body.try_get_u64().ok()?, content_bytes: body.try_get_u64().ok()? }),
            LOST => Self::Lost,
            DAMAGE => Self::Damage(str::from_utf8(body).ok()?),
            ABANDONED => Self::Abandoned(str::from_utf8(body).ok()?),
            _ => return None,
        })
    }
}

fn checksum(id: u64, offset: u64, records: &[u8]) -> u64 {
    crc64_nvme(records) ^ id ^ offset
}

pub struct Writer {
    id: u64,
    offset: u64,
    frame: Vec<u8>,
}

impl Writer {
    /// Returns the header too.
    pub fn new(taken: Timestamp) -> (Self, Bytes) {
        let mut header = [&MAGIC[..], &FORMAT_VERSION.to_be_bytes(), &taken.ticks().to_be_bytes()].concat();
        let id = crc64_nvme(&header);
        header.put_u64(id);
        (Self { id, offset: HEADER_BYTES as u64, frame: empty_frame() }, header.into())
    }

    /// Returns the frame that this record filled, or that it ended the archive with.
    pub fn push(&mut self, record: &Record) -> Option<Bytes> {
        record.encode(&mut self.frame);
        if self.frame.len() < FRAME_BYTES && !matches!(record, Record::End(_) | Record::Abandoned(_)) {
            return None;
        }
        let mut frame = std::mem::replace(&mut self.frame, empty_frame());
        let length = (frame.len() - LENGTH_BYTES) as u32;
        frame[..LENGTH_BYTES].copy_from_slice([length, !length].map(u32::to_be_bytes).as_flattened());
        frame.put_u64(checksum(self.id, self.offset, &frame[LENGTH_BYTES..]));
        self.offset += frame.len() as u64;
        Some(frame.into())
    }
}

fn empty_frame() -> Vec<u8> {
    let mut frame = Vec::with_capacity(FRAME_BYTES + FRAME_BYTES / 4);
    frame.put_bytes(0, LENGTH_BYTES);
    frame
}

pub struct Reader<R> {
    input: R,
    /// The header's checksum, which tells this archive from others.
    pub id: u64,
    pub taken: Timestamp,
    offset: u64,
    /// The records of one frame, and how many bytes of them are still to be read.
    records: Vec<u8>,
    unread: usize,
}

impl<R: Read> Reader<R> {
    pub fn open(mut input: R) -> Result<Self> {
        let mut header = Vec::new();
        input.by_ref().take(HEADER_BYTES as u64).read_to_end(&mut header)?;
        let mut fields = header.strip_prefix(MAGIC).ok_or(Error::NotAnArchive)?;
        if header.len() < HEADER_BYTES {
            return Err(Error::CutOff);
        }
        let (format, taken, id) = (fields.get_u32(), Timestamp::from_ticks(fields.get_i64()), fields.get_u64());
        if id != crc64_nvme(&header[..HEADER_BYTES - CHECKSUM_BYTES]) {
            return Err(Error::Malformed("its header fails its checksum"));
        }
        // Every format so far has the same frames, and later ones only add kinds of rows.
        if format > FORMAT_VERSION {
            return Err(Error::NewerFormat(format));
        }
        Ok(Self { input, id, taken, offset: HEADER_BYTES as u64, records: Vec::new(), unread: 0 })
    }

    /// Nothing of a frame is returned before all of it has passed its checksum.
    pub fn next(&mut self) -> Result<Record<'_>> {
        if self.unread == 0 {
            self.read_frame()?;
        }
        let mut rest = &self.records[self.records.len() - self.unread..];
        let record = Record::decode(&mut rest).ok_or(Error::Malformed("a record cannot be read"))?;
        self.unread = rest.len();
        if matches!(record, Record::End(_)) && (self.unread > 0 || self.input.read(&mut [0])? > 0) {
            return Err(Error::Malformed("it goes on after its end"));
        }
        Ok(record)
    }

    fn read_frame(&mut self) -> Result<()> {
        let (mut lengths, mut stored) = ([[0; 4]; 2], [0; CHECKSUM_BYTES]);
        self.input.read_exact(lengths.as_flattened_mut())?;
        let [length, inverse] = lengths.map(u32::from_be_bytes);
        if length != !inverse || length as usize > MAX_FRAME_BYTES {
            return Err(Error::Malformed("a frame's length is wrong, so nothing after it can be read"));
        }
        self.records.resize(length as usize, 0);
        self.input.read_exact(&mut self.records)?;
        self.input.read_exact(&mut stored)?;
        let start = self.offset;
        self.offset += (LENGTH_BYTES + self.records.len() + CHECKSUM_BYTES) as u64;
        if u64::from_be_bytes(stored) != checksum(self.id, start, &self.records) {
            return Err(Error::BadFrame(start, self.offset));
        }
        self.unread = self.records.len();
        Ok(())
    }
}
