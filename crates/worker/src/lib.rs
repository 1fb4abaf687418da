//! A queue consumer, with handlers that draw charts and run commands.
//!
//! A [`Consumer`] takes messages from a queue and gives each to a [`Handler`]. It owns all that makes this safe: leases,
//! retries, the poison queue, the memory budget, and each job's row in the [`Ledger`]. `examples/word_count.rs` is a
//! whole worker.

pub mod chart;
mod consumer;
mod containers;
mod exec;
mod handler;
mod ledger;
mod message;
pub mod output;
mod resources;
mod retry;
mod stats;

pub use async_trait::async_trait;
pub use consumer::{Consumer, Options};
pub use exec::Exec;
pub use handler::{Done, Failure, Handler, Job, Label};
pub use ledger::{Ledger, Listing, Row, Status};
pub use message::{Encoding, Sender};
pub use retry::retry;
pub use stats::{Bottleneck, Outcome, Report};

/// Where jobs and their results are kept.
#[derive(Clone, Debug)]
pub struct Names {
    pub queue: String,
    /// One row for each job. Its index is the table of this name followed by `Index`.
    pub table: String,
    /// Submitted data, and messages too long for a queue.
    pub data_container: String,
}

impl Default for Names {
    fn default() -> Self {
        Self { queue: "chart-jobs".into(), table: "ChartJobs".into(), data_container: "chart-data".into() }
    }
}

fn poison_queue(queue: &str) -> String {
    format!("{queue}-poison")
}

/// Why a worker stopped.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Storage(#[from] lazulite_client::Error),
    /// The handler gave [`Failure::Fatal`].
    #[error("{0}")]
    Handler(String),
    /// A drain ended with long messages whose blobs the credential cannot read.
    #[error("long messages are left in the queue: {0}")]
    Deferred(String),
}

/// Text from outside, made fit for one line of a log or a terminal: control characters are escaped, and it is cut short.
pub fn printable(text: &str) -> String {
    const MAX_CHARS: usize = 2000;
    let mut line = String::new();
    for c in text.chars().take(MAX_CHARS) {
        if c.is_control() { line.extend(c.escape_debug()) } else { line.push(c) }
    }
    line
}
