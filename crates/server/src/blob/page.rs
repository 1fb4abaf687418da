//! Page blobs: writing and clearing pages, resizing, sequence numbers, and ranges and their diffs.

use std::ops::Range;
use std::sync::Arc;

use lazulite_store::{Prefetch, View};
use lazulite_wire::ErrorCode::{
    BlobNotFound, BlobOverwritten, InvalidBlobType, InvalidPageRange, PreviousSnapshotCannotBeNewer,
    PreviousSnapshotNotFound, SequenceNumberConditionNotMet, SequenceNumberIncrementTooLarge,
};
use lazulite_wire::text::Text;
use lazulite_wire::{Error, Operation, Timestamp, limits};

use super::download::{Found, Lookup, requested_range};
use super::edit::{Edit, edit_with};
use super::extent::Extent;
use super::head::{Head, Kind, stamped};
use super::payload::Payload;
use super::pending::PendingWrite;
use super::place::{Place, Slot};
use crate::body::Body;
use crate::error::{Result, ensure};
use crate::listing;
use crate::request::Request;
use crate::response::Response;

const SEQUENCE: &str = "x-ms-blob-sequence-number";
const MAX_SEQUENCE: u64 = i64::MAX as u64;

pub fn parse_size(text: &str) -> Option<u64> {
    text.parse().ok().filter(|size| size % limits::PAGE_BYTES == 0 && *size <= limits::PAGE_BLOB_BYTES)
}

pub fn sequence_number(request: &Request, header: &str) -> Result<Option<u64>> {
    request.header_with(header, |text| text.parse().ok().filter(|&number| number <= MAX_SEQUENCE))
}

pub async fn put_page(request: &Arc<Request>, body: &mut Body) -> Result<Response> {
    let clears = request.header_choice("x-ms-page-write", &[("update", false), ("clear", true)])?;
    let clears = clears.ok_or_else(|| Error::missing_header("x-ms-page-write"))?;
    let range = requested_range(request)?.ok_or_else(|| Error::missing_header("x-ms-range"))?;
    ensure(range.start % limits::PAGE_BYTES == 0 && range.end % limits::PAGE_BYTES == 0, InvalidPageRange)?;
    let allowed = allowed_sequences(request)?;
    let payload = if clears { None } else { Some(Payload::receive(request, body, limits::PUT_PAGE_BYTES).await?) };
    match &payload {
        Some(payload) => ensure(payload.staged.size() == range.end - range.start, InvalidPageRange)?,
        None if body.length() != Some(0) => return Err(request.invalid_header("content-length")),
        None => {}
    }
    let staged = payload.as_ref().map(|payload| payload.staged.clone());
    let prefetch = |_: &Place, prefetch: &mut Prefetch| staged.iter().for_each(|staged| staged.prefetch(prefetch));
    edit_with(request, prefetch, move |edit| {
        let mut head = edit.modifiable()?;
        let sequence = head.kind.sequence().ok_or(InvalidBlobType)?;
        ensure(allowed.contains(&sequence), SequenceNumberConditionNotMet)?;
        ensure(range.end <= head.size, InvalidPageRange)?;
        let content = payload.as_ref().map(|payload| payload.staged.commit(edit.txn)).transpose()?;
        let extent = Extent { content, ..Extent::cleared(range.clone(), head.modified) };
        write(edit, &mut head, &extent)?;
        edit.save(&head);
        let response = head.written(Response::created()).header(SEQUENCE, sequence);
        Ok(payload.iter().fold(response, |response, payload| payload.checksums.add_to(response)))
    })
    .await
}

fn allowed_sequences(request: &Request) -> Result<Range<u64>> {
    let equal = sequence_number(request, "x-ms-if-sequence-number-eq")?;
    let at_most = sequence_number(request, "x-ms-if-sequence-number-le")?.into_iter().chain(equal).map(|most| most + 1);
    let end = at_most.chain(sequence_number(request, "x-ms-if-sequence-number-lt")?).min();
    Ok(equal.unwrap_or(0)..end.unwrap_or(u64::MAX))
}

pub fn write(edit: &mut Edit, head: &mut Head, extent: &Extent) -> Result<()> {
    let stash = edit.place.stash();
    let generation = stash.writable(edit.txn, head)?;
    // A write covers at most 4 MiB, and a clear any range. An incremental copy has several, so it cannot be continued.
    if extent.content.is_none() && edit.request.operation != Operation::IncrementalCopyBlob {
        return edit.start_batched_write(PendingWrite::ClearPages { generation, cleared: extent.clone() });
    }
    stash.overwrite(edit.txn, generation, extent)
}

/// What is cut off is marked as cleared, so that a diff is still right if the blob grows again.
pub fn resize(edit: &mut Edit, head: &mut Head, size: u64) -> Result<()> {
    if size < head.size {
        write(edit, head, &Extent::cleared(size..head.size, head.modified))?;
    }
    head.size = size;
    Ok(())
}

/// What Set Blob Properties may ask of a page blob.
#[derive(Clone, Copy)]
pub struct Changes {
    size: Option<u64>,
    sequence: Option<Sequence>,
}

#[derive(Clone, Copy)]
enum Sequence {
    Increment,
    Update(u64),
    Max(u64),
}

impl Changes {
    pub fn from_request(request: &Request) -> Result<Self> {
        let action = request.header("x-ms-sequence-number-action").map(str::to_ascii_lowercase);
        let sequence = match (action.as_deref(), sequence_number(request, SEQUENCE)?) {
            (None, None) => None,
            (Some("increment"), None) => Some(Sequence::Increment),
            (Some("update"), Some(number)) => Some(Sequence::Update(number)),
            (Some("max"), Some(number)) => Some(Sequence::Max(number)),
            (Some("update" | "max"), None) => return Err(Error::missing_header(SEQUENCE).into()),
            _ => return Err(request.invalid_header("x-ms-sequence-number-action")),
        };
        Ok(Self { size: request.header_with("x-ms-blob-content-length", parse_size)?, sequence })
    }

    pub fn is_empty(self) -> bool {
        self.size.is_none() && self.sequence.is_none()
    }

    pub fn apply(self, edit: &mut Edit, head: &mut Head) -> Result<()> {
        let Kind::Page { sequence, .. } = &mut head.kind else { return ensure(self.is_empty(), InvalidBlobType) };
        *sequence = match self.sequence {
            None => *sequence,
            Some(Sequence::Increment) => *sequence + 1,
            Some(Sequence::Update(number)) => number,
            Some(Sequence::Max(number)) => number.max(*sequence),
        };
        ensure(*sequence <= MAX_SEQUENCE, SequenceNumberIncrementTooLarge)?;
        self.size.map_or(Ok(()), |size| resize(edit, head, size))
    }
}

pub async fn get_page_ranges(request: &Arc<Request>) -> Result<Response> {
    let mut range = requested_range(request)?.unwrap_or(0..u64::MAX);
    let marker =
        request.query.parse_with("marker", |text| if text.is_empty() { Some(0) } else { text.parse().ok() })?;
    range.start = range.start.max(marker.unwrap_or(0));
    // Clients that know nothing of markers must get every range.
    let is_paged = request.query.get("maxresults").is_some();
    let size = if is_paged { listing::page_size(request, limits::PAGE_RANGES_AT_ONCE)? } else { usize::MAX };
    let previous = request.query.parse_with("prevsnapshot", Timestamp::parse_iso)?;
    let list = move |lookup: &Lookup, view: &dyn View, place: &Place| {
        let found = lookup.find(view, place)?;
        found.head.kind.sequence().ok_or(InvalidBlobType)?;
        let since = previous.map(|previous| compared_with(view, place, &found, previous)).transpose()?;
        let mut runs = runs(place.stash().extents(view, &found.head, range.clone()), since, size)?;
        let next = (runs.len() > size).then(|| runs.pop()).flatten().map(|(range, _)| range.start.to_text());
        let response = stamped(Response::ok(), found.head.modified).header("x-ms-blob-content-length", found.head.size);
        Ok(response.xml("PageList", |xml| {
            for (range, cleared) in runs {
                xml.element(if cleared { "ClearRange" } else { "PageRange" }, |xml| {
                    xml.leaf("Start", range.start);
                    xml.leaf("End", range.end - 1);
                });
            }
            xml.optional("NextMarker", is_paged.then(|| next.unwrap_or_default()));
        }))
    };
    Lookup::new(request)?.run(1000, list).await
}

/// The time after which a page counts as changed since the snapshot `previous`.
fn compared_with(view: &dyn View, place: &Place, found: &Found, previous: Timestamp) -> Result<Timestamp> {
    ensure(!matches!(found.slot, Slot::Snapshot(time) if time < previous), PreviousSnapshotCannotBeNewer)?;
    let earlier = place.find(view, Slot::Snapshot(previous));
    let (_, earlier) =
        earlier.map_err(|error| if error.is(BlobNotFound) { PreviousSnapshotNotFound.into() } else { error })?;
    match (earlier.kind, found.head.kind) {
        (Kind::Page { lineage: then, .. }, Kind::Page { lineage: now, .. }) if then == now => Ok(earlier.modified),
        _ => Err(BlobOverwritten.into()),
    }
}

/// Joins adjacent extents into at most `size + 1` runs, each marked if it is cleared. Only a diff has cleared ones.
fn runs(
    extents: impl Iterator<Item = Result<Extent>>,
    since: Option<Timestamp>,
    size: usize,
) -> Result<Vec<(Range<u64>, bool)>> {
    let mut runs: Vec<(Range<u64>, bool)> = Vec::new();
    for extent in extents {
        let Extent { content, range, written, .. } = extent?;
        match runs.last_mut() {
            _ if since.map_or(content.is_none(), |since| written <= since) => {}
            Some((last, cleared)) if last.end == range.start && *cleared == content.is_none() => last.end = range.end,
            _ => runs.push((range, content.is_none())),
        }
        if runs.len() > size {
            break;
        }
    }
    Ok(runs)
}
