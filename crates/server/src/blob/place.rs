//! The rows of one blob name: its heads, its uncommitted blocks, and its entries in the tag index.

use lazulite_store::{KeyRange, Prefetch, Txn, View};
use lazulite_wire::ErrorCode::{BlobNotFound, MutuallyExclusiveQueryParameters};
use lazulite_wire::{Timestamp, order};
use serde::{Deserialize, Serialize};

use super::extent::Stash;
use super::head::{Data, Deletion, Head};
use super::references::content_of;
use super::tags::Tags;
use crate::agenda::{self, Action, Task};
use crate::catalog::Address;
use crate::error::Result;
use crate::keys::{self, Id, Key};
use crate::request::Request;
use crate::row;

/// Which of a name's heads.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Slot {
    Current,
    Snapshot(Timestamp),
    /// A previous version. The current one is in [`Slot::Current`].
    Version(Timestamp),
    /// The current blob, once it is soft-deleted.
    Deleted,
}

impl Slot {
    pub fn from_request(request: &Request) -> Result<Self> {
        let time = |name| {
            request.query.parse_with(name, |text| {
                if text.is_empty() { Some(None) } else { Timestamp::parse_iso(text).map(Some) }
            })
        };
        match (time("snapshot")?.flatten(), time("versionid")?.flatten()) {
            (None, None) => Ok(Self::Current),
            (Some(time), None) => Ok(Self::Snapshot(time)),
            (None, Some(time)) => Ok(Self::Version(time)),
            (Some(_), Some(_)) => {
                Err(MutuallyExclusiveQueryParameters.because("Give a snapshot or a versionid, not both.").into())
            }
        }
    }

    /// The slot of a key of this `kind`, in which `rest` follows the name.
    pub fn from_key(kind: u8, rest: &[u8]) -> Result<Self> {
        match (kind, rest.try_into().map(u64::from_be_bytes).map(Timestamp::from_dotnet_ticks)) {
            (keys::SNAPSHOT, Ok(time)) => Ok(Self::Snapshot(time)),
            (keys::VERSION, Ok(time)) => Ok(Self::Version(time)),
            (keys::CURRENT, _) => Ok(Self::Current),
            (keys::DELETED, _) => Ok(Self::Deleted),
            _ => Err(row::damaged::<Self>()),
        }
    }
}

/// A name's uncommitted blocks, in summary.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Staging {
    pub generation: Id,
    pub blocks: u32,
    pub id_bytes: usize,
    pub modified: Timestamp,
    pub expires: Timestamp,
}

pub fn decode_head(value: &[u8], now: Timestamp) -> Result<Head> {
    let mut head: Head = row::decode(value)?;
    head.tiering.settle(now);
    Ok(head)
}

pub struct Place<'a> {
    address: &'a Address,
    container: Id,
    name: &'a str,
}

impl<'a> Place<'a> {
    pub fn new(address: &'a Address, container: Id, name: &'a str) -> Self {
        Self { address, container, name }
    }

    pub fn stash(&self) -> Stash {
        Stash::new(self.container, self.name)
    }

    pub fn shelf(&self, kind: u8) -> Key {
        self.container.key(kind).name(self.name)
    }

    pub fn key(&self, slot: Slot) -> Key {
        match slot {
            Slot::Current => self.shelf(keys::CURRENT),
            Slot::Deleted => self.shelf(keys::DELETED),
            Slot::Snapshot(time) => self.shelf(keys::SNAPSHOT).time(time),
            Slot::Version(time) => self.shelf(keys::VERSION).time(time),
        }
    }

    pub fn prefetch(&self, slot: Slot, prefetch: &mut Prefetch) {
        prefetch.key(self.key(Slot::Current));
        if slot != Slot::Current {
            prefetch.key(self.key(slot));
        }
    }

    /// The head in `slot`, even if it is soft-deleted.
    pub fn get(&self, view: &dyn View, slot: Slot) -> Result<Option<Head>> {
        view.get(&self.key(slot))?.map(|value| decode_head(&value, view.now().into())).transpose()
    }

    /// The live head that a request for `slot` means, and the slot that it is in.
    pub fn find(&self, view: &dyn View, slot: Slot) -> Result<(Slot, Head)> {
        if let Slot::Version(version) = slot
            && let Some(current) = self.get(view, Slot::Current)?.filter(|head| head.version == Some(version))
        {
            return Ok((Slot::Current, current));
        }
        Ok((slot, self.get(view, slot)?.filter(|head| head.deleted.is_none()).ok_or(BlobNotFound)?))
    }

    /// Whether the name has a snapshot that is not soft-deleted.
    pub fn has_live_snapshot(&self, view: &dyn View) -> Result<bool> {
        for row in view.scan(self.shelf(keys::SNAPSHOT).range()) {
            if row::decode::<Head>(&row?.1)?.deleted.is_none() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether the name has a snapshot or a previous version, live or soft-deleted.
    pub fn has_history(&self, view: &dyn View) -> Result<bool> {
        let mut rows = [keys::SNAPSHOT, keys::VERSION].into_iter().flat_map(|kind| view.scan(self.shelf(kind).range()));
        Ok(rows.next().transpose()?.is_some())
    }

    pub fn put(&self, txn: &mut Txn, slot: Slot, head: &Head) {
        txn.put(self.key(slot), row::encode(head));
    }

    /// Adds a reference to a head's data, for a second head.
    pub fn share(&self, txn: &mut Txn, data: Data) -> Result<()> {
        match data {
            Data::Empty => Ok(()),
            Data::Whole(content) => self.stash().share(txn, &content.id(), 1),
            Data::Extents(generation) => self.stash().share(txn, &generation.0, 1),
        }
    }

    pub fn release(&self, txn: &mut Txn, data: Data) -> Result<()> {
        match data {
            Data::Whole(content) => self.stash().release(txn, content)?,
            Data::Extents(generation) if !self.stash().unshare(txn, &generation.0)? => {
                self.sweep(txn, keys::EXTENT, generation)
            }
            Data::Extents(_) | Data::Empty => {}
        }
        Ok(())
    }

    /// Soft-deletes a head into `slot`, or with no `deletion` releases its data.
    pub fn discard(&self, txn: &mut Txn, slot: Slot, head: Head, deletion: Option<Deletion>) -> Result<()> {
        let Some(Deletion { until, .. }) = deletion else { return self.release(txn, head.data) };
        self.put(txn, slot, &Head { deleted: deletion, ..head });
        self.task(Action::PurgeBlob(slot)).schedule(txn, until);
        Ok(())
    }

    /// Deletes a head for good. Its tags must be out of the index.
    pub fn destroy(&self, txn: &mut Txn, slot: Slot, head: &Head) -> Result<()> {
        txn.delete(self.key(slot));
        self.release(txn, head.data)
    }

    pub fn purge_if_due(&self, txn: &mut Txn, slot: Slot) -> Result<()> {
        let is_due = |head: &Head| head.deleted.is_some_and(|deletion| deletion.until <= txn.now().into());
        self.get(txn, slot)?.filter(is_due).map_or(Ok(()), |head| self.destroy(txn, slot, &head))
    }

    /// Changes the tag index. Each entry holds all the blob's tags, so that a search reads no head.
    pub fn reindex(&self, txn: &mut Txn, old: &Tags, new: &Tags) {
        let entry = |(key, value)| self.container.key(keys::TAG).name(key).name(value).name(self.name);
        old.iter().for_each(|tag| txn.delete(entry(tag)));
        new.iter().for_each(|tag| txn.put(entry(tag), row::encode(new)));
    }

    pub fn staging(&self, view: &dyn View) -> Result<Option<Staging>> {
        row::get(view, &self.shelf(keys::STAGING))
    }

    pub fn staged_blocks(&self, staging: &Staging) -> KeyRange {
        self.stash().generation(keys::BLOCK, staging.generation).range()
    }

    /// Replaces the summary, and moves the time at which the blocks expire.
    pub fn set_staging(&self, txn: &mut Txn, old: Option<Staging>, new: Option<Staging>) {
        let due = |staging: Staging| agenda::key(staging.expires, &staging.generation.0);
        if let Some(old) = old {
            txn.delete(due(old));
            txn.delete(self.shelf(keys::STAGING));
        }
        if let Some(new) = new {
            self.task(Action::ExpireBlocks).put(txn, due(new));
            txn.put(self.shelf(keys::STAGING), row::encode(&new));
        }
    }

    pub fn discard_staged(&self, txn: &mut Txn) -> Result<()> {
        if let Some(staging) = self.staging(txn)? {
            self.set_staging(txn, Some(staging), None);
            if staging.blocks > 0 {
                self.sweep(txn, keys::BLOCK, staging.generation);
            }
        }
        Ok(())
    }

    pub fn task(&self, action: Action) -> Task {
        Task::new(self.address, self.container, Some(self.name), action)
    }

    /// A generation may have 100,000 rows, so they go later.
    fn sweep(&self, txn: &mut Txn, kind: u8, generation: Id) {
        let prefix = self.stash().generation_prefix(generation);
        self.task(Action::Sweep { kinds: vec![kind], prefix, from: Vec::new() }).schedule_now(txn);
    }
}

/// The counts that [`release_swept`] looks up: those of the stash that `prefix` begins with, or with none of them all.
pub fn prefetch_swept(container: Id, prefix: &[u8], rows: usize, prefetch: &mut Prefetch) {
    let owner = prefix.first_chunk::<8>().map_or(&[][..], |owner| owner);
    prefetch.range(container.key(keys::SHARES).bytes(owner).range(), rows);
}

/// Lets go of the content that a row which is being swept names.
pub fn release_swept(txn: &mut Txn, container: Id, key: &[u8], value: &[u8]) -> Result<()> {
    let Some(content) = content_of(key, value)? else { return Ok(()) };
    if matches!(key[0], keys::EXTENT | keys::BLOCK) {
        return Stash::of_key(container, key)?.release(txn, content);
    }
    let mut buffer = Vec::new();
    let (name, _) = order::read_name(&key[keys::PREFIX_BYTES..], &mut buffer).ok_or_else(row::damaged::<Head>)?;
    Stash::new(container, name).release(txn, content)
}
