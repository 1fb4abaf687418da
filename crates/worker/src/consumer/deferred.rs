//! The long messages that a worker has left for one whose credential can read their blobs.

use std::collections::HashMap;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Duration;

use tokio::time::Instant;

/// How long a deferred message stays invisible.
pub(super) const DEFERRAL_DELAY: Duration = Duration::from_mins(5);

/// What a drain needs in order to end while deferred messages are in the queue.
#[derive(Default)]
pub(super) struct DeferredMessages {
    /// When each becomes visible again, by message id.
    visible_at: Mutex<HashMap<String, Instant>>,
    first_cause: OnceLock<String>,
}

impl DeferredMessages {
    pub fn add(&self, message_id: &str, cause: String) {
        _ = self.first_cause.set(cause);
        let mut visible_at = self.visible_at.lock().unwrap_or_else(PoisonError::into_inner);
        visible_at.insert(message_id.to_owned(), Instant::now() + DEFERRAL_DELAY);
    }

    /// Leaves out those that are visible again, since another worker may have deleted them.
    pub fn count_invisible(&self) -> u64 {
        let mut visible_at = self.visible_at.lock().unwrap_or_else(PoisonError::into_inner);
        let now = Instant::now();
        visible_at.retain(|_, time| *time > now);
        visible_at.len() as u64
    }

    pub fn get_first_cause(&self) -> Option<&String> {
        self.first_cause.get()
    }
}
