//! The collector. It acts on garbage rows alone, and never lists objects to guess which are unused.
//!
//! ```text
//! key   = GARBAGE since:8 id:16    big-endian microseconds
//! value = state:1 partition
//! ```
//!
//! Every step can be repeated, so any number of nodes may collect at once, and any may die midway.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use futures_util::{StreamExt, stream};

use super::{GRACE, inline_key};
use crate::clock::to_micros;
use crate::{Error, KeyRange, LATE_ARRIVAL, Ownership, Partition, Prefetch, Result, Row, Store, Txn, View, keys};

const ROWS_AT_ONCE: usize = 512;
const DELETES_AT_ONCE: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    /// An object that is being uploaded. The commit that names it removes this row, and fails if it has changed.
    Intent = 0,
    /// An object that nothing names.
    Object = 1,
    /// Inline content that nothing names.
    Row = 2,
}

#[derive(Clone, Copy)]
pub(super) struct Garbage {
    pub(super) since: u64,
    pub(super) id: [u8; 16],
    pub(super) state: State,
    pub(super) partition: Partition,
}

impl Garbage {
    pub(super) fn key(&self) -> Bytes {
        [&time_key(self.since)[..], &self.id].concat().into()
    }

    pub(super) fn put(&self, txn: &mut Txn) {
        txn.put(self.key(), [&[self.state as u8][..], &self.partition.to_bytes()].concat());
    }

    /// Whether the row is there, and still in this state.
    pub(super) fn is_stored(&self, view: &dyn View) -> Result<bool> {
        Ok(view.get(&self.key())?.is_some_and(|value| value.first() == Some(&(self.state as u8))))
    }

    fn decode((key, value): &Row) -> Option<Self> {
        let (since, id) = key.get(1..)?.split_first_chunk()?;
        let (&state, partition) = value.split_first()?;
        Some(Self {
            since: u64::from_be_bytes(*since),
            id: id.try_into().ok()?,
            state: *[State::Intent, State::Object, State::Row].get(usize::from(state))?,
            partition: Partition::from_bytes(partition)?,
        })
    }
}

fn time_key(micros: u64) -> Vec<u8> {
    [&[keys::GARBAGE][..], &micros.to_be_bytes()].concat()
}

/// The passes of a store's collector.
pub(crate) struct Collector {
    passes: Vec<Pass>,
}

/// A scan of the garbage rows in some `states` that are older than `delay`.
struct Pass {
    states: &'static [State],
    delay: Duration,
    /// No such row is older than this, so the scan need not cross the tombstones of earlier ones.
    floor: AtomicU64,
}

impl Pass {
    fn new(states: &'static [State], delay: Duration) -> Self {
        Self { states, delay, floor: AtomicU64::new(0) }
    }
}

impl Default for Collector {
    fn default() -> Self {
        Self { passes: vec![Pass::new(&[State::Intent, State::Object, State::Row], GRACE)] }
    }
}

impl Collector {
    /// Keeps objects for `delay`. Inline content needs no more than [`GRACE`], since a restore of the rows includes it.
    pub(crate) fn with_object_delay(delay: Duration) -> Self {
        let object_pass = Pass::new(&[State::Intent, State::Object], delay.max(GRACE));
        Self { passes: vec![Pass::new(&[State::Row], GRACE), object_pass] }
    }
}

impl Store {
    /// Deletes the content that was released or abandoned more than [`GRACE`] ago, or for a cluster's objects more than
    /// its GC delay ago, unless it is pinned. Returns how many pieces that was. A piece that cannot be deleted delays no
    /// other: its error is returned at the end.
    pub async fn collect_garbage(&self) -> Result<u64> {
        let mut results = Vec::new();
        for pass in &self.collector.passes {
            results.push(self.run_pass(pass, pass.delay).await);
        }
        results.into_iter().sum()
    }

    /// Only the memory back end runs out of room. Its readers pin under its lock, so it needs no grace.
    pub(super) async fn make_room(&self, bytes: usize) -> Result<()> {
        if !self.objects.has_room(bytes) {
            for pass in &self.collector.passes {
                Box::pin(self.run_pass(pass, Duration::ZERO)).await?;
            }
        }
        Ok(())
    }

    async fn run_pass(&self, pass: &Pass, delay: Duration) -> Result<u64> {
        // A forward step ends every grace period and expires every pin, before the readers could renew them.
        let has_clock_stepped = || self.clock.has_stepped_forward_within(delay.min(GRACE));
        let mut rest = KeyRange::prefix(vec![keys::GARBAGE]).from(time_key(pass.floor.load(Relaxed)));
        let mut collected_count = 0;
        let mut floor = u64::MAX;
        let mut first_error = None;
        loop {
            let (rows, now) = self.read_due_rows(rest.clone(), delay).await?;
            let Some((last_key, _)) = rows.last() else {
                if !has_clock_stepped() {
                    pass.floor.store(floor.min(to_micros(now - delay.max(LATE_ARRIVAL))), Relaxed);
                }
                return first_error.map_or(Ok(collected_count), Err);
            };
            rest = rest.from(keys::successor(last_key));
            let mut due_rows = Vec::new();
            for row in &rows {
                match Garbage::decode(row) {
                    Some(garbage) if pass.states.contains(&garbage.state) => due_rows.push(garbage),
                    Some(_) => {}
                    None => first_error = first_error.or_else(|| Some(Error::damaged("a garbage row"))),
                }
            }
            if due_rows.is_empty() {
                continue;
            }
            let has_objects = due_rows.iter().any(|garbage| garbage.state != State::Row);
            if has_objects && self.backend.renew_ownership().await? != Ownership::Owner {
                return Ok(collected_count);
            }
            let claims = self.all_claims().await?;
            if has_clock_stepped() {
                return Ok(collected_count);
            }
            let (pinned, unpinned): (Vec<_>, Vec<_>) =
                due_rows.into_iter().partition(|garbage| claims.iter().any(|claim| claim.covers(garbage)));
            floor = pinned.iter().map(|garbage| garbage.since).fold(floor, u64::min);
            let mut results = stream::iter(unpinned)
                .map(|garbage| async move { (garbage.since, self.collect(garbage).await) })
                .buffer_unordered(DELETES_AT_ONCE);
            while let Some((since, result)) = results.next().await {
                match result {
                    Ok(()) => collected_count += 1,
                    Err(error) => {
                        floor = floor.min(since);
                        first_error.get_or_insert(error);
                    }
                }
            }
        }
    }

    async fn read_due_rows(&self, range: KeyRange, delay: Duration) -> Result<(Vec<Row>, SystemTime)> {
        let prefetched = range.clone();
        let read = move |view: &dyn View| {
            let now = view.now();
            let rows = view.scan(range.clone().before(time_key(to_micros(now - delay)))).take(ROWS_AT_ONCE);
            Ok((rows.collect::<Result<_>>()?, now))
        };
        self.scan(|prefetch| prefetch.range(prefetched.clone(), ROWS_AT_ONCE), read).await
    }

    async fn collect(&self, row: Garbage) -> Result<()> {
        if row.state == State::Intent && !self.condemn(row).await? {
            return Ok(());
        }
        if row.state != State::Row {
            self.objects.delete(row.id).await?;
        }
        let forget = move |txn: &mut Txn| {
            if row.state == State::Row {
                txn.delete(inline_key(row.id));
            }
            txn.delete(row.key());
            Ok(())
        };
        self.write(row.partition, |_| {}, forget).await
    }

    /// Makes sure that an upload can no longer commit. Returns false if it just has.
    async fn condemn(&self, intent: Garbage) -> Result<bool> {
        let condemn = move |txn: &mut Txn| {
            let pending = intent.is_stored(txn)?;
            if pending {
                txn.frees_space();
                Garbage { state: State::Object, ..intent }.put(txn);
            }
            Ok(pending)
        };
        self.write(intent.partition, |wanted: &mut Prefetch| wanted.key(intent.key()), condemn).await
    }
}
