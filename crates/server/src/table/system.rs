//! The `$Metrics` tables, which the server itself writes.

use std::collections::BTreeMap;

use bytes::Bytes;
use lazulite_store::{Store, Txn, View};
use lazulite_wire::ErrorCode::TableNotFound;
use lazulite_wire::analytics::partition_key;
use lazulite_wire::entity::{Entity, Properties};
use lazulite_wire::{Service, Timestamp};

use super::rows;
use crate::catalog::{Address, Parent};
use crate::error::Result;
use crate::keys::{self, Id};
use crate::row_batch::RowBatch;

fn table<'a>(store: &'a Store, account: &str, name: &str) -> Parent<'a> {
    Parent { store, address: Address::new(Service::Table, account, name) }
}

/// A table that was never written counts as an empty one.
fn or_empty<T: Default>(outcome: Result<T>) -> Result<T> {
    outcome.or_else(|error| if error.is(TableNotFound) { Ok(T::default()) } else { Err(error) })
}

pub async fn create_metrics(store: &Store, account: &str, name: &str) -> Result<()> {
    table(store, account, name).create(name, |_| {}).await.map(drop)
}

/// Gives each of these rows of one partition the properties that `revise` makes of its news and of what is stored.
pub async fn revise_metrics<T: Send + 'static>(
    store: &Store,
    account: &str,
    name: String,
    partition_key: String,
    news: BTreeMap<String, T>,
    revise: impl Fn(&T, Option<Entity>) -> Result<Vec<u8>> + Send + 'static,
) -> Result<()> {
    let (table, item) = (table(store, account, &name), partition_key.clone());
    create_metrics(store, account, &name).await?;
    let write = move |txn: &mut Txn, id| {
        for (row_key, news) in &news {
            let key = rows::key(id, &partition_key, row_key);
            let stored = txn.get(&key)?;
            let old = stored.as_ref().map(|value| rows::decode(&partition_key, row_key, value)).transpose()?;
            let timestamp = Timestamp::from(txn.now()).after(old.map_or_default(|old| old.timestamp));
            let properties = revise(news, old)?;
            txn.put(
                key,
                rows::encode(&Entity {
                    partition_key: &partition_key,
                    row_key,
                    timestamp,
                    properties: Properties(&properties),
                }),
            );
        }
        Ok(())
    };
    table.write(Some(&item), |id, prefetch| prefetch.range(id.key(keys::ENTITY).name(&item).range(), 100), write).await
}

/// Whether the table `name` has a row whose PartitionKey starts with `prefix`.
pub async fn has_metrics(store: &Store, account: &str, name: &str, prefix: &str) -> Result<bool> {
    let prefix = prefix.to_owned();
    let look = move |view: &dyn View, id: Id| {
        Ok(view.scan(id.key(keys::ENTITY).name_prefix(&prefix).range()).next().transpose()?.is_some())
    };
    or_empty(table(store, account, name).read(|_, _| {}, look).await)
}

/// Deletes the rows whose PartitionKey and Timestamp are both before `cutoff`. A PartitionKey holds the wall clock's
/// time, which is too early after a backward step, so it does not suffice.
pub async fn trim_metrics(store: &Store, account: &str, name: &str, cutoff: Timestamp) -> Result<()> {
    let mut continuation = Some(Bytes::new());
    while let Some(start_key) = continuation {
        let trim = move |txn: &mut Txn, id: Id| {
            let end_key = id.key(keys::ENTITY).name(&partition_key(cutoff));
            let range = id.key(keys::ENTITY).range().from(start_key.clone()).before(end_key);
            let batch = RowBatch::read(txn.scan(range))?;
            for (key, value) in &batch.rows {
                if rows::decode("", "", value)?.timestamp < cutoff {
                    txn.delete(key.clone());
                }
            }
            Ok(batch.next_key)
        };
        continuation = or_empty(table(store, account, name).write(None, |_, _| {}, trim).await)?;
    }
    Ok(())
}
