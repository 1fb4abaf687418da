//! The hold on one message: it stays hidden from other workers only while this one keeps renewing it.

use std::pin::pin;
use std::time::Duration;

use lazulite_client::{Message, Queue, Result};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until, timeout_at};

use super::outage::{pause_after, persist};

pub(super) struct Lease<'a> {
    queue: &'a Queue,
    message: Message,
    term: Duration,
    /// When the request that last hid the message was sent, which is no later than the service hid it.
    since: Instant,
}

impl<'a> Lease<'a> {
    pub fn new(queue: &'a Queue, message: Message, term: Duration, since: Instant) -> Self {
        Self { queue, message, term, since }
    }

    /// Renews the lease while `work` runs. If the lease is lost, drops `work` and returns `None`.
    pub async fn hold<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        let finished = Notify::new();
        let mut keeper = pin!(self.keep(&finished));
        let output = tokio::select! {
            biased;
            () = &mut keeper => return None,
            output = work => output,
        };
        // A renewal that is on its way must be seen through: its answer holds the only receipt that will work.
        finished.notify_one();
        keeper.await;
        Some(output)
    }

    /// Renews with two thirds of the term to spare, until `finished` or the lease is lost.
    async fn keep(&mut self, finished: &Notify) {
        loop {
            tokio::select! {
                biased;
                () = finished.notified() => return,
                () = sleep_until(self.since + self.term / 3) => {}
            }
            // Past the term another worker may have the job, whether or not this one can reach the queue to find out.
            let began = Instant::now();
            match timeout_at(self.since + self.term, self.hide(self.term)).await {
                Ok(Ok(true)) => self.since = began,
                Ok(Ok(false)) | Err(_) => return,
                Ok(Err(error)) => return tracing::warn!("{error}"),
            }
        }
    }

    async fn hide(&mut self, duration: Duration) -> Result<bool> {
        let mut failures = 0;
        loop {
            match self.queue.hide(&mut self.message, duration).await {
                Err(error) if error.is_transient() => pause_after(&error, &mut failures).await,
                result => return result,
            }
        }
    }

    /// Lets the message be received again after `delay`. If the queue stays out of reach, the lease's end does that.
    pub async fn release(mut self, delay: Duration) -> Result<()> {
        match timeout_at(self.since + self.term, self.hide(delay)).await.unwrap_or(Ok(false)) {
            // The queue rejects a `delay` that ends after the message expires.
            Err(error) if error.status() == Some(400) && !delay.is_zero() => Ok(()),
            result => result.map(drop),
        }
    }

    /// Returns whether the message is certainly gone.
    pub async fn delete(self) -> Result<bool> {
        persist(|| self.queue.delete(&self.message)).await
    }
}
