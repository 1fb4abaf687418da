//! What rows and content both need of a disk: durable names, and free space.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use crate::{Error, Result};

/// Deleting takes space too: for the journal, and for the flushes and compactions that reclaim space.
const RESERVE_BYTES: u64 = 256 << 20;
/// The reserve of a large store.
const MAX_RESERVE_BYTES: u64 = 1 << 30;
/// A small disk reserves one part in this many instead.
const RESERVE_PARTS: u64 = 8;
/// The reserve holds this many memtables.
const MEMTABLES_PER_RESERVE: u64 = 16;
const MIN_MEMTABLE_BYTES: u64 = 256 << 10;

/// Makes the names in a folder durable. Windows has no call for this.
pub fn sync_folder(path: &Path) -> io::Result<()> {
    if cfg!(windows) { Ok(()) } else { File::open(path)?.sync_all() }
}

/// The disk of an embedded store, which keeps a reserve of free space for deletes.
pub(crate) struct Disk {
    directory: PathBuf,
    /// What a compaction may need, where that exceeds the usual reserve.
    compaction_bytes: AtomicU64,
    is_full: AtomicBool,
}

/// One measurement of a [`Disk`].
#[derive(Clone, Copy)]
pub(crate) struct DiskSpace {
    pub(crate) available_bytes: u64,
    pub(crate) reserve_bytes: u64,
    /// The size at which a memtable is flushed.
    pub(crate) memtable_bytes: u64,
    /// Whether writes that add data are rejected.
    pub(crate) is_full: bool,
}

impl Disk {
    pub(crate) fn new(directory: &Path) -> Self {
        Self { directory: directory.to_owned(), compaction_bytes: AtomicU64::new(0), is_full: AtomicBool::new(false) }
    }

    pub(crate) fn measure_space(&self) -> Result<DiskSpace> {
        let statistics = fs4::statvfs(&self.directory).map_err(Error::io(&self.directory))?;
        let available_bytes = statistics.available_space();
        let base_reserve_bytes = RESERVE_BYTES.min(statistics.total_space() / RESERVE_PARTS);
        let max_reserve_bytes = MAX_RESERVE_BYTES.min(statistics.total_space() / RESERVE_PARTS);
        let reserve_bytes = self.compaction_bytes.load(Relaxed).clamp(base_reserve_bytes, max_reserve_bytes);
        let memtable_bytes = (base_reserve_bytes / MEMTABLES_PER_RESERVE).max(MIN_MEMTABLE_BYTES);
        // The margin keeps a full disk from alternating between the two states with each flush.
        if self.is_marked_full() && available_bytes >= reserve_bytes + 2 * memtable_bytes {
            self.is_full.store(false, Relaxed);
        }
        let is_full = self.is_marked_full() || available_bytes < reserve_bytes;
        Ok(DiskSpace { available_bytes, reserve_bytes, memtable_bytes, is_full })
    }

    /// Fails while writes that add data are rejected.
    pub(crate) fn check_free_space(&self) -> Result<()> {
        let space = self.measure_space()?;
        if space.is_full { Err(self.create_full_error(space)) } else { Ok(()) }
    }

    pub(crate) fn create_full_error(&self, space: DiskSpace) -> Error {
        Error::unavailable(format_args!(
            "the disk of {} is full: {} MiB are free, and {} MiB are kept for deletes",
            self.directory.display(),
            space.available_bytes >> 20,
            space.reserve_bytes >> 20
        ))
    }

    /// Keeps the disk full until it has a margin above the reserve again.
    pub(crate) fn mark_full(&self) {
        self.is_full.store(true, Relaxed);
    }

    pub(crate) fn is_marked_full(&self) -> bool {
        self.is_full.load(Relaxed)
    }

    /// Raises the reserve to `bytes`, up to its limits.
    pub(crate) fn reserve_for_compaction(&self, bytes: u64) {
        self.compaction_bytes.store(bytes, Relaxed);
    }
}

impl DiskSpace {
    /// The free space below which even a manifest or a small table might not fit.
    pub(crate) fn min_working_bytes(self) -> u64 {
        self.memtable_bytes / 2
    }
}
