//! One tree's thread: it compacts after each flush, and decides when to run a reclaim pass.
//!
//! Leveled compaction runs only as more is written, so it would never free the space of a large delete.

use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use super::compaction::{RETRY_INTERVAL, STALLED_LEVEL_0_RUNS, TreeCompactor};
use super::reclaim_content::reclaim_content;
use super::reclaim_rows::RowReclaimer;
use super::{IDLE_INTERVAL, Shared};
use crate::Result;
use crate::disk::DiskSpace;
use crate::embedded::trees::TreeKind;

/// A tree is idle once it has had no write for this long.
const IDLE_DELAY: Duration = Duration::from_secs(3);
/// Passes are this many times their own duration apart, within the limits below. An idle tree has no such minimum.
const PASS_INTERVAL_FACTOR: u32 = 50;
const MIN_PASS_INTERVAL: Duration = Duration::from_secs(15);
const MAX_PASS_INTERVAL: Duration = Duration::from_secs(60);
/// How many leveled compactions may run before the next check for a pass.
const COMPACTIONS_PER_ROUND: usize = 8;

/// Which files a reclaim pass rewrites.
#[derive(Clone, Copy)]
pub(super) struct ReclaimPolicy {
    pub(super) is_disk_full: bool,
    min_dead_bytes: u64,
}

impl ReclaimPolicy {
    fn new(space: DiskSpace) -> Self {
        let divisor = if space.is_full { 32 } else { 8 };
        Self { is_disk_full: space.is_full, min_dead_bytes: space.memtable_bytes / divisor }
    }

    /// Whether `dead_bytes` are enough to justify a flush and a new manifest.
    pub(super) fn is_significant(self, dead_bytes: u64) -> bool {
        dead_bytes >= self.min_dead_bytes
    }

    /// Whether a file is sparse enough to be rewritten. The fraction keeps the work in proportion to the deletes.
    pub(super) fn is_sparse(self, dead_bytes: u64, total_bytes: u64) -> bool {
        dead_bytes * if self.is_disk_full { 16 } else { 4 } >= total_bytes
    }
}

/// A tree's counters at one time.
#[derive(Clone, Copy, Default)]
struct Activity {
    change_count: u64,
    delete_count: u64,
    flush_count: u64,
}

struct Pass {
    /// At its start.
    activity: Activity,
    end: Instant,
    duration: Duration,
    was_disk_full: bool,
    /// Whether another pass would find nothing, unless the tree changes.
    is_complete: bool,
    /// Whether a rewrite ran out of space or met corruption.
    has_failed: bool,
}

pub(super) struct Compactor<'a> {
    shared: &'a Shared,
    kind: TreeKind,
    tree: TreeCompactor<'a>,
    row_reclaimer: RowReclaimer,
    last_pass: Pass,
    /// The number of changes when it last grew, and the time of that.
    last_change: (u64, Instant),
}

impl<'a> Compactor<'a> {
    pub(super) fn new(shared: &'a Shared, kind: TreeKind) -> Self {
        let now = Instant::now();
        // An earlier process may have stopped before it reclaimed what it had deleted.
        let last_pass = Pass {
            activity: Activity::default(),
            end: now,
            duration: Duration::ZERO,
            was_disk_full: false,
            is_complete: false,
            has_failed: false,
        };
        let tree = TreeCompactor::new(shared, kind);
        Self { shared, kind, tree, row_reclaimer: RowReclaimer::default(), last_pass, last_change: (0, now) }
    }

    /// Returns when the database stops, or with an error that requires its recovery.
    pub(super) fn run(mut self) -> Result<()> {
        let is_busy = &self.shared.compactors[self.kind].is_busy;
        while !self.shared.should_stop() {
            is_busy.store(true, Relaxed);
            self.tree.drop_old_versions()?;
            let has_more_work = self.tree.compact_levels(COMPACTIONS_PER_ROUND)?;
            self.reclaim_if_due()?;
            if !has_more_work {
                is_busy.store(false, Relaxed);
                thread::park_timeout(IDLE_INTERVAL);
            }
        }
        Ok(())
    }

    fn reclaim_if_due(&mut self) -> Result<()> {
        let space = self.shared.disk.measure_space()?;
        let activity = self.read_activity();
        if activity.change_count != self.last_change.0 {
            self.last_change = (activity.change_count, Instant::now());
        }
        if self.shared.should_stop() || !self.is_pass_due(space, activity) {
            return Ok(());
        }

        let start = Instant::now();
        let policy = ReclaimPolicy::new(space);
        let has_new_changes = activity.change_count != self.last_pass.activity.change_count;
        // Every commit changes the rows, so the whole database is idle when they are.
        let frees_journals =
            self.kind == TreeKind::Rows && self.is_idle() && self.shared.database.has_sealed_journals();
        let frees_reserve = space.is_full && (has_new_changes || !self.last_pass.was_disk_full);
        // Each flush adds a run to level 0, which only a compaction removes.
        if (frees_journals || frees_reserve) && self.shared.count_level_0_runs() < STALLED_LEVEL_0_RUNS {
            self.shared.flush_all_memtables()?;
        }
        let earlier_failure_count = self.tree.failure_count();
        let flush_count = self.read_activity().flush_count;
        let is_complete = match self.kind {
            TreeKind::Rows => self.row_reclaimer.reclaim(&mut self.tree, policy)?,
            TreeKind::Content => reclaim_content(&mut self.tree, policy)?,
        };
        self.last_pass = Pass {
            activity: Activity { flush_count, ..activity },
            end: Instant::now(),
            duration: start.elapsed(),
            was_disk_full: space.is_full,
            is_complete,
            has_failed: self.tree.failure_count() > earlier_failure_count,
        };
        Ok(())
    }

    fn is_pass_due(&self, space: DiskSpace, activity: Activity) -> bool {
        let last_pass = &self.last_pass;
        let elapsed = last_pass.end.elapsed();
        let has_new_changes = activity.change_count != last_pass.activity.change_count;
        let has_new_flushes = activity.flush_count != last_pass.activity.flush_count;
        let has_flushed_changes = has_new_changes && has_new_flushes;
        // A pass cannot see the deletes in a memtable that is being flushed.
        let has_changed = has_new_changes || has_new_flushes;
        if last_pass.has_failed && !has_flushed_changes && elapsed < RETRY_INTERVAL {
            return false;
        }
        if space.is_full {
            // Deletes that fill a memtable are using the reserve quickly.
            let is_urgent = !last_pass.was_disk_full || has_flushed_changes;
            let interval = last_pass.duration.clamp(IDLE_INTERVAL, MIN_PASS_INTERVAL);
            return is_urgent || ((has_changed || !last_pass.is_complete) && elapsed >= interval);
        }
        if self.is_idle() {
            let factor = if last_pass.is_complete { PASS_INTERVAL_FACTOR } else { 1 };
            let interval = (last_pass.duration * factor).clamp(IDLE_DELAY, MAX_PASS_INTERVAL);
            return (has_changed || !last_pass.is_complete) && elapsed >= interval;
        }
        let has_new_deletes = activity.delete_count != last_pass.activity.delete_count;
        let interval = (last_pass.duration * PASS_INTERVAL_FACTOR).clamp(MIN_PASS_INTERVAL, MAX_PASS_INTERVAL);
        (has_new_deletes || !last_pass.is_complete) && elapsed >= interval
    }

    fn is_idle(&self) -> bool {
        self.last_change.1.elapsed() >= IDLE_DELAY
    }

    fn read_activity(&self) -> Activity {
        let counters = self.shared.database.counters(self.kind);
        Activity {
            change_count: counters.change_count.load(Relaxed),
            delete_count: counters.delete_count.load(Relaxed),
            flush_count: self.shared.compactors[self.kind].flush_count.load(Relaxed),
        }
    }
}
