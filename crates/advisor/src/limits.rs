//! The rules' thresholds, Azure's targets, and the bounds on memory. docs/advisor.md states them for users.

use std::time::Duration;

use lazulite_wire::limits::PARTITION_ITEMS_PER_SECOND;

/// Fewer wasteful requests than this, on one table, queue or container, are no finding by default.
pub const WASTEFUL_REQUESTS: u64 = 50;
pub const THROTTLED_REQUESTS: u64 = 20;
/// Requests that follow each other within this could have been one.
pub const BACK_TO_BACK: Duration = Duration::from_secs(1);
/// What "most" means.
pub const MOST_PERCENT: u64 = 80;

/// An unfiltered query whose `$top` is over this is a scan, even if it reads one page.
pub const SAMPLE_ROWS: u64 = 100;

pub const HOT_REQUESTS: u64 = 100;
pub const HOT_REQUESTS_PER_SECOND: u64 = 20;

/// Pairs of a count of empty polls in a row, and the polls a second at which so many show a lack of back-off.
pub const HASTY_POLLING: [(u64, f64); 2] = [(10, 2.0), (3000, 0.8)];
/// A longer pause ends a run of polls.
pub const POLLING_PAUSE: Duration = Duration::from_secs(10);
/// An empty list of messages is about 62 bytes, and one message adds over 250.
pub const EMPTY_POLL_BYTES: u64 = 150;
/// A little more than a message's id, times and receipt add to its text in a response.
pub const MESSAGE_ENVELOPE_BYTES: u64 = 450;
/// The XML declaration and the root element of a list of messages.
pub const MESSAGE_LIST_BYTES: u64 = 77;
pub const STALE_RECEIPT_PERCENT: u64 = 2;
/// Azure Functions hides a message for this long.
pub const LONG_VISIBILITY: Duration = Duration::from_secs(600);
/// A timeout this many times the work is too long.
pub const VISIBILITY_MARGIN: u32 = 10;
pub const LARGE_MESSAGE_BYTES: u64 = 16 << 10;

pub const COMPRESSIBLE_BYTES: u64 = 32 << 10;
pub const CACHEABLE_BYTES: u64 = 1 << 10;
/// What the current Table SDKs send. Those for Blob and Queue send later ones.
pub const OLDEST_CURRENT_VERSION: &str = "2019-02-02";

/// Azure's target for the entities of one partition, and for the messages of one queue.
pub const PARTITION_TARGET_PER_SECOND: u64 = PARTITION_ITEMS_PER_SECOND as u64;
pub const HOURS_PER_MONTH: f64 = 720.0;
/// A shorter log says too little about a month.
pub const SHORTEST_PROJECTED: Duration = Duration::from_hours(1);

pub const RECORD_BYTES: usize = 1 << 20;
/// A record is known for a duplicate if no more than this many came between.
pub const REMEMBERED_RECORDS: usize = 100_000;
/// How many partitions, blobs, queues or shapes each tally follows.
pub const GROUPS: usize = 20_000;
pub const LABEL_BYTES: usize = 300;
pub const EVIDENCE_LINES: usize = 5;
