//! Which blob a URL addresses, when Azure would normalize or reject its name.
//!
//! Format 1 stored every name as it was sent. While rows exist under such a name, the name addresses them, so that the
//! blob stays readable and deletable. Deleting it leaves a row too, or a retry of the delete would reach the blob that
//! has the normalized name. A name is resolved before authorization, which therefore sees the blob that the request
//! will reach.

use lazulite_store::{Prefetch, View};
use lazulite_wire::ErrorCode::{ContainerNotFound, InvalidUri};
use lazulite_wire::Level;
use lazulite_wire::names::{self, BlobNameForm};

use super::edit::Edit;
use crate::error::Result;
use crate::keys::{self, Id};
use crate::request::Request;
use crate::row;

const NAME_KINDS: [u8; 6] =
    [keys::CURRENT, keys::DELETED, keys::STAGING, keys::SNAPSHOT, keys::VERSION, keys::KEPT_NAME];

/// What [`resolve_name`] found.
#[derive(Clone, Copy, PartialEq)]
pub enum NameResolution {
    /// The name needs no change, or the request names no blob.
    Canonical,
    /// The request's resource now holds the normalized name.
    Normalized,
    /// The name is not canonical, but a blob is or was stored under it.
    Stored,
    Invalid,
}

/// Replaces the request's blob name with the one that it addresses. A canonical name costs no store read.
pub async fn resolve_name(request: &mut Request) -> Result<()> {
    if request.resource.level != Level::Blob {
        return Ok(());
    }
    let normalized_name = match names::classify_blob_name(&request.resource.container, &request.resource.item) {
        BlobNameForm::Canonical => return Ok(()),
        BlobNameForm::Normalized(name) => Some(name),
        BlobNameForm::Invalid => None,
    };
    request.name_resolution = if Box::pin(has_stored_rows(request)).await? {
        NameResolution::Stored
    } else if let Some(name) = normalized_name {
        request.resource.item = name;
        NameResolution::Normalized
    } else {
        NameResolution::Invalid
    };
    Ok(())
}

/// Rejects an invalid name. Call it after authorization, or the error would tell anyone that no such blob is stored.
pub fn check_name(request: &Request) -> Result<()> {
    // A browser would report a failed preflight in place of the actual request's error.
    if request.name_resolution != NameResolution::Invalid || request.head.method == http::Method::OPTIONS {
        return Ok(());
    }
    let message = "The blob name holds a character that is not valid in a URL path, is empty or outside its container \
                   once its dots are resolved, or has a slash in $root.";
    Err(InvalidUri.because(message).into())
}

/// Makes the name that `edit` deletes from keep addressing its own blob, if it would otherwise address another.
pub fn keep_stored_name(edit: &mut Edit) {
    let resource = &edit.request.resource;
    if edit.request.name_resolution == NameResolution::Stored
        && matches!(names::classify_blob_name(&resource.container, &resource.item), BlobNameForm::Normalized(_))
    {
        edit.txn.put(edit.place.shelf(keys::KEPT_NAME), row::encode(&()));
    }
}

async fn has_stored_rows(request: &Request) -> Result<bool> {
    let list_ranges = |container: Id, name: &str| NAME_KINDS.map(|kind| container.key(kind).name(name).range());
    let prefetch = |container, prefetch: &mut Prefetch| {
        for range in list_ranges(container, &request.resource.item) {
            prefetch.range(range, 1);
        }
    };
    let name = request.resource.item.clone();
    let find_row = move |view: &dyn View, container| {
        let first_row = list_ranges(container, &name).into_iter().find_map(|range| view.scan(range).next());
        Ok(first_row.transpose()?.is_some())
    };
    match request.parent().read(prefetch, find_row).await {
        Err(error) if error.is(ContainerNotFound) => Ok(false),
        found => found,
    }
}
