//! A health check that runs at most once at a time, so that its cost does not depend on how often it is requested.

use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout_at};

use crate::{Error, Result};

/// A probe that takes longer counts as failed. No other starts until it finishes.
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);
const FAILURE_TTL: Duration = Duration::from_secs(1);

#[derive(Clone)]
struct Probe {
    deadline: Instant,
    /// The result, and when it expires.
    task: Shared<BoxFuture<'static, (Result<()>, Instant)>>,
}

impl Probe {
    fn is_current(&self) -> bool {
        self.task.clone().now_or_never().is_none_or(|(_, expiry)| Instant::now() < expiry)
    }
}

pub(super) struct CachedCheck {
    /// What is checked, for the error message.
    service_name: &'static str,
    success_ttl: Duration,
    latest_probe: Mutex<Option<Probe>>,
}

impl CachedCheck {
    pub(super) fn new(service_name: &'static str, success_ttl: Duration) -> Self {
        Self { service_name, success_ttl, latest_probe: Mutex::default() }
    }

    /// Returns the result of the current probe. `next_probe` runs only if there is none.
    pub(super) async fn get_result(&self, next_probe: impl Future<Output = Result<()>> + Send + 'static) -> Result<()> {
        let probe = {
            let mut latest_probe = self.latest_probe.lock().await;
            let current_probe = latest_probe.take().filter(Probe::is_current);
            latest_probe.insert(current_probe.unwrap_or_else(|| self.start_probe(next_probe))).clone()
        };
        timeout_at(probe.deadline, probe.task)
            .await
            .map_or_else(|_| Err(build_timeout_error(self.service_name)), |(result, _)| result)
    }

    fn start_probe(&self, probe: impl Future<Output = Result<()>> + Send + 'static) -> Probe {
        let success_ttl = self.success_ttl;
        let service_name = self.service_name;
        let deadline = Instant::now() + PROBE_TIMEOUT;
        let task = tokio::spawn(probe.map(move |result| {
            let result =
                result.and_then(|()| (Instant::now() <= deadline).ok_or_else(|| build_timeout_error(service_name)));
            let ttl = if result.is_ok() { success_ttl } else { FAILURE_TTL };
            (result, Instant::now() + ttl)
        }));
        let task = task.map(|joined| joined.unwrap_or_else(|error| (Err(error.into()), Instant::now())));
        Probe { deadline, task: task.boxed().shared() }
    }
}

fn build_timeout_error(service_name: &str) -> Error {
    Error::unavailable(format_args!("{service_name}: a write did not finish in {} seconds", PROBE_TIMEOUT.as_secs()))
}
