//! Where a blob's bytes are, and who else refers to them.
//!
//! A generation is a set of extent rows, keyed by where each ends, so that one forward scan finds any range. Heads of
//! one name share generations, and generations share content. A SHARES row counts the references beyond the first, so
//! what is not shared needs none.

use std::ops::Range;

use lazulite_store::{Content, KeyRange, Prefetch, Txn, View};
use lazulite_wire::Timestamp;
use serde::{Deserialize, Serialize};

use super::head::{Data, Head};
use crate::error::Result;
use crate::keys::{self, Id, Key};
use crate::row;

#[derive(Clone, Serialize, Deserialize)]
pub struct Extent {
    /// `None` marks pages that were cleared, which a diff must report.
    pub content: Option<Content>,
    /// Where in the content this extent starts.
    pub skip: u64,
    pub range: Range<u64>,
    /// Empty but in a block blob.
    pub block_id: Vec<u8>,
    pub written: Timestamp,
}

impl Extent {
    /// All of `content`, placed at `offset`.
    pub fn new(content: Content, offset: u64, written: Timestamp) -> Self {
        Self { content: Some(content), skip: 0, range: offset..offset + content.size(), block_id: Vec::new(), written }
    }

    pub fn cleared(range: Range<u64>, written: Timestamp) -> Self {
        Self { content: None, skip: 0, range, block_id: Vec::new(), written }
    }

    pub fn size(&self) -> u64 {
        self.range.end - self.range.start
    }

    /// The part within `range`, if there is one.
    pub fn clip(&self, range: &Range<u64>) -> Option<Self> {
        let range = self.range.start.max(range.start)..self.range.end.min(range.end);
        (!range.is_empty()).then(|| Self { skip: self.skip + (range.start - self.range.start), range, ..self.clone() })
    }
}

/// The extents, uncommitted blocks and reference counts of one blob name.
#[derive(Clone, Copy)]
pub struct Stash {
    container: Id,
    /// A hash of the name. It only groups rows, so two names may share one.
    owner: [u8; 8],
}

impl Stash {
    pub fn new(container: Id, name: &str) -> Self {
        Self { container, owner: crc_fast::crc64_nvme(name.as_bytes()).to_be_bytes() }
    }

    /// The stash that an EXTENT or BLOCK key is in.
    pub fn of_key(container: Id, key: &[u8]) -> Result<Self> {
        Ok(Self { container, owner: *key[keys::PREFIX_BYTES..].first_chunk().ok_or_else(row::damaged::<Self>)? })
    }

    pub fn key(self, kind: u8) -> Key {
        self.container.key(kind).bytes(&self.owner)
    }

    /// What follows the container's id in the keys of a generation's rows.
    pub fn generation_prefix(self, generation: Id) -> Vec<u8> {
        [self.owner, generation.0].concat()
    }

    pub fn generation(self, kind: u8, generation: Id) -> Key {
        self.key(kind).bytes(&generation.0)
    }

    pub fn prefetch(self, kind: u8, rows: usize, prefetch: &mut Prefetch) {
        prefetch.range(self.key(kind).range(), rows);
    }

    /// The parts of a blob's extents that are within `range`, in order.
    pub fn extents<'v>(
        self,
        view: &'v dyn View,
        head: &Head,
        range: Range<u64>,
    ) -> impl Iterator<Item = Result<Extent>> + use<'v> {
        let range = range.start..range.end.min(head.size);
        let (whole, rows) = match head.data {
            Data::Empty => (None, None),
            Data::Whole(content) => (Some(Ok(Extent::new(content, 0, head.modified))), None),
            Data::Extents(generation) => (None, Some(self.overlapping(view, generation, range.clone()))),
        };
        let all = whole.into_iter().chain(rows.into_iter().flatten());
        all.filter_map(move |extent| extent.map(|extent| extent.clip(&range)).transpose())
    }

    fn overlapping(self, view: &dyn View, generation: Id, range: Range<u64>) -> impl Iterator<Item = Result<Extent>> {
        let rows = self.generation(keys::EXTENT, generation);
        let from_start: KeyRange = rows.clone().range().from(rows.number(range.start.saturating_add(1)));
        let extents = view.scan(from_start).map(|row| row::decode::<Extent>(&row?.1));
        extents.take_while(move |extent| !extent.as_ref().is_ok_and(|extent| extent.range.start >= range.end))
    }

    /// Adds an extent where there is none. It takes over one reference to its content.
    pub fn insert(self, txn: &mut Txn, generation: Id, extent: &Extent) {
        txn.put(self.generation(keys::EXTENT, generation).number(extent.range.end), row::encode(extent));
    }

    /// As [`Stash::insert`], with a new reference to the content.
    pub fn insert_shared(self, txn: &mut Txn, generation: Id, extent: &Extent) -> Result<()> {
        self.insert(txn, generation, extent);
        extent.content.map_or(Ok(()), |content| self.share(txn, &content.id(), 1))
    }

    /// As [`Stash::insert`], cutting away whatever is in its place.
    pub fn overwrite(self, txn: &mut Txn, generation: Id, extent: &Extent) -> Result<()> {
        for old in self.overlapping(txn, generation, extent.range.clone()).collect::<Result<Vec<_>>>()? {
            txn.delete(self.generation(keys::EXTENT, generation).number(old.range.end));
            let kept = [old.clip(&(0..extent.range.start)), old.clip(&(extent.range.end..u64::MAX))];
            kept.iter().flatten().for_each(|part| self.insert(txn, generation, part));
            match (old.content, kept.iter().flatten().count()) {
                (Some(content), 0) => self.release(txn, content)?,
                (Some(content), 2) => self.share(txn, &content.id(), 1)?,
                _ => {}
            }
        }
        self.insert(txn, generation, extent);
        Ok(())
    }

    /// The generation of `head`, first copied if a snapshot or version shares it.
    pub fn writable(self, txn: &mut Txn, head: &mut Head) -> Result<Id> {
        let shared = head.generation();
        if !self.unshare(txn, &shared.0)? {
            return Ok(shared);
        }
        let copy = Id::fresh();
        for extent in self.overlapping(txn, shared, 0..u64::MAX).collect::<Result<Vec<_>>>()? {
            self.insert_shared(txn, copy, &extent)?;
        }
        head.data = Data::Extents(copy);
        Ok(copy)
    }

    /// Adds references to content or to a generation.
    pub fn share(self, txn: &mut Txn, thing: &[u8], more: u64) -> Result<()> {
        if more > 0 {
            let key = self.key(keys::SHARES).bytes(thing);
            let count = row::get::<u64>(txn, &key)?.unwrap_or(0);
            txn.put(key, row::encode(&(count + more)));
        }
        Ok(())
    }

    /// Whether content or a generation has more than one reference.
    pub fn is_shared(self, view: &dyn View, id: &[u8]) -> Result<bool> {
        Ok(view.get(&self.key(keys::SHARES).bytes(id))?.is_some())
    }

    /// Drops one reference, if there are others. Returns false, and changes nothing, for the last.
    pub fn unshare(self, txn: &mut Txn, thing: &[u8]) -> Result<bool> {
        let key = self.key(keys::SHARES).bytes(thing);
        match row::get::<u64>(txn, &key)? {
            None => return Ok(false),
            Some(1) => txn.delete(key),
            Some(count) => txn.put(key, row::encode(&(count - 1))),
        }
        Ok(true)
    }

    pub fn release(self, txn: &mut Txn, content: Content) -> Result<()> {
        if !self.unshare(txn, &content.id())? {
            content.release(txn);
        }
        Ok(())
    }
}
