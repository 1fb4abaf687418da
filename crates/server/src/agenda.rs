//! Work for later, kept as rows in order of when it is due: expiry, retention, and the sweeping of what was deleted.
//!
//! A task runs on the partition of what it concerns, and reads its own row again there. So any number of nodes may work
//! through the agenda at once.

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use lazulite_store::{KeyRange, LATE_ARRIVAL, Prefetch, Row, Store, Txn, View, successor};
use lazulite_wire::{Service, Timestamp};
use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;

use crate::catalog::Address;
use crate::error::Result;
use crate::keys::{self, Id, Key};
use crate::row_batch::{MAX_BATCH_ROWS, RowBatch};
use crate::{blob, queue, row};

const TASKS_AT_ONCE: usize = 256;
/// A sweep of a whole container, queue or table may fetch megabytes for each batch.
const MAX_CONCURRENT_SWEEPS: usize = 4;

#[derive(Clone, Serialize, Deserialize)]
pub struct Task {
    service: Service,
    parent: Bytes,
    id: Id,
    /// The blob's name.
    item: Option<String>,
    action: Action,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Action {
    /// Deletes the rows of these kinds whose keys go on with `prefix` after the id, starting at the key `from`.
    Sweep {
        kinds: Vec<u8>,
        prefix: Vec<u8>,
        from: Vec<u8>,
    },
    ExpireMessage(queue::Position),
    ExpireBlocks,
    PurgeBlob(blob::Slot),
    PurgeContainer {
        deleted_at: Timestamp,
    },
    /// Finishes a blob's [`blob::PendingWrite`], in case its request does not.
    ResumeBlobWrite,
}

impl Action {
    pub fn sweep_all(service: Service) -> Self {
        let kinds = match service {
            Service::Queue => keys::MESSAGE..=keys::QUEUE_STATE,
            Service::Table => keys::ENTITY..=keys::ENTITY,
            Service::Blob => keys::SNAPSHOT..=keys::KEPT_NAME,
        };
        Self::Sweep { kinds: kinds.collect(), prefix: Vec::new(), from: Vec::new() }
    }
}

/// A task's key. `unique` tells it from others that are due at the same time.
pub fn key(due: Timestamp, unique: &[u8]) -> Key {
    Key::new(keys::AGENDA).time(due).bytes(unique)
}

impl Task {
    pub fn new(parent: &Address, id: Id, item: Option<&str>, action: Action) -> Self {
        Self { service: parent.service, parent: parent.key.clone(), id, item: item.map(str::to_owned), action }
    }

    /// Schedules the task under a key that the caller can find again, to move or cancel it.
    pub fn put(&self, txn: &mut Txn, key: impl Into<Bytes>) {
        txn.put(key, row::encode(self));
    }

    pub fn schedule(&self, txn: &mut Txn, due: Timestamp) {
        self.put(txn, key(due, &Id::fresh().0));
    }

    pub fn schedule_now(&self, txn: &mut Txn) {
        self.schedule(txn, txn.now().into());
    }

    fn address(&self) -> Address {
        Address { service: self.service, key: self.parent.clone() }
    }

    fn prefetch(&self, prefetch: &mut Prefetch) {
        match &self.action {
            Action::ExpireMessage(position) => queue::prefetch_message(self.id, *position, prefetch),
            Action::Sweep { kinds, prefix, from } => {
                sweep_ranges(self.id, kinds, prefix, from).for_each(|range| prefetch.range(range, MAX_BATCH_ROWS));
                if self.service == Service::Blob {
                    blob::prefetch_swept(self.id, prefix, MAX_BATCH_ROWS, prefetch);
                }
            }
            _ => {}
        }
    }

    /// Returns what is left to do.
    fn run(mut self, txn: &mut Txn) -> Result<Option<Self>> {
        let address = self.address();
        let place = || blob::Place::new(&address, self.id, self.item.as_deref().unwrap_or_default());
        match &mut self.action {
            Action::Sweep { kinds, prefix, from } => {
                let ranges = sweep_ranges(self.id, kinds, prefix, from);
                let Some(next_key) = sweep(txn, self.id, ranges)? else { return Ok(None) };
                *from = next_key.into();
                return Ok(Some(self));
            }
            Action::ExpireMessage(position) => queue::expire_message(txn, &address, self.id, *position)?,
            Action::ExpireBlocks => place().discard_staged(txn)?,
            Action::PurgeBlob(slot) => place().purge_if_due(txn, *slot)?,
            Action::PurgeContainer { deleted_at } => blob::purge_container(txn, &address, *deleted_at)?,
            Action::ResumeBlobWrite => return Ok(blob::PendingWrite::resume(txn, &place())?.then_some(self)),
        }
        Ok(None)
    }
}

fn sweep_ranges(id: Id, kinds: &[u8], prefix: &[u8], from: &[u8]) -> impl Iterator<Item = KeyRange> {
    kinds.iter().map(move |&kind| id.key(kind).bytes(prefix).range().from(from.to_vec()))
}

/// Deletes some of the rows, and releases the content that they reference. Returns the key to continue at, if there may be more.
fn sweep(txn: &mut Txn, id: Id, ranges: impl Iterator<Item = KeyRange>) -> Result<Option<Bytes>> {
    let batch = RowBatch::read(ranges.flat_map(|range| txn.scan(range)))?;
    txn.frees_space();
    for (key, value) in &batch.rows {
        match key[0] {
            keys::MESSAGE => queue::cancel_expiry(txn, value)?,
            keys::SNAPSHOT..=keys::SHARES => blob::release_swept(txn, id, key, value)?,
            _ => {}
        }
        txn.delete(key.clone());
    }
    Ok(batch.next_key)
}

/// One node's way through the agenda.
pub struct Agenda {
    /// Nothing is due before this key. Without it, every look would cross the tombstones of all finished tasks.
    floor: Bytes,
    /// When the previous run ended.
    previous_time: Timestamp,
}

impl Default for Agenda {
    fn default() -> Self {
        Self { floor: Key::new(keys::AGENDA).into(), previous_time: Timestamp::default() }
    }
}

impl Agenda {
    /// Runs tasks until none is due. One that fails is logged, and holds up no other.
    pub async fn run_due(&mut self, store: &Store) -> Result<()> {
        let (mut from, mut unfinished) = (self.floor.clone(), None);
        let sweep_permits = Semaphore::new(MAX_CONCURRENT_SWEEPS);
        loop {
            let (due, now) = due_tasks(store, from).await?;
            let Some((last, _)) = due.last() else {
                // By the previous run's time, since a forward step of the clock says nothing of commits in flight.
                let floor_time = std::mem::replace(&mut self.previous_time, now) - LATE_ARRIVAL;
                let settled = Bytes::from(key(floor_time, &[]));
                self.floor = unfinished.map_or(settled.clone(), |key: Bytes| key.min(settled));
                return Ok(());
            };
            from = successor(last);
            let mut outcomes = stream::iter(due)
                .map(|row| async { (row.0.clone(), run(store, &sweep_permits, row).await) })
                .buffered(TASKS_AT_ONCE);
            while let Some((key, outcome)) = outcomes.next().await {
                if let Err(error) = outcome {
                    tracing::warn!("a task failed, and will be tried again: {error}");
                    unfinished.get_or_insert(key);
                }
            }
        }
    }
}

async fn due_tasks(store: &Store, from: Bytes) -> Result<(Vec<Row>, Timestamp)> {
    let rest = Key::new(keys::AGENDA).range().from(from);
    let wanted = rest.clone();
    let due = move |view: &dyn View| {
        let now = view.now().into();
        Ok((view.scan(rest.clone().before(key(now, &[]))).take(TASKS_AT_ONCE).collect::<Result<_, _>>()?, now))
    };
    store.scan(|prefetch| prefetch.range(wanted.clone(), 1), due).await
}

/// Runs one step of a task. What is left of it goes to the back of what is due, so that a long sweep starves nothing.
async fn run(store: &Store, sweep_permits: &Semaphore, (key, value): Row) -> Result<()> {
    let seen: Task = row::decode(&value)?;
    let is_large_sweep = seen.item.is_none() && matches!(seen.action, Action::Sweep { .. });
    let _permit = if is_large_sweep { sweep_permits.acquire().await.ok() } else { None };
    let wanted = key.clone();
    let prefetch = |prefetch: &mut Prefetch| {
        prefetch.key(wanted.clone());
        seen.prefetch(prefetch);
    };
    let step = move |txn: &mut Txn| {
        if let Some(task) = row::get::<Task>(txn, &key)? {
            txn.delete(key.clone());
            if let Some(rest) = task.run(txn)? {
                rest.schedule_now(txn);
            }
        }
        Ok(())
    };
    store.write(seen.address().partition(seen.item.as_deref()), prefetch, step).await
}
