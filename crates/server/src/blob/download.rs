//! Reading a blob: its head and its extents come from one snapshot, so a reader sees one version from start to end.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use http::header::CONTENT_RANGE;
use lazulite_store::{Length, Pin, Prefetch, Store, View};
use lazulite_wire::ErrorCode::{InvalidRange, OperationNotAllowedOnIncrementalCopyBlob};
use lazulite_wire::{Error, Timestamp};

use super::conditions::Conditions;
use super::edit;
use super::extent::Extent;
use super::head::Head;
use super::place::{Place, Slot};
use crate::error::{Result, ensure};
use crate::keys::{self, Id};
use crate::request::Request;
use crate::response::ByteStream;
use crate::service_version::HTTP_CONFORMANCE;

/// A blob with more extents than this is read where it holds up no other request.
const FEW_EXTENTS: usize = 64;
static ZEROS: [u8; 64 << 10] = [0; _];

/// Reads `bytes=first-last` or `bytes=first-`.
pub fn parse_range(text: &str) -> Option<Range<u64>> {
    let (first, last) = text.trim().strip_prefix("bytes=")?.split_once('-')?;
    let end = if last.is_empty() { u64::MAX } else { last.parse::<u64>().ok()?.saturating_add(1) };
    Some(first.parse().ok()?..end).filter(|range| !range.is_empty())
}

/// HTTP has a server ignore a `Range` that it does not understand, but Azure's own header must be right.
pub fn requested_range(request: &Request) -> Result<Option<Range<u64>>> {
    let allows_open_end = request.version >= HTTP_CONFORMANCE;
    let parse = |text: &str| parse_range(text).filter(|_| allows_open_end || !text.ends_with('-'));
    Ok(request.header_with("x-ms-range", parse)?.or_else(|| parse(request.header("range")?)))
}

/// The head that a request names, once its conditions hold.
pub struct Found {
    pub slot: Slot,
    pub head: Head,
    pub now: Timestamp,
}

/// What a read looks for. It can be sent to the store.
#[derive(Clone)]
pub struct Lookup {
    request: Arc<Request>,
    slot: Slot,
    conditions: Conditions,
}

impl Lookup {
    pub fn new(request: &Arc<Request>) -> Result<Self> {
        Self::with_conditions(request, Conditions::from_request(request)?)
    }

    pub fn with_conditions(request: &Arc<Request>, conditions: Conditions) -> Result<Self> {
        Ok(Self { request: request.clone(), slot: Slot::from_request(request)?, conditions })
    }

    pub fn find(&self, view: &dyn View, place: &Place) -> Result<Found> {
        let ((slot, head), now) = (place.find(view, self.slot)?, view.now().into());
        self.conditions.check_read(&head, now).map(|()| Found { slot, head, now })
    }

    pub async fn head(self) -> Result<Found> {
        self.run(0, |lookup, view, place| lookup.find(view, place)).await
    }

    /// Runs a rule that expects to read up to so many `extents`.
    pub async fn run<T: Send + 'static>(
        self,
        extents: usize,
        rule: impl Fn(&Self, &dyn View, &Place) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (request, slot) = (self.request.clone(), self.slot);
        let parent = request.parent();
        let prefetch = |id: Id, prefetch: &mut Prefetch| {
            let place = Place::new(&parent.address, id, &request.resource.item);
            place.prefetch(slot, prefetch);
            if extents > 0 {
                place.stash().prefetch(keys::EXTENT, extents, prefetch);
            }
        };
        let address = parent.address.clone();
        let rule = move |view: &dyn View, id| rule(&self, view, &Place::new(&address, id, &self.request.resource.item));
        parent.read_as(if extents > FEW_EXTENTS { Length::Long } else { Length::Short }, prefetch, rule).await
    }

    pub async fn download(self, selection: Selection) -> Result<Download> {
        let first_try = selection.clone();
        let few =
            self.clone().run(FEW_EXTENTS, move |lookup, view, place| lookup.plan(view, place, &first_try, FEW_EXTENTS));
        match few.await? {
            download if download.extents.len() < FEW_EXTENTS => Ok(download),
            _ => {
                Box::pin(self.run(1000, move |lookup, view, place| lookup.plan(view, place, &selection, usize::MAX)))
                    .await
            }
        }
    }

    fn plan(&self, view: &dyn View, place: &Place, selection: &Selection, limit: usize) -> Result<Download> {
        let found = self.find(view, place)?;
        let (head, mut range, mut since) = (&found.head, 0..found.head.size, Timestamp::default());
        ensure(found.slot != Slot::Current || head.incremental().is_none(), OperationNotAllowedOnIncrementalCopyBlob)?;
        match selection {
            Selection::Bytes(None) => head.tiering.check_online()?,
            Selection::Bytes(Some(asked)) if asked.start < head.size => {
                head.tiering.check_online()?;
                range = asked.start..asked.end.min(head.size);
            }
            Selection::Bytes(Some(_)) => {
                return Err(Error::from(InvalidRange).header(CONTENT_RANGE, ("bytes */", head.size)).into());
            }
            Selection::Extents { written_after } => since = *written_after,
        }
        let extents = place.stash().extents(view, head, range.clone());
        let extents = extents.filter(|extent| !extent.as_ref().is_ok_and(|extent| extent.written <= since));
        let extents: Vec<_> = extents.take(limit).collect::<Result<_>>()?;
        let supply = match &extents[..] {
            [only @ Extent { content: Some(content), skip, .. }] if content.is_inline() && only.range == range => {
                Supply::InHand(content.read_inline(view, &(*skip..skip + only.size()))?)
            }
            _ => {
                let store = &self.request.server.store;
                Supply::Pinned(store.clone(), store.pin(edit::partition(&self.request), view.now()))
            }
        };
        Ok(Download { found, range, extents, supply, fills_gaps: matches!(selection, Selection::Bytes(_)) })
    }
}

#[derive(Clone)]
pub enum Selection {
    /// A range, or everything, with zeros where a page blob has no pages.
    Bytes(Option<Range<u64>>),
    /// The extents' contents alone, one after another, for a copy that keeps the blob's shape.
    Extents { written_after: Timestamp },
}

pub struct Download {
    pub found: Found,
    pub range: Range<u64>,
    pub extents: Vec<Extent>,
    fills_gaps: bool,
    supply: Supply,
}

enum Supply {
    InHand(Vec<Bytes>),
    Pinned(Store, Pin),
}

impl Download {
    /// The length of the stream.
    pub fn size(&self) -> u64 {
        if self.fills_gaps {
            return self.range.end - self.range.start;
        }
        self.extents.iter().filter(|extent| extent.content.is_some()).map(Extent::size).sum()
    }

    pub fn into_stream(self) -> (Found, ByteStream) {
        let (store, pin) = match self.supply {
            Supply::InHand(pieces) => return (self.found, stream::iter(pieces).map(Ok).boxed()),
            Supply::Pinned(store, pin) => (store, pin),
        };
        let (mut position, fills_gaps) = (self.range.start, self.fills_gaps);
        let stored = self.extents.into_iter().filter(|extent| extent.content.is_some());
        let end = Extent::cleared(self.range.end..self.range.end, Timestamp::default());
        let pieces = stream::iter(stored.chain([end])).flat_map(move |extent| {
            let _held = &pin;
            let gap = extent.range.start - std::mem::replace(&mut position, extent.range.end);
            let content =
                extent.content.map(|content| store.download(content, extent.skip..extent.skip + extent.size()));
            zeros(if fills_gaps { gap } else { 0 }).chain(stream::iter(content).flatten().err_into())
        });
        (self.found, pieces.boxed())
    }
}

fn zeros(count: u64) -> impl futures_util::Stream<Item = Result<Bytes>> {
    let piece = move |start: u64| Ok(Bytes::from_static(&ZEROS[..(count - start).min(ZEROS.len() as u64) as usize]));
    stream::iter((0..count).step_by(ZEROS.len()).map(piece))
}
