//! The threads that flush, compact and reclaim space, and the backpressure that they apply to commits.
//!
//! One thread flushes both trees, and each tree has one that compacts it. No other thread removes a tree's tables.

mod compaction;
mod compactor;
mod control;
mod reclaim_content;
mod reclaim_rows;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle, Thread};
use std::time::{Duration, Instant};

use lsm_tree::AbstractTree;

use self::compactor::Compactor;
use super::database::Database;
use super::trees::{PerTree, TreeKind};
use crate::disk::{Disk, DiskSpace};
use crate::txn::SpaceLimit;
use crate::{Error, Result};

pub(super) use self::control::CompactionControl;

/// Commits wait for the flusher at this many sealed memtables in one tree.
const MAX_SEALED_MEMTABLES: usize = 3;
/// Commits wait for a running compaction at this many runs in level 0.
const BACKPRESSURE_LEVEL_0_RUNS: usize = 26;
/// At this many, only deletes are accepted. They make a blocked compaction smaller.
const DELETES_ONLY_LEVEL_0_RUNS: usize = 160;
/// At this many, nothing adds another. A manifest holds at most 255.
const MAX_LEVEL_0_RUNS: usize = 240;
/// How long one commit waits for a running compaction to free space.
const FREE_SPACE_TIMEOUT: Duration = Duration::from_secs(5);
const POLL_INTERVAL: Duration = Duration::from_millis(2);
/// How often an idle thread checks for work.
const IDLE_INTERVAL: Duration = Duration::from_secs(1);

pub(super) struct Maintenance {
    shared: Arc<Shared>,
    threads: Vec<JoinHandle<()>>,
}

/// The state that the committer and the maintenance threads share.
struct Shared {
    database: Arc<Database>,
    disk: Arc<Disk>,
    controls: PerTree<CompactionControl>,
    compactors: PerTree<CompactorStatus>,
    /// The first error after which the database must be recovered.
    failure: OnceLock<Error>,
    is_stopping: AtomicBool,
}

#[derive(Default)]
struct CompactorStatus {
    thread: OnceLock<Thread>,
    is_busy: AtomicBool,
    flush_count: AtomicU64,
}

impl Maintenance {
    pub(super) fn start(
        database: Arc<Database>,
        disk: Arc<Disk>,
        controls: PerTree<CompactionControl>,
    ) -> Result<Self> {
        let shared = Arc::new(Shared {
            database,
            disk,
            controls,
            compactors: PerTree::default(),
            failure: OnceLock::new(),
            is_stopping: AtomicBool::new(false),
        });
        let mut maintenance = Self { shared, threads: Vec::new() };
        maintenance.spawn_thread("flusher", run_flusher)?;
        for kind in TreeKind::ALL {
            let thread = maintenance.spawn_thread("compactor", move |shared| Compactor::new(shared, kind).run())?;
            maintenance.shared.compactors[kind].thread.get_or_init(|| thread);
        }
        Ok(maintenance)
    }

    /// Waits until flushes and compactions have caught up enough for another commit, and returns what that commit may
    /// write. Fails if the database must be recovered.
    pub(super) fn wait_until_writable(&self) -> Result<SpaceLimit> {
        let Shared { database, disk, .. } = &*self.shared;
        let mut space = disk.measure_space()?;
        if database.seal_full_memtables(space)? {
            self.threads[0].thread().unpark();
        }
        let start = Instant::now();
        loop {
            self.check_failure()?;
            let waits_for_space = self.is_waiting_for_space(space) && start.elapsed() < FREE_SPACE_TIMEOUT;
            if !waits_for_space && !self.is_backlogged() {
                break;
            }
            thread::sleep(POLL_INTERVAL);
            space = disk.measure_space()?;
        }

        let group_bytes = space.memtable_bytes as usize;
        let run_count = self.shared.count_level_0_runs();
        if run_count >= DELETES_ONLY_LEVEL_0_RUNS {
            let cause = Error::unavailable("compaction cannot proceed: the disk is full, or a table is corrupt");
            if run_count >= MAX_LEVEL_0_RUNS {
                return Ok(SpaceLimit::rejecting_all(cause));
            }
            return Ok(SpaceLimit::deletes_only(group_bytes, cause, self.shared.can_flush(space)));
        }
        if !space.is_full {
            return Ok(SpaceLimit::unrestricted(group_bytes));
        }
        disk.mark_full();
        Ok(SpaceLimit::deletes_only(group_bytes, disk.create_full_error(space), self.shared.can_flush(space)))
    }

    pub(super) fn check_failure(&self) -> Result<()> {
        self.shared.check_failure()
    }

    /// Aborts the running compactions, and waits for the threads to end.
    pub(super) fn stop(&mut self) {
        self.shared.is_stopping.store(true, Relaxed);
        self.shared.controls.iter().for_each(CompactionControl::cancel);
        for handle in self.threads.drain(..) {
            handle.thread().unpark();
            // The thread catches its own panics.
            let _ = handle.join();
        }
    }

    fn is_backlogged(&self) -> bool {
        TreeKind::ALL.into_iter().any(|kind| {
            let tree = self.shared.database.tree(kind);
            let is_compacting = self.shared.compactors[kind].is_busy.load(Relaxed);
            tree.sealed_memtable_count() >= MAX_SEALED_MEMTABLES
                || (is_compacting && tree.l0_run_count() >= BACKPRESSURE_LEVEL_0_RUNS)
        })
    }

    /// A compaction takes space before it frees any. So it may finish before the disk is marked as full, and deletes
    /// leave it half of the reserve.
    fn is_waiting_for_space(&self, space: DiskSpace) -> bool {
        let min_bytes = if self.shared.disk.is_marked_full() { space.reserve_bytes / 2 } else { space.reserve_bytes };
        let is_working = |kind| {
            self.shared.compactors[kind].is_busy.load(Relaxed)
                || self.shared.database.tree(kind).sealed_memtable_count() > 0
        };
        space.available_bytes < min_bytes && TreeKind::ALL.into_iter().any(is_working)
    }

    fn spawn_thread(&mut self, name: &str, run: impl FnOnce(&Shared) -> Result<()> + Send + 'static) -> Result<Thread> {
        let shared = self.shared.clone();
        let handle = thread::Builder::new().name(name.to_owned()).spawn(move || {
            let result = catch_unwind(AssertUnwindSafe(|| run(&shared)));
            if let Err(error) = result.unwrap_or_else(|_| Err(Error::unavailable("a flush or a compaction panicked"))) {
                shared.failure.get_or_init(|| error);
            }
        });
        let handle = handle.map_err(Error::unavailable)?;
        let thread = handle.thread().clone();
        self.threads.push(handle);
        Ok(thread)
    }
}

impl Drop for Maintenance {
    fn drop(&mut self) {
        self.stop();
    }
}

impl Shared {
    fn check_failure(&self) -> Result<()> {
        self.failure.get().map_or(Ok(()), |failure| Err(failure.clone()))
    }

    /// After a failure the files on disk may differ from the trees in memory, so no thread modifies them.
    fn should_stop(&self) -> bool {
        self.is_stopping.load(Relaxed) || self.failure.get().is_some()
    }

    fn can_flush(&self, space: DiskSpace) -> bool {
        space.available_bytes >= self.database.estimate_unflushed_bytes(space) + space.min_working_bytes()
    }

    /// In the tree that has more.
    fn count_level_0_runs(&self) -> usize {
        TreeKind::ALL.map(|kind| self.database.tree(kind).l0_run_count()).into_iter().max().unwrap_or(0)
    }

    /// Flushes the sealed memtables of both trees.
    fn flush_sealed_memtables(&self) -> Result<()> {
        for kind in TreeKind::ALL {
            if self.database.tree(kind).sealed_memtable_count() > 0 {
                let flush_lock = self.database.tree(kind).get_flush_lock();
                self.check_failure()?;
                // The failure is recorded before the next holder of the lock could act on the tree's files.
                self.database.flush(kind, &flush_lock).map_err(|error| self.failure.get_or_init(|| error).clone())?;
                drop(flush_lock);
                self.database.renew_snapshot();
                self.database.drop_old_versions(kind)?;
                let status = &self.compactors[kind];
                status.flush_count.fetch_add(1, Relaxed);
                status.thread.get().inspect(|thread| thread.unpark());
            }
        }
        Ok(())
    }

    /// Flushes every memtable, which also deletes the journals, unless the disk lacks the space.
    fn flush_all_memtables(&self) -> Result<()> {
        if self.can_flush(self.disk.measure_space()?) && self.count_level_0_runs() < MAX_LEVEL_0_RUNS {
            self.database.seal_memtables(|_| true)?;
            self.flush_sealed_memtables()?;
        }
        Ok(())
    }
}

fn run_flusher(shared: &Shared) -> Result<()> {
    while !shared.should_stop() {
        shared.flush_sealed_memtables()?;
        thread::park();
    }
    Ok(())
}
