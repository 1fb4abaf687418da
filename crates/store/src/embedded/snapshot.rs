//! What readers see: the state after the last commit, also while the database is broken or closed.

use std::sync::{Arc, OnceLock, PoisonError, RwLock};
use std::time::SystemTime;

use bytes::Bytes;
use lsm_tree::{AbstractTree, AnyTree, Guard, SeqNo};
use xxhash_rust::xxh3::xxh3_64;

use super::trees::{PerTree, TreeKind};
use crate::clock::MonotonicClock;
use crate::{Error, KeyRange, MAX_KEY_BYTES, Result, Row, Rows, View};

/// The database takes each snapshot, between commits. One that a reader took for itself could show half a batch.
pub(super) struct Published {
    snapshot: RwLock<Result<Arc<Snapshot>>>,
    clock: Arc<MonotonicClock>,
}

impl Published {
    pub(super) fn new(clock: Arc<MonotonicClock>) -> Self {
        Self { snapshot: RwLock::new(Err(Error::unavailable("the store is opening"))), clock }
    }

    pub(super) fn clock(&self) -> &MonotonicClock {
        &self.clock
    }

    pub(super) fn snapshot(&self) -> Result<Arc<Snapshot>> {
        self.snapshot.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Shows the commits before `seqno`, or with `None` all those of trees that will take no more.
    pub(super) fn publish(&self, trees: Arc<PerTree<AnyTree>>, seqno: Option<Arc<SeqNo>>) {
        self.set(Ok(Arc::new(Snapshot { trees, seqno, popular: Default::default(), clock: self.clock.clone() })));
    }

    pub(super) fn close(&self) {
        self.set(Err(Error::unavailable("the store is closed")));
    }

    fn set(&self, snapshot: Result<Arc<Snapshot>>) {
        let mut published = self.snapshot.write().unwrap_or_else(PoisonError::into_inner);
        let _dropped_after_unlocking = std::mem::replace(&mut *published, snapshot);
        drop(published);
    }
}

pub(super) struct Snapshot {
    trees: Arc<PerTree<AnyTree>>,
    /// While this reference exists, the database keeps the files that the snapshot reads.
    seqno: Option<Arc<SeqNo>>,
    /// By the hash of their keys, first come first kept. A snapshot never changes, so none goes stale.
    popular: [OnceLock<Row>; 32],
    clock: Arc<MonotonicClock>,
}

impl Snapshot {
    fn seqno(&self) -> SeqNo {
        self.seqno.as_deref().copied().unwrap_or(SeqNo::MAX)
    }
}

impl View for Snapshot {
    fn get(&self, key: &[u8]) -> Result<Option<Bytes>> {
        if key.len() > MAX_KEY_BYTES {
            return Ok(None);
        }
        Ok(self.trees[TreeKind::of_key(key)].get(key, self.seqno())?.map(Bytes::from))
    }

    fn get_popular(&self, key: &[u8]) -> Result<Option<Bytes>> {
        let slot = &self.popular[xxh3_64(key) as usize % self.popular.len()];
        if let Some((_, value)) = slot.get().filter(|(kept, _)| kept == key) {
            return Ok(Some(value.clone()));
        }
        let value = self.get(key)?;
        if let Some(value) = &value {
            slot.get_or_init(|| (Bytes::copy_from_slice(key), value.clone()));
        }
        Ok(value)
    }

    fn scan(&self, range: KeyRange) -> Rows<'_> {
        if range.is_empty() {
            return Box::new(std::iter::empty());
        }
        let rows = self.trees[TreeKind::of_key(range.start())].range::<&[u8], _>(range.bounds(), self.seqno(), None);
        Box::new(rows.map(|row| Ok(row.into_inner().map(|(key, value)| (key.into(), value.into()))?)))
    }

    fn now(&self) -> SystemTime {
        self.clock.now()
    }
}
