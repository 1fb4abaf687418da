//! Put Blob, which makes a blob of any type, and Put Blob From URL.

use std::sync::Arc;

use lazulite_store::Prefetch;
use lazulite_wire::{Operation, limits};

use super::download::Selection;
use super::edit::edit_with;
use super::head::{Data, Head, Kind};
use super::page;
use super::payload::{Checksums, Payload};
use super::place::Place;
use super::settings::Settings;
use super::source::Source;
use super::tags::Tags;
use crate::body::Body;
use crate::error::Result;
use crate::metadata::Metadata;
use crate::request::Request;
use crate::response::Response;

/// The parts of a new blob that its request's headers give.
pub fn described(request: &Request) -> Result<Head> {
    let (settings, metadata) = (Settings::from_request(request)?, Metadata::from_request(request)?);
    Ok(Head { settings, metadata, tags: Tags::from_request(request)?, ..Head::default() })
}

pub async fn put_blob(request: &Arc<Request>, body: &mut Body) -> Result<Response> {
    let mut new = Head { kind: request.required_with("x-ms-blob-type", Kind::parse)?, ..described(request)? };
    new.settings.check_md5_length()?;
    let limit = limits::put_blob_bytes(request.version);
    let payload = match (&mut new.kind, request.operation) {
        (Kind::Block, Operation::PutBlob) => Some(Payload::receive(request, body, limit).await?),
        (Kind::Block, _) => Some(Box::pin(from_url(request, body, &mut new, limit)).await?),
        (_, Operation::PutBlobFromUrl) => return Err(request.invalid_header("x-ms-blob-type")),
        _ if body.length() != Some(0) => return Err(request.invalid_header("content-length")),
        (Kind::Append { .. }, _) => None,
        (Kind::Page { sequence, .. }, _) => {
            *sequence = page::sequence_number(request, "x-ms-blob-sequence-number")?.unwrap_or(0);
            new.size = request.required_with("x-ms-blob-content-length", page::parse_size)?;
            None
        }
    };
    if request.operation == Operation::PutBlob {
        new.settings = new.settings.or(Settings::from_standard(&request.head.headers));
    }
    if let Some(Payload { staged, checksums }) = &payload {
        new.size = staged.size();
        new.settings.md5 = new.settings.md5.or_else(|| checksums.md5.map(Vec::from));
    }

    let staged = payload.as_ref().map(|payload| &payload.staged).filter(|staged| staged.size() > 0);
    let committed = staged.cloned();
    let prefetch = |_: &Place, prefetch: &mut Prefetch| staged.iter().for_each(|staged| staged.prefetch(prefetch));
    let head = edit_with(request, prefetch, move |edit| {
        let old = edit.replaceable()?;
        let data =
            committed.as_ref().map(|staged| staged.commit(edit.txn)).transpose()?.map_or(Data::Empty, Data::Whole);
        edit.replace(old, Head { data, ..new.clone() })
    })
    .await?;
    Ok(payload
        .into_iter()
        .fold(head.versioned(Response::created()), |response, payload| payload.checksums.add_to(response)))
}

async fn from_url(request: &Arc<Request>, body: &mut Body, new: &mut Head, limit_bytes: u64) -> Result<Payload> {
    let expected = Checksums::from_body_headers(request)?;
    let source = Source::open(request, body, Selection::Bytes(None)).await?;
    if request.parsed_header("x-ms-copy-source-blob-properties")?.unwrap_or(true) {
        new.settings = new.settings.clone().or(source.head.settings.clone());
    }
    source.lend(request, new)?;
    let payload = Payload::from_stream(request, source.size, source.stream, limit_bytes).await?;
    payload.checksums.verify(expected)?;
    Ok(payload)
}
