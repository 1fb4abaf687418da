//! The loop that takes messages from a queue, and starts a task for each as soon as there is room.

mod deferred;
mod delivery;
mod lease;
mod options;
mod outage;
mod window;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use lazulite_client::{Account, Queue};
use tokio::sync::{Notify, RwLock};
use tokio::time::{Instant, MissedTickBehavior, interval, sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::containers::AllowedContainers;
use crate::resources::Resources;
use crate::stats::{self, Stats};
use crate::{Error, Handler, Ledger, Report, poison_queue, printable};
use deferred::DeferredMessages;
pub use options::Options;
use outage::OUTAGE_BACKOFF;
use window::Window;

/// How long a drain waits for a queue that it has never reached, before it takes the address to be wrong.
const FIRST_CONTACT: Duration = Duration::from_secs(15);
/// How long a stopping worker tries to hand its messages back, before it leaves them to their leases.
const HAND_BACK: Duration = Duration::from_secs(3);
const LOG_INTERVAL: Duration = Duration::from_secs(30);

/// A worker on one queue. Clones control the same worker.
#[derive(Clone)]
pub struct Consumer(Arc<Shared>);

struct Shared {
    options: Options,
    handler: Box<dyn Handler>,
    account: Account,
    containers: AllowedContainers,
    queue: Queue,
    poison: Queue,
    ledger: Ledger,
    resources: Resources,
    window: Window,
    stats: Stats,
    /// Shared by running jobs, and held alone by one that is suspected of killing workers.
    company: RwLock<()>,
    wake: Notify,
    /// Take no more messages.
    stop: CancellationToken,
    /// Cancel the jobs in hand.
    abandon: CancellationToken,
    first_error: OnceLock<Error>,
    /// Empty unless the worker drains.
    deferred: DeferredMessages,
}

impl Consumer {
    /// Must be called within a Tokio runtime.
    ///
    /// # Panics
    /// If `options.concurrency` is empty or starts at 0.
    pub fn new(account: &Account, handler: impl Handler, options: Options) -> Result<Self, Error> {
        assert!(*options.concurrency.start() > 0 && !options.concurrency.is_empty(), "no job could run");
        let named_containers = options.allowed_containers.iter().chain([&options.names.data_container]);
        Ok(Self(Arc::new(Shared {
            containers: named_containers.cloned().chain(handler.list_containers()).collect(),
            handler: Box::new(handler),
            account: account.clone(),
            queue: account.queue(&options.names.queue)?,
            poison: account.queue(&poison_queue(&options.names.queue))?,
            ledger: Ledger::new(account, &options.names.table)?,
            resources: Resources::new(options.memory_bytes, options.cores),
            window: Window::new(options.concurrency.clone()),
            stats: Stats::new(account.clone()),
            company: RwLock::new(()),
            wake: Notify::new(),
            stop: CancellationToken::new(),
            abandon: CancellationToken::new(),
            first_error: OnceLock::new(),
            deferred: DeferredMessages::default(),
            options,
        })))
    }

    /// Works until it is stopped, has drained the queue, or meets an error that waiting will not mend.
    pub async fn run(&self) -> Result<Report, Error> {
        let shared = &*self.0;
        let work = async {
            let ((), received) = tokio::join!(shared.prepare(), self.receive());
            received.unwrap_or_else(|error| shared.fail(error));
            shared.window.emptied().await;
        };
        tokio::select! {
            () = work => {}
            () = shared.wind_down() => tracing::warn!("stopped without handing every message back"),
            () = shared.observe() => {}
        }
        let deferral = shared.deferred.get_first_cause().cloned().map(Error::Deferred);
        shared.first_error.get().cloned().or(deferral).map_or_else(|| Ok(self.report()), Err)
    }

    /// Takes no more messages, gives the jobs in hand the grace period, and hands back the rest. A second call ends
    /// the grace period.
    pub fn stop(&self) {
        if self.0.stop.is_cancelled() { self.0.abandon.cancel() } else { self.0.stop.cancel() }
    }

    /// Polls now. For a caller that knows it has just sent a message.
    pub fn wake(&self) {
        self.0.wake.notify_one();
    }

    /// The totals so far.
    pub fn report(&self) -> Report {
        self.0.stats.report(self.0.window.held())
    }

    async fn receive(&self) -> Result<(), Error> {
        let Shared { options, stop, window, .. } = &*self.0;
        let (began, mut has_reached_queue, mut pauses) = (Instant::now(), false, 0);
        while let Some(room) = stop.run_until_cancelled(window.room()).await {
            let backoff = match self.poll(room).await {
                Ok(Polled::Drained) => break,
                Ok(Polled::Messages) => {
                    (has_reached_queue, pauses) = (true, 0);
                    continue;
                }
                Ok(Polled::Nothing) => {
                    has_reached_queue = true;
                    options.poll_backoff()
                }
                Err(error) => {
                    let looks_wrong = error.is_unauthorized() || options.drain && began.elapsed() > FIRST_CONTACT;
                    if !error.is_transient() || looks_wrong && !has_reached_queue {
                        return Err(error.into());
                    }
                    tracing::warn!("{error}");
                    OUTAGE_BACKOFF
                }
            };
            tokio::select! {
                () = sleep(backoff.pause(pauses)) => pauses += 1,
                () = self.0.wake.notified() => pauses = 0,
                () = window.emptied(), if options.drain && window.held() > 0 => {}
                () = stop.cancelled() => {}
            }
        }
        Ok(())
    }

    /// Not to be cancelled by a stop: messages that the queue has hidden for us must be handed back.
    async fn poll(&self, room: usize) -> lazulite_client::Result<Polled> {
        let Shared { deferred, options, queue, window, .. } = &*self.0;
        let asked = Instant::now();
        let messages = queue.receive(room, options.visibility).await?;
        if messages.is_empty() {
            let may_be_drained = options.drain && window.held() == 0;
            let is_drained = may_be_drained && queue.count().await? <= deferred.count_invisible();
            return Ok(if is_drained { Polled::Drained } else { Polled::Nothing });
        }
        for message in messages {
            let (shared, mut slot) = (Arc::clone(&self.0), window.take());
            tokio::spawn(async move {
                delivery::deliver(&shared, message, asked, &mut slot).await.unwrap_or_else(|error| shared.fail(error));
            });
        }
        Ok(Polled::Messages)
    }
}

enum Polled {
    Messages,
    Nothing,
    Drained,
}

impl Shared {
    /// Creates what senders and readers expect to find. A credential may be too weak for that and still fit for the
    /// work, so errors are left for the first call that they stop.
    async fn prepare(&self) {
        let create = async {
            _ = tokio::join!(self.queue.create(), self.poison.create(), self.ledger.create(), self.handler.prepare());
        };
        self.stop.run_until_cancelled(create).await;
    }

    /// Makes `text` from a message, a handler or a command fit for a row or the log. Secrets are removed first, since
    /// truncation could hide one from the redactor.
    fn sanitize_text(&self, text: &str) -> String {
        printable(&self.account.redactor().redact(text))
    }

    fn fail(&self, error: Error) {
        _ = self.first_error.set(error);
        self.stop.cancel();
    }

    /// Returns only if a stop outlasts both the grace period and the time to hand back.
    async fn wind_down(&self) {
        self.stop.cancelled().await;
        _ = timeout(self.options.grace, self.abandon.cancelled()).await;
        self.abandon.cancel();
        sleep(HAND_BACK).await;
    }

    /// Samples the load, and logs it while there is any. Never returns.
    async fn observe(&self) {
        let (mut ticks, mut logged) = (interval(stats::SAMPLE_INTERVAL), (Instant::now(), 0));
        ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
        loop {
            ticks.tick().await;
            self.stats.sample(self.window.running(), self.resources.cores.share_in_use());
            if logged.0.elapsed() >= LOG_INTERVAL {
                let report = self.stats.report(self.window.held());
                if report.deliveries() > logged.1 {
                    tracing::info!("{report}");
                }
                logged = (Instant::now(), report.deliveries());
            }
        }
    }
}
