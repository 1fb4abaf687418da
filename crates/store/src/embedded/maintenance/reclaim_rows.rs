//! Frees the space of deleted and overwritten rows, one key range at a time.
//!
//! A pass estimates each table's dead bytes from a sample of its items. Where the tables within one table's key range
//! are sparse, their live items are copied to level 0 with their sequence numbers, and the tables are dropped. That
//! takes only the space of the live items, however large the tree is. A crash between the two steps leaves duplicates,
//! which the next compaction removes.

use std::collections::{HashMap, HashSet};
use std::iter::Peekable;
use std::ops::RangeInclusive;
use std::sync::atomic::Ordering::Release;

use lsm_tree::file::TABLES_FOLDER;
use lsm_tree::merge::Merger;
use lsm_tree::mvcc_stream::MvccStream;
use lsm_tree::table::Writer as TableWriter;
use lsm_tree::table::filter::standard_bloom::Builder as BloomBuilder;
use lsm_tree::{AbstractTree, AnyTree, CompressionType, InternalValue, SeqNo, Table, TableId, UserKey};

use super::MAX_LEVEL_0_RUNS;
use super::compaction::{TreeCompactor, get_min_available_bytes, skip_if_corrupt};
use super::compactor::ReclaimPolicy;
use crate::{Result, successor};

const SAMPLES_PER_TABLE: usize = 64;
/// Sampling reads a whole table once. Unless the disk is full, one pass reads this much at most.
const MAX_SAMPLED_BYTES: u64 = 512 << 20;
/// Bounds the copying for one key range, and so the time for which no compaction runs.
const MAX_COPIED_BYTES: u64 = 64 << 20;
/// Each rewritten range adds a run to level 0.
const COMPACTIONS_PER_RANGE: usize = 8;

/// Keeps the samples of each table between passes, since tables never change.
#[derive(Default)]
pub(super) struct RowReclaimer {
    samples: HashMap<TableId, Vec<Sample>>,
}

/// An item that represents an equal share of its table's bytes.
#[derive(Clone)]
struct Sample {
    key: Vec<u8>,
    is_tombstone: bool,
    /// The same table has a newer item with this key.
    is_superseded: bool,
}

impl RowReclaimer {
    /// Runs one pass. Returns false if it left space that a later pass could free.
    pub(super) fn reclaim(&mut self, compactor: &mut TreeCompactor, policy: ReclaimPolicy) -> Result<bool> {
        let tree = compactor.tree();
        let table_ids: Vec<_> = tree.current_version().iter_tables().map(Table::id).collect();
        self.samples.retain(|id, _| table_ids.contains(id));
        let mut estimator = Estimator {
            tree,
            samples: &mut self.samples,
            memtable_keys: tree.active_memtable().iter().map(|item| item.key.user_key).collect(),
            dead_bytes_by_table: HashMap::new(),
            sampled_bytes: 0,
        };
        let mut is_complete = true;
        let mut has_flushed = false;
        // From the last level up, since a tombstone is dead only once the rows below it are gone.
        for &table_id in table_ids.iter().rev() {
            if compactor.shared.should_stop() || (estimator.sampled_bytes > MAX_SAMPLED_BYTES && !policy.is_disk_full) {
                return Ok(false);
            }
            let estimate = estimator.estimate_range(table_id);
            let Some(Some(RangeEstimate { range, total_bytes, dead_bytes })) = skip_if_corrupt(estimate)? else {
                continue;
            };
            let space = compactor.shared.disk.measure_space()?;
            let max_copied_bytes = MAX_COPIED_BYTES.min(space.available_bytes - get_min_available_bytes(space));
            let exceeds_threshold = policy.is_significant(dead_bytes) && policy.is_sparse(dead_bytes, total_bytes);
            if !exceeds_threshold || total_bytes - dead_bytes > max_copied_bytes {
                continue;
            }

            // Compactions replace tables that this pass has yet to reach, and their successors may be sparse too.
            is_complete = false;
            if !has_flushed {
                compactor.shared.flush_all_memtables()?;
                has_flushed = true;
            }
            if !compactor.wait_for_old_snapshots()? {
                return Ok(false);
            }
            compactor.rewrite_files(|watermark| rewrite_range(compactor, &range, watermark))?;
            compactor.wait_for_old_snapshots()?;
            compactor.compact_levels(COMPACTIONS_PER_RANGE)?;
        }
        Ok(is_complete)
    }
}

/// Estimates dead bytes during one pass. It holds no table, since that would keep the table's file on the disk.
struct Estimator<'a> {
    tree: &'a AnyTree,
    samples: &'a mut HashMap<TableId, Vec<Sample>>,
    /// In order, as they were at the start of the pass.
    memtable_keys: Vec<UserKey>,
    dead_bytes_by_table: HashMap<TableId, u64>,
    /// The size of the tables that this pass has read whole.
    sampled_bytes: u64,
}

impl Estimator<'_> {
    /// Estimates the tables within the key range of one. Returns `None` if that table has left the tree.
    fn estimate_range(&mut self, table_id: TableId) -> lsm_tree::Result<Option<RangeEstimate>> {
        let version = self.tree.current_version();
        let Some(outer_table) = version.iter_tables().find(|table| table.id() == table_id) else { return Ok(None) };
        let key_range = &outer_table.metadata.key_range;
        let range = key_range.min().clone()..=key_range.max().clone();
        let mut estimate = RangeEstimate { range, total_bytes: 0, dead_bytes: 0 };
        for table in version.iter_tables().filter(|table| key_range.contains_range(&table.metadata.key_range)) {
            estimate.total_bytes += table.metadata.file_size;
            estimate.dead_bytes += self.estimate_table(table)?;
        }
        Ok(Some(estimate))
    }

    /// Returns the table's dead bytes.
    fn estimate_table(&mut self, table: &Table) -> lsm_tree::Result<u64> {
        if let Some(&dead_bytes) = self.dead_bytes_by_table.get(&table.id()) {
            return Ok(dead_bytes);
        }
        if !self.samples.contains_key(&table.id()) && self.may_have_dead_items(table) {
            self.sampled_bytes += table.metadata.file_size;
            self.samples.insert(table.id(), sample_table(table)?);
        }
        let samples = self.samples.get(&table.id()).map_or(&[][..], Vec::as_slice);
        let dead_bytes = estimate_dead_bytes(self.tree, table, samples)?;
        self.dead_bytes_by_table.insert(table.id(), dead_bytes);
        Ok(dead_bytes)
    }

    /// Whether `table` has a tombstone, or anything newer has a key in its range. Otherwise it need not be read.
    fn may_have_dead_items(&self, table: &Table) -> bool {
        let key_range = &table.metadata.key_range;
        let range = key_range.min().clone()..=key_range.max().clone();
        let next_memtable_key = self.memtable_keys.get(self.memtable_keys.partition_point(|key| key < range.start()));
        let version = self.tree.current_version();
        let newer_tables = version.iter_tables().take_while(|newer| newer.id() != table.id());
        let mut overlapping_tables =
            newer_tables.filter(|newer| newer.metadata.key_range.overlaps_with_key_range(key_range));
        table.tombstone_count() > 0
            || next_memtable_key.is_some_and(|key| range.contains(key))
            || overlapping_tables.any(|newer| newer.range(range.clone()).next().is_some())
    }
}

struct RangeEstimate {
    range: RangeInclusive<UserKey>,
    total_bytes: u64,
    dead_bytes: u64,
}

/// Takes the items at equal distances in the table's uncompressed bytes.
fn sample_table(table: &Table) -> lsm_tree::Result<Vec<Sample>> {
    let mut samples = Vec::new();
    let mut stride = (table.metadata.file_size / SAMPLES_PER_TABLE as u64).max(1);
    let mut offset = 0;
    let mut previous_key = None;
    for item in table.scan()? {
        let item = item?;
        let key = &item.key.user_key;
        offset += (key.len() + item.value.len()) as u64;
        while samples.len() as u64 * stride < offset {
            let is_superseded = previous_key.as_ref() == Some(key);
            samples.push(Sample { key: key.to_vec(), is_tombstone: item.is_tombstone(), is_superseded });
            if samples.len() == 2 * SAMPLES_PER_TABLE {
                samples = samples.into_iter().step_by(2).collect();
                stride *= 2;
            }
        }
        previous_key = Some(item.key.user_key);
    }
    Ok(samples)
}

/// An item is dead if a newer one has its key, and a tombstone also if no older one has.
fn estimate_dead_bytes(tree: &AnyTree, table: &Table, samples: &[Sample]) -> lsm_tree::Result<u64> {
    let version = tree.current_version();
    let memtable = tree.active_memtable();
    let mut dead_count = 0;
    for Sample { key, is_tombstone, is_superseded } in samples {
        let runs = version.iter_levels().flat_map(|level| level.iter());
        let mut tables = runs.filter_map(|run| run.get_for_key(key));
        let is_dead = *is_superseded
            || memtable.get(key, SeqNo::MAX).is_some()
            || contains_key(tables.by_ref().take_while(|newer| newer.id() != table.id()), key)?
            || (*is_tombstone && !contains_key(tables, key)?);
        dead_count += u64::from(is_dead);
    }
    Ok(table.metadata.file_size * dead_count / samples.len().max(1) as u64)
}

/// Whether one of `tables` has a value or a tombstone for `key`.
fn contains_key<'a>(tables: impl Iterator<Item = &'a Table>, key: &[u8]) -> lsm_tree::Result<bool> {
    let key_hash = BloomBuilder::get_hash(key);
    for table in tables.filter(|table| table.metadata.key_range.contains_key(key)) {
        if table.get(key, SeqNo::MAX, key_hash)?.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Replaces the tables that lie within `range` by a copy of their live items. It changes nothing if a flush meanwhile
/// wrote to that range.
fn rewrite_range(compactor: &TreeCompactor, range: &RangeInclusive<UserKey>, watermark: SeqNo) -> lsm_tree::Result<()> {
    let tree = compactor.tree();
    let version = tree.current_version();
    let is_within_range = |table: &&Table| {
        range.contains(table.metadata.key_range.min()) && range.contains(table.metadata.key_range.max())
    };
    let (dropped_tables, kept_tables): (Vec<_>, Vec<_>) = version.iter_tables().partition(is_within_range);

    // The copy ends with a tombstone for an unused key beyond the range, so that it is not dropped too.
    let mut boundary_key = successor(range.end());
    while contains_key(version.iter_tables(), &boundary_key)? {
        boundary_key = successor(&boundary_key);
    }
    let boundary = InternalValue::new_tombstone(boundary_key, 0);

    let mut live_items = LiveItems {
        dropped: merge_newest_items(&dropped_tables, range),
        kept: merge_newest_items(&kept_tables, range).peekable(),
    }
    .peekable();
    let has_live_items = live_items.peek().is_some();
    let copy = if has_live_items { write_table(compactor, live_items.chain([Ok(boundary.clone())]))? } else { None };

    // A read takes the first item that it finds from level 0 down, so the copy must not precede a newer item.
    let _flush_lock = tree.get_flush_lock();
    let known_ids: HashSet<_> = version.iter_tables().map(Table::id).collect();
    let written_range = range.start().clone()..=boundary.key.user_key;
    let has_conflict = tree
        .current_version()
        .iter_tables()
        .any(|table| !known_ids.contains(&table.id()) && table.range(written_range.clone()).next().is_some());
    let lacks_run = copy.is_some() && tree.l0_run_count() >= MAX_LEVEL_0_RUNS;
    if has_conflict || lacks_run || compactor.shared.should_stop() {
        copy.inspect(|copy| copy.is_deleted.store(true, Release));
        return Ok(());
    }
    if let Some(copy) = copy {
        tree.register_tables(&[copy], None, None, &[], watermark)?;
    }
    tree.drop_range(range.clone())
}

/// Writes a table that is not yet in the tree. Unlike a flush, it compresses, as the tables that it replaces may.
fn write_table(
    compactor: &TreeCompactor,
    items: impl Iterator<Item = lsm_tree::Result<InternalValue>>,
) -> lsm_tree::Result<Option<Table>> {
    let tree = compactor.tree();
    let config = tree.tree_config();
    let table_id = tree.get_next_table_id();
    let path = config.path.join(TABLES_FOLDER).join(table_id.to_string());
    let mut writer = TableWriter::new(path.clone(), table_id, 0)?
        .use_data_block_compression(CompressionType::Lz4)
        .use_partitioned_filter()
        .use_partitioned_index();
    let mut monitor = compactor.control().create_output_monitor();
    for item in items {
        let item = item?;
        monitor.record_write(item.key.user_key.len() + item.value.len())?;
        writer.write(item)?;
    }
    let Some((_, checksum)) = writer.finish()? else { return Ok(None) };
    let cache = config.cache.clone();
    Table::recover(path, checksum, 0, tree.id(), cache, config.descriptor_table.clone(), false, false).map(Some)
}

type Items<'a> = Box<dyn Iterator<Item = lsm_tree::Result<InternalValue>> + 'a>;

/// The newest item of each key in `range`, among `tables`.
fn merge_newest_items<'a>(tables: &[&'a Table], range: &RangeInclusive<UserKey>) -> Items<'a> {
    let overlaps = |table: &&&Table| {
        table.metadata.key_range.min() <= range.end() && range.start() <= table.metadata.key_range.max()
    };
    let iterators = tables.iter().filter(overlaps).map(|table| table.range(range.clone())).collect();
    Box::new(MvccStream::new(Merger::new(iterators)))
}

/// The items of the dropped tables without which a read of the kept tables would give another result.
struct LiveItems<'a> {
    dropped: Items<'a>,
    kept: Peekable<Items<'a>>,
}

impl LiveItems<'_> {
    fn find_next(&mut self) -> lsm_tree::Result<Option<InternalValue>> {
        while let Some(item) = self.dropped.next().transpose()? {
            let key = &item.key.user_key;
            let mut kept_item = None;
            while let Some(kept) = self.kept.next_if(|kept| !kept.as_ref().is_ok_and(|kept| kept.key.user_key > *key)) {
                kept_item = Some(kept?).filter(|kept| kept.key.user_key == *key);
            }
            let is_live = match kept_item {
                Some(kept) => kept.key.seqno < item.key.seqno,
                None => !item.is_tombstone(),
            };
            if is_live {
                return Ok(Some(item));
            }
        }
        Ok(None)
    }
}

impl Iterator for LiveItems<'_> {
    type Item = lsm_tree::Result<InternalValue>;

    fn next(&mut self) -> Option<Self::Item> {
        self.find_next().transpose()
    }
}
