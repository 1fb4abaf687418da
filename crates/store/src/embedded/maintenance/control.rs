//! The compaction filter, through which a running compaction is aborted before it fills the disk, and through which
//! content moves out of blob files.

use std::collections::HashSet;
use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, PoisonError};

use lsm_tree::compaction::filter::Context;
use lsm_tree::compaction::{CompactionFilter, Factory, ItemAccessor, Verdict};

use crate::disk::Disk;

/// Free space is measured each time this much has been written.
const CHECK_INTERVAL_BYTES: usize = 256 << 10;

/// Controls the compactions of one tree, which run one at a time. Clones share their state.
#[derive(Clone)]
pub(in crate::embedded) struct CompactionControl(Arc<State>);

struct State {
    disk: Arc<Disk>,
    min_available_bytes: AtomicU64,
    is_cancelled: AtomicBool,
    keys_to_relocate: Mutex<HashSet<Vec<u8>>>,
}

/// The cause of an error that left the tree unchanged.
#[derive(Debug, thiserror::Error)]
#[error("the compaction was aborted")]
struct Aborted;

pub(super) fn is_aborted(error: &lsm_tree::Error) -> bool {
    matches!(error, lsm_tree::Error::Io(cause) if cause.get_ref().is_some_and(|source| source.is::<Aborted>()))
}

impl CompactionControl {
    pub(in crate::embedded) fn new(disk: Arc<Disk>) -> Self {
        Self(Arc::new(State {
            disk,
            min_available_bytes: AtomicU64::new(0),
            is_cancelled: AtomicBool::new(false),
            keys_to_relocate: Mutex::default(),
        }))
    }

    /// Aborts the running compaction and all later ones.
    pub(super) fn cancel(&self) {
        self.0.is_cancelled.store(true, Relaxed);
    }

    /// Sets the free space below which a compaction is aborted.
    pub(super) fn set_min_available_bytes(&self, bytes: u64) {
        self.0.min_available_bytes.store(bytes, Relaxed);
    }

    /// Makes the next compaction copy the values of `keys` to new blob files.
    pub(super) fn set_keys_to_relocate(&self, keys: HashSet<Vec<u8>>) {
        *self.0.keys_to_relocate.lock().unwrap_or_else(PoisonError::into_inner) = keys;
    }

    pub(super) fn create_output_monitor(&self) -> OutputMonitor {
        OutputMonitor { state: self.0.clone(), unchecked_bytes: 0 }
    }
}

/// Watches the free space while tables or blob files are written.
pub(super) struct OutputMonitor {
    state: Arc<State>,
    unchecked_bytes: usize,
}

impl OutputMonitor {
    /// Counts `bytes` as written. Fails with an error for which [`is_aborted`] holds if writing must stop.
    pub(super) fn record_write(&mut self, bytes: usize) -> lsm_tree::Result<()> {
        self.unchecked_bytes += bytes;
        if self.unchecked_bytes < CHECK_INTERVAL_BYTES {
            return Ok(());
        }
        self.unchecked_bytes = 0;
        let min_bytes = self.state.min_available_bytes.load(Relaxed);
        let has_space = self.state.disk.measure_space().is_ok_and(|space| space.available_bytes >= min_bytes);
        if has_space && !self.state.is_cancelled.load(Relaxed) { Ok(()) } else { Err(io::Error::other(Aborted).into()) }
    }
}

impl Factory for CompactionControl {
    fn name(&self) -> &'static str {
        "CompactionControl"
    }

    fn make_filter(&self, _: &Context) -> Box<dyn CompactionFilter> {
        let mut keys = self.0.keys_to_relocate.lock().unwrap_or_else(PoisonError::into_inner);
        Box::new(Filter { monitor: self.create_output_monitor(), keys_to_relocate: std::mem::take(&mut keys) })
    }
}

struct Filter {
    monitor: OutputMonitor,
    keys_to_relocate: HashSet<Vec<u8>>,
}

impl CompactionFilter for Filter {
    fn filter_item(&mut self, item: ItemAccessor<'_>, _: &Context) -> lsm_tree::Result<Verdict> {
        let key = item.key();
        if item.is_indirection() && !self.keys_to_relocate.contains(&key[..]) {
            return self.monitor.record_write(key.len()).map(|()| Verdict::Keep);
        }
        let value = item.value()?;
        self.monitor.record_write(key.len() + value.len())?;
        Ok(if item.is_indirection() { Verdict::ReplaceValue(value) } else { Verdict::Keep })
    }
}
