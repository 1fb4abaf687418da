//! The back end that several nodes share: rows in PostgreSQL, and large content in S3 or on a shared disk.
//!
//! A node keeps nothing between requests. Reads that wait together share one statement, and so one snapshot. Writes
//! that wait together share one transaction of two round trips: lock and prefetch, then write and commit.

mod admin;
mod batcher;
mod blob_store;
mod clock;
mod connect;
mod database;
mod fetched;
mod frozen;
mod health;
mod ownership;
mod remote;
mod schema;
mod session;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::{Semaphore, oneshot};
use tokio::task::{JoinSet, spawn_blocking};

pub use self::admin::{ClusterStatus, DetachOptions, DetachReport, FindContent};
use self::batcher::{Batcher, Locks, Member};
use self::clock::ClusterClock;
use self::connect::Connector;
use self::database::Database;
use self::fetched::Fetched;
use self::frozen::Transaction;
use self::health::CachedCheck;
pub use self::ownership::Ownership;
use self::ownership::OwnershipMonitor;
use self::remote::{Missed, Remote};
use self::schema::SchemaAccess;
use self::session::{Lane, Session};
use crate::backend::{Backend, Frozen, Length, Wanted};
use crate::clock::MonotonicClock;
use crate::content::{Collector, Objects};
use crate::job::{ReadJob, WriteJob};
use crate::snapshot::MAX_SNAPSHOTS;
use crate::txn::{Changes, Group};
use crate::{Clock, Error, Partition, Prefetch, Result, Store};

/// How many groups of reads, groups of writes, and reads with a transaction of their own a node runs at once.
const READ_LANES: usize = 2;
const WRITE_LANES: usize = 4;
const SCANS: usize = 6;
/// For the clock, the health check, and the ownership check.
const BACKGROUND_CONNECTIONS: usize = 3;
const MAX_CONNECTIONS: usize = READ_LANES + WRITE_LANES + SCANS + MAX_SNAPSHOTS + BACKGROUND_CONNECTIONS;
/// How long a successful health check is reused. One of the blob store is a billed request.
const DATABASE_HEALTH_TTL: Duration = Duration::from_secs(2);
const BLOB_STORE_HEALTH_TTL: Duration = Duration::from_secs(5);
/// How often a read may start again with a key that it turned out to need, before it takes a transaction.
const READ_ATTEMPTS: usize = 3;
/// How long a request waits for a turn, a connection or an answer. The database's own limits are shorter.
const TIMEOUT: Duration = Duration::from_secs(20);

/// Where a cluster keeps its data. All of it may hold secrets, so it is not `Debug`.
#[derive(Clone)]
pub struct Cluster {
    /// A `postgres://` URL.
    pub database: String,
    /// `s3://BUCKET/PREFIX` or `file:///PATH`.
    pub blob_store: String,
    /// The environment, for `PGPASSWORD` and the `AWS_` variables.
    pub variables: HashMap<String, String>,
    /// How long an object outlasts its last reference, and so how far back the database can be restored. It is at
    /// least [`crate::GRACE`].
    pub gc_delay: Duration,
    /// Whether to accept a server that reports `fsync=off`.
    pub allow_fsync_off: bool,
}

impl Store {
    /// Joins a cluster, and sets up its database if this is the first node. Time is the database's, and of `clock`
    /// only its advances and steps count.
    pub async fn cluster(cluster: &Cluster, clock: Clock) -> Result<Self> {
        let mut backend = Postgres::connect(cluster, MonotonicClock::new(clock), SchemaAccess::CreateOrMigrate).await?;
        backend.background_tasks.spawn(write_clock_periodically(backend.database.clone()));
        backend.background_tasks.spawn(backend.database.clone().follow_primary());
        backend.background_tasks.spawn(backend.ownership.clone().run());
        Ok(backend.into_store())
    }
}

struct Postgres {
    database: Arc<Database>,
    clock: Arc<MonotonicClock>,
    reads: Batcher<Read>,
    writes: Batcher<Write>,
    scans: Arc<Semaphore>,
    database_health: CachedCheck,
    blob_store_health: CachedCheck,
    ownership: Arc<OwnershipMonitor>,
    background_tasks: JoinSet<()>,
}

async fn write_clock_periodically(database: Arc<Database>) {
    loop {
        database.clock.wait_until_write_is_due().await;
        if let Err(error) = database.write_clock().await {
            tracing::debug!("could not store the cluster's time: {error}");
        }
    }
}

#[async_trait]
impl Backend for Postgres {
    async fn read(&self, length: Length, wanted: Wanted<'_>, mut job: Box<dyn ReadJob>) {
        let mut wanted = prefetch(wanted);
        let attempts = if length == Length::Short { READ_ATTEMPTS } else { 0 };
        for _ in 0..attempts {
            let view = match self.fetch(wanted.clone()).await {
                Ok(fetched) => Remote::detached(fetched),
                Err(error) => return job.finish(Err(error)),
            };
            job.run(&view);
            match view.missed() {
                None => return job.finish(Ok(())),
                Some(Missed::Key(key)) => wanted.key(key),
                Some(Missed::Range) => break,
            }
        }
        self.read_in_transaction(&wanted, job).await;
    }

    async fn write(&self, partition: Partition, wanted: Wanted<'_>, job: Box<dyn WriteJob>) {
        self.writes.submit(Write { partition, wanted: prefetch(wanted), job });
    }

    async fn freeze(&self) -> Result<Box<dyn Frozen>> {
        Ok(Box::new(Transaction::begin(self.database.open_session().await?).await?))
    }

    async fn check(&self) -> Result<()> {
        self.database_health.get_result(self.database.clone().probe()).await
    }

    async fn check_objects(&self, _: &dyn Objects) -> Result<()> {
        self.blob_store_health.get_result(self.ownership.prefix.clone().probe()).await
    }

    async fn renew_ownership(&self) -> Result<Ownership> {
        self.ownership.renew().await
    }

    async fn persist_time(&self) -> Result<()> {
        self.database.write_clock().await
    }
}

impl Postgres {
    async fn connect(cluster: &Cluster, clock: Arc<MonotonicClock>, access: SchemaAccess) -> Result<Self> {
        let connector = Connector::new(&cluster.database, cluster.variables.get("PGPASSWORD"))?;
        let prefix = schema::prepare(&connector, cluster, access).await?;
        let cluster_clock = ClusterClock::new(clock.clone());
        let database = Arc::new(Database::new(connector, MAX_CONNECTIONS, cluster_clock, prefix.cluster_id)?);
        let reader = database.clone();
        let writer = database.clone();
        Ok(Self {
            reads: Batcher::start(READ_LANES, move |reads, _, _| fetch_for_all(reader.clone(), reads)),
            writes: Batcher::start(WRITE_LANES, move |writes, locks, index| {
                commit_all(writer.clone(), Lane::Requests { index }, writes, locks)
            }),
            scans: Arc::new(Semaphore::new(SCANS)),
            database_health: CachedCheck::new("PostgreSQL", DATABASE_HEALTH_TTL),
            blob_store_health: CachedCheck::new("the blob store", BLOB_STORE_HEALTH_TTL),
            ownership: Arc::new(OwnershipMonitor::new(database.clone(), prefix, cluster.gc_delay)),
            background_tasks: JoinSet::new(),
            database,
            clock,
        })
    }

    fn into_store(self) -> Store {
        let collector = Arc::new(Collector::with_object_delay(self.ownership.gc_delay));
        let objects = self.ownership.prefix.objects.clone();
        let clock = self.clock.clone();
        Store { collector, ..Store::new(self, objects, clock) }
    }

    /// Fetches in a statement that starts after this call, so it sees every write that any node has acknowledged.
    async fn fetch(&self, wanted: Prefetch) -> Result<Arc<Fetched>> {
        let (reply, fetched) = oneshot::channel();
        self.reads.submit(Read { wanted, reply });
        fetched.await.map_err(|_| Error::unavailable("the store has stopped"))?
    }

    async fn read_in_transaction(&self, wanted: &Prefetch, mut job: Box<dyn ReadJob>) {
        let begin = async {
            let turn = with_timeout(self.scans.clone().acquire_owned()).await?;
            let session = self.database.open_session().await?;
            let fetched = session.begin_snapshot(wanted).await?;
            Ok((turn, session, fetched))
        };
        let (turn, session, fetched) = match begin.await {
            Ok(begun) => begun,
            Err(error) => return job.finish(Err(error)),
        };
        spawn_blocking(move || {
            let view = Remote::attached(fetched, &session);
            job.run(&view);
            let verdict = view.verdict();
            tokio::spawn(async move {
                job.finish(verdict.clone());
                // Nothing was written, so a failure here costs only the connection.
                if verdict.is_ok() {
                    let _ = session.commit(Changes::new()).await;
                }
                drop(turn);
            });
        });
    }
}

fn prefetch(wanted: Wanted<'_>) -> Prefetch {
    let mut prefetch = Prefetch::default();
    wanted(&mut prefetch);
    prefetch
}

async fn with_timeout<T>(work: impl Future<Output = T>) -> Result<T> {
    tokio::time::timeout(TIMEOUT, work).await.map_err(|_| timeout_error())
}

fn timeout_error() -> Error {
    Error::unavailable(format_args!("PostgreSQL: no answer in {} seconds", TIMEOUT.as_secs()))
}

struct Read {
    wanted: Prefetch,
    reply: oneshot::Sender<Result<Arc<Fetched>>>,
}

impl Member for Read {
    fn partition(&self) -> Option<Partition> {
        None
    }

    fn refuse(self, error: Error) {
        let _ = self.reply.send(Err(error));
    }
}

async fn fetch_for_all(database: Arc<Database>, reads: Vec<Read>) {
    let wanted = merge(reads.iter().map(|read| &read.wanted), usize::max);
    let fetched = async { database.open_session().await?.fetch_once(&wanted).await.map(Arc::new) }.await;
    for read in reads {
        let _ = read.reply.send(fetched.clone());
    }
}

struct Write {
    partition: Partition,
    wanted: Prefetch,
    job: Box<dyn WriteJob>,
}

impl Member for Write {
    fn partition(&self) -> Option<Partition> {
        Some(self.partition)
    }

    fn refuse(self, error: Error) {
        self.job.finish(Err(error));
    }
}

/// A group that fails is never run again: if the connection broke during the commit, it may have been applied.
async fn commit_all(database: Arc<Database>, lane: Lane, mut writes: Vec<Write>, locks: Locks) {
    // Jobs that name the same range, as a queue's consumers do, each use up rows of it.
    let wanted = merge(writes.iter().map(|write| &write.wanted), usize::saturating_add);
    let commit = async {
        let session = database.open_session().await?;
        let fetched = session.begin_locked(lane, &locks, &wanted).await?;
        let mut running = std::mem::take(&mut writes);
        let run = move || (run_group(&session, fetched, &mut running), session, running);
        let (changes, session, ran) = spawn_blocking(run).await?;
        writes = ran;
        session.commit(changes?).await
    };
    let verdict = commit.await;
    writes.into_iter().for_each(|write| write.job.finish(verdict.clone()));
}

fn run_group(session: &Session, fetched: Fetched, writes: &mut [Write]) -> Result<Changes> {
    let view = Remote::attached(fetched, session);
    let mut group = Group::new(&view);
    for write in writes {
        group.run(write.partition, &mut *write.job);
    }
    let changes = group.into_changes();
    view.verdict().map(|()| changes)
}

/// Names each key and range once. `rows` combines the row counts of equal ranges.
fn merge<'a>(all: impl Iterator<Item = &'a Prefetch>, rows: fn(usize, usize) -> usize) -> Prefetch {
    let (mut keys, mut ranges) = (Vec::new(), HashMap::new());
    for wanted in all {
        keys.extend(wanted.keys.iter().cloned());
        for (range, count) in &wanted.ranges {
            ranges.entry(range.clone()).and_modify(|total| *total = rows(*total, *count)).or_insert(*count);
        }
    }
    keys.sort_unstable();
    keys.dedup();
    Prefetch { keys, ranges: ranges.into_iter().collect() }
}
