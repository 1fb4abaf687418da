//! Operations that change a blob's head, and leave its bytes alone.

use std::sync::Arc;

use lazulite_wire::ErrorCode::OperationNotAllowedOnIncrementalCopyBlob;
use lazulite_wire::{Error, Level};

use super::edit::edit;
use super::head::{Head, stamped};
use super::lease::{Action, Lease};
use super::page;
use super::payload::Checksums;
use super::place::Slot;
use super::settings::Settings;
use super::tags::Tags;
use super::tier::Tier;
use crate::body::{Body, SETTINGS_BYTES};
use crate::error::{Result, ensure};
use crate::metadata::Metadata;
use crate::request::Request;
use crate::response::Response;

pub async fn set_blob_properties(request: &Arc<Request>) -> Result<Response> {
    let (settings, pages) = (Settings::from_request(request)?, page::Changes::from_request(request)?);
    // The settings are replaced as a whole, unless the request is only about pages.
    let settings =
        (pages.is_empty() || settings != Settings::default()).then(|| settings.without_default_content_type());
    edit(request, move |edit| {
        let mut head = edit.modifiable()?;
        pages.apply(edit, &mut head)?;
        head.settings = settings.clone().unwrap_or(head.settings);
        head.copy = None;
        edit.save(&head);
        Ok(stamped(Response::ok(), head.modified).optional("x-ms-blob-sequence-number", head.kind.sequence()))
    })
    .await
}

pub async fn set_blob_metadata(request: &Arc<Request>) -> Result<Response> {
    let metadata = Metadata::from_request(request)?;
    edit(request, move |edit| {
        let mut head = Head { metadata: metadata.clone(), ..edit.modifiable()? };
        let (_, before) = edit.place.find(edit.txn, Slot::Current)?;
        edit.advance_version(&mut head, before)?;
        edit.save(&head);
        Ok(head.versioned(Response::ok()))
    })
    .await
}

/// Tags are not a part of the blob, so its ETag stays.
pub async fn set_blob_tags(request: &Arc<Request>, body: &mut Body) -> Result<Response> {
    let body = body.read(SETTINGS_BYTES).await?;
    Checksums::of_body(request, &body)?;
    let tags = Tags::from_xml(&body)?;
    edit(request, move |edit| {
        let (slot, head) = edit.existing()?;
        if slot == Slot::Current {
            edit.place.reindex(edit.txn, &head.tags, &tags);
        }
        edit.place.put(edit.txn, slot, &Head { tags: tags.clone(), ..head });
        Ok(Response::no_content())
    })
    .await
}

pub async fn set_blob_tier(request: &Arc<Request>) -> Result<Response> {
    let tier = Tier::from_request(request)?.ok_or_else(|| Error::missing_header("x-ms-access-tier"))?;
    edit(request, move |edit| {
        let (slot, mut head) = edit.existing()?;
        head.set_tier(tier, edit.request, edit.now)?;
        edit.place.put(edit.txn, slot, &head);
        Ok(if head.tiering.rehydration.is_some() { Response::accepted() } else { Response::ok() })
    })
    .await
}

pub async fn snapshot_blob(request: &Arc<Request>) -> Result<Response> {
    let metadata = Metadata::from_request(request)?;
    edit(request, move |edit| {
        let (_, before) = edit.place.find(edit.txn, Slot::Current)?;
        edit.conditions.check_write(before.modified)?;
        before.lease.check_id(edit.conditions.lease_id, Level::Blob, edit.now)?;
        edit.conditions.check_tags(&before)?;
        before.tiering.check_online()?;
        ensure(before.incremental().is_none(), OperationNotAllowedOnIncrementalCopyBlob)?;

        let mut snapshot = Head { lease: Lease::default(), version: None, ..before.clone() };
        if !metadata.is_empty() {
            (snapshot.metadata, snapshot.modified) = (metadata.clone(), edit.now.after(before.modified));
        }
        edit.place.share(edit.txn, snapshot.data)?;
        edit.place.put(edit.txn, Slot::Snapshot(edit.now), &snapshot);
        let mut current = before.clone();
        edit.advance_version(&mut current, before)?;
        edit.save(&current);
        Ok(Head { version: current.version, ..snapshot }
            .versioned(Response::created())
            .header("x-ms-snapshot", edit.now.iso()))
    })
    .await
}

pub async fn lease_blob(request: &Arc<Request>) -> Result<Response> {
    let action = Action::parse(request)?;
    edit(request, move |edit| {
        let (_, mut head) = edit.place.find(edit.txn, Slot::Current)?;
        edit.conditions.check_write(head.modified)?;
        edit.conditions.check_tags(&head)?;
        let response = head.lease.apply(action, edit.now)?;
        edit.save(&head);
        Ok(stamped(response, head.modified))
    })
    .await
}
