//! What every node does in the background.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use lazulite_wire::{HOUR, MINUTE};
use tokio::time::{sleep, timeout};

use crate::Server;
use crate::agenda::Agenda;

/// Several times within [`lazulite_store::GRACE`], as pins need.
const OFTEN: Duration = Duration::from_secs(5);

impl Server {
    /// Expires, sweeps, collects and flushes, until it is dropped. Each has its own loop, so none waits for another.
    pub async fn keep_up(self: &Arc<Self>) {
        let store = &self.store;
        let sweep = async {
            let mut agenda = Agenda::default();
            loop {
                report("sweeping", agenda.run_due(store).await);
                sleep(OFTEN).await;
            }
        };
        let flush = async {
            loop {
                let _due_or_late = timeout(MINUTE, self.analytics.is_due.notified()).await;
                self.flush_analytics().await;
            }
        };
        tokio::join!(
            sweep,
            flush,
            every(OFTEN, "renewing pins", || store.renew_pins()),
            every(OFTEN, "collecting garbage", || store.collect_garbage()),
            every(OFTEN, "reading service properties", || self.reload_analytics()),
            every(OFTEN, "refreshing account settings", || self.refresh_account_settings()),
            every(HOUR, "trimming logs and metrics", || self.trim_analytics()),
        );
    }

    /// One round of [`Server::keep_up`], for a caller that moves the clock itself.
    pub async fn keep_up_once(self: &Arc<Self>) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
        self.refresh_account_settings().await?;
        self.flush_analytics().await;
        self.trim_analytics().await?;
        Agenda::default().run_due(&self.store).await?;
        Ok(self.store.collect_garbage().await.map(drop)?)
    }
}

async fn every<T, E: Display, F: Future<Output = Result<T, E>>>(interval: Duration, what: &str, work: impl Fn() -> F) {
    loop {
        report(what, work().await);
        sleep(interval).await;
    }
}

fn report<T>(what: &str, outcome: Result<T, impl Display>) {
    if let Err(error) = outcome {
        tracing::warn!("{what} failed, and will be tried again: {error}");
    }
}
