//! Delete Blob and Undelete Blob.

use std::sync::Arc;

use lazulite_store::Prefetch;
use lazulite_wire::ErrorCode::{
    BlobNotFound, ConditionNotMet, InvalidQueryParameterValue, OperationNotAllowedOnRootBlob, SnapshotsPresent,
};
use lazulite_wire::Timestamp;

use super::edit::{Edit, edit, edit_with};
use super::head::Head;
use super::name::keep_stored_name;
use super::pending::PendingWrite;
use super::place::{Place, Slot};
use super::tags::Tags;
use crate::error::{Result, ensure};
use crate::keys;
use crate::request::Request;
use crate::response::Response;

#[derive(Clone, Copy, PartialEq)]
enum Snapshots {
    Include,
    Only,
}

pub async fn delete_blob(request: &Arc<Request>) -> Result<Response> {
    let snapshots = request
        .header_choice("x-ms-delete-snapshots", &[("include", Snapshots::Include), ("only", Snapshots::Only)])?;
    let permanent =
        request.query.parse_with("deletetype", |kind| kind.eq_ignore_ascii_case("permanent").then_some(()))?.is_some();
    let prefetch = |place: &Place, prefetch: &mut Prefetch| prefetch.range(place.shelf(keys::SNAPSHOT).range(), 8);
    let is_soft = edit_with(request, prefetch, move |edit| {
        keep_stored_name(edit);
        match edit.slot {
            _ if permanent => return purge(edit).map(|()| false),
            Slot::Current => delete_current(edit, snapshots)?,
            _ if snapshots.is_some() => return Err(edit.request.invalid_header("x-ms-delete-snapshots")),
            _ => delete_past(edit)?,
        }
        Ok(edit.properties()?.delete_retention.is_some())
    })
    .await?;
    Ok(Response::accepted().header("x-ms-delete-type-permanent", !is_soft))
}

fn delete_current(edit: &mut Edit, snapshots: Option<Snapshots>) -> Result<()> {
    let (_, head) = match edit.existing() {
        Err(error) if error.is(BlobNotFound) && edit.place.staging(edit.txn)?.is_some() => {
            edit.conditions.check_absent(edit.now)?;
            return edit.place.discard_staged(edit.txn);
        }
        found => found?,
    };
    check_tier_times(edit.request, &head)?;
    if edit.place.has_live_snapshot(edit.txn)? {
        ensure(snapshots.is_some(), SnapshotsPresent)?;
        edit.start_batched_write(PendingWrite::DeleteSnapshots {
            deletion: edit.create_deletion()?,
            start_key: Vec::new(),
        })?;
    } else {
        ensure(snapshots != Some(Snapshots::Only), BlobNotFound)?;
    }
    if snapshots == Some(Snapshots::Only) {
        return Ok(());
    }
    edit.place.reindex(edit.txn, &head.tags, &Tags::default());
    edit.place.discard_staged(edit.txn)?;
    edit.txn.delete(edit.place.key(Slot::Current));
    // In format 1, a name in `$logs` could be reused while it was soft-deleted.
    edit.shelve_deleted()?;
    edit.retire(Slot::Deleted, head)
}

/// Deletes one snapshot or previous version.
fn delete_past(edit: &mut Edit) -> Result<()> {
    let (slot, head) = edit.existing()?;
    ensure(slot != Slot::Current, OperationNotAllowedOnRootBlob)?;
    check_tier_times(edit.request, &head)?;
    edit.txn.delete(edit.place.key(slot));
    edit.discard(slot, head)
}

/// Deletes a soft-deleted snapshot or version before its time.
fn purge(edit: &mut Edit) -> Result<()> {
    let head = edit.place.get(edit.txn, edit.slot)?.ok_or(BlobNotFound)?;
    if head.deleted.is_none() || !edit.properties()?.allow_permanent_delete {
        let why = "Permanent delete needs AllowPermanentDelete, and a snapshot or version that is soft-deleted.";
        return Err(InvalidQueryParameterValue.because(why).with_status(http::StatusCode::CONFLICT).into());
    }
    edit.place.destroy(edit.txn, edit.slot, &head)
}

fn check_tier_times(request: &Request, head: &Head) -> Result<()> {
    let changed = head.tiering.set.map_or(head.created, |(_, time)| time).whole_seconds();
    let since = request.header_with("x-ms-access-tier-if-modified-since", Timestamp::parse_http)?;
    let not_since = request.header_with("x-ms-access-tier-if-unmodified-since", Timestamp::parse_http)?;
    ensure(since.is_none_or(|time| changed > time) && not_since.is_none_or(|time| changed <= time), ConditionNotMet)
}

/// Restores the blob, and all its snapshots and versions.
pub async fn undelete_blob(request: &Arc<Request>) -> Result<Response> {
    edit(request, |edit| {
        if let Some(head) = edit.place.get(edit.txn, Slot::Deleted)? {
            edit.txn.delete(edit.place.key(Slot::Deleted));
            edit.place.reindex(edit.txn, &Tags::default(), &head.tags);
            edit.save(&Head { deleted: None, ..head });
        }
        let exists = edit.place.get(edit.txn, Slot::Current)?.is_some() || edit.place.has_history(edit.txn)?;
        ensure(exists, BlobNotFound)?;
        edit.start_batched_write(PendingWrite::Undelete { start_key: Vec::new() })?;
        Ok(Response::ok())
    })
    .await
}
