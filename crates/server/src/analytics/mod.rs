//! Storage Analytics: logs in `$logs` and metrics in the `$Metrics` tables, as each service's properties say.
//!
//! Requests are noted in memory, and flushed to the store every minute, when a log grows large, when either is read,
//! and at shutdown. So a node that is killed loses its last notes, which Azure's best-effort logging allows too.

mod counts;
mod gauges;
mod lines;
mod retention;

use std::collections::HashMap;
use std::mem::take;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures_util::future::{join_all, try_join_all};
use lazulite_wire::{Operation, Service, names};
use tokio::sync::Notify;

pub use self::counts::create_tables;
use self::counts::{Increments, Tallies};
pub use self::gauges::{DroppedLogLines, Gauges};
use self::lines::Logs;
use crate::Server;
use crate::error::Result;
use crate::properties::{self, Properties};
use crate::record::{Ending, Record};
use crate::request::Request;

const DEFAULT_RETENTION_DAYS: u32 = 7;

pub struct Analytics {
    channels: HashMap<String, [Channel; 3]>,
    /// Told when a log is large enough to be written.
    pub is_due: Notify,
}

/// One service of one account.
#[derive(Default)]
struct Channel {
    /// Spares the lock while analytics are off.
    is_on: AtomicBool,
    pending: Mutex<Pending>,
    /// What a flush has taken and not yet written. It is held through one, so that a reader waits for its end.
    unwritten: tokio::sync::Mutex<(Logs, Increments)>,
    /// Held while settings are fetched, so that old ones never replace new ones.
    configuring: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct Pending {
    settings: properties::Analytics,
    logs: Logs,
    tallies: Tallies,
    increments: Increments,
}

impl Pending {
    /// Assigns the tallies to the tables that the settings turn on.
    fn close_tallies(&mut self, service: Service) {
        self.increments.add(take(&mut self.tallies), service, &self.settings);
    }
}

impl Channel {
    fn lock(&self) -> MutexGuard<'_, Pending> {
        self.pending.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Analytics {
    pub fn new<'a>(accounts: impl Iterator<Item = &'a String>) -> Self {
        Self { channels: accounts.map(|name| (name.clone(), Default::default())).collect(), is_due: Notify::new() }
    }

    fn channel(&self, account: &str, service: Service) -> &Channel {
        &self.channels[account][service as usize]
    }

    /// Every service of every account.
    fn all(&self) -> impl Iterator<Item = (&str, Service)> {
        self.channels.keys().flat_map(|account| Service::ALL.map(|service| (account.as_str(), service)))
    }

    pub fn is_on(&self, request: &Request) -> bool {
        self.channel(&request.account().name, request.service()).is_on.load(Relaxed)
    }

    pub fn note(&self, record: &Record, ending: &Ending) {
        let channel = self.channel(&record.request.account().name, record.request.service());
        if !channel.is_on.load(Relaxed) && !ending.subjects.has_changed_logging() {
            return;
        }
        let Pending { settings, logs, tallies, .. } = &mut *channel.lock();
        if settings.hour_metrics.enabled || settings.minute_metrics.enabled {
            tallies.add(record, ending);
        }
        if logs.add(&settings.logging, record, ending) {
            self.is_due.notify_one();
        }
    }
}

impl Server {
    /// Follows the settings that `fetch` reads or writes. Returns them.
    pub(crate) async fn configure_analytics(
        &self,
        account: &str,
        service: Service,
        fetch: impl Future<Output = Result<Properties>>,
    ) -> Result<properties::Analytics> {
        let channel = self.analytics.channel(account, service);
        let _turn = channel.configuring.lock().await;
        let settings = fetch.await?.analytics;
        let mut pending = channel.lock();
        pending.close_tallies(service);
        pending.settings = settings.clone();
        channel.is_on.store(settings.is_on(), Relaxed);
        Ok(settings)
    }

    /// Picks up the settings that another node may have changed.
    pub(crate) async fn reload_analytics(&self) -> Result<()> {
        for (account, service) in self.analytics.all() {
            self.configure_analytics(account, service, Properties::load(&self.store, account, service)).await?;
        }
        Ok(())
    }

    /// Turns on whichever of logging and metrics is off, everywhere. A service that already has logs or metrics gets no
    /// default retention, which would delete them.
    pub(crate) async fn enable_analytics(&self) -> Result<()> {
        let enable = |(account, service)| async move {
            let has_history = self.has_stored_analytics(account, service).await?;
            let default_retention = (!has_history).then_some(DEFAULT_RETENTION_DAYS);
            let change = move |properties: &mut Properties| {
                properties.analytics.enable(default_retention);
                Ok(())
            };
            Properties::change(self, account, service, change).await
        };
        try_join_all(self.analytics.all().map(enable)).await.map(drop)
    }

    /// Writes all that this node has noted. What cannot be written is kept for the next time.
    pub async fn flush_analytics(self: &Arc<Self>) {
        for account in self.accounts.keys() {
            if let Err(error) = self.flush_account(account).await {
                tracing::warn!("the logs and metrics of {account} could not be written: {error}");
            }
        }
    }

    /// A task of its own, since a write that was cancelled might land, and then be counted again.
    async fn flush_account(self: &Arc<Self>, account: &str) -> Result<()> {
        let (server, account) = (self.clone(), account.to_owned());
        let flush = async move { join_all(Service::ALL.map(|service| server.flush(&account, service))).await };
        tokio::spawn(flush).await.map_err(lazulite_store::Error::from)?.into_iter().collect()
    }

    async fn flush(&self, account: &str, service: Service) -> Result<()> {
        let channel = self.analytics.channel(account, service);
        let mut unwritten = channel.unwritten.lock().await;
        let write = async |(logs, increments): &mut (Logs, Increments)| {
            let (logged, counted) =
                tokio::join!(logs.write(&self.store, account, service), increments.write(&self.store, account));
            logged.and(counted)
        };
        write(&mut unwritten).await?;
        *unwritten = {
            let mut pending = channel.lock();
            pending.close_tallies(service);
            (take(&mut pending.logs), take(&mut pending.increments))
        };
        let dropped_line_count = unwritten.0.dropped_line_count;
        if dropped_line_count > 0 {
            let service = service.name();
            tracing::warn!(
                "dropped {dropped_line_count} {service} log lines of {account} because $logs was not writable"
            );
        }
        write(&mut unwritten).await
    }
}

/// Makes a read of logs or metrics show every request that this node has answered.
pub async fn flush_for(request: &Request) -> Result<()> {
    let container = &request.resource.container;
    // Not for later pages, or each would add a log of the one before, and a listing might never end.
    let is_first_page = |token| request.query.non_empty(token).is_none();
    let reads_them = match request.operation {
        Operation::ListBlobs => container == names::LOGS_CONTAINER && is_first_page("marker"),
        Operation::QueryEntities | Operation::GetEntity => {
            names::is_metrics_table(container) && is_first_page("nextpartitionkey")
        }
        _ => false,
    };
    if reads_them { Box::pin(request.server.flush_account(&request.account().name)).await } else { Ok(()) }
}
