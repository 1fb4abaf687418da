//! The cluster's time: the database's clock, plus a lead that all nodes share after that clock has stepped backward.
//!
//! ```text
//! key   = CLOCK
//! value = database_time:8 lead:8    big-endian microseconds
//! ```
//!
//! Every fetch reads this row. Every node rewrites it periodically, and as soon as it detects a step. Until then, each
//! node's own [`MonotonicClock`] keeps its time from decreasing.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Buf;
use tokio::sync::Notify;

use crate::clock::{MonotonicClock, apply_slew, from_micros, to_micros};
use crate::keys;

pub(super) const CLOCK_KEY: &[u8] = &[keys::CLOCK];
const WRITE_INTERVAL: Duration = Duration::from_secs(5);
/// No node has used a time this long after the stored one, since it would have rewritten the row.
const MAX_RECORD_AGE: Duration = WRITE_INTERVAL.saturating_mul(2);

/// The cluster's time at one reading of the database's clock.
#[derive(Clone, Copy)]
pub(super) struct ClockRecord {
    database_time: SystemTime,
    lead: Duration,
}

impl ClockRecord {
    pub(super) fn encode(self) -> Vec<u8> {
        [to_micros(self.database_time), self.lead.as_micros() as u64].map(u64::to_be_bytes).concat()
    }

    pub(super) fn decode(mut value: &[u8]) -> Option<Self> {
        let database_time = from_micros(value.try_get_u64().ok()?);
        let lead = Duration::from_micros(value.try_get_u64().ok()?);
        Some(Self { database_time, lead })
    }
}

/// One node's view of the cluster's time.
pub(super) struct ClusterClock {
    local: Arc<MonotonicClock>,
    stepped: Notify,
}

impl ClusterClock {
    pub(super) fn new(local: Arc<MonotonicClock>) -> Self {
        Self { local, stepped: Notify::new() }
    }

    pub(super) fn uptime(&self) -> Duration {
        self.local.uptime()
    }

    /// Combines the response to a statement that was sent at `sent_uptime` with this node's earlier observations.
    /// Returns the current time, and the record to store.
    pub(super) fn observe_database_time(
        &self,
        database_micros: u64,
        stored: Option<ClockRecord>,
        sent_uptime: Duration,
    ) -> (SystemTime, ClockRecord) {
        let database_time = self.local.source().apply_offsets(from_micros(database_micros));
        let uptime = self.local.uptime();
        if self.local.detect_step(database_time, sent_uptime, uptime) {
            self.stepped.notify_one();
        }
        // The bound at the time of sending cannot exceed a database clock that has not stepped, whatever the latency.
        let local_bound = self.local.lower_bound(sent_uptime);
        let mut time = local_bound.map_or(database_time, |bound| bound.max(database_time));
        if let Some(stored) = stored {
            let elapsed = match database_time.duration_since(stored.database_time) {
                // The difference includes the step.
                Ok(_) if self.local.has_stepped_forward_within(MAX_RECORD_AGE) => Duration::ZERO,
                Ok(elapsed) => apply_slew(elapsed.min(MAX_RECORD_AGE)),
                Err(_) if local_bound.is_some() => Duration::ZERO,
                Err(behind) => {
                    let seconds = behind.duration().as_secs();
                    tracing::warn!("the clock is {seconds} s behind the stored time, from which the store continues");
                    MAX_RECORD_AGE
                }
            };
            time = time.max(stored.database_time + stored.lead + elapsed);
        }
        let lead = time.duration_since(database_time).unwrap_or_default();
        (self.local.advance_to(time, uptime), ClockRecord { database_time, lead })
    }

    pub(super) async fn wait_until_write_is_due(&self) {
        let _stepped_or_elapsed = tokio::time::timeout(WRITE_INTERVAL, self.stepped.notified()).await;
    }
}
