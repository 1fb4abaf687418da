//! A node's pool of connections to the primary.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use deadpool::managed::{Manager, Metrics, Object, Pool, PoolError, QueueMode, RecycleError, RecycleResult};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};
use uuid::Uuid;

use super::clock::ClusterClock;
use super::connect::{Connection, Connector};
use super::with_timeout;
use crate::{Error, Result};

/// How long a request waits for a busy connection when no new one can be opened, as at the server's connection limit.
const BUSY_CONNECTION_TIMEOUT: Duration = Duration::from_secs(3);
const BUSY_CONNECTION_POLL_INTERVAL: Duration = Duration::from_millis(5);
const PRIMARY_SEARCH_INTERVAL: Duration = Duration::from_secs(1);

pub(super) type Lease = Object<ConnectionManager>;

pub(super) struct ConnectionManager {
    connector: Connector,
    /// Identifies the server of the newest connection. After a failover, the old primary may still accept reads.
    server_start_time: Mutex<SystemTime>,
}

impl Manager for ConnectionManager {
    type Type = Arc<Connection>;
    type Error = Error;

    async fn create(&self) -> Result<Self::Type> {
        let connection = self.connector.connect().await?;
        *self.server_start_time.lock().unwrap_or_else(PoisonError::into_inner) = connection.server_start_time;
        Ok(Arc::new(connection))
    }

    async fn recycle(&self, connection: &mut Self::Type, _: &Metrics) -> RecycleResult<Error> {
        let server_start_time = *self.server_start_time.lock().unwrap_or_else(PoisonError::into_inner);
        let is_usable = !connection.client.is_closed() && connection.server_start_time == server_start_time;
        is_usable.ok_or(RecycleError::message("the connection is closed, or to a former server"))
    }
}

pub(super) struct Database {
    pool: Pool<ConnectionManager>,
    pub(super) clock: ClusterClock,
    pub(super) cluster_id: Uuid,
    pub(super) node_id: Uuid,
    /// Notified when the server rejects a write because it is read-only.
    pub(super) read_only_error: Notify,
    /// Held while the clock's lane is in use.
    pub(super) clock_lane: tokio::sync::Mutex<()>,
}

impl Database {
    pub(super) fn new(
        connector: Connector,
        max_connections: usize,
        clock: ClusterClock,
        cluster_id: Uuid,
    ) -> Result<Self> {
        let manager = ConnectionManager { connector, server_start_time: Mutex::new(UNIX_EPOCH) };
        let pool = Pool::builder(manager).max_size(max_connections).queue_mode(QueueMode::Lifo).build();
        let pool = pool.map_err(Error::unavailable)?;
        Ok(Self {
            pool,
            clock,
            cluster_id,
            node_id: Uuid::new_v4(),
            read_only_error: Notify::new(),
            clock_lane: tokio::sync::Mutex::default(),
        })
    }

    pub(super) fn connector(&self) -> &Connector {
        &self.pool.manager().connector
    }

    pub(super) async fn acquire_connection(&self) -> Result<Lease> {
        let deadline = Instant::now() + BUSY_CONNECTION_TIMEOUT;
        loop {
            match with_timeout(self.pool.get()).await? {
                Ok(lease) => return Ok(lease),
                Err(PoolError::Backend(error)) => self.wait_for_idle_connection(deadline).await.ok_or(error)?,
                Err(error) => return Err(Error::unavailable(error)),
            }
        }
    }

    /// Returns false if the pool has no connection, or none is idle by `deadline`.
    async fn wait_for_idle_connection(&self, deadline: Instant) -> bool {
        while self.pool.status().size > 0 && Instant::now() < deadline {
            if self.pool.status().available > 0 {
                return true;
            }
            sleep(BUSY_CONNECTION_POLL_INTERVAL).await;
        }
        false
    }

    /// After each [`Database::read_only_error`], looks for a writable primary. Finding one retires every connection.
    pub(super) async fn follow_primary(self: Arc<Self>) {
        loop {
            self.read_only_error.notified().await;
            if let Err(error) = self.pool.manager().create().await {
                tracing::debug!("could not look for a writable primary: {error}");
            }
            sleep(PRIMARY_SEARCH_INTERVAL).await;
        }
    }
}
