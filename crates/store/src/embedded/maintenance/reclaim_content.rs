//! Frees the space of deleted small content, a few blob files at a time.
//!
//! Compacting the index shows which bytes of each blob file are still referenced. A second compaction copies the values
//! out of the sparse files, and the one after that deletes those files.

use std::collections::{HashMap, HashSet};
use std::fs;

use lsm_tree::{AbstractTree, AnyTree, InternalValue, SeqNo, ValueType};

use super::compaction::{TreeCompactor, get_min_available_bytes, measure_tables, skip_if_corrupt};
use super::compactor::ReclaimPolicy;
use crate::Result;

/// Bounds the copying in one compaction, and so the time for which no other runs.
const MAX_RELOCATED_BYTES: u64 = 256 << 20;
/// Bounds the memory for the keys of one compaction.
const MAX_RELOCATED_VALUES: u64 = 500_000;
/// A value's header and key in a blob file.
const VALUE_OVERHEAD_BYTES: u64 = 55;
const INDEX_TABLE_BYTES: u64 = 16 << 20;
/// Beyond this, deletes are assumed to be worth a compaction, and are not measured.
const MAX_MEASURED_DELETES: usize = 10_000;
/// Compacting the index must free at least this part of the index's own size.
const INDEX_COST_DIVISOR: u64 = 2;

/// Runs one pass. Returns false if it left space that a later pass could free.
pub(super) fn reclaim_content(compactor: &mut TreeCompactor, policy: ReclaimPolicy) -> Result<bool> {
    let tree = compactor.tree();
    let Some(mut needs_compaction) = skip_if_corrupt(has_unapplied_deletes(compactor, policy))? else {
        return Ok(false);
    };
    if needs_compaction {
        compactor.shared.flush_all_memtables()?;
    }
    let mut previous_dead_file = None;
    while !compactor.shared.should_stop() {
        let Some(files) = skip_if_corrupt(measure_blob_files(tree))? else { return Ok(false) };
        // A compaction deletes the files that were unreferenced at its start.
        let dead_file = files.iter().find(|file| file.live_count == 0).map(|file| file.id);
        needs_compaction |= dead_file.is_some() && dead_file != previous_dead_file;
        previous_dead_file = dead_file;
        let sparse_files =
            if needs_compaction { HashSet::new() } else { select_sparse_files(compactor, &files, policy)? };
        if !needs_compaction && sparse_files.is_empty() {
            return Ok(true);
        }
        if !compactor.wait_for_old_snapshots()? {
            return Ok(false);
        }
        let compacted = compactor.rewrite_files(|watermark| {
            compactor.control().set_keys_to_relocate(list_keys_in_files(tree, &sparse_files)?);
            tree.major_compact(INDEX_TABLE_BYTES, watermark)
        })?;
        if compacted.is_none() || !compactor.wait_for_old_snapshots()? {
            return Ok(false);
        }
        needs_compaction = false;
    }
    Ok(false)
}

/// Whether the tombstones in the memtable and the index hide enough content to justify a compaction of the index.
fn has_unapplied_deletes(compactor: &TreeCompactor, policy: ReclaimPolicy) -> lsm_tree::Result<bool> {
    let tree = compactor.tree();
    let version = tree.current_version();
    let memtable = tree.active_memtable();
    let index_bytes = measure_tables(compactor.tree());
    let mut items: Box<dyn Iterator<Item = lsm_tree::Result<InternalValue>>> = Box::new(memtable.iter().map(Ok));
    for table in version.iter_tables().filter(|table| table.tombstone_count() > 0) {
        items = Box::new(items.chain(table.iter()));
    }
    let mut delete_count = 0;
    let mut dead_bytes = 0;
    for item in items {
        let item = item?;
        if !item.is_tombstone() {
            continue;
        }
        delete_count += 1;
        let value_bytes = get_size_before(tree, &item.key.user_key, item.key.seqno)?;
        dead_bytes += value_bytes + VALUE_OVERHEAD_BYTES;
        let covers_cost = policy.is_disk_full || dead_bytes >= index_bytes / INDEX_COST_DIVISOR;
        if (policy.is_significant(dead_bytes) && covers_cost) || delete_count >= MAX_MEASURED_DELETES {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The size of the value that the index's tables have for `key` below `seqno`, or 0.
fn get_size_before(tree: &AnyTree, key: &[u8], seqno: SeqNo) -> lsm_tree::Result<u64> {
    let key_hash = lsm_tree::table::filter::standard_bloom::Builder::get_hash(key);
    let version = tree.current_version();
    for table in version.iter_levels().flat_map(|level| level.iter()).filter_map(|run| run.get_for_key(key)) {
        if let Some(item) = table.get(key, seqno, key_hash)? {
            return Ok(decode_pointer(&item).map_or(item.value.len() as u64, |pointer| pointer.value_bytes.into()));
        }
    }
    Ok(0)
}

struct BlobFileUsage {
    id: u64,
    total_bytes: u64,
    live_count: u64,
    /// Zero if every value is referenced.
    dead_bytes: u64,
}

fn measure_blob_files(tree: &AnyTree) -> lsm_tree::Result<Vec<BlobFileUsage>> {
    let version = tree.current_version();
    let mut references: HashMap<u64, (u64, u64)> = HashMap::new();
    for table in version.iter_tables() {
        for link in table.list_blob_file_references()?.unwrap_or_default() {
            let (count, bytes) = references.entry(link.blob_file_id).or_default();
            *count += link.len as u64;
            *bytes += link.on_disk_bytes + link.len as u64 * VALUE_OVERHEAD_BYTES;
        }
    }
    let mut files = Vec::new();
    for file in version.blob_files.iter() {
        let (live_count, live_bytes) = references.get(&file.id()).copied().unwrap_or_default();
        let total_bytes = fs::metadata(file.path())?.len();
        let dead_bytes = if live_count < file.len() { total_bytes.saturating_sub(live_bytes) } else { 0 };
        files.push(BlobFileUsage { id: file.id(), total_bytes, live_count, dead_bytes });
    }
    // The sparsest first.
    files.sort_by_key(|file| (file.total_bytes - file.dead_bytes) * 1000 / file.total_bytes.max(1));
    Ok(files)
}

/// The ids of the sparsest files whose live values fit the free space.
fn select_sparse_files(
    compactor: &TreeCompactor,
    files: &[BlobFileUsage],
    policy: ReclaimPolicy,
) -> Result<HashSet<u64>> {
    let space = compactor.shared.disk.measure_space()?;
    let usable_bytes =
        (space.available_bytes - get_min_available_bytes(space)).saturating_sub(measure_tables(compactor.tree()));
    let max_bytes = (usable_bytes / 2).min(MAX_RELOCATED_BYTES);
    let mut selected = HashSet::new();
    let mut live_bytes = 0;
    let mut live_count = 0;
    let mut dead_bytes = 0;
    for file in files.iter().filter(|file| file.live_count > 0 && policy.is_sparse(file.dead_bytes, file.total_bytes)) {
        live_bytes += file.total_bytes - file.dead_bytes;
        live_count += file.live_count;
        let exceeds_limits = live_bytes > max_bytes || live_count > MAX_RELOCATED_VALUES;
        if live_bytes > usable_bytes || (exceeds_limits && policy.is_significant(dead_bytes)) {
            break;
        }
        selected.insert(file.id);
        dead_bytes += file.dead_bytes;
    }
    Ok(if policy.is_significant(dead_bytes) { selected } else { HashSet::new() })
}

fn list_keys_in_files(tree: &AnyTree, file_ids: &HashSet<u64>) -> lsm_tree::Result<HashSet<Vec<u8>>> {
    let mut keys = HashSet::new();
    for table in tree.current_version().iter_tables() {
        let links = table.list_blob_file_references()?.unwrap_or_default();
        if !links.iter().any(|link| file_ids.contains(&link.blob_file_id)) {
            continue;
        }
        for item in table.scan()? {
            let item = item?;
            if decode_pointer(&item).is_some_and(|pointer| file_ids.contains(&pointer.file_id)) {
                keys.insert(item.key.user_key.to_vec());
            }
        }
    }
    Ok(keys)
}

/// What the index holds for a value in a blob file: four LEB128 numbers. The tree's own type keeps them private.
#[derive(serde::Deserialize)]
struct ValuePointer {
    _offset: u64,
    file_id: u64,
    _stored_bytes: u32,
    value_bytes: u32,
}

fn decode_pointer(item: &InternalValue) -> Option<ValuePointer> {
    if item.key.value_type == ValueType::Indirection { postcard::from_bytes(&item.value).ok() } else { None }
}
