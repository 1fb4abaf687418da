//! What an operator does to a copy of a cluster's database: inspect it, adopt the blob store, or detach from it.

use std::collections::HashSet;
use std::sync::Arc;

use futures_util::{StreamExt, stream};
use tokio_postgres::Client;
use tokio_postgres::types::Type;

use super::blob_store::{BlobStore, ClusterPrefix};
use super::ownership::{OwnershipMonitor, claim_prefix, derive_cluster_id};
use super::schema::{BEGIN_EXCLUSIVE, SchemaAccess};
use super::{Cluster, Ownership, Postgres, with_timeout};
use crate::clock::MonotonicClock;
use crate::{Clock, Content, Error, KeyRange, Result, Store, View, successor};

const PAGE_ROW_COUNT: usize = 4096;
const MAX_CONCURRENT_COPIES: usize = 8;
const IS_SUBSCRIBER: &str = "SELECT EXISTS (SELECT FROM pg_subscription_rel WHERE srrelid = 'lazulite.rows'::regclass)";

/// Returns the content that the row with this key and value references.
pub type FindContent = fn(&[u8], &[u8]) -> Result<Option<Content>>;

pub struct ClusterStatus {
    /// The name of the cluster's prefix in the blob store.
    pub cluster_id: String,
    pub ownership: Ownership,
}

pub struct DetachOptions<'a> {
    /// The blob store that receives the content, if it is not the current one.
    pub target_blob_store: Option<&'a str>,
    /// Whether to detach a database that may be the original.
    pub force: bool,
    /// Whether to detach although objects are missing or corrupt.
    pub allow_damage: bool,
    pub find_content: FindContent,
    /// Receives the size of each object that has been copied.
    pub report_progress: &'a dyn Fn(u64),
}

pub struct DetachReport {
    pub cluster_id: String,
    pub object_count: u64,
    pub byte_count: u64,
    /// Objects that are missing or corrupt.
    pub damaged_count: u64,
}

impl Cluster {
    /// Changes nothing.
    pub async fn get_status(&self) -> Result<ClusterStatus> {
        let (_, monitor) = self.open_store(SchemaAccess::Inspect).await?;
        let ownership = monitor.inspect().await?.ownership;
        Ok(ClusterStatus { cluster_id: monitor.prefix.cluster_id.simple().to_string(), ownership })
    }

    /// Makes this database the owner of its prefix. Any other database that shares the prefix stops deleting from it.
    ///
    /// Only an operator knows that this is not a copy, so without `force` it changes nothing.
    pub async fn adopt_blob_store(&self, force: bool) -> Result<()> {
        let (_, monitor) = self.open_store_for_change(force).await?;
        if !force {
            let inspection = monitor.inspect().await?;
            if inspection.ownership == Ownership::Owner {
                return Ok(());
            }
            let owner_activity = match inspection.heartbeat_age {
                Some(age) => format!("An owner last had a running node {} seconds ago", age.as_secs()),
                None => "The original may be running format 1, which leaves no trace in the blob store".to_owned(),
            };
            return Err(Error::misconfigured(format_args!(
                "if this database is a copy, the original will lose the content that is deleted here. {owner_activity}. \
                 For a copy, run `lazulite cluster detach`. If this database is the original or replaces it, pass --force"
            )));
        }
        let connector = monitor.database.connector();
        let connection = with_timeout(connector.connect()).await??;
        lock_out_writers(&connection.client, &monitor.prefix).await?;
        claim_prefix(&connection.client, &monitor.prefix, connector.address()).await?;
        Ok(connection.client.batch_execute("COMMIT").await?)
    }

    /// Copies the objects that this database references to a new prefix, and makes it the owner of that one.
    ///
    /// The database changes in one transaction at the end, and the old prefix not at all. A second attempt skips the
    /// objects that the first has copied.
    pub async fn detach(&self, options: &DetachOptions<'_>) -> Result<DetachReport> {
        let target_store = BlobStore::new(options.target_blob_store.unwrap_or(&self.blob_store), &self.variables)?;
        let (store, monitor) = self.open_store_for_change(options.force).await?;
        if !options.force {
            let ownership = monitor.inspect().await?.ownership;
            if ownership.acts_as_owner() || ownership == Ownership::Unclaimed {
                return Err(Error::misconfigured(
                    "this database is not known to be a copy, and its nodes would stop writing until they are \
                     restarted. To detach it all the same, pass --force",
                ));
            }
        }
        let connector = monitor.database.connector();
        let connection = with_timeout(connector.connect()).await??;
        let cluster_id = derive_cluster_id(&connection.client, &monitor.prefix, connector.address()).await?;
        drop(connection);
        let target = target_store.create_prefix(cluster_id).await?;

        let mut copier = Copier { store, target, options, copied_ids: HashSet::new(), byte_count: 0 };
        copier.copy_referenced_objects().await?;

        // A running node may have written meanwhile, so a second pass runs while none can.
        let connection = with_timeout(connector.connect()).await??;
        let client = &connection.client;
        lock_out_writers(client, &monitor.prefix).await?;
        client.batch_execute("SET LOCAL idle_in_transaction_session_timeout = 0").await?;
        let damaged_count = copier.copy_referenced_objects().await?;
        if damaged_count > 0 && !options.allow_damage {
            return Err(Error::damaged(format_args!(
                "objects are missing or corrupt ({damaged_count}), as in a copy that is older than the original's \
                 --gc-delay. To detach without them, pass --allow-damage"
            )));
        }
        let new_id = cluster_id.as_bytes().as_slice();
        client.execute_typed("UPDATE lazulite.cluster SET id = $1", &[(&new_id, Type::BYTEA)]).await?;
        claim_prefix(client, &copier.target, connector.address()).await?;
        client.batch_execute("COMMIT").await?;
        Ok(DetachReport {
            cluster_id: cluster_id.simple().to_string(),
            object_count: copier.copied_ids.len() as u64,
            byte_count: copier.byte_count,
            damaged_count,
        })
    }

    /// A database of an older format is migrated only with `force`, so that a rejected command changes nothing.
    async fn open_store_for_change(&self, force: bool) -> Result<(Store, Arc<OwnershipMonitor>)> {
        let (store, monitor) =
            self.open_store(if force { SchemaAccess::Migrate } else { SchemaAccess::Inspect }).await?;
        let connection = monitor.database.acquire_connection().await?;
        if with_timeout(connection.client.query_typed_one(IS_SUBSCRIBER, &[])).await??.try_get(0)? {
            return Err(Error::misconfigured(
                "a subscription still replicates into this database, and would undo the change: drop it first",
            ));
        }
        Ok((store, monitor))
    }

    /// Opens a store that runs no background task.
    async fn open_store(&self, access: SchemaAccess) -> Result<(Store, Arc<OwnershipMonitor>)> {
        let backend = Postgres::connect(self, MonotonicClock::new(Clock::default()), access).await?;
        let monitor = backend.ownership.clone();
        Ok((backend.into_store(), monitor))
    }
}

/// Starts a transaction during which no node can write. It fails if the database has left `prefix`.
async fn lock_out_writers(client: &Client, prefix: &ClusterPrefix) -> Result<()> {
    client.batch_execute(&format!("{BEGIN_EXCLUSIVE}; LOCK TABLE lazulite.cluster")).await?;
    let row = client.query_typed_one("SELECT id FROM lazulite.cluster", &[]).await?;
    let is_unchanged = row.try_get::<_, &[u8]>("id")? == prefix.cluster_id.as_bytes();
    is_unchanged.ok_or_else(|| Error::unavailable("another command has detached the database"))
}

struct Copier<'a> {
    store: Store,
    target: ClusterPrefix,
    options: &'a DetachOptions<'a>,
    copied_ids: HashSet<[u8; 16]>,
    byte_count: u64,
}

impl Copier<'_> {
    /// Copies the objects that have not been copied yet. Returns how many are missing or corrupt.
    async fn copy_referenced_objects(&mut self) -> Result<u64> {
        let mut damaged_ids = HashSet::new();
        let mut remaining_keys = Some(KeyRange::callers());
        while let Some(range) = remaining_keys {
            let (mut contents, next_range) = self.read_references(range).await?;
            remaining_keys = next_range;
            contents.retain(|content| !self.copied_ids.contains(&content.id()));
            let store = &self.store;
            let target = &*self.target.objects;
            let mut results = stream::iter(contents)
                .map(|content| async move { (content, store.copy_object(content, target).await) })
                .buffer_unordered(MAX_CONCURRENT_COPIES);
            while let Some((content, result)) = results.next().await {
                match result {
                    Ok(()) => {
                        self.copied_ids.insert(content.id());
                        self.byte_count += content.size();
                        (self.options.report_progress)(content.size());
                    }
                    Err(Error::Damaged(_)) => _ = damaged_ids.insert(content.id()),
                    Err(error) => return Err(error),
                }
            }
        }
        Ok(damaged_ids.len() as u64)
    }

    /// Returns the objects that the first page of `range` references, and the rest of the range.
    async fn read_references(&self, range: KeyRange) -> Result<(HashSet<Content>, Option<KeyRange>)> {
        let find_content = self.options.find_content;
        let prefetched_range = range.clone();
        let read_page = move |view: &dyn View| {
            let mut contents = HashSet::new();
            let mut last_key = None;
            for row in view.scan(range.clone()).take(PAGE_ROW_COUNT) {
                let (key, value) = row?;
                contents.extend(find_content(&key, &value)?.filter(|content| !content.is_inline()));
                last_key = Some(key);
            }
            Ok((contents, last_key.map(|key| range.clone().from(successor(&key)))))
        };
        self.store.scan(|prefetch| prefetch.range(prefetched_range.clone(), PAGE_ROW_COUNT), read_page).await
    }
}
