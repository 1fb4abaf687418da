//! Pending writes: jobs run one after another as a group, each seeing the writes of those before it.

use std::cmp::Ordering;
use std::collections::{BTreeMap, btree_map};
use std::iter::Peekable;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use bytes::Bytes;

use crate::job::WriteJob;
use crate::{Error, KeyRange, MAX_KEY_BYTES, Partition, Result, Row, Rows, View, keys};

const TICK: Duration = Duration::from_nanos(100);
/// On a full disk, a job that deletes a row may also write values of this size: a blob's record, say, or a task.
const MAX_DELETE_JOB_VALUE_BYTES: usize = 48 << 10;
const SMALL_DELETE_BYTES: usize = 16 << 10;

/// The new value of each key, or `None` where it is deleted.
pub(crate) type Changes = BTreeMap<Bytes, Option<Bytes>>;

/// What a group may write, given the free space of the disk.
pub(crate) struct SpaceLimit {
    /// The size at which a group takes no more jobs.
    group_bytes: usize,
    /// The error for the jobs that may not write, if any.
    rejection: Option<Error>,
    /// The size up to which a job that frees space is exempt from `rejection`.
    max_exempt_bytes: usize,
}

impl SpaceLimit {
    pub(crate) fn unrestricted(group_bytes: usize) -> Self {
        Self { group_bytes, rejection: None, max_exempt_bytes: 0 }
    }

    /// Without `can_flush`, only small deletes are allowed, which may still free a large blob's file.
    pub(crate) fn deletes_only(group_bytes: usize, rejection: Error, can_flush: bool) -> Self {
        let max_exempt_bytes = if can_flush { usize::MAX } else { SMALL_DELETE_BYTES };
        Self { group_bytes, rejection: Some(rejection), max_exempt_bytes }
    }

    pub(crate) fn rejecting_all(rejection: Error) -> Self {
        Self { group_bytes: usize::MAX, rejection: Some(rejection), max_exempt_bytes: 0 }
    }
}

/// Jobs that become durable together.
pub(crate) struct Group<'a> {
    base: &'a dyn View,
    changes: Changes,
    /// The keys that the last job wrote, each with what `changes` held for it before.
    undo: Vec<(Bytes, Option<Option<Bytes>>)>,
    /// Each job's time is later than the last one's, so that a row deleted and made again gets a new ETag.
    now: SystemTime,
    limit: SpaceLimit,
    written_bytes: usize,
}

impl<'a> Group<'a> {
    pub(crate) fn new(base: &'a dyn View) -> Self {
        let limit = SpaceLimit::unrestricted(usize::MAX);
        Self { base, changes: Changes::new(), undo: Vec::new(), now: UNIX_EPOCH, limit, written_bytes: 0 }
    }

    pub(crate) fn with_space_limit(self, limit: SpaceLimit) -> Self {
        Self { limit, ..self }
    }

    /// Whether later jobs belong in another group.
    pub(crate) fn is_full(&self) -> bool {
        self.written_bytes >= self.limit.group_bytes
    }

    pub(crate) fn run(&mut self, partition: Partition, job: &mut dyn WriteJob) {
        self.undo.clear();
        self.now = self.base.now().max(self.now + TICK);
        let mut txn = Txn {
            base: self.base,
            changes: &mut self.changes,
            undo: &mut self.undo,
            partition,
            now: self.now,
            limit: &self.limit,
            frees_space: false,
            has_deleted: false,
            key_bytes: 0,
            value_bytes: 0,
        };
        if job.run(&mut txn) {
            self.written_bytes += txn.written_bytes();
            return;
        }
        for (key, before) in self.undo.drain(..).rev() {
            match before {
                Some(change) => self.changes.insert(key, change),
                None => self.changes.remove(&key),
            };
        }
    }

    pub(crate) fn into_changes(self) -> Changes {
        self.changes
    }
}

/// One job's access to the store.
pub struct Txn<'a> {
    base: &'a dyn View,
    changes: &'a mut Changes,
    undo: &'a mut Vec<(Bytes, Option<Option<Bytes>>)>,
    partition: Partition,
    now: SystemTime,
    limit: &'a SpaceLimit,
    frees_space: bool,
    has_deleted: bool,
    key_bytes: usize,
    value_bytes: usize,
}

impl Txn<'_> {
    pub fn put(&mut self, key: impl Into<Bytes>, value: impl Into<Bytes>) {
        self.change(key.into(), Some(value.into()));
    }

    pub fn delete(&mut self, key: impl Into<Bytes>) {
        self.has_deleted = true;
        self.change(key.into(), None);
    }

    /// Lets this job run on a disk that is nearly full, unless it stores content. A job that deletes a row and
    /// writes little may run there without this call.
    pub fn frees_space(&mut self) {
        self.frees_space = true;
    }

    /// The size of the keys and values that this job has written.
    pub fn written_bytes(&self) -> usize {
        self.key_bytes + self.value_bytes
    }

    pub fn partition(&self) -> Partition {
        self.partition
    }

    fn change(&mut self, key: Bytes, value: Option<Bytes>) {
        self.key_bytes += key.len();
        self.value_bytes += value.as_ref().map_or(0, Bytes::len);
        let before = self.changes.insert(key.clone(), value);
        self.undo.push((key, before));
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.undo.iter().any(|(key, _)| key.len() > MAX_KEY_BYTES) {
            return Err(Error::KeyTooLong);
        }
        match &self.limit.rejection {
            Some(rejection) if !self.undo.is_empty() && !self.is_exempt_from_space_limit() => Err(rejection.clone()),
            _ => Ok(()),
        }
    }

    fn is_exempt_from_space_limit(&self) -> bool {
        let is_content = |key: &Bytes| key.first() == Some(&keys::INLINE) && self.changes[key].is_some();
        let stores_content = self.undo.iter().any(|(key, _)| is_content(key));
        let frees_space = self.frees_space || (self.has_deleted && self.value_bytes <= MAX_DELETE_JOB_VALUE_BYTES);
        frees_space && !stores_content && self.written_bytes() <= self.limit.max_exempt_bytes
    }
}

impl View for Txn<'_> {
    fn get(&self, key: &[u8]) -> Result<Option<Bytes>> {
        self.changes.get(key).map_or_else(|| self.base.get(key), |change| Ok(change.clone()))
    }

    fn get_popular(&self, key: &[u8]) -> Result<Option<Bytes>> {
        self.changes.get(key).map_or_else(|| self.base.get_popular(key), |change| Ok(change.clone()))
    }

    fn scan(&self, range: KeyRange) -> Rows<'_> {
        let pending = self.changes.range::<[u8], _>(range.bounds()).peekable();
        Box::new(Merged { pending, stored: self.base.scan(range).peekable() })
    }

    fn now(&self) -> SystemTime {
        self.now
    }
}

/// Stored rows with pending changes laid over them.
struct Merged<'a> {
    pending: Peekable<btree_map::Range<'a, Bytes, Option<Bytes>>>,
    stored: Peekable<Rows<'a>>,
}

impl Iterator for Merged<'_> {
    type Item = Result<Row>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let order = match (self.pending.peek(), self.stored.peek()) {
                (None, _) | (_, Some(Err(_))) => Ordering::Greater,
                (Some(_), None) => Ordering::Less,
                (Some((pending, _)), Some(Ok((stored, _)))) => pending.cmp(&stored),
            };
            match order {
                Ordering::Greater => return self.stored.next(),
                Ordering::Equal => drop(self.stored.next()),
                Ordering::Less => {}
            }
            if let (key, Some(value)) = self.pending.next()? {
                return Some(Ok((key.clone(), value.clone())));
            }
        }
    }
}
