//! Keeps every copy of a cluster's database from deleting objects that the original references.
//!
//! A copy has the original's cluster id, and so its prefix of the blob store. Three things tell the two apart:
//!
//! 1. A logical copy has another system identifier, database OID or table OID.
//! 2. A physical copy is another server process at another address. After a failover the address is the same.
//! 3. Two databases that both pass those checks overwrite each other's heartbeat in the blob store. Each finds an id
//!    that it did not issue, and deletes nothing until the other has been silent for the GC delay.
//!
//! No conditional write is needed, since not every S3 server has one. All three records are encoded with postcard:
//!
//! ```text
//! row OWNERSHIP      = OwnerRecord
//! object `owner`     = the owner's id, which changes only when a database adopts the prefix
//! object `heartbeat` = Heartbeat
//! ```

mod state;

use std::mem::discriminant;
use std::sync::Arc;
use std::time::{Duration, Instant, UNIX_EPOCH};

use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::Mutex;
use tokio_postgres::Client;
use uuid::Uuid;

pub use self::state::Ownership;
use self::state::{DatabaseIdentity, Location, Observation, OwnerRecord, get_heartbeat_interval};
use super::batcher::Locks;
use super::blob_store::ClusterPrefix;
use super::database::Database;
use super::session::{Lane, Session, write_row};
use super::with_timeout;
use crate::txn::Changes;
use crate::{Error, Partition, Prefetch, Result, keys};

const OWNERSHIP_KEY: &[u8] = &[keys::OWNERSHIP];
const OWNER_RECORD: &str = "owner";
const HEARTBEAT_RECORD: &str = "heartbeat";
const WARNING_INTERVAL: Duration = Duration::from_hours(1);

const LOCATE: &str = "
    SELECT (pg_control_system()).system_identifier, oid, 'lazulite.rows'::regclass::oid, pg_postmaster_start_time()
    FROM pg_database WHERE datname = current_database()";

/// Makes the database the owner of `prefix` when `client` commits its transaction, and supersedes any other at once.
pub(super) async fn claim_prefix(client: &Client, prefix: &ClusterPrefix, address: &str) -> Result<()> {
    let location = query_location(client, address).await?;
    let (record, heartbeat) = OwnerRecord::new(Uuid::new_v4().into_bytes(), location);
    write_row(client, OWNERSHIP_KEY, &encode(&record)?).await?;
    // Nodes read these in the opposite order, so none sees the new owner beside the former one's heartbeat.
    prefix.objects.put_record(HEARTBEAT_RECORD, encode(&heartbeat)?).await?;
    prefix.objects.put_record(OWNER_RECORD, encode(&record.owner_id)?).await
}

/// Derives a cluster id that is the same for each attempt to detach one database, and differs between copies.
pub(super) async fn derive_cluster_id(client: &Client, prefix: &ClusterPrefix, address: &str) -> Result<Uuid> {
    let seed = encode(&(prefix.cluster_id.as_bytes(), query_location(client, address).await?))?;
    Ok(Uuid::from_u128(xxhash_rust::xxh3::xxh3_128(&seed)))
}

async fn query_location(client: &Client, address: &str) -> Result<Location> {
    let row = with_timeout(client.query_typed_one(LOCATE, &[])).await??;
    let database = DatabaseIdentity {
        system_identifier: row.try_get(0)?,
        database_oid: row.try_get(1)?,
        table_oid: row.try_get(2)?,
    };
    Ok(Location { database, server_start_time: row.try_get(3)?, address: address.to_owned() })
}

/// One node's part in the protocol.
pub(super) struct OwnershipMonitor {
    pub(super) database: Arc<Database>,
    pub(super) prefix: ClusterPrefix,
    pub(super) gc_delay: Duration,
    /// Held while [`Lane::Ownership`] is in use. The collector renews too.
    lane: Mutex<()>,
}

/// The result of [`OwnershipMonitor::inspect`].
pub(super) struct Inspection {
    pub(super) ownership: Ownership,
    /// How long ago any database last acted as the owner.
    pub(super) heartbeat_age: Option<Duration>,
}

impl OwnershipMonitor {
    pub(super) fn new(database: Arc<Database>, prefix: ClusterPrefix, gc_delay: Duration) -> Self {
        Self { database, prefix, gc_delay, lane: Mutex::default() }
    }

    /// Writes heartbeats and logs each change of ownership, until it is dropped.
    pub(super) async fn run(self: Arc<Self>) {
        let mut logged_ownership = Ownership::Owner;
        let mut logged_at = Instant::now();
        loop {
            match self.renew().await {
                Ok(ownership) => {
                    let has_changed = discriminant(&ownership) != discriminant(&logged_ownership);
                    let needs_reminder = ownership != Ownership::Owner && logged_at.elapsed() > WARNING_INTERVAL;
                    if has_changed || needs_reminder {
                        tracing::warn!("{ownership}");
                        logged_ownership = ownership;
                        logged_at = Instant::now();
                    }
                }
                Err(error) => tracing::warn!("cannot check which database owns the blob store: {error}"),
            }
            tokio::time::sleep(get_heartbeat_interval(self.gc_delay)).await;
        }
    }

    /// Returns the current ownership, and writes a heartbeat if one is due.
    pub(super) async fn renew(&self) -> Result<Ownership> {
        let _lane = self.lane.lock().await;
        let (session, stored_record, observation) = self.begin_observation().await?;
        let mut record = stored_record.clone();
        let ownership = evaluate_record(record.as_mut(), &observation, self.gc_delay);
        let heartbeat = record
            .as_mut()
            .filter(|_| ownership.acts_as_owner())
            .and_then(|record| record.issue_heartbeat(Uuid::new_v4().into_bytes(), &observation, self.gc_delay));

        let mut changes = Changes::new();
        if record != stored_record {
            changes.insert(Bytes::from_static(OWNERSHIP_KEY), record.as_ref().map(encode).transpose()?);
        }
        session.commit(changes).await?;
        if let Some(heartbeat) = heartbeat {
            self.prefix.objects.put_record(HEARTBEAT_RECORD, encode(&heartbeat)?).await?;
        }
        Ok(ownership)
    }

    /// Writes nothing, so the address that an operator uses does not become one of the owner's.
    pub(super) async fn inspect(&self) -> Result<Inspection> {
        let _lane = self.lane.lock().await;
        let (session, mut record, observation) = self.begin_observation().await?;
        session.commit(Changes::new()).await?;
        let gc_delay = record.as_ref().map_or(self.gc_delay, OwnerRecord::gc_delay);
        // The heartbeat that a claim writes has no time.
        let heartbeat_time = observation.heartbeat.map(|heartbeat| heartbeat.time).filter(|time| *time > UNIX_EPOCH);
        Ok(Inspection {
            ownership: evaluate_record(record.as_mut(), &observation, gc_delay),
            heartbeat_age: heartbeat_time.map(|time| observation.now.duration_since(time).unwrap_or_default()),
        })
    }

    async fn begin_observation(&self) -> Result<(Session, Option<OwnerRecord>, Observation)> {
        let owner_id = self.read_record(OWNER_RECORD).await?;
        let heartbeat = self.read_record(HEARTBEAT_RECORD).await?;

        let mut prefetch = Prefetch::default();
        prefetch.key(OWNERSHIP_KEY);
        let session = self.database.open_session().await?;
        let fetched = session
            .begin_locked(Lane::Ownership, &Locks::of_partition(Partition::new(OWNERSHIP_KEY)), &prefetch)
            .await?;
        let record =
            fetched.get(OWNERSHIP_KEY).flatten().map(|value| decode(&value, "the ownership row")).transpose()?;
        let location = query_location(session.client(), self.database.connector().address()).await?;
        Ok((session, record, Observation { owner_id, heartbeat, location, now: fetched.now() }))
    }

    async fn read_record<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let value = self.prefix.objects.get_record(name).await?;
        value.map(|value| decode(&value, &format!("the object `{name}` in the blob store"))).transpose()
    }
}

impl Ownership {
    /// Whether the database is the owner as far as it can tell, even if its deletions are paused.
    pub(crate) fn acts_as_owner(self) -> bool {
        matches!(self, Self::Owner | Self::Unconfirmed { .. } | Self::Conflict { .. })
    }
}

fn evaluate_record(record: Option<&mut OwnerRecord>, observation: &Observation, gc_delay: Duration) -> Ownership {
    match record {
        Some(record) => record.apply_observation(observation, gc_delay),
        None if observation.owner_id.is_some() => Ownership::Superseded,
        None => Ownership::Unclaimed,
    }
}

fn encode(record: &impl Serialize) -> Result<Bytes> {
    postcard::to_vec(record).map(Bytes::from).map_err(Error::unavailable)
}

fn decode<T: DeserializeOwned>(bytes: &[u8], description: &str) -> Result<T> {
    postcard::from_bytes(bytes).map_err(|_| {
        Error::damaged(format_args!("{description}. `lazulite cluster adopt --force` on the original rewrites it"))
    })
}
