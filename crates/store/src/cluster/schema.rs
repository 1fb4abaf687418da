//! What a node does before it serves: create or migrate the schema, and check that the blob store belongs to it.

use tokio_postgres::Client;
use tokio_postgres::types::Type;
use uuid::Uuid;

use super::blob_store::{BlobStore, ClusterPrefix};
use super::connect::Connector;
use super::{Cluster, ownership, with_timeout};
use crate::{Error, FORMAT_VERSION, Result};

/// The script at index `n` takes the schema from format `n` to format `n + 1`. A released script never changes.
const MIGRATIONS: [&str; FORMAT_VERSION as usize] =
    [include_str!("migrations/1.sql"), include_str!("migrations/2.sql")];

/// Starts a transaction that changes the schema or `lazulite.cluster`. Such transactions run one at a time, and take
/// as long as they need. An advisory lock with two numbers cannot collide with a partition's, which has one.
pub(super) const BEGIN_EXCLUSIVE: &str = "
    BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL statement_timeout = 0;
    SET LOCAL lock_timeout = 0;
    SET LOCAL idle_in_transaction_session_timeout = '5min';
    SET LOCAL synchronous_commit = on;
    SELECT pg_advisory_xact_lock(1281456757, 1);
    -- Every request waits behind a pending table lock.
    SET LOCAL lock_timeout = '30s'";
const BEGIN_INSPECTION: &str = "BEGIN ISOLATION LEVEL READ COMMITTED READ ONLY; SET LOCAL statement_timeout = '15s'";
const INSPECT: &str = "
    SELECT current_setting('fsync')::bool,
           EXISTS (SELECT FROM pg_namespace WHERE nspname = 'lazulite'),
           EXISTS (SELECT FROM pg_tables WHERE schemaname = 'lazulite' AND tablename = 'cluster')";

/// What [`prepare`] may do to a database that does not have the current format.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum SchemaAccess {
    Inspect,
    Migrate,
    CreateOrMigrate,
}

pub(super) async fn prepare(connector: &Connector, cluster: &Cluster, access: SchemaAccess) -> Result<ClusterPrefix> {
    let blob_store = BlobStore::new(&cluster.blob_store, &cluster.variables)?;
    let connection = with_timeout(connector.connect()).await??;
    let client = &connection.client;
    client.batch_execute(if access == SchemaAccess::Inspect { BEGIN_INSPECTION } else { BEGIN_EXCLUSIVE }).await?;

    let state = client.query_typed_one(INSPECT, &[]).await?;
    let has_fsync: bool = state.try_get(0)?;
    let has_schema: bool = state.try_get(1)?;
    let has_tables: bool = state.try_get(2)?;
    if !has_fsync && !cluster.allow_fsync_off {
        return Err(Error::misconfigured(
            "PostgreSQL runs with fsync off, and could lose acknowledged writes. If the service makes commits durable \
             by other means, pass --allow-fsync-off",
        ));
    }
    let prefix = if has_tables {
        open_cluster(client, blob_store, access).await?
    } else if access == SchemaAccess::CreateOrMigrate {
        create_cluster(client, blob_store, has_schema, connector.address()).await?
    } else {
        return Err(Error::misconfigured("the database holds no cluster: it has no table lazulite.cluster"));
    };
    client.batch_execute("COMMIT").await?;
    Ok(prefix)
}

async fn create_cluster(
    client: &Client,
    blob_store: BlobStore,
    has_schema: bool,
    address: &str,
) -> Result<ClusterPrefix> {
    // Even with IF NOT EXISTS, this needs a privilege on the database that the owner of a prepared schema lacks.
    if !has_schema {
        client.batch_execute("CREATE SCHEMA lazulite").await?;
    }
    migrate_schema(client, 0).await?;
    let prefix = blob_store.create_prefix(Uuid::new_v4()).await?;
    let insert = format!("INSERT INTO lazulite.cluster VALUES ({FORMAT_VERSION}, $1)");
    client.execute_typed(&insert, &[(&prefix.cluster_id.as_bytes().as_slice(), Type::BYTEA)]).await?;
    ownership::claim_prefix(client, &prefix, address).await?;
    Ok(prefix)
}

async fn open_cluster(client: &Client, blob_store: BlobStore, access: SchemaAccess) -> Result<ClusterPrefix> {
    let row = client.query_typed_one("SELECT format, id FROM lazulite.cluster", &[]).await?;
    let format = row.try_get::<_, i32>("format")?.cast_unsigned();
    if format > FORMAT_VERSION {
        return Err(Error::NewerFormat(format));
    }
    let cluster_id = Uuid::from_slice(row.try_get("id")?).map_err(|_| Error::damaged("the cluster's id"))?;
    let prefix = blob_store.open_prefix(cluster_id).await?;
    if format < FORMAT_VERSION {
        if access == SchemaAccess::Inspect {
            return Err(Error::misconfigured(format_args!(
                "the database has format {format}, which does not record whether it is a copy. A node of this version \
                 upgrades it, as does `adopt` or `detach` with --force, and older nodes then stop working"
            )));
        }
        tracing::warn!("upgrading the database from format {format} to format {FORMAT_VERSION}");
        // Writers lock the two tables in this order too.
        client.batch_execute("LOCK TABLE lazulite.cluster, lazulite.rows").await?;
        migrate_schema(client, format).await?;
        client.batch_execute(&format!("UPDATE lazulite.cluster SET format = {FORMAT_VERSION}")).await?;
    }
    Ok(prefix)
}

async fn migrate_schema(client: &Client, stored_format: u32) -> Result<()> {
    for script in &MIGRATIONS[stored_format as usize..] {
        client.batch_execute(script).await?;
    }
    Ok(())
}
