//! Rewrites one tree's files within the free space of the disk.

use std::cell::Cell;
use std::collections::HashSet;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use lsm_tree::compaction::Leveled;
use lsm_tree::{AbstractTree, AnyTree, SeqNo};

use super::control::{CompactionControl, is_aborted};
use super::{POLL_INTERVAL, Shared};
use crate::disk::DiskSpace;
use crate::embedded::tables::list_data_files;
use crate::embedded::trees::TreeKind;
use crate::{Error, Result};

const MAX_TABLE_BYTES: u64 = 64 << 20;
/// A table is this part of the tree's size or of the free space, whichever is larger. Small tables make small
/// compactions, but choosing a compaction takes time that grows quickly with their count.
const TABLES_PER_TREE: u64 = 256;
/// A compaction reads one table, and about ten of the next level.
const TABLES_PER_COMPACTION: u64 = 16;
/// Level 0 is compacted at 4 runs. At twice that, a lower level is being chosen although it has nothing to merge.
pub(super) const STALLED_LEVEL_0_RUNS: usize = 8;
/// How long a reader may keep an old snapshot before it counts as a backup or a long scan.
const READER_TIMEOUT: Duration = Duration::from_secs(1);
/// After a blocked compaction, the next waits this long and for a change to the tree, or else for more free space.
pub(super) const RETRY_INTERVAL: Duration = Duration::from_secs(20);

/// Runs the compactions of one tree, on the one thread that may remove its tables.
pub(super) struct TreeCompactor<'a> {
    pub(super) shared: &'a Shared,
    kind: TreeKind,
    blocked: Option<Blocked>,
    failure_count: Cell<u64>,
}

/// The conditions under which the last leveled compaction could not finish.
struct Blocked {
    time: Instant,
    version_id: u64,
    available_bytes: u64,
}

impl<'a> TreeCompactor<'a> {
    pub(super) fn new(shared: &'a Shared, kind: TreeKind) -> Self {
        Self { shared, kind, blocked: None, failure_count: Cell::new(0) }
    }

    pub(super) fn tree(&self) -> &'a AnyTree {
        self.shared.database.tree(self.kind)
    }

    pub(super) fn control(&self) -> &'a CompactionControl {
        &self.shared.controls[self.kind]
    }

    /// Runs up to `max_count` leveled compactions. Returns whether more may be due.
    pub(super) fn compact_levels(&mut self, max_count: usize) -> Result<bool> {
        for _ in 0..max_count {
            if self.shared.should_stop() || !self.compact_one_level()? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Returns whether the tree changed.
    fn compact_one_level(&mut self) -> Result<bool> {
        let tree = self.tree();
        let tree_bytes = measure_tables(tree);
        if self.kind == TreeKind::Rows {
            // The index of the content is compacted whole.
            let index_bytes = measure_tables(self.shared.database.tree(TreeKind::Content));
            let row_bytes = tree_bytes / TABLES_PER_TREE * TABLES_PER_COMPACTION;
            self.shared.disk.reserve_for_compaction(row_bytes.max(2 * index_bytes));
        }
        let space = self.shared.disk.measure_space()?;
        let version_id = tree.current_version().id();
        if self.blocked.as_ref().is_some_and(|blocked| !blocked.should_retry(space, version_id)) {
            return Ok(false);
        }

        let table_bytes = tree_bytes.max(space.available_bytes) / TABLES_PER_TREE;
        let compact = |table_bytes, watermark| {
            tree.compact(Arc::new(Leveled::default().with_table_target_size(table_bytes)), watermark)
        };
        let result = self.rewrite_files(|watermark| {
            compact(table_bytes.clamp(space.memtable_bytes / 2, MAX_TABLE_BYTES), watermark)?;
            if tree.l0_run_count() >= STALLED_LEVEL_0_RUNS && tree.current_version().id() == version_id {
                compact(MAX_TABLE_BYTES, watermark)?;
            }
            Ok(())
        })?;
        let time = Instant::now();
        self.blocked = result.is_none().then_some(Blocked { time, version_id, available_bytes: space.available_bytes });
        Ok(result.is_some() && tree.current_version().id() != version_id)
    }

    /// Runs `rewrite`, which gets the sequence number of the oldest snapshot.
    ///
    /// Returns `None`, with its output deleted, if it ran out of space or read a corrupt block. Any other error may
    /// come from writing the manifest, and requires recovery.
    pub(super) fn rewrite_files<T>(&self, rewrite: impl FnOnce(SeqNo) -> lsm_tree::Result<T>) -> Result<Option<T>> {
        let space = self.shared.disk.measure_space()?;
        if space.available_bytes < space.min_working_bytes() {
            return Ok(None);
        }
        self.control().set_min_available_bytes(get_min_available_bytes(space));
        let earlier_files: HashSet<_> = list_data_files(&self.tree().tree_config().path)?.into_iter().collect();
        let error = match rewrite(self.shared.database.get_oldest_snapshot_seqno()) {
            Ok(value) => return self.drop_old_versions().map(|()| Some(value)),
            Err(error) => error,
        };
        self.failure_count.update(|count| count + 1);
        if !is_aborted(&error) {
            skip_if_corrupt::<()>(Err(error))?;
        } else if !self.shared.should_stop() {
            tracing::warn!("a compaction needs more than the {} MiB that are free", space.available_bytes >> 20);
        }
        self.delete_unused_output(&earlier_files).map(|()| None)
    }

    /// Deletes the files that only old snapshots read, once those have ended. Returns false if one stays in use, as
    /// during a backup. Rewriting files would then take space, and free none.
    pub(super) fn wait_for_old_snapshots(&self) -> Result<bool> {
        let database = &self.shared.database;
        let current_seqno = database.renew_snapshot();
        let start = Instant::now();
        while database.get_oldest_snapshot_seqno() < current_seqno {
            if start.elapsed() >= READER_TIMEOUT || self.shared.should_stop() {
                return Ok(false);
            }
            sleep(POLL_INTERVAL);
        }
        database.drop_old_versions(self.kind).map(|()| true)
    }

    pub(super) fn drop_old_versions(&self) -> Result<()> {
        if self.tree().version_free_list_len() > 0 {
            self.shared.database.renew_snapshot();
            self.shared.database.drop_old_versions(self.kind)?;
        }
        Ok(())
    }

    /// How many rewrites have been aborted or abandoned.
    pub(super) fn failure_count(&self) -> u64 {
        self.failure_count.get()
    }

    /// Deletes the files that are neither in `earlier_files` nor in the tree.
    fn delete_unused_output(&self, earlier_files: &HashSet<PathBuf>) -> Result<()> {
        // With this lock, every file of a flush is in the tree.
        let _flush_lock = self.tree().get_flush_lock();
        self.shared.check_failure()?;
        let version = self.tree().current_version();
        let tables = version.iter_tables().map(|table| table.path.as_path());
        let used_files: HashSet<_> = tables.chain(version.blob_files.iter().map(|file| file.path())).collect();
        for path in list_data_files(&self.tree().tree_config().path)? {
            if !earlier_files.contains(&path) && !used_files.contains(path.as_path()) {
                fs::remove_file(&path).map_err(Error::io(&path))?;
            }
        }
        Ok(())
    }
}

impl Blocked {
    fn should_retry(&self, space: DiskSpace, version_id: u64) -> bool {
        let has_more_space = space.available_bytes >= self.available_bytes + space.memtable_bytes;
        has_more_space || (version_id != self.version_id && self.time.elapsed() >= RETRY_INTERVAL)
    }
}

/// The size of a tree's tables, without its blob files.
pub(super) fn measure_tables(tree: &AnyTree) -> u64 {
    tree.current_version().iter_tables().map(|table| table.metadata.file_size).sum()
}

/// Logs corruption, and returns `None` for it. The rest of the tree is still maintained.
pub(super) fn skip_if_corrupt<T>(result: lsm_tree::Result<T>) -> Result<Option<T>> {
    match result.map_err(Error::from) {
        Err(error @ Error::Damaged(_)) => {
            tracing::error!("a compaction was abandoned: {error}");
            Ok(None)
        }
        result => result.map(Some),
    }
}

/// The free space that a compaction which starts now leaves for the journal and for flushes.
pub(super) fn get_min_available_bytes(space: DiskSpace) -> u64 {
    (space.reserve_bytes / 4).min(space.available_bytes / 2)
}
