//! Encodes and decodes one batch of a journal.

use std::io::{self, Read, Write};
use std::ops::Range;

use bytes::{Buf, BufMut};
use lsm_tree::SeqNo;
use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

use crate::embedded::trees::TreeKind;
use crate::keys;
use crate::txn::Changes;

const START_TAG: u8 = 1;
const ITEM_TAG: u8 = 2;
const END_TAG: u8 = 3;
const MAGIC: &[u8] = b"FJL\x03";
/// The size of a batch's header, and of its trailer.
const FRAME_BYTES: usize = 13;
const ITEM_HEADER_BYTES: usize = 21;
/// The offset of `key_length` in an item.
const LENGTHS_OFFSET: usize = 11;
/// In format 1, flushes and compactions could take sequence numbers between the marker's and the batch's.
const MAX_SEQNO_GAP: u64 = 1 << 32;

/// The value of the COMMIT row, which is each batch's last item.
#[derive(Clone, Copy, Default)]
pub(in crate::embedded) struct CommitMarker {
    /// Counts from 1, with no gaps.
    pub(in crate::embedded) commit: u64,
    /// A lower bound of the batch's `seqno`, which the checksum does not cover.
    pub(in crate::embedded) min_seqno: SeqNo,
    /// The store's time after the commit's jobs ran. Format 1 has none, which reads as 0.
    pub(in crate::embedded) time_micros: u64,
}

impl CommitMarker {
    pub(in crate::embedded) fn encode(self) -> Vec<u8> {
        [self.commit, self.min_seqno, self.time_micros].map(u64::to_be_bytes).concat()
    }

    pub(in crate::embedded) fn decode(mut value: &[u8]) -> Option<Self> {
        let commit = value.try_get_u64().ok()?;
        let min_seqno = value.try_get_u64().ok()?;
        Some(Self { commit, min_seqno, time_micros: value.try_get_u64().unwrap_or(0) })
    }
}

/// Writes a batch whose `seqno` is the marker's. Returns its size.
pub(super) fn write_batch(output: &mut impl Write, changes: &Changes, marker: CommitMarker) -> io::Result<u64> {
    output.write_all(&[START_TAG])?;
    output.write_all(&(changes.len() as u32 + 1).to_le_bytes())?;
    output.write_all(&marker.min_seqno.to_le_bytes())?;

    let marker_value = marker.encode();
    let items = changes.iter().map(|(key, value)| (&key[..], value.as_deref()));
    let mut hasher = Xxh3Default::new();
    let mut size = 2 * FRAME_BYTES;
    for (key, value) in items.chain([(&[keys::COMMIT][..], Some(&marker_value[..]))]) {
        let bytes = value.unwrap_or_default();
        let mut header = [0; ITEM_HEADER_BYTES];
        let mut fields = &mut header[..];
        fields.put_slice(&[ITEM_TAG, u8::from(value.is_none()), 0]);
        fields.put_u64_le(TreeKind::of_key(key).id());
        fields.put_u16_le(key.len() as u16);
        fields.put_u32_le(bytes.len() as u32);
        fields.put_u32_le(bytes.len() as u32);
        for part in [&header[..], key, bytes] {
            hasher.update(part);
            output.write_all(part)?;
            size += part.len();
        }
    }

    output.write_all(&[END_TAG])?;
    output.write_all(&hasher.digest().to_le_bytes())?;
    output.write_all(MAGIC)?;
    Ok(size as u64)
}

/// A batch that was read. Its buffers are reused for the next.
#[derive(Default)]
pub(in crate::embedded) struct Batch {
    pub(in crate::embedded) marker: CommitMarker,
    pub(in crate::embedded) seqno: SeqNo,
    bytes: Vec<u8>,
    /// The ranges in `bytes` of each key, and of its value unless it is deleted.
    items: Vec<(Range<usize>, Option<Range<usize>>)>,
}

impl Batch {
    /// Reads the next batch. Returns false, or fails with `UnexpectedEof`, unless a valid one comes next.
    pub(super) fn read_next(&mut self, input: &mut impl Read) -> io::Result<bool> {
        let mut frame = [0; FRAME_BYTES];
        input.read_exact(&mut frame)?;
        let mut fields = &frame[..];
        if fields.get_u8() != START_TAG {
            return Ok(false);
        }
        let item_count = fields.get_u32_le();
        self.seqno = fields.get_u64_le();

        self.bytes.clear();
        self.items.clear();
        for _ in 0..item_count {
            let mut header = [0; ITEM_HEADER_BYTES];
            input.read_exact(&mut header)?;
            if header[0] != ITEM_TAG {
                return Ok(false);
            }
            self.bytes.extend(header);
            let mut lengths = &header[LENGTHS_OFFSET..];
            let key = self.bytes.len()..self.bytes.len() + usize::from(lengths.get_u16_le());
            let value = key.end..key.end + lengths.get_u32_le() as usize;
            input.take((value.end - key.start) as u64).read_to_end(&mut self.bytes)?;
            self.items.push((key, (header[1] == 0).then_some(value)));
        }

        input.read_exact(&mut frame)?;
        let mut fields = &frame[..];
        if fields.get_u8() != END_TAG || fields.get_u64_le() != xxh3_64(&self.bytes) || fields != MAGIC {
            return Ok(false);
        }
        let Some(marker) = self.changes().next_back().and_then(|(_, value)| CommitMarker::decode(value?)) else {
            return Ok(false);
        };
        self.marker = marker;
        Ok(self.seqno.checked_sub(marker.min_seqno).is_some_and(|gap| gap < MAX_SEQNO_GAP))
    }

    pub(super) fn size(&self) -> u64 {
        (self.bytes.len() + 2 * FRAME_BYTES) as u64
    }

    /// Each key with its new value, or with `None` if it is deleted.
    pub(in crate::embedded) fn changes(&self) -> impl DoubleEndedIterator<Item = (&[u8], Option<&[u8]>)> {
        self.items.iter().map(|(key, value)| (&self.bytes[key.clone()], value.clone().map(|value| &self.bytes[value])))
    }
}
