//! Keeps the collector, on every node, away from content that is still being read or uploaded.
//!
//! Most transfers end within [`GRACE`], and touch no row. A node lists the longer ones in one row of its own:
//!
//! ```text
//! key   = PIN node:16
//! value = until:8 (since:8 uploads:1 length:1 partition)*    times are big-endian microseconds
//! ```
//!
//! A backup's pin has an empty partition, which stands for them all.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use bytes::{BufMut, Bytes};

use super::GRACE;
use super::garbage::{Garbage, State};
use crate::clock::to_micros;
use crate::{Error, KeyRange, Partition, Result, Store, Txn, View, keys};

/// How long the pins of a node outlast its last renewal.
const LIFETIME: Duration = GRACE.saturating_mul(4);
const STORED_AFTER: Duration = Duration::from_secs(2);

/// Protects what a snapshot of one partition named, until it is dropped.
pub struct Pin {
    pins: Arc<Pins>,
    number: u64,
}

impl Drop for Pin {
    fn drop(&mut self) {
        self.pins.lock().remove(&self.number);
    }
}

#[derive(Clone, Copy)]
pub(super) struct Claim {
    /// `None` is the whole store.
    partition: Option<Partition>,
    since: u64,
    /// An upload protects intents, and a reader released content.
    uploads: bool,
}

impl Claim {
    /// A commit takes its time before it becomes visible, so a snapshot may still name what was released just before it.
    pub(super) fn covers(&self, row: &Garbage) -> bool {
        let is_recent = row.since + GRACE.as_micros() as u64 >= self.since;
        let is_within = self.partition.is_none_or(|partition| partition.is_ordered_with(&row.partition));
        is_recent && is_within && self.uploads == (row.state == State::Intent)
    }
}

/// The pins of this node.
pub(crate) struct Pins {
    key: Bytes,
    held: Mutex<HashMap<u64, (Claim, Instant)>>,
    next_number: AtomicU64,
    has_row: AtomicBool,
}

impl Default for Pins {
    fn default() -> Self {
        let key = [&[keys::PIN][..], uuid::Uuid::new_v4().as_bytes()].concat().into();
        Self { key, held: Mutex::default(), next_number: AtomicU64::new(0), has_row: AtomicBool::new(false) }
    }
}

impl Pins {
    fn lock(&self) -> MutexGuard<'_, HashMap<u64, (Claim, Instant)>> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn hold(self: &Arc<Self>, partition: Partition, since: SystemTime, uploads: bool) -> Pin {
        self.add(Claim { partition: Some(partition), since: to_micros(since), uploads })
    }

    fn add(self: &Arc<Self>, claim: Claim) -> Pin {
        let number = self.next_number.fetch_add(1, Ordering::Relaxed);
        self.lock().insert(number, (claim, Instant::now()));
        Pin { pins: self.clone(), number }
    }

    pub(super) fn count(&self) -> usize {
        self.lock().len()
    }

    fn claims(&self, older_than: Duration) -> Vec<Claim> {
        self.lock().values().filter(|(_, taken)| taken.elapsed() >= older_than).map(|(claim, _)| *claim).collect()
    }
}

impl Store {
    /// Pins the content that `partition` named at `since`, which is the `now` of the view that it was found in.
    pub fn pin(&self, partition: Partition, since: SystemTime) -> Pin {
        self.pins.hold(partition, since, false)
    }

    pub(crate) fn pin_all(&self, since: SystemTime) -> Pin {
        self.pins.add(Claim { partition: None, since: to_micros(since), uploads: false })
    }

    /// Tells the other nodes of this node's long transfers.
    pub async fn renew_pins(&self) -> Result<()> {
        let (key, claims) = (self.pins.key.clone(), self.pins.claims(STORED_AFTER));
        let needs_row = !claims.is_empty();
        if !needs_row && !self.pins.has_row.load(Ordering::Relaxed) {
            return Ok(());
        }
        let renew = move |txn: &mut Txn| {
            txn.frees_space();
            if needs_row {
                txn.put(key.clone(), encode(to_micros(txn.now() + LIFETIME), &claims));
            } else {
                txn.delete(key.clone());
            }
            Ok::<_, Error>(())
        };
        self.write(Partition::new(&self.pins.key), |_| {}, renew).await?;
        self.pins.has_row.store(needs_row, Ordering::Relaxed);
        Ok(())
    }

    /// The pins of all live nodes. Rows of dead ones are removed.
    pub(super) async fn all_claims(&self) -> Result<Vec<Claim>> {
        let range = || KeyRange::prefix(vec![keys::PIN]);
        let read = move |view: &dyn View| Ok::<_, Error>((view.scan(range()).collect::<Result<Vec<_>>>()?, view.now()));
        let (rows, now) = self.read(|wanted| wanted.range(range(), 256), read).await?;
        let mut claims = self.pins.claims(Duration::ZERO);
        for (key, value) in rows {
            let (until, theirs) = decode(&value).ok_or_else(|| Error::damaged("a pin row"))?;
            // An expired row counts one last time: the clock may have stepped forward just before this node started.
            claims.extend(theirs);
            if until >= to_micros(now) {
                continue;
            }
            let partition = Partition::new(&key);
            let remove_unless_renewed = move |txn: &mut Txn| {
                if txn.get(&key)?.is_some_and(|current| current == value) {
                    txn.delete(key.clone());
                }
                Ok::<_, Error>(())
            };
            self.write(partition, |_| {}, remove_unless_renewed).await?;
        }
        Ok(claims)
    }
}

fn encode(until: u64, claims: &[Claim]) -> Vec<u8> {
    let mut row = until.to_be_bytes().to_vec();
    for claim in claims {
        let partition = claim.partition.map_or_default(Partition::to_bytes);
        row.put_u64(claim.since);
        row.put_u8(claim.uploads.into());
        row.put_u8(partition.len() as u8);
        row.put_slice(&partition);
    }
    row
}

fn decode(row: &[u8]) -> Option<(u64, Vec<Claim>)> {
    let (until, mut rest) = row.split_first_chunk()?;
    let mut claims = Vec::new();
    while let Some(since) = rest.split_off(..8) {
        let (uploads, length) = (*rest.split_off_first()? != 0, usize::from(*rest.split_off_first()?));
        let partition = if length == 0 { None } else { Some(Partition::from_bytes(rest.split_off(..length)?)?) };
        claims.push(Claim { partition, since: u64::from_be_bytes(since.try_into().ok()?), uploads });
    }
    Some((u64::from_be_bytes(*until), claims))
}
