//! Writes over a blob's snapshots, versions or pages that are too large for one transaction.
//!
//! The request's own transaction checks its conditions, runs the first batch, and stores the rest in a PENDING row. No
//! other write to the blob starts while that row exists. The request then runs the remaining batches before it responds,
//! and after a crash a task does. So such a write is never left half done, though a read may see it in progress.

use lazulite_store::{KeyRange, Txn, View};
use serde::{Deserialize, Serialize};

use super::extent::Extent;
use super::head::{Data, Deletion, Head, Kind};
use super::place::{Place, Slot, decode_head};
use crate::agenda::Action;
use crate::error::Result;
use crate::keys::{self, Id};
use crate::row;
use crate::row_batch::{MAX_BATCH_ROWS, RowBatch};

/// What is left of a write. Each `start_key` is the key at which its next batch starts.
#[derive(Serialize, Deserialize)]
pub enum PendingWrite {
    /// Soft-deletes the live snapshots, or with no `deletion` deletes them permanently.
    DeleteSnapshots { deletion: Option<Deletion>, start_key: Vec<u8> },
    /// Restores the soft-deleted snapshots and versions.
    Undelete { start_key: Vec<u8> },
    /// Gives the current blob its own copy of extents that it shares with a snapshot or a version.
    CopyExtents { source: Id, target: Id, start_key: Vec<u8> },
    /// Replaces the extents in the range of `cleared`.
    ClearPages { generation: Id, cleared: Extent },
}

impl PendingWrite {
    /// Runs the first batch, and stores what remains. Returns whether anything does.
    pub fn start(self, txn: &mut Txn, place: &Place) -> Result<bool> {
        let Some(remaining_write) = self.run_batch(txn, place)? else { return Ok(false) };
        txn.put(place.shelf(keys::PENDING), row::encode(&remaining_write));
        place.task(Action::ResumeBlobWrite).schedule_now(txn);
        Ok(true)
    }

    /// Runs the next batch of the blob's pending write, if it has one. Returns whether more remain.
    pub fn resume(txn: &mut Txn, place: &Place) -> Result<bool> {
        let key = place.shelf(keys::PENDING);
        let Some(pending) = row::get::<Self>(txn, &key)? else { return Ok(false) };
        let needs_current_blob = matches!(pending, Self::ClearPages { .. });
        if needs_current_blob && place.get(txn, Slot::Current)?.is_none() {
            // The container is being swept, and a new extent could land behind the sweep.
            txn.delete(key);
            return Ok(false);
        }
        // The write was admitted, and every later one waits for it, deletes included.
        txn.frees_space();
        let remaining_write = pending.run_batch(txn, place)?;
        match &remaining_write {
            Some(remaining_write) => txn.put(key, row::encode(remaining_write)),
            None => txn.delete(key),
        }
        Ok(remaining_write.is_some())
    }

    /// The copy that must precede a change to the current blob's pages, if it is too large to be part of that change.
    pub fn plan_extent_copy(view: &dyn View, place: &Place) -> Result<Option<Self>> {
        let Some(Head { data: Data::Extents(source), kind: Kind::Page { .. }, .. }) = place.get(view, Slot::Current)?
        else {
            return Ok(None);
        };
        let stash = place.stash();
        let is_large = stash.is_shared(view, &source.0)?
            && view.scan(stash.generation(keys::EXTENT, source).range()).nth(MAX_BATCH_ROWS).transpose()?.is_some();
        Ok(is_large.then(|| Self::CopyExtents { source, target: Id::fresh(), start_key: Vec::new() }))
    }

    fn run_batch(self, txn: &mut Txn, place: &Place) -> Result<Option<Self>> {
        Ok(match self {
            Self::DeleteSnapshots { deletion, start_key } => delete_snapshots(txn, place, deletion, start_key)?
                .map(|start_key| Self::DeleteSnapshots { deletion, start_key }),
            Self::Undelete { start_key } => {
                undelete_history(txn, place, start_key)?.map(|start_key| Self::Undelete { start_key })
            }
            Self::CopyExtents { source, target, start_key } => copy_extents(txn, place, source, target, start_key)?
                .map(|start_key| Self::CopyExtents { source, target, start_key }),
            Self::ClearPages { generation, cleared } => {
                clear_pages(txn, place, generation, &cleared)?.map(|cleared| Self::ClearPages { generation, cleared })
            }
        })
    }
}

/// Deletes one batch of snapshots. Returns the key at which the next starts.
fn delete_snapshots(
    txn: &mut Txn,
    place: &Place,
    deletion: Option<Deletion>,
    start_key: Vec<u8>,
) -> Result<Option<Vec<u8>>> {
    let prefix = place.shelf(keys::SNAPSHOT);
    let batch = RowBatch::read(txn.scan(prefix.clone().range().from(start_key)))?;
    txn.frees_space();
    for (key, value) in batch.rows {
        let slot = Slot::from_key(keys::SNAPSHOT, &key[prefix.len()..])?;
        let head = decode_head(&value, txn.now().into())?;
        if head.deleted.is_none() {
            txn.delete(key);
            place.discard(txn, slot, head, deletion)?;
        }
    }
    Ok(batch.next_key.map(Vec::from))
}

/// Restores one batch of snapshots and versions. Returns the key at which the next starts.
fn undelete_history(txn: &mut Txn, place: &Place, start_key: Vec<u8>) -> Result<Option<Vec<u8>>> {
    let ranges = [keys::SNAPSHOT, keys::VERSION].map(|kind| place.shelf(kind).range().from(start_key.clone()));
    let batch = RowBatch::read(ranges.into_iter().flat_map(|range| txn.scan(range)))?;
    for (key, value) in batch.rows {
        let head = decode_head(&value, txn.now().into())?;
        if head.deleted.is_some() {
            txn.put(key, row::encode(&Head { deleted: None, ..head }));
        }
    }
    Ok(batch.next_key.map(Vec::from))
}

/// Copies one batch of extents, and with the last switches the blob to `target`. Returns the key at which the next starts.
fn copy_extents(txn: &mut Txn, place: &Place, source: Id, target: Id, start_key: Vec<u8>) -> Result<Option<Vec<u8>>> {
    let Some(head) = place.get(txn, Slot::Current)? else {
        // The container was deleted, and is being swept.
        return place.release(txn, Data::Extents(target)).map(|()| None);
    };
    let stash = place.stash();
    let batch = RowBatch::read(txn.scan(stash.generation(keys::EXTENT, source).range().from(start_key)))?;
    for (_, value) in &batch.rows {
        stash.insert_shared(txn, target, &row::decode(value)?)?;
    }
    if batch.next_key.is_none() {
        place.put(txn, Slot::Current, &Head { data: Data::Extents(target), ..head });
        place.release(txn, Data::Extents(source))?;
    }
    Ok(batch.next_key.map(Vec::from))
}

/// Clears the pages of one batch of extents, and returns what is left of `cleared`.
fn clear_pages(txn: &mut Txn, place: &Place, generation: Id, cleared: &Extent) -> Result<Option<Extent>> {
    let stash = place.stash();
    let key_at = |offset: u64| stash.generation(keys::EXTENT, generation).number(offset);
    // An extent's key is its end. So these end within the range, and the batch that overwrites them splits no other.
    let inner_extents = KeyRange::new(key_at(cleared.range.start + 1), key_at(cleared.range.end));
    let batch = RowBatch::read(txn.scan(inner_extents))?;
    let end = match (batch.next_key, batch.rows.last()) {
        (Some(_), Some((_, value))) => row::decode::<Extent>(value)?.range.end,
        _ => cleared.range.end,
    };
    txn.frees_space();
    stash.overwrite(txn, generation, &Extent::cleared(cleared.range.start..end, cleared.written))?;
    Ok((end < cleared.range.end).then(|| Extent::cleared(end..cleared.range.end, cleared.written)))
}
