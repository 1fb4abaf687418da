//! Ordered keys and blob content, with group commit, on several back ends.
//!
//! A service's rules are synchronous closures over ordered bytes: [`Store::read`] runs one on a snapshot of durable
//! state, and [`Store::write`] runs one after the earlier jobs on its [`Partition`]. Several processes may share a
//! back end, so a rule keeps no state outside the store, and takes its time from [`View::now`].
//!
//! A back end may run a rule more than once. Only the last run counts.

mod backend;
mod brief;
mod clock;
mod cluster;
mod content;
mod disk;
mod embedded;
mod error;
mod job;
mod keys;
mod memory;
mod partition;
mod snapshot;
mod txn;
mod view;

use std::sync::Arc;
use std::time::Duration;

use backend::Backend;
use clock::MonotonicClock;
use content::{Collector, Objects, Pins};
use tokio::sync::Semaphore;

pub use backend::Length;
pub use clock::Clock;
pub use cluster::{Cluster, ClusterStatus, DetachOptions, DetachReport, FindContent, Ownership};
pub use content::{Content, GRACE, Pin, Refill, Restore, Staged, Upload};
pub use disk::sync_folder;
pub use error::{Error, Result};
pub use keys::{FIRST_CALLER_BYTE, KeyRange, MAX_KEY_BYTES, successor};
pub use partition::Partition;
pub use snapshot::Snapshot;
pub use txn::Txn;
pub use view::{Prefetch, Row, Rows, View};

/// The version of everything that is stored, by this crate and by its callers. Every older one is upgraded when opened.
pub const FORMAT_VERSION: u32 = 2;

/// Far longer than any commit takes. A row can appear this long after the time that its job saw.
pub const LATE_ARRIVAL: Duration = Duration::from_secs(120);

/// A handle to one back end. Clones share it.
#[derive(Clone)]
pub struct Store {
    backend: Arc<dyn Backend>,
    objects: Arc<dyn Objects>,
    clock: Arc<MonotonicClock>,
    pins: Arc<Pins>,
    snapshots: Arc<Semaphore>,
    collector: Arc<Collector>,
}

impl Store {
    fn new(backend: impl Backend, objects: Arc<dyn Objects>, clock: Arc<MonotonicClock>) -> Self {
        let snapshots = Arc::new(Semaphore::new(snapshot::MAX_SNAPSHOTS));
        Self { backend: Arc::new(backend), objects, clock, pins: Arc::default(), snapshots, collector: Arc::default() }
    }

    /// Runs `rule` on one snapshot of durable state. It may run on the caller's thread, so it must touch few rows.
    ///
    /// `prefetch` names what a remote back end should fetch in its first round trip. It affects speed alone.
    pub async fn read<T, E>(
        &self,
        prefetch: impl Fn(&mut Prefetch) + Sync,
        rule: impl Fn(&dyn View) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E>
    where
        T: Send + 'static,
        E: From<Error> + Send + 'static,
    {
        self.read_as(Length::Short, prefetch, rule).await
    }

    /// Like [`Store::read`], for a rule that may touch many rows. It runs where it holds up no other request.
    pub async fn scan<T, E>(
        &self,
        prefetch: impl Fn(&mut Prefetch) + Sync,
        rule: impl Fn(&dyn View) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E>
    where
        T: Send + 'static,
        E: From<Error> + Send + 'static,
    {
        self.read_as(Length::Long, prefetch, rule).await
    }

    /// [`Store::read`] or [`Store::scan`], as `length` says.
    pub async fn read_as<T, E>(
        &self,
        length: Length,
        prefetch: impl Fn(&mut Prefetch) + Sync,
        rule: impl Fn(&dyn View) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E>
    where
        T: Send + 'static,
        E: From<Error> + Send + 'static,
    {
        let (job, outcome) = job::new(rule);
        self.backend.read(length, &prefetch, Box::new(job)).await;
        outcome.wait().await
    }

    /// Runs `rule` after the earlier jobs on `partition`, and returns once its writes, and all that it saw, are
    /// durable. An `Err` or a panic drops this job's writes alone.
    pub async fn write<T, E>(
        &self,
        partition: Partition,
        prefetch: impl Fn(&mut Prefetch) + Sync,
        rule: impl Fn(&mut Txn) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E>
    where
        T: Send + 'static,
        E: From<Error> + Send + 'static,
    {
        let (job, outcome) = job::new(rule);
        self.backend.write(partition, &prefetch, Box::new(job)).await;
        outcome.wait().await
    }

    /// Fails unless rows can be written. A cluster's result may be a few seconds old.
    pub async fn check_rows(&self) -> Result<()> {
        self.backend.check().await
    }

    /// Fails unless large content can be written. A cluster's result may be a few seconds old.
    pub async fn check_objects(&self) -> Result<()> {
        self.backend.check_objects(&*self.objects).await
    }
}
