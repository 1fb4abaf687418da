//! Block blobs: staging blocks, committing a list of them, and listing them.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use lazulite_store::{Content, Prefetch, View};
use lazulite_wire::ErrorCode::{
    BlobNotFound, BlockCountExceedsLimit, BlockListTooLong, InvalidBlobOrBlock, InvalidBlobType, InvalidBlockList,
    InvalidXmlDocument, UnauthorizedBlobOverwrite,
};
use lazulite_wire::text::{Base64, from_base64};
use lazulite_wire::xml::{Element, Writer};
use lazulite_wire::{Error, Level, limits};

use super::download::Lookup;
use super::edit::{Edit, edit_with};
use super::extent::Extent;
use super::head::{Head, Kind, stamped};
use super::payload::{Checksums, Payload};
use super::place::{Place, Slot, Staging};
use super::put;
use crate::body::Body;
use crate::error::{Result, ensure};
use crate::keys::{self, Id};
use crate::request::Request;
use crate::response::Response;
use crate::row;

/// The longest list with the longest ids, and room for white space.
const LIST_BYTES: u64 = 160 * limits::COMMITTED_BLOCKS as u64;

fn parse_id(text: &str) -> Option<Vec<u8>> {
    from_base64(text).filter(|id| (1..=limits::BLOCK_ID_BYTES).contains(&id.len()))
}

pub async fn put_block(request: &Arc<Request>, body: &mut Body) -> Result<Response> {
    let id = request.query.parse_with("blockid", parse_id)?.ok_or_else(|| Error::missing_query("blockid"))?;
    let Payload { staged, checksums } =
        Payload::receive_block(request, body, limits::put_block_bytes(request.version)).await?;
    let committed = staged.clone();
    let prefetch = |_: &Place, prefetch: &mut Prefetch| staged.prefetch(prefetch);
    edit_with(request, prefetch, move |edit| {
        let mut head = edit.place.get(edit.txn, Slot::Current)?;
        ensure(head.is_none() || edit.request.grant.may_overwrite(), UnauthorizedBlobOverwrite)?;
        let head = head.get_or_insert_default();
        ensure(matches!(head.kind, Kind::Block), InvalidBlobType)?;
        head.tiering.check_online()?;
        head.lease.admit_write(edit.conditions.lease_id, Level::Blob, edit.now)?;
        let content = committed.commit(edit.txn)?;
        stage(edit, &id, content)
    })
    .await?;
    Ok(checksums.add_to(Response::created()).fixed("x-ms-request-server-encrypted", "true"))
}

fn stage(Edit { txn, place, now, .. }: &mut Edit, id: &[u8], content: Content) -> Result<()> {
    let old = place.staging(*txn)?;
    let (generation, mut blocks) = old.map_or_else(|| (Id::fresh(), 0), |old| (old.generation, old.blocks));
    ensure(old.is_none_or(|old| old.id_bytes == id.len()), InvalidBlobOrBlock)?;
    let key = place.stash().generation(keys::BLOCK, generation).bytes(id);
    match row::get(*txn, &key)? {
        Some(replaced) => place.stash().release(txn, replaced)?,
        None => blocks += 1,
    }
    ensure(blocks <= limits::UNCOMMITTED_BLOCKS, BlockCountExceedsLimit)?;
    txn.put(key, row::encode(&content));
    let expires = *now + Duration::from_secs(limits::UNCOMMITTED_BLOCK_SECONDS.into());
    place.set_staging(txn, old, Some(Staging { generation, blocks, id_bytes: id.len(), modified: *now, expires }));
    Ok(())
}

/// The uncommitted blocks by id, each with its key.
fn uncommitted(view: &dyn View, place: &Place, staging: Option<Staging>) -> Result<BTreeMap<Bytes, (Bytes, Content)>> {
    let Some(range) = staging.map(|staging| place.staged_blocks(&staging)) else { return Ok(BTreeMap::new()) };
    let id_start = range.start().len();
    view.scan(range)
        .map(|row| {
            row.map_err(Into::into).and_then(|(key, value)| Ok((key.slice(id_start..), (key, row::decode(&value)?))))
        })
        .collect()
}

fn committed(view: &dyn View, place: &Place, head: &Head) -> Result<Vec<Extent>> {
    let mut extents: Vec<_> = place.stash().extents(view, head, 0..u64::MAX).collect::<Result<_>>()?;
    extents.retain(|extent| !extent.block_id.is_empty());
    Ok(extents)
}

/// Where a block of a list may be taken from.
#[derive(Clone, Copy, PartialEq)]
enum Origin {
    Committed,
    Uncommitted,
    Latest,
}

fn parse_list(body: &[u8]) -> Result<Vec<(Origin, Vec<u8>)>> {
    let items = Element::parse(body, "BlockList")?.children;
    ensure(items.len() <= limits::COMMITTED_BLOCKS as usize, BlockListTooLong)?;
    let parse = |item: &Element| {
        let origin = match &*item.name {
            "Committed" => Origin::Committed,
            "Uncommitted" => Origin::Uncommitted,
            "Latest" => Origin::Latest,
            _ => return Err(InvalidXmlDocument.into()),
        };
        Ok((origin, parse_id(item.text.trim()).ok_or(InvalidBlockList)?))
    };
    items.iter().map(parse).collect()
}

pub async fn put_block_list(request: &Arc<Request>, body: &mut Body) -> Result<Response> {
    let (new, body) = (put::described(request)?, body.read(LIST_BYTES).await?);
    new.settings.check_md5_length()?;
    let (checksums, list) = (Checksums::of_body(request, &body)?, parse_list(&body)?);
    let rows = list.len() + 1;
    let prefetch = |place: &Place, prefetch: &mut Prefetch| {
        [keys::BLOCK, keys::SHARES].into_iter().for_each(|kind| place.stash().prefetch(kind, rows, prefetch));
    };
    let head = edit_with(request, prefetch, move |edit| {
        let (old, mut new) = (edit.replaceable()?, new.clone());
        ensure(old.as_ref().is_none_or(|old| matches!(old.kind, Kind::Block)), InvalidBlobType)?;
        assemble(edit, &list, old.as_ref(), &mut new)?;
        edit.replace(old, new)
    })
    .await?;
    Ok(checksums.add_to(head.versioned(Response::created())))
}

/// Writes the extents of `new`. An uncommitted block's reference moves to its first use; every other use adds one.
fn assemble(
    Edit { txn, place, now, .. }: &mut Edit,
    list: &[(Origin, Vec<u8>)],
    old: Option<&Head>,
    new: &mut Head,
) -> Result<()> {
    let (staging, stash) = (place.staging(*txn)?, place.stash());
    let fresh = uncommitted(*txn, place, staging)?;
    let find_fresh = |(origin, id): &(Origin, Vec<u8>)| fresh.get(&id[..]).filter(|_| *origin != Origin::Committed);
    let mut kept = HashMap::new();
    if let Some(old) = old.filter(|_| list.iter().any(|item| find_fresh(item).is_none())) {
        kept.extend(committed(*txn, place, old)?.into_iter().map(|extent| (extent.block_id.clone(), extent)));
    }
    let mut moved = HashSet::new();
    for item @ (origin, id) in list {
        let (block, key) = match (find_fresh(item), kept.get(id)) {
            (Some((key, content)), _) => (Extent::new(*content, 0, *now), Some(key)),
            (None, Some(extent)) if *origin != Origin::Uncommitted => (extent.clone(), None),
            _ => return Err(InvalidBlockList.into()),
        };
        match (key.filter(|&key| moved.insert(key)), block.content) {
            (Some(key), _) => txn.delete(key.clone()),
            (None, content) => content.map_or(Ok(()), |content| stash.share(txn, &content.id(), 1))?,
        }
        let range = new.size..new.size + block.size();
        new.size = range.end;
        stash.insert(txn, new.generation(), &Extent { range, block_id: id.clone(), ..block });
    }
    let left = staging.map(|staging| Staging { blocks: staging.blocks - moved.len() as u32, ..staging });
    place.set_staging(txn, staging, left);
    Ok(())
}

pub async fn get_block_list(request: &Arc<Request>) -> Result<Response> {
    let kinds = request.query.parse_with("blocklisttype", |kind| match &*kind.to_ascii_lowercase() {
        "committed" => Some([true, false]),
        "uncommitted" => Some([false, true]),
        "all" => Some([true, true]),
        _ => None,
    })?;
    let ([wants_committed, wants_uncommitted], is_current) =
        (kinds.unwrap_or([true, false]), Slot::from_request(request)? == Slot::Current);
    let list = move |lookup: &Lookup, view: &dyn View, place: &Place| {
        let staging = place.staging(view)?.filter(|_| is_current);
        let head = match lookup.find(view, place) {
            Err(error) if error.is(BlobNotFound) && staging.is_some() => None,
            found => Some(found?.head),
        };
        ensure(head.as_ref().is_none_or(|head| matches!(head.kind, Kind::Block)), InvalidBlobType)?;
        let old =
            head.as_ref().filter(|_| wants_committed).map_or(Ok(Vec::new()), |head| committed(view, place, head))?;
        let fresh = uncommitted(view, place, staging.filter(|_| wants_uncommitted))?;
        let response = head.iter().fold(Response::ok(), |response, head| {
            stamped(response, head.modified).header("x-ms-blob-content-length", head.size)
        });
        Ok(response.xml("BlockList", |xml| {
            if wants_committed {
                write_blocks(xml, "CommittedBlocks", old.iter().map(|extent| (&extent.block_id[..], extent.size())));
            }
            if wants_uncommitted {
                write_blocks(
                    xml,
                    "UncommittedBlocks",
                    fresh.iter().map(|(id, (_, content))| (&id[..], content.size())),
                );
            }
        }))
    };
    Lookup::new(request)?.run(1000, list).await
}

fn write_blocks<'a>(xml: &mut Writer, list: &str, blocks: impl Iterator<Item = (&'a [u8], u64)>) {
    xml.element(list, |xml| {
        for (id, size) in blocks {
            xml.element("Block", |xml| {
                xml.leaf("Name", Base64(id));
                xml.leaf("Size", size);
            });
        }
    });
}
