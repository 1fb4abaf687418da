//! The back end that keeps everything in memory, and so loses it at exit.

use std::collections::{BTreeMap, HashMap};
use std::ops::Deref;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

use async_trait::async_trait;
use bytes::Bytes;
use tokio::sync::RwLock;

use crate::backend::{Backend, Frozen, Length, Wanted};
use crate::clock::MonotonicClock;
use crate::content::MemoryObjects;
use crate::job::{ReadJob, WriteJob};
use crate::txn::{Changes, Group};
use crate::{Clock, Error, KeyRange, Partition, Result, Rows, Store, View, brief, keys};

impl Store {
    /// A store in memory, which holds at most `content_limit` bytes of blob content.
    ///
    /// With debug assertions it refuses a write to a key that an unordered partition has written. One committer would
    /// hide that mistake until it ran on a cluster.
    pub fn memory(content_limit: u64, clock: Clock) -> Self {
        let writers = cfg!(debug_assertions).then(Mutex::default);
        let clock = MonotonicClock::new(clock);
        let backend = Memory { rows: Arc::default(), clock: clock.clone(), writers };
        Self::new(backend, Arc::new(MemoryObjects::new(content_limit)), clock)
    }
}

struct Memory {
    rows: Arc<RwLock<BTreeMap<Bytes, Bytes>>>,
    clock: Arc<MonotonicClock>,
    writers: Option<Mutex<Writers>>,
}

#[async_trait]
impl Backend for Memory {
    async fn read(&self, length: Length, _: Wanted<'_>, mut job: Box<dyn ReadJob>) {
        let (rows, now) = (self.rows.clone().read_owned().await, self.clock.now());
        if length == Length::Unknown && brief::try_run(&mut *job, &State { rows: &*rows, now }) {
            return job.finish(Ok(()));
        }
        let read = move || {
            job.run(&State { rows: &*rows, now });
            job.finish(Ok(()));
        };
        match length {
            Length::Short => read(),
            Length::Unknown | Length::Long => drop(tokio::task::spawn_blocking(read)),
        }
    }

    async fn write(&self, partition: Partition, _: Wanted<'_>, mut job: Box<dyn WriteJob>) {
        let mut rows = self.rows.write().await;
        let view = State { rows: &*rows, now: self.clock.now() };
        let mut group = Group::new(&view);
        group.run(partition, &mut *job);
        let changes = group.into_changes();
        if let Some(writers) = &self.writers
            && let Err(error) = writers.lock().unwrap_or_else(PoisonError::into_inner).admit(partition, &changes)
        {
            return job.finish(Err(error));
        }
        for (key, change) in changes {
            match change {
                Some(value) => rows.insert(key, value),
                None => rows.remove(&key),
            };
        }
        job.finish(Ok(()));
    }

    /// The copy shares every key and value, so it costs only the tree.
    async fn freeze(&self) -> Result<Box<dyn Frozen>> {
        let (rows, now) = (self.rows.clone().read_owned().await, self.clock.now());
        let rows = tokio::task::spawn_blocking(move || Box::new(rows.clone())).await?;
        Ok(Box::new(Arc::new(State { rows, now })))
    }

    async fn check(&self) -> Result<()> {
        Ok(())
    }
}

/// The rows, borrowed under their lock or copied.
struct State<R> {
    rows: R,
    now: SystemTime,
}

impl<R: Deref<Target = BTreeMap<Bytes, Bytes>>> View for State<R> {
    fn get(&self, key: &[u8]) -> Result<Option<Bytes>> {
        Ok(self.rows.get(key).cloned())
    }

    fn scan(&self, range: KeyRange) -> Rows<'_> {
        Box::new(self.rows.range::<[u8], _>(range.bounds()).map(|(key, value)| Ok((key.clone(), value.clone()))))
    }

    fn now(&self) -> SystemTime {
        self.now
    }
}

/// Which partition last wrote each key, and when each partition last ran.
#[derive(Default)]
struct Writers {
    jobs: u64,
    of_key: HashMap<Bytes, (Partition, u64)>,
    last_run: HashMap<u64, u64>,
}

impl Writers {
    fn admit(&mut self, partition: Partition, changes: &Changes) -> Result<()> {
        // No server runs beside a restore, so its end comes before all that they write.
        if changes.get(&[keys::RESTORE][..]) == Some(&None) {
            *self = Self::default();
            return Ok(());
        }
        self.jobs += 1;
        for key in changes.keys() {
            if let Some((earlier, job)) = self.of_key.insert(key.clone(), (partition, self.jobs))
                && !partition.is_ordered_with(&earlier)
                && !self.has_run_above(partition, earlier, job)
            {
                return Err(Error::damaged(format_args!("two unordered partitions wrote the key {key:?}")));
            }
        }
        self.last_run.extend(partition.path().last().map(|&level| (level, self.jobs)));
        Ok(())
    }

    /// A job above both partitions, such as a rename, orders what came before it with what comes after.
    fn has_run_above(&self, one: Partition, other: Partition, since_job: u64) -> bool {
        let mut shared = one.path().iter().zip(other.path()).take_while(|(a, b)| a == b);
        shared.any(|(level, _)| self.last_run.get(level).is_some_and(|&job| job > since_job))
    }
}
