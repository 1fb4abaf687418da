//! All versions of a blob have one blob type, also after its current version is deleted.

use lazulite_store::{Prefetch, View};
use lazulite_wire::ErrorCode::InvalidBlobType;

use super::head::Kind;
use super::place::{Place, decode_head};
use crate::error::{Result, ensure};
use crate::keys;

/// Bounds the search for a version that is not soft-deleted.
const MAX_EXAMINED_VERSIONS: usize = 256;

pub fn prefetch_version_type(place: &Place, prefetch: &mut Prefetch) {
    prefetch.range(place.shelf(keys::VERSION).range(), 1);
}

/// Fails with `InvalidBlobType` if the name has a previous version whose type is not `kind`.
pub fn check_version_type(view: &dyn View, place: &Place, kind: Kind) -> Result<()> {
    for row in view.scan(place.shelf(keys::VERSION).range()).take(MAX_EXAMINED_VERSIONS) {
        let version = decode_head(&row?.1, view.now().into())?;
        if version.deleted.is_none() {
            return ensure(version.kind.name() == kind.name(), InvalidBlobType);
        }
    }
    Ok(())
}
