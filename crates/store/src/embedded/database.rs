//! The journal and the trees as one database: commits, snapshots, and the rotation and flushing of memtables.

use std::collections::VecDeque;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use bytes::Bytes;
use lsm_tree::{AbstractTree, AnyTree, SeqNo, SequenceNumberCounter};

use super::journal::{CommitMarker, JournalWriter};
use super::snapshot::Published;
use super::trees::{PerTree, TreeKind};
use crate::disk::DiskSpace;
use crate::txn::Changes;
use crate::{Error, Result, keys};

/// Sealed journals may total this many memtables. They are read at every start.
const MEMTABLES_PER_JOURNAL_LIMIT: u64 = 8;

pub(super) struct Database {
    trees: Arc<PerTree<AnyTree>>,
    seqno: SequenceNumberCounter,
    published: Arc<Published>,
    /// Held for a whole commit, so that no snapshot or memtable has half of one.
    writer: Mutex<Writer>,
    counters: PerTree<ChangeCounters>,
}

struct Writer {
    journal: JournalWriter,
    /// For each memtable that is not empty, oldest first, the number of the journal that has its first change.
    first_journals: PerTree<VecDeque<u64>>,
    /// The sequence numbers of the snapshots, oldest first.
    snapshots: VecDeque<Weak<SeqNo>>,
}

impl Writer {
    fn delete_flushed_journals(&mut self) -> Result<()> {
        let oldest_needed = self.first_journals.iter().filter_map(VecDeque::front).min().copied();
        self.journal.delete_journals_before(oldest_needed.unwrap_or(u64::MAX))
    }
}

/// Totals since the database was opened.
#[derive(Default)]
pub(super) struct ChangeCounters {
    pub(super) change_count: AtomicU64,
    pub(super) delete_count: AtomicU64,
}

impl Database {
    /// Publishes the first snapshot. The memtables of `trees` hold what was replayed from `journal`.
    pub(super) fn new(
        trees: PerTree<AnyTree>,
        seqno: SequenceNumberCounter,
        journal: JournalWriter,
        published: Arc<Published>,
    ) -> Self {
        let first_journals = PerTree::from_fn(|kind| {
            let has_changes = !trees[kind].active_memtable().is_empty();
            has_changes.then(|| journal.oldest_number()).into_iter().collect()
        });
        let writer = Mutex::new(Writer { journal, first_journals, snapshots: VecDeque::new() });
        let database = Self { trees: Arc::new(trees), seqno, published, writer, counters: PerTree::default() };
        database.publish_snapshot(&mut database.lock_writer());
        database
    }

    pub(super) fn tree(&self, kind: TreeKind) -> &AnyTree {
        &self.trees[kind]
    }

    pub(super) fn counters(&self, kind: TreeKind) -> &ChangeCounters {
        &self.counters[kind]
    }

    /// Makes `changes` durable, and then visible. After an error, the database must be recovered from the disk.
    pub(super) fn commit(&self, number: u64, time_micros: u64, changes: Changes) -> Result<()> {
        let mut writer = self.lock_writer();
        let seqno = self.seqno.next();
        let marker = CommitMarker { commit: number, min_seqno: seqno, time_micros };
        writer.journal.append(&changes, marker)?;

        let was_empty = PerTree::from_fn(|kind| self.trees[kind].active_memtable().is_empty());
        for (key, change) in changes {
            let kind = TreeKind::of_key(&key);
            self.counters[kind].change_count.fetch_add(1, Relaxed);
            match change {
                Some(value) => self.trees[kind].insert(key, value, seqno),
                None => {
                    self.counters[kind].delete_count.fetch_add(1, Relaxed);
                    self.trees[kind].remove(key, seqno)
                }
            };
        }
        self.trees[TreeKind::Rows].insert(Bytes::from_static(&[keys::COMMIT]), marker.encode(), seqno);
        for kind in TreeKind::ALL {
            if was_empty[kind] && !self.trees[kind].active_memtable().is_empty() {
                let journal_number = writer.journal.active_number();
                writer.first_journals[kind].push_back(journal_number);
            }
        }
        self.publish_snapshot(&mut writer);
        Ok(())
    }

    /// Seals the memtables that are full, or that keep too many journals from being deleted. Returns whether it sealed
    /// any.
    pub(super) fn seal_full_memtables(&self, space: DiskSpace) -> Result<bool> {
        let is_full = PerTree::from_fn(|kind| self.trees[kind].active_memtable().size() >= space.memtable_bytes);
        if !is_full.iter().any(|&is_full| is_full) {
            return Ok(false);
        }
        let is_near_reserve = space.available_bytes < 2 * space.reserve_bytes;
        let max_journal_bytes = MEMTABLES_PER_JOURNAL_LIMIT * space.memtable_bytes;
        let seals_all = is_near_reserve || self.lock_writer().journal.sealed_bytes() >= max_journal_bytes;
        self.seal_memtables(|kind| seals_all || is_full[kind])?;
        Ok(true)
    }

    /// Seals the selected trees' memtables for [`Database::flush`], and starts a new journal.
    pub(super) fn seal_memtables(&self, is_selected: impl Fn(TreeKind) -> bool) -> Result<()> {
        let mut writer = self.lock_writer();
        writer.journal.rotate_journal()?;
        for kind in TreeKind::ALL.into_iter().filter(|&kind| is_selected(kind)) {
            self.trees[kind].rotate_memtable();
        }
        writer.delete_flushed_journals()
    }

    /// Writes a tree's sealed memtables to tables, and deletes the journals that no memtable needs any more.
    pub(super) fn flush(&self, kind: TreeKind, flush_lock: &MutexGuard<'_, ()>) -> Result<()> {
        let tree = &self.trees[kind];
        let watermark = self.get_oldest_snapshot_seqno();
        tree.flush(flush_lock, watermark)?;

        let mut writer = self.lock_writer();
        let unflushed_count = tree.sealed_memtable_count() + usize::from(!tree.active_memtable().is_empty());
        let first_journals = &mut writer.first_journals[kind];
        first_journals.drain(..first_journals.len() - unflushed_count);
        writer.delete_flushed_journals()
    }

    pub(super) fn has_sealed_journals(&self) -> bool {
        let writer = self.lock_writer();
        writer.journal.oldest_number() < writer.journal.active_number()
    }

    /// An estimate of what flushing every memtable would write.
    pub(super) fn estimate_unflushed_bytes(&self, space: DiskSpace) -> u64 {
        let estimate =
            |tree: &AnyTree| tree.active_memtable().size() + tree.sealed_memtable_count() as u64 * space.memtable_bytes;
        self.trees.iter().map(estimate).sum()
    }

    /// The sequence number of the oldest snapshot in use. Compaction must keep what that snapshot sees.
    pub(super) fn get_oldest_snapshot_seqno(&self) -> SeqNo {
        let writer = self.lock_writer();
        writer.snapshots.iter().find_map(Weak::upgrade).map_or_else(|| self.seqno.get(), |seqno| *seqno)
    }

    /// Publishes a snapshot of the trees' current files, and returns its sequence number.
    pub(super) fn renew_snapshot(&self) -> SeqNo {
        self.publish_snapshot(&mut self.lock_writer())
    }

    /// Deletes the files, and frees the memtables, of every old version of a tree that no snapshot reads.
    ///
    /// A tree only trims the start of its history, so a long backup would keep every later version too. This trims the
    /// whole history, and puts back the versions in use. The two locks hide that from readers.
    pub(super) fn drop_old_versions(&self, kind: TreeKind) -> Result<()> {
        let tree = &self.trees[kind];
        let directory = &tree.tree_config().path;
        let writer = self.lock_writer();
        let mut history = tree.get_version_history_lock();
        let mut used_versions = Vec::new();
        let mut previous_length = None;
        for seqno in writer.snapshots.iter().filter_map(Weak::upgrade) {
            history.maintenance(directory, *seqno)?;
            // No version may be listed twice, since trimming one deletes its manifest.
            let is_repeated = previous_length.replace(history.len()) == Some(history.len());
            if history.len() > 1 && !is_repeated {
                used_versions.push(history.get_version_for_snapshot(*seqno));
            }
        }
        history.maintenance(directory, SeqNo::MAX)?;
        used_versions.push(history.latest_version());
        for (index, version) in used_versions.into_iter().enumerate() {
            if index == 0 { history.replace_latest_version(version) } else { history.append_version(version) }
        }
        Ok(())
    }

    /// Lets readers continue on the trees while the database is closed and opened again. Nothing may change them after
    /// this call.
    pub(super) fn detach_readers(&self) {
        self.published.publish(self.trees.clone(), None);
    }

    /// Whether a snapshot from before [`Database::detach_readers`] is still in use.
    pub(super) fn has_attached_readers(&self) -> bool {
        self.lock_writer().snapshots.iter().any(|snapshot| snapshot.strong_count() > 0)
    }

    fn publish_snapshot(&self, writer: &mut Writer) -> SeqNo {
        let seqno = Arc::new(self.seqno.get());
        writer.snapshots.retain(|snapshot| snapshot.strong_count() > 0);
        writer.snapshots.push_back(Arc::downgrade(&seqno));
        self.published.publish(self.trees.clone(), Some(seqno.clone()));
        *seqno
    }

    fn lock_writer(&self) -> MutexGuard<'_, Writer> {
        self.writer.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The marker of the last commit that is in the rows' tables or memtables.
pub(super) fn read_commit_marker(trees: &PerTree<AnyTree>) -> Result<CommitMarker> {
    let Some(row) = trees[TreeKind::Rows].get([keys::COMMIT], SeqNo::MAX)? else { return Ok(CommitMarker::default()) };
    CommitMarker::decode(&row).ok_or_else(|| Error::damaged("the row of the last commit"))
}
