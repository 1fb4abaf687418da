//! The six ways to write an entity, alone or as a part of a transaction.

use std::sync::Arc;

use http::header::ETAG;
use lazulite_store::{Prefetch, Txn, View};
use lazulite_wire::ErrorCode::{
    EntityAlreadyExists, InvalidInput, PropertiesNeedValue, ResourceNotFound, UpdateConditionNotSatisfied,
};
use lazulite_wire::Operation::{DeleteEntity, InsertEntity, InsertOrMergeEntity, MergeEntity};
use lazulite_wire::entity::{self, Entity, JsonWriter, Properties, Submitted};
use lazulite_wire::{Error, Operation, Timestamp, limits, names};

use super::{odata, rows};
use crate::body::Body;
use crate::error::{Result, ensure};
use crate::keys::Id;
use crate::request::Request;
use crate::response::Response;

pub struct Change {
    operation: Operation,
    expects: Expects,
    pub partition_key: String,
    pub row_key: String,
    properties: Vec<u8>,
    /// For the answer to an insert.
    writer: Option<JsonWriter>,
}

/// What must be there before the change.
#[derive(Clone, Copy, PartialEq)]
enum Expects {
    Nothing,
    Anything,
    AnyEntity,
    Stamped(Timestamp),
    /// A well-formed ETag that no entity can have.
    ForeignEtag,
}

pub async fn change_entity(request: &Request, body: &mut Body) -> Result<Response> {
    let (body, table) = (body.read(limits::BATCH_BYTES).await?, request.parent());
    let change = match Change::parse(request, request, &body) {
        Ok(change) => Arc::new(change),
        // Azure looks for the table before it reads the entity.
        Err(error) => return table.entry().await.and(Err(error)),
    };
    request.server.simulator.admit_entities(request, &change.partition_key, 1)?;
    let applied = change.clone();
    let prefetch = |id, prefetch: &mut Prefetch| change.prefetch(id, prefetch);
    let stamp = table.write(Some(&change.partition_key), prefetch, move |txn, id| applied.apply(txn, id)).await?;
    let mut response = change.respond(request, stamp)?;
    if request.operation == InsertEntity && request.server.analytics.is_on(request) {
        response.subjects.entity = Some((change.partition_key.clone(), change.row_key.clone()));
    }
    Ok(response)
}

impl Change {
    /// `outer` is the transaction that `request` is a part of, or else `request` itself.
    pub fn parse(request: &Request, outer: &Request, body: &[u8]) -> Result<Self> {
        let (operation, resource) = (request.operation, &request.resource);
        let mut submitted = Submitted::default();
        if operation != DeleteEntity {
            odata::check_json_body(request)?;
            submitted = Submitted::parse(body)?;
        }
        let (partition_key, row_key, writer) = if operation == InsertEntity {
            if submitted.has_mistyped_key {
                return Err(InvalidInput.because("PartitionKey and RowKey must be strings.").into());
            }
            let (partition_key, row_key) = submitted.partition_key.zip(submitted.row_key).ok_or(PropertiesNeedValue)?;
            (partition_key, row_key, Some(odata::writer(request, outer.endpoint(), &resource.container)?))
        } else {
            let (partition_key, row_key) = resource.entity_keys()?;
            (partition_key.to_owned(), row_key.to_owned(), None)
        };
        names::check_entity_key("PartitionKey", &partition_key)?;
        names::check_entity_key("RowKey", &row_key)?;
        rows::check_granted(request, &partition_key, &row_key)?;
        let (expects, properties) = (Expects::parse(request)?, submitted.properties);
        let change = Self { operation, expects, partition_key, row_key, properties, writer };
        change.entity(Timestamp::default(), &change.properties).check_limits()?;
        Ok(change)
    }

    pub fn prefetch(&self, table: Id, prefetch: &mut Prefetch) {
        prefetch.key(rows::key(table, &self.partition_key, &self.row_key));
    }

    /// Returns the entity's new Timestamp.
    pub fn apply(&self, txn: &mut Txn, table: Id) -> Result<Timestamp> {
        let key = rows::key(table, &self.partition_key, &self.row_key);
        let stored = txn.get(&key)?;
        let old = stored.as_ref().map(|value| rows::decode(&self.partition_key, &self.row_key, value)).transpose()?;
        self.expects.check(old.map(|old| old.timestamp))?;
        let stamp = Timestamp::from(txn.now()).after(old.map_or_default(|old| old.timestamp));
        match (self.operation, old) {
            (DeleteEntity, _) => txn.delete(key),
            (MergeEntity | InsertOrMergeEntity, Some(old)) => {
                let merged = old.properties.merge(Properties(&self.properties))?;
                let entity = self.entity(stamp, &merged);
                entity.check_limits()?;
                txn.put(key, rows::encode(&entity));
            }
            _ => txn.put(key, rows::encode(&self.entity(stamp, &self.properties))),
        }
        Ok(stamp)
    }

    pub fn respond(&self, request: &Request, stamp: Timestamp) -> Result<Response> {
        let response = match &self.writer {
            None => Response::no_content(),
            Some(writer) => {
                let address = entity::address(&writer.table, &self.partition_key, &self.row_key);
                let entity = self.entity(stamp, &self.properties);
                odata::created(request, writer, &address, |out| writer.entity_members(out, &entity))?
            }
        };
        Ok(response.optional(ETAG, (self.operation != DeleteEntity).then(|| entity::etag(stamp))))
    }

    fn entity<'a>(&'a self, timestamp: Timestamp, properties: &'a [u8]) -> Entity<'a> {
        Entity {
            partition_key: &self.partition_key,
            row_key: &self.row_key,
            timestamp,
            properties: Properties(properties),
        }
    }
}

impl Expects {
    fn parse(request: &Request) -> Result<Self> {
        Ok(match (request.operation, request.header("if-match")) {
            (InsertEntity, _) => Self::Nothing,
            (DeleteEntity, None) => return Err(Error::missing_header("If-Match").into()),
            (_, None) => Self::Anything,
            (_, Some("*")) => Self::AnyEntity,
            (_, Some(etag)) => match entity::parse_etag(etag) {
                Some(timestamp) => Self::Stamped(timestamp),
                None if entity::is_weak_etag(etag) => Self::ForeignEtag,
                None => return Err(InvalidInput.because("The If-Match header holds no valid ETag.").into()),
            },
        })
    }

    fn check(self, found: Option<Timestamp>) -> Result<()> {
        match (self, found) {
            (Self::Nothing, Some(_)) => Err(EntityAlreadyExists.into()),
            (Self::AnyEntity | Self::Stamped(_) | Self::ForeignEtag, None) => Err(ResourceNotFound.into()),
            (Self::ForeignEtag, Some(_)) => Err(UpdateConditionNotSatisfied.into()),
            (Self::Stamped(expected), Some(found)) => ensure(expected == found, UpdateConditionNotSatisfied),
            _ => Ok(()),
        }
    }
}
