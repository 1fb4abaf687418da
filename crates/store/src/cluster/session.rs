//! The calls that run on a connection. `migrations/2.sql` defines the functions.
//!
//! Nothing outlasts a transaction on the server, neither a setting nor a prepared statement, so a pooler may give each
//! transaction another server connection.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bytes::Bytes;
use deadpool::managed::Object;
use futures_util::future::try_join;
use tokio::runtime::Handle;
use tokio_postgres::error::{Severity, SqlState};
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Row};

use super::batcher::Locks;
use super::clock::{CLOCK_KEY, ClockRecord};
use super::connect::Connection;
use super::database::{Database, Lease};
use super::fetched::Fetched;
use super::with_timeout;
use crate::keys::successor;
use crate::txn::Changes;
use crate::{Error, FORMAT_VERSION, KeyRange, Partition, Prefetch, Result};

/// What one range brings in one round trip, at most.
const MAX_RANGE_ROWS: usize = 8192;
const MAX_RANGE_BYTES: i64 = 4 << 20;
/// Far below the gigabyte that PostgreSQL takes in one message.
const MAX_STATEMENT_BYTES: usize = 16 << 20;

/// A node that hangs or vanishes loses its locks, and does so before those who wait for them give up.
const SET_TIMEOUTS: &str = "
    SET LOCAL idle_in_transaction_session_timeout = '10s';
    SET LOCAL tcp_user_timeout = '10s';
    SET LOCAL statement_timeout = '15s'";
const BEGIN_WRITE: &str = "SELECT lazulite.begin_write($1, $2, $3, $4, $5)";
const FETCH_ROWS: &str = "SELECT * FROM lazulite.fetch_rows($1, $2, $3, $4, $5)";
const WRITE_ROWS: &str = "SELECT lazulite.write_rows($1, $2, $3)";

type Parameter<'a> = (&'a (dyn ToSql + Sync), Type);

/// A sequence of write transactions of one node, of which one runs at a time.
///
/// No timeout ends a commit that waits for a synchronous standby, and nor does closing its connection. Cancelling it
/// would show other clients a write that a failover can lose. So each lane has an advisory lock, and fails at once while
/// an abandoned transaction holds it: a node leaves at most one such server process for each lane.
#[derive(Clone, Copy)]
pub(super) enum Lane {
    Clock,
    HealthCheck,
    Ownership,
    Requests { index: usize },
}

impl Database {
    pub(super) async fn open_session(self: &Arc<Self>) -> Result<Session> {
        let lease = self.acquire_connection().await?;
        let connection = Arc::clone(&lease);
        Ok(Session {
            database: self.clone(),
            connection,
            lease: Some(lease),
            has_statement_error: AtomicBool::new(false),
        })
    }

    /// Stores the cluster's time as this node sees it, which includes what the row held before.
    pub(super) async fn write_clock(self: &Arc<Self>) -> Result<()> {
        let _lane = self.clock_lane.lock().await;
        let locks = Locks::of_partition(Partition::new(CLOCK_KEY));
        let session = self.open_session().await?;
        let record = session.begin_locked(Lane::Clock, &locks, &Prefetch::default()).await?.clock_record();
        let change = record.map(|record| (Bytes::from_static(CLOCK_KEY), Some(record.encode().into())));
        session.commit(Changes::from_iter(change)).await
    }

    /// Inserts a row, deletes it and commits, which fails or waits for the same causes as a request's write.
    pub(super) async fn probe(self: Arc<Self>) -> Result<()> {
        let key = [CLOCK_KEY, self.node_id.as_bytes()].concat();
        let session = self.open_session().await?;
        session.begin_locked(Lane::HealthCheck, &Locks::default(), &Prefetch::default()).await?;
        let mut batch = Batch::default();
        batch.push(&key, Some(&[]));
        batch.push(&key, None);
        session.commit_batch(batch).await
    }

    fn get_lock_id(&self, lane: Lane) -> i64 {
        let lane_number = match lane {
            Lane::Clock => 0,
            Lane::HealthCheck => 1,
            Lane::Ownership => 2,
            Lane::Requests { index } => 3 + index as u64,
        };
        self.node_id.as_u64_pair().1.wrapping_add(lane_number).cast_signed()
    }
}

/// One use of a connection. It goes back to the pool after a clean end or a rollback, and is closed after any other.
///
/// Statements that are joined are sent together, in order, and so share a round trip.
pub(super) struct Session {
    database: Arc<Database>,
    connection: Arc<Connection>,
    lease: Option<Lease>,
    /// Whether the server has rejected a statement, after which the connection is still usable.
    has_statement_error: AtomicBool,
}

impl Drop for Session {
    fn drop(&mut self) {
        let Some(lease) = self.lease.take() else { return };
        match Handle::try_current() {
            Ok(runtime) if *self.has_statement_error.get_mut() => drop(runtime.spawn(roll_back(lease))),
            _ => drop(Object::take(lease)),
        }
    }
}

async fn roll_back(lease: Lease) {
    if !matches!(with_timeout(lease.client.batch_execute("ROLLBACK")).await, Ok(Ok(()))) {
        drop(Object::take(lease));
    }
}

impl Session {
    /// Fetches with no transaction.
    pub(super) async fn fetch_once(mut self, prefetch: &Prefetch) -> Result<Fetched> {
        let fetched = self.fetch(prefetch).await?;
        self.lease = None;
        Ok(fetched)
    }

    pub(super) async fn begin_snapshot(&self, prefetch: &Prefetch) -> Result<Fetched> {
        Ok(try_join(self.begin("REPEATABLE READ READ ONLY"), self.fetch(prefetch)).await?.1)
    }

    /// The fetch is a statement of its own, so that its snapshot and its time are taken after the locks.
    pub(super) async fn begin_locked(&self, lane: Lane, locks: &Locks, prefetch: &Prefetch) -> Result<Fetched> {
        let (lock_ids, exclusive_flags): (Vec<i64>, Vec<bool>) = locks.0.iter().unzip();
        let parameters: [Parameter; _] = [
            (&FORMAT_VERSION.cast_signed(), Type::INT4),
            (&self.database.cluster_id.as_bytes().as_slice(), Type::BYTEA),
            (&self.database.get_lock_id(lane), Type::INT8),
            (&lock_ids, Type::INT8_ARRAY),
            (&exclusive_flags, Type::BOOL_ARRAY),
        ];
        let lock = self.await_response(self.client().execute_typed(BEGIN_WRITE, &parameters));
        Ok(try_join(try_join(self.begin("READ COMMITTED"), lock), self.fetch(prefetch)).await?.1)
    }

    async fn begin(&self, isolation_level: &str) -> Result<()> {
        let statements = format!("BEGIN ISOLATION LEVEL {isolation_level}; {SET_TIMEOUTS}");
        self.await_response(self.client().batch_execute(&statements)).await
    }

    pub(super) async fn fetch(&self, prefetch: &Prefetch) -> Result<Fetched> {
        let pages = prefetch.ranges.iter().map(|(range, rows)| Page::new(range, *rows));
        let mut pages: Vec<_> = pages.collect();
        let keys: Vec<&[u8]> = prefetch.keys.iter().map(AsRef::as_ref).chain([CLOCK_KEY]).collect();
        let lows: Vec<&[u8]> = prefetch.ranges.iter().map(|(range, _)| &range.start()[..]).collect();
        let highs: Vec<&[u8]> = prefetch.ranges.iter().map(|(range, _)| &range.end()[..]).collect();
        let counts: Vec<i64> = pages.iter().map(|page| page.room as i64).collect();
        let parameters: [Parameter; _] = [
            (&keys, Type::BYTEA_ARRAY),
            (&lows, Type::BYTEA_ARRAY),
            (&highs, Type::BYTEA_ARRAY),
            (&counts, Type::INT8_ARRAY),
            (&MAX_RANGE_BYTES, Type::INT8),
        ];
        let sent_uptime = self.database.clock.uptime();
        let rows = self.await_response(self.client().query_typed(FETCH_ROWS, &parameters)).await?;

        let mut fetched = Fetched::default();
        let mut database_micros = 0;
        let mut stored_clock = None;
        for row in rows {
            match (row.try_get::<_, i64>(0)?, column(&row, 1)?, column(&row, 2)?) {
                (0, _, Some(micros)) => database_micros = micros.first_chunk().copied().map_or(0, u64::from_be_bytes),
                (n, _, Some(value)) if -n == keys.len() as i64 => stored_clock = ClockRecord::decode(&value),
                (n @ ..0, _, Some(value)) => fetched.insert(prefetch.keys[(-n - 1) as usize].clone(), value),
                (..0, _, None) => {}
                (n @ 1.., Some(key), value) => pages[(n - 1) as usize].receive(key, value, &mut fetched),
                _ => return Err(Error::damaged("PostgreSQL returned an unknown kind of row")),
            }
        }
        let (time, record) = self.database.clock.observe_database_time(database_micros, stored_clock, sent_uptime);
        fetched.set_time(time, record);
        prefetch.keys.iter().for_each(|key| fetched.cover(key.clone(), successor(key)));
        pages.into_iter().for_each(|page| fetched.cover(page.range.start().clone(), page.end()));
        Ok(fetched)
    }

    pub(super) async fn commit(self, changes: Changes) -> Result<()> {
        let mut batch = Batch::default();
        for (key, change) in &changes {
            if batch.bytes > MAX_STATEMENT_BYTES {
                self.await_response(std::mem::take(&mut batch).write(self.client())).await?;
            }
            batch.push(key, change.as_deref());
        }
        self.commit_batch(batch).await
    }

    async fn commit_batch(mut self, batch: Batch<'_>) -> Result<()> {
        self.await_response(try_join(batch.write(self.client()), self.client().batch_execute("COMMIT"))).await?;
        if self.connection.has_unreplicated_commit() {
            return Err(Error::unavailable("PostgreSQL: the wait for a synchronous standby was cancelled"));
        }
        self.lease = None;
        Ok(())
    }

    pub(super) fn client(&self) -> &Client {
        &self.connection.client
    }

    async fn await_response<T>(&self, request: impl Future<Output = Result<T, tokio_postgres::Error>>) -> Result<T> {
        let response = with_timeout(request).await?;
        if let Some(error) = response.as_ref().err().and_then(tokio_postgres::Error::as_db_error) {
            self.has_statement_error.store(error.parsed_severity() == Some(Severity::Error), Ordering::Relaxed);
            if *error.code() == SqlState::READ_ONLY_SQL_TRANSACTION {
                self.database.read_only_error.notify_one();
            }
        }
        Ok(response?)
    }
}

/// Inserts or replaces one row in the open transaction of `client`.
pub(super) async fn write_row(client: &Client, key: &[u8], value: &[u8]) -> Result<()> {
    let mut batch = Batch::default();
    batch.push(key, Some(value));
    Ok(with_timeout(batch.write(client)).await??)
}

fn column(row: &Row, index: usize) -> Result<Option<Bytes>> {
    Ok(row.try_get::<_, Option<&[u8]>>(index)?.map(Bytes::copy_from_slice))
}

/// Works out how much of a range its rows account for.
struct Page<'a> {
    range: &'a KeyRange,
    /// How many more rows were asked for.
    room: usize,
    last: Bytes,
    first_withheld: Option<Bytes>,
}

impl<'a> Page<'a> {
    fn new(range: &'a KeyRange, rows: usize) -> Self {
        Self { range, room: rows.clamp(1, MAX_RANGE_ROWS), last: Bytes::new(), first_withheld: None }
    }

    fn receive(&mut self, key: Bytes, value: Option<Bytes>, fetched: &mut Fetched) {
        self.room -= 1;
        if key > self.last {
            self.last = key.clone();
        }
        match value {
            Some(value) => fetched.insert(key, value),
            None => self.first_withheld = self.first_withheld.take().into_iter().chain([key]).min(),
        }
    }

    fn end(self) -> Bytes {
        match self.first_withheld {
            Some(key) => key,
            None if self.room == 0 => successor(&self.last),
            None => self.range.end().clone(),
        }
    }
}

/// The parameters of one [`WRITE_ROWS`].
#[derive(Default)]
struct Batch<'a> {
    deleted: Vec<&'a [u8]>,
    keys: Vec<&'a [u8]>,
    values: Vec<&'a [u8]>,
    bytes: usize,
}

impl<'a> Batch<'a> {
    fn push(&mut self, key: &'a [u8], change: Option<&'a [u8]>) {
        self.bytes += key.len() + change.map_or(0, <[u8]>::len);
        match change {
            Some(value) => {
                self.keys.push(key);
                self.values.push(value);
            }
            None => self.deleted.push(key),
        }
    }

    async fn write(self, client: &Client) -> Result<(), tokio_postgres::Error> {
        if self.deleted.is_empty() && self.keys.is_empty() {
            return Ok(());
        }
        let parameters: [Parameter; _] =
            [(&self.deleted, Type::BYTEA_ARRAY), (&self.keys, Type::BYTEA_ARRAY), (&self.values, Type::BYTEA_ARRAY)];
        client.execute_typed(WRITE_ROWS, &parameters).await.map(drop)
    }
}
