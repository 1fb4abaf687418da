//! The two LSM trees, and their configuration.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use lsm_tree::compaction::Factory;
use lsm_tree::config::{
    BloomConstructionPolicy, CompressionPolicy, FilterPolicy, FilterPolicyEntry, PartitioningPolicy,
    RestartIntervalPolicy,
};
use lsm_tree::{AnyTree, Cache, CompressionType, Config, DescriptorTable, KvSeparationOptions, SequenceNumberCounter};

use crate::{Error, Result, keys};

/// It is for filters and indexes above all. The page cache holds the rest.
const CACHE_BYTES: u64 = 32 << 20;
/// macOS allows a process 256 open files by default.
const MAX_OPEN_TABLES: usize = if cfg!(target_os = "macos") { 150 } else { 900 };
/// Content of this size or more is in blob files. The index then stays small enough to be compacted whole.
const MIN_SEPARATED_BYTES: u32 = 64;
const BLOB_FILE_BYTES: u64 = 16 << 20;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum TreeKind {
    Rows,
    /// Small content. Its values are in blob files, which compaction does not copy.
    Content,
}

impl TreeKind {
    pub(super) const ALL: [Self; 2] = [Self::Rows, Self::Content];

    pub(super) fn of_key(key: &[u8]) -> Self {
        if key.first() == Some(&keys::INLINE) { Self::Content } else { Self::Rows }
    }

    /// Identifies the tree in the journal, and names its directory.
    pub(super) fn id(self) -> u64 {
        match self {
            Self::Rows => 1,
            Self::Content => 2,
        }
    }

    pub(super) fn get_directory(self, database_directory: &Path) -> PathBuf {
        database_directory.join("keyspaces").join(self.id().to_string())
    }
}

/// One value for each tree.
#[derive(Default)]
pub(super) struct PerTree<T> {
    rows: T,
    content: T,
}

impl<T> PerTree<T> {
    pub(super) fn from_fn(mut create: impl FnMut(TreeKind) -> T) -> Self {
        Self { rows: create(TreeKind::Rows), content: create(TreeKind::Content) }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &T> {
        [&self.rows, &self.content].into_iter()
    }
}

impl<T> std::ops::Index<TreeKind> for PerTree<T> {
    type Output = T;

    fn index(&self, kind: TreeKind) -> &T {
        match kind {
            TreeKind::Rows => &self.rows,
            TreeKind::Content => &self.content,
        }
    }
}

impl<T> std::ops::IndexMut<TreeKind> for PerTree<T> {
    fn index_mut(&mut self, kind: TreeKind) -> &mut T {
        match kind {
            TreeKind::Rows => &mut self.rows,
            TreeKind::Content => &mut self.content,
        }
    }
}

/// Opens the trees in `directory`, or creates them. Each passes the items that it compacts through its filter.
pub(super) fn open_trees(
    directory: &Path,
    seqno: &SequenceNumberCounter,
    get_filter: impl Fn(TreeKind) -> Arc<dyn Factory>,
) -> Result<PerTree<AnyTree>> {
    use CompressionType::{Lz4, None as Uncompressed};

    let cache = Arc::new(Cache::with_capacity_bytes(CACHE_BYTES));
    let descriptors = Arc::new(DescriptorTable::new(MAX_OPEN_TABLES));
    let create_config = |kind: TreeKind| {
        Config::new(kind.get_directory(directory), seqno.clone(), SequenceNumberCounter::default())
            .use_cache(cache.clone())
            .use_descriptor_table(Some(descriptors.clone()))
            .with_compaction_filter_factory(Some(get_filter(kind)))
            .data_block_restart_interval_policy(RestartIntervalPolicy::new([10, 16]))
            .data_block_compression_policy(CompressionPolicy::new([Uncompressed, Uncompressed, Lz4]))
            .filter_policy(FilterPolicy::new([
                FilterPolicyEntry::Bloom(BloomConstructionPolicy::FalsePositiveRate(0.0001)),
                FilterPolicyEntry::Bloom(BloomConstructionPolicy::BitsPerKey(10.0)),
            ]))
            // A whole filter or index can be too large for a shard of the cache, and would be read again for every key.
            .filter_block_partitioning_policy(PartitioningPolicy::all(true))
            .index_block_partitioning_policy(PartitioningPolicy::all(true))
    };
    // A cutoff of 0 disables the tree's own relocation, which rewrites any number of blob files at once.
    let separation = KvSeparationOptions::default()
        .compression(Uncompressed)
        .separation_threshold(MIN_SEPARATED_BYTES)
        .file_target_size(BLOB_FILE_BYTES)
        .age_cutoff(0.0);
    Ok(PerTree {
        rows: create_config(TreeKind::Rows).open()?,
        content: create_config(TreeKind::Content).with_kv_separation(Some(separation)).open()?,
    })
}

impl From<lsm_tree::Error> for Error {
    fn from(error: lsm_tree::Error) -> Self {
        match error {
            // A corrupt length or offset leads outside its file.
            lsm_tree::Error::Io(cause)
                if !matches!(cause.kind(), ErrorKind::UnexpectedEof | ErrorKind::InvalidInput) =>
            {
                Self::unavailable(cause)
            }
            _ => Self::damaged(format_args!("a table or a blob file cannot be read ({error:?})")),
        }
    }
}
