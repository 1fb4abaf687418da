//! Operations on containers, and on the account.

use std::sync::Arc;

use lazulite_store::{Txn, View};
use lazulite_wire::ErrorCode::{ContainerAlreadyExists, ContainerNotFound};
use lazulite_wire::operation::PublicAccess;
use lazulite_wire::xml::Writer;
use lazulite_wire::{Level, Timestamp, names};

use super::conditions::Conditions;
use super::head::{Deletion, ETag, stamped};
use super::lease::{Action, Lease};
use crate::agenda::{self, Task};
use crate::body::Body;
use crate::catalog::{Address, Entry};
use crate::error::{Result, ensure};
use crate::metadata::Metadata;
use crate::request::Request;
use crate::response::Response;
use crate::service_version::HTTP_CONFORMANCE;
use crate::{listing, policy, row};

const ACCESS_HEADER: &str = "x-ms-blob-public-access";
const ACCESS_LEVELS: [(&str, PublicAccess); 2] = [("blob", PublicAccess::Blob), ("container", PublicAccess::Container)];

fn access_level(entry: &Entry) -> Option<&'static str> {
    ACCESS_LEVELS.into_iter().find(|(_, level)| Some(*level) == entry.public_access).map(|(name, _)| name)
}

pub async fn create_container(request: &Request) -> Result<Response> {
    let (metadata, access) = (Metadata::from_request(request)?, request.header_choice(ACCESS_HEADER, &ACCESS_LEVELS)?);
    request.server.simulator.admit_name(&request.parent().address)?;
    let fill = move |entry: &mut Entry| (entry.metadata, entry.public_access) = (metadata.clone(), access);
    let entry =
        request.parent().create(&request.resource.container, fill).await?.map_err(|_| ContainerAlreadyExists)?;
    Ok(stamped(Response::created(), entry.modified))
}

async fn read(request: &Request) -> Result<(Entry, Response, Timestamp)> {
    let (entry, now) = request.parent().entry().await?;
    entry.lease.check_id(request.parsed_header("x-ms-lease-id")?, Level::Container, now)?;
    let response = stamped(Response::ok(), entry.modified).optional(ACCESS_HEADER, access_level(&entry));
    Ok((entry, response, now))
}

pub async fn get_container_properties(request: &Request) -> Result<Response> {
    let (entry, response, now) = read(request).await?;
    let response = response.fixed("x-ms-has-immutability-policy", "false").fixed("x-ms-has-legal-hold", "false");
    let response = response.fixed("x-ms-immutable-storage-with-versioning-enabled", "false");
    Ok(entry.metadata.add_to(entry.lease.add_to(response, now)))
}

pub async fn get_container_acl(request: &Request) -> Result<Response> {
    read(request).await.map(|(entry, response, _)| policy::respond(response, &entry.policies))
}

/// A container's lease guards only its deletion, though an id that is given must be right.
async fn update(request: &Request, change: impl Fn(&mut Entry) + Send + 'static) -> Result<Response> {
    let conditions = Conditions::from_request(request)?;
    let checked = move |entry: &mut Entry, now| {
        conditions.check_write(entry.modified)?;
        entry.lease.check_id(conditions.lease_id, Level::Container, now).map(|()| change(entry))
    };
    Ok(stamped(Response::ok(), request.parent().update(checked).await?.modified))
}

pub async fn set_container_metadata(request: &Request) -> Result<Response> {
    let metadata = Metadata::from_request(request)?;
    update(request, move |entry| entry.metadata = metadata.clone()).await
}

pub async fn set_container_acl(request: &Request, body: &mut Body) -> Result<Response> {
    let (access, policies) =
        (request.header_choice(ACCESS_HEADER, &ACCESS_LEVELS)?, policy::read(request, body).await?);
    update(request, move |entry| (entry.public_access, entry.policies) = (access, policies.clone())).await
}

pub async fn lease_container(request: &Request) -> Result<Response> {
    let (action, conditions) = (Action::parse(request)?, Conditions::from_request(request)?);
    let lease = move |txn: &mut Txn, address: &Address| {
        let mut entry = address.entry(txn)?;
        conditions.check_write(entry.modified)?;
        let response = entry.lease.apply(action, txn.now().into())?;
        address.save(txn, &entry);
        Ok(stamped(response, entry.modified))
    };
    request.parent().manage(lease).await
}

/// Where a soft-deleted container's entry waits. The time is its version.
fn deleted_key(address: &Address, at: Timestamp) -> Vec<u8> {
    [&address.key[..], &at.dotnet_ticks().to_be_bytes()].concat()
}

pub async fn delete_container(request: &Request) -> Result<Response> {
    let (conditions, retention) =
        (Conditions::from_request(request)?, request.account().settings().container_retention_days);
    let delete = move |txn: &mut Txn, address: &Address| {
        let (mut entry, now) = (address.entry(txn)?, txn.now().into());
        conditions.check_write(entry.modified)?;
        entry.lease.admit_write(conditions.lease_id, Level::Container, now)?;
        match retention.map(|days| Deletion::new(now, days)) {
            None => address.delete(txn, entry.id),
            Some(deletion) => {
                let purge = agenda::Action::PurgeContainer { deleted_at: now };
                Task::new(address, entry.id, None, purge).schedule(txn, deletion.until);
                txn.delete(address.key.clone());
                txn.put(
                    deleted_key(address, now),
                    row::encode(&Entry { lease: Lease::default(), deleted: Some(deletion), ..entry }),
                );
            }
        }
        Ok(Response::accepted())
    };
    let parent = request.parent();
    parent.manage(delete).await.inspect(|_| request.server.simulator.note_deleted(&parent.address))
}

fn take_deleted(txn: &mut Txn, address: &Address, at: Timestamp) -> Result<Option<Entry>> {
    let key = deleted_key(address, at);
    Ok(row::get(txn, &key)?.inspect(|_| txn.delete(key)))
}

pub fn purge_container(txn: &mut Txn, address: &Address, deleted_at: Timestamp) -> Result<()> {
    if let Some(entry) = take_deleted(txn, address, deleted_at)? {
        address.sweep(txn, entry.id);
    }
    Ok(())
}

pub async fn restore_container(request: &Request) -> Result<Response> {
    request.required_with("x-ms-deleted-container-name", |name| (name == request.resource.container).then_some(()))?;
    let version = request.required_with("x-ms-deleted-container-version", |text| u64::from_str_radix(text, 16).ok())?;
    let restore = move |txn: &mut Txn, address: &Address| {
        ensure(address.find(txn)?.is_none(), ContainerAlreadyExists)?;
        let entry = take_deleted(txn, address, Timestamp::from_dotnet_ticks(version))?.ok_or(ContainerNotFound)?;
        address.save(txn, &Entry { deleted: None, ..entry });
        Ok(Response::created())
    };
    request.parent().manage(restore).await
}

pub async fn list_containers(request: &Arc<Request>) -> Result<Response> {
    let [metadata, deleted, system] = listing::includes(request, ["metadata", "deleted", "system"])?;
    let shows =
        move |entry: &Entry| (deleted || entry.deleted.is_none()) && (system || entry.name != names::LOGS_CONTAINER);
    let quotes_etag = request.version >= HTTP_CONFORMANCE;
    listing::list_entries(request, "Containers", shows, move |xml, entry, now| {
        xml.element("Container", |xml| {
            xml.leaf("Name", &entry.name);
            xml.optional("Deleted", entry.deleted.map(|_| true));
            xml.optional("Version", entry.deleted.map(|deletion| format!("{:016X}", deletion.at.dotnet_ticks())));
            xml.element("Properties", |xml| write_properties(xml, entry, now, quotes_etag));
            if metadata {
                entry.metadata.write(xml);
            }
        });
    })
    .await
}

fn write_properties(xml: &mut Writer, entry: &Entry, now: Timestamp, quotes_etag: bool) {
    xml.leaf("Last-Modified", entry.modified.http());
    if quotes_etag {
        xml.leaf("Etag", ETag(entry.modified).quoted());
    } else {
        xml.leaf("Etag", ETag(entry.modified));
    }
    entry.lease.write(xml, now);
    xml.optional("PublicAccess", access_level(entry));
    xml.leaf("HasImmutabilityPolicy", false);
    xml.leaf("HasLegalHold", false);
    xml.leaf("ImmutableStorageWithVersioningEnabled", false);
    entry.deleted.into_iter().for_each(|deletion| deletion.write(xml, now));
}

pub async fn get_account_information(request: &Request) -> Result<Response> {
    let sku = if request.account().settings().premium { "Premium_LRS" } else { "Standard_RAGRS" };
    Ok(Response::ok()
        .fixed("x-ms-sku-name", sku)
        .fixed("x-ms-account-kind", "StorageV2")
        .fixed("x-ms-is-hns-enabled", "false"))
}
