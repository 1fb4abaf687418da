//! What the server itself does with blobs: keeping `$logs`, and measuring what an account holds.

use std::sync::Arc;

use bytes::Bytes;
use lazulite_store::{KeyRange, Prefetch, Store, Txn, View};
use lazulite_wire::{Service, Timestamp, names};
use serde::{Deserialize, Serialize};

use super::head::{Data, Head};
use super::place::{Place, Slot, release_swept};
use crate::catalog::{self, Address, Entry, Parent};
use crate::error::{Error, Result};
use crate::keys::{self, Id};
use crate::metadata::Metadata;
use crate::row;
use crate::row_batch::RowBatch;

/// How many current blobs of a container [`has_versions`] reads.
const VERSION_SAMPLE_ROWS: usize = 100;

/// Numbers the logs of one service and hour, so that a name is never used twice, even after its log is deleted.
#[derive(Serialize, Deserialize)]
struct LogCounter {
    next_number: u32,
    modified: Timestamp,
}

fn logs<'a>(store: &'a Store, account: &str) -> Parent<'a> {
    Parent { store, address: Address::new(Service::Blob, account, names::LOGS_CONTAINER) }
}

/// Adds a blob to `$logs`, as the next `NNNNNN.log` in `folder`. The whole container is locked, so nodes never collide.
pub async fn add_log(store: &Store, account: &str, folder: String, metadata: Metadata, text: &[String]) -> Result<()> {
    let parent = logs(store, account);
    let mut upload = store.upload(parent.address.partition(None));
    for piece in text {
        upload.write(piece.as_bytes()).await?;
    }
    let (staged, address) = (Arc::new(upload.finish().await?), parent.address.clone());
    let committed = staged.clone();
    let counter_key = |id: Id, prefix: &str| id.key(keys::LOG_COUNTER).name(prefix);
    let name_prefix = folder.clone();
    let add = move |txn: &mut Txn, id: Id| {
        let number = match row::get::<LogCounter>(txn, &counter_key(id, &name_prefix))? {
            Some(counter) => counter.next_number,
            None => find_unused_log_number(txn, id, &name_prefix)?,
        };
        let (now, data) = (Timestamp::from(txn.now()), Data::Whole(committed.commit(txn)?));
        let head = Head {
            data,
            size: committed.size(),
            created: now,
            modified: now,
            metadata: metadata.clone(),
            ..Head::default()
        };
        Place::new(&address, id, &format_log_name(&name_prefix, number)).put(txn, Slot::Current, &head);
        txn.put(counter_key(id, &name_prefix), row::encode(&LogCounter { next_number: number + 1, modified: now }));
        Ok(())
    };
    let prefetch = |id, prefetch: &mut Prefetch| {
        prefetch.key(counter_key(id, &folder));
        staged.prefetch(prefetch);
    };
    parent.write(None, prefetch, add).await
}

fn format_log_name(prefix: &str, number: u32) -> String {
    format!("{prefix}{number:06}.log")
}

/// The number after the highest that a current, soft-deleted or versioned log under `prefix` has. Logs can exist without
/// a [`LogCounter`]: format 1 has none, and a soft-deleted log can outlast it.
fn find_unused_log_number(view: &dyn View, container: Id, prefix: &str) -> Result<u32> {
    let mut next_number = 0;
    for kind in keys::SNAPSHOT..=keys::DELETED {
        let has_log_from = |number| {
            let first_key = container.key(kind).name(&format_log_name(prefix, number));
            let mut rows = view.scan(container.key(kind).name_prefix(prefix).range().from(first_key));
            rows.next().transpose().map(|row| row.is_some())
        };
        if !has_log_from(next_number)? {
            continue;
        }
        // Scans only go forward, so this bisects the six-digit numbers.
        for step in (0..20).rev().map(|exponent| 1 << exponent) {
            let candidate = next_number + step - 1;
            if candidate < 1_000_000 && has_log_from(candidate)? {
                next_number += step;
            }
        }
    }
    Ok(next_number)
}

/// Whether `$logs` has a log whose name starts with `prefix`.
pub async fn has_logs(store: &Store, account: &str, prefix: &'static str) -> Result<bool> {
    let read = move |view: &dyn View, id: Id| {
        Ok(view.scan(id.key(keys::CURRENT).name_prefix(prefix).range()).next().transpose()?.is_some())
    };
    logs(store, account).read(|_, _| {}, read).await
}

/// Deletes the logs whose names are in `first..end` and that were written before `cutoff`, with their versions and
/// counters. A name holds the wall clock's hour, which is too early after a backward step, so it does not suffice.
pub async fn trim_logs(store: &Store, account: &str, first: &str, end: &str, cutoff: Timestamp) -> Result<()> {
    for kind in [keys::CURRENT, keys::VERSION, keys::LOG_COUNTER] {
        let mut continuation = Some(Bytes::new());
        while let Some(start_key) = continuation {
            let names = [first, end].map(str::to_owned);
            let trim = move |txn: &mut Txn, id: Id| {
                let [first, end] = names.each_ref().map(|name| id.key(kind).name_prefix(name));
                trim_log_batch(txn, id, KeyRange::new(first, end).from(start_key.clone()), cutoff)
            };
            continuation = logs(store, account).write(None, |_, _| {}, trim).await?;
        }
    }
    Ok(())
}

/// Examines one batch of rows. Returns the key to continue from, or `None` at the end of `range`.
fn trim_log_batch(txn: &mut Txn, container: Id, range: KeyRange, cutoff: Timestamp) -> Result<Option<Bytes>> {
    let batch = RowBatch::read(txn.scan(range))?;
    for (key, value) in &batch.rows {
        let written = match key[0] {
            keys::LOG_COUNTER => row::decode::<LogCounter>(value)?.modified,
            _ => row::decode::<Head>(value)?.created,
        };
        if written < cutoff {
            release_swept(txn, container, key, value)?;
            txn.delete(key.clone());
        }
    }
    Ok(batch.next_key)
}

/// Whether `container` has a previous version, or a version id among its first `VERSION_SAMPLE_ROWS` current blobs.
pub fn has_versions(view: &dyn View, container: Id) -> Result<bool> {
    if view.scan(container.key(keys::VERSION).range()).next().transpose()?.is_some() {
        return Ok(true);
    }
    for blob in view.scan(container.key(keys::CURRENT).range()).take(VERSION_SAMPLE_ROWS) {
        if row::decode::<Head>(&blob?.1)?.version.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}

#[derive(Default)]
pub struct Usage {
    pub containers: u64,
    pub blobs: u64,
    pub bytes: u64,
}

/// The current blobs of an account's own containers, and those of `$logs`.
pub async fn usage(store: &Store, account: &str) -> Result<[Usage; 2]> {
    let containers = catalog::prefix(Service::Blob, account).range();
    let measure = move |view: &dyn View| {
        let mut totals = <[Usage; 2]>::default();
        for container in view.scan(containers.clone()) {
            let Entry { id, name, deleted: None, .. } = row::decode(&container?.1)? else { continue };
            let total = &mut totals[usize::from(name == names::LOGS_CONTAINER)];
            total.containers += 1;
            for blob in view.scan(id.key(keys::CURRENT).range()) {
                let (_, size): (Data, u64) = row::decode(&blob?.1)?;
                (total.blobs, total.bytes) = (total.blobs + 1, total.bytes + size);
            }
        }
        Ok::<_, Error>(totals)
    };
    store.scan(|_| {}, measure).await
}
