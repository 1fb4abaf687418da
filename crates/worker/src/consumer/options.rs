//! How a consumer behaves.

use std::num::NonZero;
use std::ops::RangeInclusive;
use std::time::Duration;

use lazulite_client::Backoff;
use tokio::sync::mpsc;

use crate::{Encoding, Names, Row};

const FIRST_POLL_PAUSE: Duration = Duration::from_millis(100);
/// Whoever drains a queue is waiting for the end.
const LONGEST_DRAIN_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_RETRY_DELAY: Duration = Duration::from_secs(60);

#[derive(Clone, Debug)]
pub struct Options {
    pub names: Names,
    /// The containers whose blobs a message may have overwritten, deleted or passed to the handler, beside
    /// [`Names::data_container`] and those of [`Handler::list_containers`](crate::Handler::list_containers).
    pub allowed_containers: Vec<String>,
    pub encoding: Encoding,
    /// How many jobs run at once. It starts at the least, and moves up while jobs are quick and down while they are slow.
    pub concurrency: RangeInclusive<usize>,
    /// For [`Job::compute`](crate::Job::compute).
    pub cores: usize,
    /// For long messages, and for [`Job::reserve`](crate::Job::reserve).
    pub memory_bytes: u64,
    /// A lease's term, and so how soon a dead worker's jobs return.
    pub visibility: Duration,
    pub max_tries: u32,
    /// The pause before a second try. It doubles with each.
    pub retry_delay: Duration,
    /// The longest pause between polls of an empty queue.
    pub longest_poll_pause: Duration,
    /// How long jobs in hand may run on after [`Consumer::stop`](crate::Consumer::stop).
    pub grace: Duration,
    /// Whether to stop once the queue holds no message, visible or not.
    pub drain: bool,
    /// Is sent the row of each job that this worker finishes or poisons.
    pub finished: Option<mpsc::UnboundedSender<Row>>,
}

impl Default for Options {
    fn default() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        Self {
            names: Names::default(),
            allowed_containers: Vec::new(),
            encoding: Encoding::Plain,
            concurrency: (2 * cores).max(8)..=(4 * cores).max(32),
            cores,
            memory_bytes: 384 << 20,
            visibility: Duration::from_secs(30),
            max_tries: 5,
            retry_delay: Duration::from_secs(1),
            longest_poll_pause: Duration::from_secs(5),
            grace: Duration::from_secs(5),
            drain: false,
            finished: None,
        }
    }
}

impl Options {
    pub(super) fn retry_backoff(&self) -> Backoff {
        Backoff { first: self.retry_delay, longest: LONGEST_RETRY_DELAY.max(self.retry_delay) }
    }

    pub(super) fn poll_backoff(&self) -> Backoff {
        let longest =
            if self.drain { LONGEST_DRAIN_PAUSE.min(self.longest_poll_pause) } else { self.longest_poll_pause };
        Backoff { first: FIRST_POLL_PAUSE, longest }
    }
}
