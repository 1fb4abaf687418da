//! What a rule can see.

use std::time::SystemTime;

use bytes::Bytes;

use crate::{KeyRange, Result};

/// A key and its value.
pub type Row = (Bytes, Bytes);
pub type Rows<'a> = Box<dyn Iterator<Item = Result<Row>> + 'a>;

/// One consistent state of the store.
pub trait View {
    fn get(&self, key: &[u8]) -> Result<Option<Bytes>>;

    /// [`View::get`], for one of the few rows that most rules read.
    fn get_popular(&self, key: &[u8]) -> Result<Option<Bytes>> {
        self.get(key)
    }

    /// The rows in `range`, in key order. They are read as the iterator advances.
    fn scan(&self, range: KeyRange) -> Rows<'_>;

    /// The store's clock, read after any lock was taken. All nodes of a cluster share it, and it never decreases.
    fn now(&self) -> SystemTime;
}

/// What a rule expects to read.
#[derive(Clone, Debug, Default)]
pub struct Prefetch {
    pub(crate) keys: Vec<Bytes>,
    pub(crate) ranges: Vec<(KeyRange, usize)>,
}

impl Prefetch {
    pub fn key(&mut self, key: impl Into<Bytes>) {
        self.keys.push(key.into());
    }

    /// The first `rows` rows of `range`.
    pub fn range(&mut self, range: KeyRange, rows: usize) {
        self.ranges.push((range, rows));
    }
}
