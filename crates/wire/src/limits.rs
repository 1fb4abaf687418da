//! Azure's limits, and the few that we add.

use std::ops::RangeInclusive;

use crate::{DAY, Version};

pub const KIB: u64 = 1 << 10;
pub const MIB: u64 = 1 << 20;
const DAY_SECONDS: u32 = DAY.as_secs() as u32;

pub const NAME_CHARS: RangeInclusive<usize> = 3..=63;
pub const METADATA_BYTES: usize = 8 << 10;
pub const LIST_PAGE_ITEMS: usize = 5000;
pub const STORED_POLICIES: usize = 5;
pub const POLICY_ID_CHARS: usize = 64;
pub const CORS_RULES: usize = 5;
pub const CORS_BYTES: usize = 2 << 10;
pub const RETENTION_DAYS: RangeInclusive<u32> = 1..=365;
pub const CLIENT_REQUEST_ID_BYTES: usize = 1 << 10;
/// How far a signed request's date may be from the server's.
pub const CLOCK_SKEW_SECONDS: u32 = 15 * 60;
pub const DELEGATION_KEY_SECONDS: u32 = 7 * DAY_SECONDS;

pub const MESSAGE_BYTES: usize = 64 << 10;
pub const MESSAGES_AT_ONCE: usize = 32;
pub const VISIBILITY_SECONDS: u32 = 7 * DAY_SECONDS;
pub const DEFAULT_VISIBILITY_SECONDS: u32 = 30;
pub const DEFAULT_MESSAGE_TTL_SECONDS: u32 = 7 * DAY_SECONDS;

pub const ENTITY_BYTES: usize = 1 << 20;
pub const ENTITY_PROPERTIES: usize = 252;
pub const ENTITY_KEY_CHARS: usize = 1024;
pub const PROPERTY_NAME_CHARS: usize = 255;
/// A string counts two bytes for each UTF-16 unit.
pub const PROPERTY_BYTES: usize = 64 << 10;
pub const QUERY_PAGE_ENTITIES: usize = 1000;
pub const QUERY_PAGE_SECONDS: u64 = 5;
pub const TRANSACTION_OPERATIONS: usize = 100;
pub const BATCH_BYTES: u64 = 4 * MIB;

pub const BLOB_NAME_CHARS: usize = 1024;
pub const BLOB_NAME_SEGMENTS: usize = 254;
pub const BLOB_BATCH_REQUESTS: usize = 256;
pub const TAGS: usize = 10;
pub const TAG_KEY_CHARS: usize = 128;
pub const TAG_VALUE_CHARS: usize = 256;
pub const BLOCK_ID_BYTES: usize = 64;
pub const COMMITTED_BLOCKS: u32 = 50_000;
pub const UNCOMMITTED_BLOCKS: u32 = 100_000;
pub const UNCOMMITTED_BLOCK_SECONDS: u32 = 7 * DAY_SECONDS;
pub const PAGE_BYTES: u64 = 512;
pub const PUT_PAGE_BYTES: u64 = 4 * MIB;
pub const PAGE_BLOB_BYTES: u64 = 8 << 40;
pub const PAGE_RANGES_AT_ONCE: usize = 10_000;
/// The largest range for which Get Blob computes a checksum.
pub const RANGE_CHECKSUM_BYTES: u64 = 4 * MIB;
pub const COPY_FROM_URL_BYTES: u64 = 256 * MIB;
pub const LEASE_SECONDS: RangeInclusive<u32> = 15..=60;
pub const LEASE_BREAK_SECONDS: u32 = 60;

pub fn put_blob_bytes(version: Version) -> u64 {
    MIB * by_version(version, &[(Version::new(2019, 12, 12), 5000), (Version::new(2016, 5, 31), 256)], 64)
}

pub fn put_block_bytes(version: Version) -> u64 {
    MIB * by_version(version, &[(Version::new(2019, 12, 12), 4000), (Version::new(2016, 5, 31), 100)], 4)
}

pub fn append_block_bytes(version: Version) -> u64 {
    MIB * by_version(version, &[(Version::new(2022, 11, 2), 100)], 4)
}

pub fn get_message_bytes(version: Version) -> usize {
    if version >= Version::new(2011, 8, 18) { MESSAGE_BYTES } else { 8 << 10 }
}

fn by_version(version: Version, newest_first: &[(Version, u64)], earliest: u64) -> u64 {
    newest_first.iter().find(|(since, _)| version >= *since).map_or(earliest, |(_, limit)| *limit)
}

// Enforced only in simulation.
pub const ACCOUNT_REQUESTS_PER_SECOND: usize = 20_000;
/// Messages of one queue, or entities of one partition.
pub const PARTITION_ITEMS_PER_SECOND: usize = 2000;
pub const BLOB_REQUESTS_PER_SECOND: usize = 3000;
pub const PAGE_BLOB_REQUESTS_PER_SECOND: usize = 500;
pub const FILTER_COMPARISONS: usize = 15;
pub const NAME_REUSE_SECONDS: u64 = 30;
pub const TABLE_REUSE_SECONDS: u64 = 40;

// Ours, set well above real use.
pub const FILTER_DEPTH: usize = 256;
pub const XML_DEPTH: usize = 16;
pub const XML_ELEMENTS: usize = 200_000;
pub const BATCH_PART_HEADERS: usize = 64;
/// Each of a blob's Content-Type and its like.
pub const BLOB_SETTING_BYTES: usize = 8 << 10;
/// A page of a query or listing ends early at this size, since a full one could take a gigabyte.
pub const RESPONSE_PAGE_BYTES: usize = 8 << 20;
