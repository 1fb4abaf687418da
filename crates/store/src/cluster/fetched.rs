//! The part of the database that a node has fetched for one group of jobs.

use std::collections::BTreeMap;
use std::ops::Bound::{Included, Unbounded};
use std::time::{Instant, SystemTime, UNIX_EPOCH};

use bytes::Bytes;

use super::clock::ClockRecord;
use crate::clock::apply_slew;
use crate::keys::successor;
use crate::{KeyRange, Row};

/// Beyond this, a long scan forgets the rows that it has passed.
const MAX_BYTES: usize = 32 << 20;

#[derive(Clone, Default)]
pub(super) struct Fetched {
    rows: BTreeMap<Bytes, Bytes>,
    /// The start and end of each span whose rows are all here. Spans neither overlap nor touch.
    spans: BTreeMap<Bytes, Bytes>,
    bytes: usize,
    /// The cluster's time, and when it arrived.
    time: Option<(SystemTime, Instant)>,
    clock_record: Option<ClockRecord>,
}

impl Fetched {
    pub(super) fn set_time(&mut self, time: SystemTime, clock_record: ClockRecord) {
        self.time = Some((time, Instant::now()));
        self.clock_record = Some(clock_record);
    }

    pub(super) fn clock_record(&self) -> Option<ClockRecord> {
        self.clock_record
    }

    /// It runs on from the cluster's time, so that the jobs of a group differ, and is never ahead of that clock.
    pub(super) fn now(&self) -> SystemTime {
        self.time.map_or(UNIX_EPOCH, |(time, arrived)| time + apply_slew(arrived.elapsed()))
    }

    pub(super) fn insert(&mut self, key: Bytes, value: Bytes) {
        self.bytes += key.len() + value.len();
        self.rows.insert(key, value);
    }

    /// Notes that every row from `start` up to `end` has been inserted.
    pub(super) fn cover(&mut self, mut start: Bytes, mut end: Bytes) {
        while let Some((earlier, its_end)) = self.last_span_from(&end)
            && *its_end >= start
        {
            let (earlier, its_end) = (earlier.clone(), its_end.clone());
            self.spans.remove(&earlier);
            (start, end) = (start.min(earlier), end.max(its_end));
        }
        self.spans.insert(start, end);
    }

    pub(super) fn absorb(&mut self, more: Self) {
        if self.bytes > MAX_BYTES {
            *self = Self { time: self.time, ..Self::default() };
        }
        more.rows.into_iter().for_each(|(key, value)| self.insert(key, value));
        more.spans.into_iter().for_each(|(start, end)| self.cover(start, end));
    }

    /// The outer `None` means that the database has to be asked.
    pub(super) fn get(&self, key: &[u8]) -> Option<Option<Bytes>> {
        self.known_until(key).map(|_| self.rows.get(key).cloned())
    }

    /// Up to `limit` rows from the start of `range`, and the rest of it. `None` if its start has not been fetched.
    pub(super) fn first(&self, range: &KeyRange, limit: usize) -> Option<(Vec<Row>, KeyRange)> {
        let known = range.clone().before(self.known_until(range.start())?.clone());
        let rows = self.rows.range::<[u8], _>(known.bounds()).take(limit);
        let rows: Vec<_> = rows.map(|(key, value)| (key.clone(), value.clone())).collect();
        let next = rows.get(limit - 1).map_or_else(|| known.end().clone(), |(last, _)| successor(last));
        Some((rows, range.clone().from(next)))
    }

    fn known_until(&self, key: &[u8]) -> Option<&Bytes> {
        self.last_span_from(key).map(|(_, end)| end).filter(|end| &end[..] > key)
    }

    /// The last span that starts at or before `key`.
    fn last_span_from(&self, key: &[u8]) -> Option<(&Bytes, &Bytes)> {
        self.spans.range::<[u8], _>((Unbounded, Included(key))).next_back()
    }
}
