//! One job's changes to one blob name: the checks that come first, and what becomes of the blob that was there.

use std::sync::Arc;

use lazulite_store::{Partition, Prefetch, Txn, View};
use lazulite_wire::ErrorCode::{
    BlobAlreadyExists, InvalidBlobType, InvalidOperation, OperationNotAllowedOnIncrementalCopyBlob, ServerBusy,
    UnauthorizedBlobOverwrite,
};
use lazulite_wire::{Level, Operation, Service, Timestamp};

use super::conditions::Conditions;
use super::head::{Deletion, Head, Kind};
use super::lease::Lease;
use super::pending::PendingWrite;
use super::place::{Place, Slot};
use super::tags::Tags;
use super::tier::Tier;
use super::version_type::{check_version_type, prefetch_version_type};
use crate::error::{Result, ensure};
use crate::keys;
use crate::properties::Properties;
use crate::request::Request;

/// Each new snapshot makes a page write copy the extents again, so a stream of them could delay it for ever.
const MAX_BLOCKED_ATTEMPTS: usize = 8;

pub struct Edit<'a, 't> {
    pub txn: &'a mut Txn<'t>,
    pub place: Place<'a>,
    pub request: &'a Request,
    pub conditions: &'a Conditions,
    /// The head that the URL names.
    pub slot: Slot,
    pub now: Timestamp,
    has_pending_write: bool,
}

/// The result of one transaction of an edit.
enum Progress<T> {
    Finished(T),
    /// The edit has committed, and has left a [`PendingWrite`].
    Started(T),
    /// The edit must run after a [`PendingWrite`].
    Blocked,
}

/// The partition of the blob that a request names.
pub fn partition(request: &Request) -> Partition {
    request.parent().address.partition(Some(&request.resource.item))
}

/// Runs `rule` on the blob that a request names.
pub fn edit<T: Send + 'static>(
    request: &Arc<Request>,
    rule: impl Fn(&mut Edit) -> Result<T> + Send + Sync + 'static,
) -> impl Future<Output = Result<T>> {
    edit_with(request, |_, _| {}, rule)
}

/// As [`edit`], where `prefetch` adds to what every edit may read.
pub async fn edit_with<T: Send + 'static>(
    request: &Arc<Request>,
    prefetch: impl Fn(&Place, &mut Prefetch) + Sync,
    rule: impl Fn(&mut Edit) -> Result<T> + Send + Sync + 'static,
) -> Result<T> {
    let (slot, conditions) = (Slot::from_request(request)?, Conditions::from_request(request)?);
    let reaches_slot = matches!(
        (request.operation, slot),
        (_, Slot::Current)
            | (Operation::DeleteBlob | Operation::SetBlobTier, _)
            | (Operation::SetBlobTags, Slot::Version(_))
    );
    ensure(reaches_slot, InvalidOperation)?;
    let (parent, name) = (request.parent(), &request.resource.item);
    let wanted = |id, wanted: &mut Prefetch| {
        let place = Place::new(&parent.address, id, name);
        place.prefetch(slot, wanted);
        wanted.key(place.key(Slot::Deleted));
        wanted.key(place.shelf(keys::STAGING));
        wanted.key(place.shelf(keys::PENDING));
        wanted.key(Properties::key(&request.account().name, Service::Blob));
        place.stash().prefetch(keys::SHARES, 8, wanted);
        if request.account().settings().versioning {
            prefetch_version_type(&place, wanted);
        }
        prefetch(&place, wanted);
    };
    let address = parent.address.clone();
    let owned_request = request.clone();
    let run = Arc::new(move |txn: &mut Txn, id| {
        let request = &*owned_request;
        let place = Place::new(&address, id, &request.resource.item);
        if txn.get(&place.shelf(keys::PENDING))?.is_some() {
            return Ok(Progress::Blocked);
        }
        if changes_pages(request)
            && let Some(copy) = PendingWrite::plan_extent_copy(txn, &place)?
        {
            return copy.start(txn, &place).map(|_| Progress::Blocked);
        }
        let now = txn.now().into();
        let mut edit = Edit { txn, place, request, conditions: &conditions, slot, now, has_pending_write: false };
        let value = rule(&mut edit)?;
        Ok(if edit.has_pending_write { Progress::Started(value) } else { Progress::Finished(value) })
    });
    for _ in 0..MAX_BLOCKED_ATTEMPTS {
        let run = run.clone();
        match parent.write(Some(name), &wanted, move |txn, id| run(txn, id)).await? {
            Progress::Finished(value) => return Ok(value),
            Progress::Started(value) => return Box::pin(finish_pending_write(request)).await.map(|()| value),
            Progress::Blocked => Box::pin(finish_pending_write(request)).await?,
        }
    }
    Err(ServerBusy.into())
}

fn changes_pages(request: &Request) -> bool {
    match request.operation {
        Operation::PutPage | Operation::PutPageFromUrl | Operation::IncrementalCopyBlob => true,
        Operation::SetBlobProperties => request.header("x-ms-blob-content-length").is_some(),
        _ => false,
    }
}

async fn finish_pending_write(request: &Arc<Request>) -> Result<()> {
    let parent = request.parent();
    loop {
        let address = parent.address.clone();
        let name = request.resource.item.clone();
        let resume = move |txn: &mut Txn, id| PendingWrite::resume(txn, &Place::new(&address, id, &name));
        if !parent.write(Some(&request.resource.item), |_, _| {}, resume).await? {
            return Ok(());
        }
    }
}

impl Edit<'_, '_> {
    /// The head that the URL names, once the request's conditions and lease allow writing to it.
    pub fn existing(&self) -> Result<(Slot, Head)> {
        let (slot, mut head) = self.place.find(self.txn, self.slot)?;
        self.admit(&mut head)?;
        Ok((slot, head))
    }

    /// The current blob, for a change that will move its ETag.
    pub fn modifiable(&self) -> Result<Head> {
        let (_, mut head) = self.existing()?;
        ensure(head.incremental().is_none(), OperationNotAllowedOnIncrementalCopyBlob)?;
        head.tiering.check_online()?;
        head.modified = self.now.after(head.modified);
        Ok(head)
    }

    /// The current blob, if there is one, once the request may replace it.
    pub fn replaceable(&self) -> Result<Option<Head>> {
        let Some(mut head) = self.place.get(self.txn, Slot::Current)? else {
            return self.conditions.check_absent(self.now).map(|()| None);
        };
        ensure(self.request.grant.may_overwrite(), UnauthorizedBlobOverwrite)?;
        if self.conditions.requires_absence() {
            // The SDKs send this condition by default, and Azure lets the lease's holder through.
            head.lease.admit_write(self.conditions.lease_id, Level::Blob, self.now)?;
            ensure(self.conditions.lease_id.is_some(), BlobAlreadyExists)?;
        } else {
            self.admit(&mut head)?;
        }
        head.tiering.check_online().map(|()| Some(head))
    }

    fn admit(&self, head: &mut Head) -> Result<()> {
        self.conditions.check_write(head.modified)?;
        head.lease.admit_write(self.conditions.lease_id, Level::Blob, self.now)?;
        self.conditions.check_tags(head)
    }

    pub fn save(&mut self, head: &Head) {
        self.place.put(self.txn, Slot::Current, head);
    }

    /// Makes `new` the current blob, in place of what [`Edit::replaceable`] gave. Returns it as stored.
    pub fn replace(&mut self, old: Option<Head>, mut new: Head) -> Result<Head> {
        if old.is_none() && self.request.account().settings().versioning {
            check_version_type(self.txn, &self.place, new.kind)?;
        }
        (new.created, new.modified) = (self.now, self.now);
        match (Tier::from_request(self.request)?, &old) {
            (Some(tier), _) => new.set_tier(tier, self.request, self.now)?,
            (None, Some(old)) if matches!(new.kind, Kind::Block) => new.tiering = old.tiering,
            (None, _) => {}
        }
        self.place.reindex(self.txn, old.as_ref().map_or(&Tags::default(), |old| &old.tags), &new.tags);
        self.place.discard_staged(self.txn)?;
        match old {
            Some(old) => {
                ensure(old.incremental().is_none(), OperationNotAllowedOnIncrementalCopyBlob)?;
                ensure(old.kind.name() == new.kind.name(), InvalidBlobType)?;
                // A snapshot gives a blob a new version id without modifying it.
                let last_change = old.version.map_or(old.modified, |version| version.max(old.modified));
                (new.created, new.modified, new.lease) = (old.created, self.now.after(last_change), old.lease);
                self.retire(Slot::Snapshot(self.now), old)?;
            }
            None => self.shelve_deleted()?,
        }
        new.version = self.request.account().settings().versioning.then_some(new.modified);
        self.save(&new);
        Ok(new)
    }

    /// Where there are versions, keeps the blob as it was `before` as one, and gives `head` the id of the next.
    pub fn advance_version(&mut self, head: &mut Head, before: Head) -> Result<()> {
        if self.has_versions(&before) {
            self.place.share(self.txn, before.data)?;
            let kept = self.keep_version(before);
            head.version = self.request.account().settings().versioning.then(|| self.now.after(kept));
        }
        Ok(())
    }

    /// Disposes of a head that was current: as a version, or soft-deleted in `slot`, or for good.
    pub fn retire(&mut self, slot: Slot, head: Head) -> Result<()> {
        if self.has_versions(&head) {
            self.keep_version(head);
            return Ok(());
        }
        self.discard(slot, Head { lease: Lease::default(), ..head })
    }

    /// A blob that has a version id keeps it, even after versioning is turned off.
    fn has_versions(&self, head: &Head) -> bool {
        self.request.account().settings().versioning || head.version.is_some()
    }

    fn keep_version(&mut self, head: Head) -> Timestamp {
        let version = head.version.unwrap_or(head.modified);
        self.place.put(
            self.txn,
            Slot::Version(version),
            &Head { version: Some(version), lease: Lease::default(), ..head },
        );
        version
    }

    /// Soft-deletes a head into `slot`, or with no retention policy lets go of its data.
    pub fn discard(&mut self, slot: Slot, head: Head) -> Result<()> {
        let deletion = self.create_deletion()?;
        self.place.discard(self.txn, slot, head, deletion)
    }

    /// The record of a soft delete at this time, or `None` without a retention policy.
    pub fn create_deletion(&self) -> Result<Option<Deletion>> {
        Ok(self.properties()?.delete_retention.map(|days| Deletion::new(self.now, days)))
    }

    /// Starts a write that may need further transactions, which run before the response. An edit may start one.
    pub fn start_batched_write(&mut self, write: PendingWrite) -> Result<()> {
        self.has_pending_write = write.start(self.txn, &self.place)?;
        Ok(())
    }

    pub fn properties(&self) -> Result<Properties> {
        Properties::get(self.txn, &Properties::key(&self.request.account().name, Service::Blob))
    }

    /// A soft-deleted blob whose name is used again becomes a soft-deleted snapshot of the new one.
    pub fn shelve_deleted(&mut self) -> Result<()> {
        if let Some(deleted) = self.place.get(self.txn, Slot::Deleted)? {
            self.txn.delete(self.place.key(Slot::Deleted));
            let deletion = deleted.deleted;
            self.place.discard(self.txn, Slot::Snapshot(self.now), deleted, deletion)?;
        }
        Ok(())
    }
}
