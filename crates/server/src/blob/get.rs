//! Get Blob, and the operations that read only its head.

use std::ops::Range;
use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use http::StatusCode;
use http::header::{ACCEPT_RANGES, CONTENT_LENGTH, CONTENT_RANGE};
use lazulite_wire::ErrorCode::{ConditionNotMet, OutOfRangeInput};
use lazulite_wire::text::{Base64, Text};
use lazulite_wire::{Timestamp, limits};
use md5::{Digest, Md5};

use super::download::{Download, Found, Lookup, Selection, requested_range};
use super::head::{ETag, Kind, stamped};
use super::place::Slot;
use super::structured;
use crate::error::{Result, ensure};
use crate::request::Request;
use crate::response::Response;

const RANGE_MD5: &str = "x-ms-range-get-content-md5";
const RANGE_CRC64: &str = "x-ms-range-get-content-crc64";

pub async fn get_blob(request: &Arc<Request>) -> Result<Response> {
    let (asked, is_structured) = (requested_range(request)?, structured::is_requested(request)?);
    let [md5, crc64] =
        [RANGE_MD5, RANGE_CRC64].map(|name| request.header(name).is_some_and(|flag| flag.eq_ignore_ascii_case("true")));
    if (md5 || crc64) && (asked.is_none() || (md5 && crc64) || is_structured) {
        return Err(request.invalid_header(if md5 { RANGE_MD5 } else { RANGE_CRC64 }));
    }
    let (download, is_partial) = match request.header("if-range").filter(|_| asked.is_some()) {
        Some(validator) => Box::pin(download_if_range(request, validator, asked)).await?,
        None => (Lookup::new(request)?.download(Selection::Bytes(asked.clone())).await?, asked.is_some()),
    };
    let (size, range) = (download.size(), download.range.clone());
    let buffers = if md5 || crc64 { 2 * size.min(limits::RANGE_CHECKSUM_BYTES) } else { 0 };
    let extents = size_of_val(&*download.extents) as u64;
    request.seat().claim(buffers.max(request.server.store.download_memory(size)) + extents)?;
    let (found, mut content) = download.into_stream();

    let mut response = describe(request, &found, if is_partial { "x-ms-blob-content-md5" } else { "content-md5" });
    if is_partial {
        response.status = StatusCode::PARTIAL_CONTENT;
        response.set(CONTENT_RANGE, ("bytes ", range.start, "-", range.end - 1, "/", found.head.size));
    }
    if md5 || crc64 {
        ensure(size <= limits::RANGE_CHECKSUM_BYTES, OutOfRangeInput)?;
        let bytes = content.try_collect::<Vec<_>>().await?.concat();
        let response = response.optional("content-md5", md5.then(|| Base64(Md5::digest(&bytes))));
        return Ok(response
            .optional("x-ms-content-crc64", crc64.then(|| Base64(crc_fast::crc64_nvme(&bytes).to_le_bytes())))
            .body(bytes));
    }
    if is_structured {
        let (length, message) = structured::encode(size, content);
        let response =
            response.fixed(structured::HEADER, structured::FORMAT).header("x-ms-structured-content-length", size);
        return Ok(response.stream(length, message));
    }
    // Reading the first piece now lets damage at the start, or a store that is away, be told as an error.
    Ok(match content.try_next().await?.unwrap_or_default() {
        whole if whole.len() as u64 == size => response.body(whole),
        first => response.stream(size, stream::iter([Ok(first)]).chain(content).boxed()),
    })
}

/// Downloads `range` if `validator` still matches the blob, and otherwise the whole blob, so that a resumed download
/// never mixes two contents. Also returns whether it is the range.
async fn download_if_range(
    request: &Arc<Request>,
    validator: &str,
    range: Option<Range<u64>>,
) -> Result<(Download, bool)> {
    let lookup = Lookup::new(request)?;
    let is_unchanged = |found: &Found| match Timestamp::parse_http(validator) {
        Some(date) => date == found.head.modified.whole_seconds(),
        None => validator.trim_matches('"') == ETag(found.head.modified).to_text(),
    };
    // The first check avoids a 416 for a blob that has shrunk, and the second covers a write between the two reads.
    if is_unchanged(&lookup.clone().head().await?) {
        let download = lookup.clone().download(Selection::Bytes(range)).await?;
        if is_unchanged(&download.found) {
            return Ok((download, true));
        }
    }
    Ok((lookup.download(Selection::Bytes(None)).await?, false))
}

pub async fn get_blob_properties(request: &Arc<Request>) -> Result<Response> {
    let found = Lookup::new(request)?.head().await?;
    Ok(describe(request, &found, "content-md5").header(CONTENT_LENGTH, found.head.size))
}

pub async fn get_blob_metadata(request: &Arc<Request>) -> Result<Response> {
    let Found { head, .. } = Lookup::new(request)?.head().await?;
    Ok(head.metadata.add_to(stamped(Response::ok(), head.modified)))
}

pub async fn get_blob_tags(request: &Arc<Request>) -> Result<Response> {
    let found = Lookup::new(request)?.head().await;
    // Tags have no ETag of their own, so nothing of them is ever "not modified".
    let Found { head, .. } =
        found.map_err(|error| if error.is(ConditionNotMet) { ConditionNotMet.into() } else { error })?;
    Ok(Response::ok().xml("Tags", |xml| head.tags.write(xml)))
}

/// The headers that Get Blob and Get Blob Properties share.
fn describe(request: &Request, Found { slot, head, now }: &Found, md5_header: &'static str) -> Response {
    let mut response = Response::ok();
    response.headers.reserve(24);
    let mut response = stamped(response, head.modified)
        .fixed(ACCEPT_RANGES, "bytes")
        .fixed("x-ms-blob-type", head.kind.name())
        .fixed("x-ms-server-encrypted", "true")
        .header("x-ms-creation-time", head.created.http())
        .optional(md5_header, head.settings.md5.as_ref().map(Base64))
        .optional("x-ms-blob-sequence-number", head.kind.sequence())
        .optional("x-ms-tag-count", head.tags.count())
        .optional("x-ms-version-id", head.version.map(Timestamp::iso))
        .optional("x-ms-is-current-version", (head.version.is_some() && *slot == Slot::Current).then_some(true));
    if let Some((tier, inferred)) = head.tier(request.account()) {
        response = response
            .header("x-ms-access-tier", tier)
            .optional("x-ms-access-tier-inferred", inferred.then_some(true))
            .optional("x-ms-access-tier-change-time", head.tiering.set.map(|(_, time)| time.http()))
            .optional("x-ms-smart-access-tier", head.smart_tier())
            .optional("x-ms-archive-status", head.tiering.rehydration.map(|pending| pending.status()))
            .optional("x-ms-rehydrate-priority", head.tiering.rehydration.map(|pending| pending.priority()));
    }
    if let Kind::Append { blocks, sealed } = head.kind {
        response = response
            .header("x-ms-blob-committed-block-count", blocks)
            .optional("x-ms-blob-sealed", sealed.then_some(true));
    }
    if let Some(copy) = &head.copy {
        response = response
            .header("x-ms-copy-id", copy.id)
            .header("x-ms-copy-source", &copy.source)
            .fixed("x-ms-copy-status", "success")
            .header("x-ms-copy-progress", (copy.bytes, "/", copy.bytes))
            .header("x-ms-copy-completion-time", copy.completed.http())
            .optional("x-ms-incremental-copy", copy.incremental.map(|_| true))
            .optional("x-ms-copy-destination-snapshot", copy.incremental.map(|step| step.destination_snapshot.iso()));
    }
    head.metadata.add_to(head.settings.add_to(head.lease.add_to(response, *now), request))
}
